package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func TestStoppedCompactionIsStuckData(t *testing.T) {
	replica := func(s *model.Snapshot) *model.Replica { return &s.LogDirs[0].Replicas[0] }
	transaction := func(offset int64) func(*model.Snapshot) {
		return func(s *model.Snapshot) {
			replica(s).OldestTransaction = &model.Transaction{ProducerID: 7, FirstOffset: offset}
		}
	}
	cleanedTo := func(offset int64) func(*model.Snapshot) {
		return func(s *model.Snapshot) { replica(s).CleanedOffset = units.Known(offset) }
	}
	assumed := func(s *model.Snapshot) {
		topic := s.Topics[testTopic]
		topic.Assumed = true
		s.Topics[testTopic] = topic
	}
	future := func(s *model.Snapshot) { replica(s).Segments[0].LargestTimestampMs = epoch.Add(9 * day).UnixMilli() }
	const lag, minute, hour = "min.compaction.lag.ms=", 50 * time.Second, time.Hour
	// Ten segments closed at the epoch, when the cleaner last finished a partition. It backs off for 15 s.
	for name, test := range map[string]struct {
		settings []string
		tamper   func(*model.Snapshot)
		after    time.Duration
		cause    report.StuckCause
		phrase   string
	}{
		"open transaction":        {nil, transaction(3), minute, report.StuckTransaction, "orders-0 has 10 segments to compact: producer id 7"},
		"just opened":             {nil, transaction(3), 30 * time.Second, "", ""},
		"transaction at the roll": {nil, transaction(99), hour, report.StuckCompaction, "finished nothing in this log dir for 1h"},
		"compact and delete":      {[]string{"cleanup.policy=compact,delete"}, transaction(3), minute, report.StuckTransaction, "offset 3"},
		"not compacted":           {[]string{"cleanup.policy=delete"}, transaction(3), hour, "", ""},
		"busy cleaner":            {nil, nil, minute, "", ""},
		"dead cleaner":            {nil, nil, hour, report.StuckCompaction, "dead thread"},
		"passed over": {nil, func(s *model.Snapshot) {
			s.LogDirs[0].CleanedAtMs = units.Known(epoch.Add(hour).UnixMilli())
		}, hour, report.StuckCompaction, "passes this one over"},
		"being cleaned": {nil, func(s *model.Snapshot) { replica(s).CleaningAtMs = epoch.Add(hour).UnixMilli() }, hour, "", ""},
		"much to clean": {nil, func(s *model.Snapshot) { replica(s).Segments[0].SizeBytes = 100 << 30 }, hour, "", ""},
		"switched off": {nil, func(s *model.Snapshot) {
			s.Cleaner.SwitchedOffBy, s.LogDirs[0].CleanedAtMs = "log.cleaner.enable=false", units.Quantity[int64]{}
		}, minute, report.StuckCompaction, "log.cleaner.enable=false"},
		"no checkpoint":        {nil, func(s *model.Snapshot) { s.LogDirs[0].CleanedAtMs = units.Quantity[int64]{} }, hour, "", ""},
		"idle and clean":       {nil, cleanedTo(100), 30 * day, "", ""},
		"idle below the ratio": {nil, cleanedTo(50), 30 * day, "", ""},
		"above its own ratio":  {[]string{"min.cleanable.dirty.ratio=0.1"}, cleanedTo(50), hour, report.StuckCompaction, "5 segments"},
		"ratio of one":         {[]string{"min.cleanable.dirty.ratio=1"}, nil, minute, report.StuckCompaction, "is never passed"},
		"inside its lag":       {[]string{lag + "2h"}, nil, hour, "", ""},
		"future timestamp":     {[]string{lag + "1s"}, future, minute, report.StuckCompaction, "in the future"},
		"high watermark": {nil, func(s *model.Snapshot) {
			s.Topics[testTopic].Partitions[0].HighWatermark = 5
		}, hour, report.StuckCompaction, "high watermark stays at 5"},
		"stopped broker":   {nil, func(s *model.Snapshot) { s.Offline = true }, 30 * day, "", ""},
		"assumed settings": {nil, assumed, hour, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "cleanup.policy=compact")
			w.set(test.settings...)
			w.produce(101, w.now)
			w.now = w.now.Add(test.after)
			w.tamper = func(s *model.Snapshot) {
				s.Cleaner.Backoff, s.LogDirs[0].CleanedAtMs = 15*time.Second, units.Known(epoch.UnixMilli())
				if test.tamper != nil {
					test.tamper(s)
				}
			}
			w.look()
			var got report.Stuck
			if stuck := w.report.Disks[0].Stuck; len(stuck) > 0 {
				got = stuck[0]
			}
			if wantText(t, got.Reason, test.phrase); got.Cause != test.cause {
				t.Errorf("got %+v, want the cause %q", got, test.cause)
			}
		})
	}
}
