package readers

import (
	"testing"

	"github.com/retaind/retaind/policy/model"
)

func TestLossBookIsBoundedAndDropsOldOnesFirst(t *testing.T) {
	losses := make([]model.Loss, maxLosses+2)
	for index := range losses {
		losses[index] = model.Loss{FromOffset: int64(index), Evidence: model.LossSeen}
	}
	losses[7].Evidence = model.LossOld
	if kept := OpenLossBook(losses).With(nil); len(kept) != maxLosses || kept[0].FromOffset != 1 || kept[6].FromOffset != 8 {
		t.Errorf("kept %d, from %+v", len(kept), kept[:8])
	}
}
