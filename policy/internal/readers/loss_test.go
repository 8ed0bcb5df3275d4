package readers

import (
	"testing"

	"github.com/retaind/retaind/policy/report"
)

func TestLossBookIsBoundedAndDropsOldOnesFirst(t *testing.T) {
	losses := make([]report.Loss, maxLosses+2)
	for index := range losses {
		losses[index] = report.Loss{FromOffset: int64(index), Evidence: report.LossSeen}
	}
	losses[7].Evidence = report.LossOld
	if kept := OpenLossBook(losses).With(nil); len(kept) != maxLosses || kept[0].FromOffset != 1 || kept[6].FromOffset != 8 {
		t.Errorf("kept %d, from %+v", len(kept), kept[:8])
	}
}
