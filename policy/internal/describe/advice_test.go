package describe

import (
	"strings"
	"testing"

	"github.com/retaind/retaind/policy/units"
)

func TestMoreConsumersHelpOnlyUpToThePartitions(t *testing.T) {
	for members, want := range map[int64]string{0: "no members", 2: "up to 4 more could help", 6: "will not help", 9: "will not help"} {
		if got := consumersStep(units.Known(members), 6); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
