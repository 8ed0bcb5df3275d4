package readers

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func rangeOf(evidence model.LossEvidence, from, to int64) model.Loss {
	return model.Loss{Evidence: evidence, FromOffset: from, ToOffset: to, UpdatedAt: now}
}

func TestEachOffsetIsOnRecordOnceInAnyOrder(t *testing.T) {
	found := []model.Loss{
		rangeOf(model.LossSeen, 10, 28), rangeOf(model.LossSeen, 20, 44), rangeOf(model.LossSeen, 5, 12),
		rangeOf(model.LossSkipped, 28, 90), rangeOf(model.LossSkipped, 44, 95),
	}
	rapid.Check(t, func(t *rapid.T) {
		book := OpenLossBook(&scene.Scene{}, nil)
		got := book.Close(rapid.Permutation(found).Draw(t, "order"), now)
		slices.SortFunc(got, func(a, b model.Loss) int { return cmp.Compare(a.FromOffset, b.FromOffset) })
		if want := []model.Loss{rangeOf(model.LossSeen, 5, 44), rangeOf(model.LossSkipped, 44, 95)}; !slices.Equal(got, want) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestBookDropsOnlyWhatIsOver(t *testing.T) {
	losses := make([]model.Loss, mostLosses+5)
	for index := range losses {
		losses[index] = rangeOf(model.LossSeen, 0, 4)
		losses[index].Partition = int32(index)
	}
	for name, test := range map[string]struct {
		goOn  []model.Loss
		after time.Duration
		want  int
	}{
		"all go on": {losses, 2 * staleAfter, len(losses)},
		"just over": {nil, time.Hour, mostLosses},
		"long over": {nil, 2 * staleAfter, usualLosses},
	} {
		book := OpenLossBook(&scene.Scene{}, losses)
		if kept := book.Close(test.goOn, now.Add(test.after)); len(kept) != test.want || kept[len(kept)-1] != losses[len(losses)-1] {
			t.Errorf("%s: kept %d, want the latest %d", name, len(kept), test.want)
		}
	}
}
