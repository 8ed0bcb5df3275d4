package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/report"
)

func TestWhatIsStuckDoesNotGoAtTheNextCheck(t *testing.T) {
	w := newWorld(t)
	w.produce(25, w.now.Add(-3*day))
	w.look()
	if disk := w.report.Disks[0]; disk.DeletableBytes == 0 || len(disk.Stuck) > 0 {
		t.Fatalf("at first: %+v", disk)
	}
	w.now = w.now.Add(time.Hour)
	w.look()
	if disk := w.report.Disks[0]; disk.DeletableBytes > 0 || disk.Topics[0].DeletableBytes > 0 || len(disk.Stuck) != 1 {
		t.Errorf("an hour later: %+v", disk)
	}
	explanation, err := Explain(w.snapshot(), w.rules, w.now, w.memory, report.Question{Topic: testTopic})
	if err != nil {
		t.Fatal(err)
	}
	first := explanation.Partitions[0].Segments[0]
	if wantText(t, first.Reason, "stuck"); first.DeletableNow {
		t.Errorf("explain has %+v", first)
	}
}
