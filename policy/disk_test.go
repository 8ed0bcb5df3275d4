package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func TestTimeToFullIsNetOfDeletions(t *testing.T) {
	const bytesPerHour = 60 * 10 * recordBytes
	for name, test := range map[string]struct {
		limit     string
		freeBytes int64
		want      time.Duration // 0 for never
	}{
		"no limit":                 {"retention.ms=-1", 5 * bytesPerHour, 5 * time.Hour},
		"full before time bites":   {"retention.ms=12h", 5 * bytesPerHour, 5 * time.Hour},
		"time bites first":         {"retention.ms=6h", 5 * bytesPerHour, 0},
		"size bites first":         {"retention.bytes=2400000", 3 * bytesPerHour, 0},
		"already in steady state":  {"retention.ms=1h", 5 * 10 * recordBytes, 0},
		"no room for the sawtooth": {"retention.ms=1h", 5 * recordBytes, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.limit)
			w.producesPerTick, w.freeBytes = 10, test.freeBytes
			w.run(2 * time.Hour)
			if disk := w.report.Disks[0]; test.want > 0 {
				wantAbout(t, "time to full", disk.FullInSeconds, test.want, test.want/20)
			} else if !disk.FullInSeconds.IsNever() {
				t.Errorf("got %v: %s", disk.FullInSeconds, disk.Reason)
			}
		})
	}
}

func TestDirsOnOneFilesystemCountOnce(t *testing.T) {
	w := newWorld(t)
	w.rules.Reserve = model.Reserve{Fraction: 0.15}
	w.produce(20, w.now)
	w.tamper = func(s *model.Snapshot) {
		shared := model.Filesystem{ID: "1", UsedBytes: units.Known[int64](90_000), FreeBytes: units.Known[int64](10_000)}
		s.LogDirs[0].Filesystem = shared
		s.LogDirs = append(s.LogDirs,
			model.LogDir{Path: "/hung", Problem: "no answer"},
			model.LogDir{Path: "/data2", Filesystem: shared, Extras: []model.Extra{{Kind: model.ExtraDeleted, Bytes: 3000}, {Kind: model.ExtraForeign, Bytes: 500}}})
	}
	w.run(2 * time.Minute)
	if len(w.report.Disks) != 2 {
		t.Fatalf("disks: %+v", w.report.Disks)
	}
	disk, hung := w.report.Disks[0], w.report.Disks[1]
	if len(disk.LogDirs) != 2 || !disk.InReserve || disk.KafkaBytes != 23_000 || disk.PendingBytes != 3000 || disk.OtherBytes != units.Known[int64](67_000) {
		t.Errorf("got %+v", disk)
	}
	if !hung.FreeBytes.IsUnknown() || !hung.FullInSeconds.IsUnknown() {
		t.Errorf("got %+v", hung)
	}
	w.wantPages(report.IncidentDiskReserve, report.IncidentBlind)
}
