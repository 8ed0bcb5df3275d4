package observe

import (
	"strconv"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
)

func TestOtherBrokersGroupsAreSweptInTurn(t *testing.T) {
	listed := []kafka.Group{{Name: "local"}, {Name: "protected"}}
	for index := range 2000 {
		listed = append(listed, kafka.Group{Name: strconv.Itoa(index)})
	}
	var schedule groupSchedule
	lastFetched := map[string]int{}
	for cycle := range 3 * sweepCycles {
		due := schedule.due(listed, func(group string) bool { return group == "protected" })
		if cycle > 0 && len(due) != 2+2000/sweepCycles {
			t.Fatalf("cycle %d fetches %d groups", cycle, len(due))
		}
		for _, group := range due {
			lastFetched[group.Name] = cycle
			schedule.saw(group.Name, group.Name != "local")
		}
		for _, group := range listed {
			if last, ok := lastFetched[group.Name]; !ok || cycle-last >= sweepCycles {
				t.Fatalf("in cycle %d, %s was last fetched in cycle %d", cycle, group.Name, last)
			}
		}
		if lastFetched["local"] != cycle || lastFetched["protected"] != cycle {
			t.Fatalf("cycle %d passed over a group that matters", cycle)
		}
	}
}
