package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
)

func TestHotsetFreesTheDiskOnlyWhereTieringIsOn(t *testing.T) {
	const enabled = "confluent.tier.enable=true"
	for name, test := range map[string]struct {
		settings []string
		want     time.Duration
	}{
		"Confluent's default": {[]string{enabled}, day},
		"shorter":             {[]string{enabled, "confluent.tier.local.hotset.ms=1h"}, time.Hour},
		"longer":              {[]string{enabled, "confluent.tier.local.hotset.ms=9d"}, 2 * day},
		"unlimited":           {[]string{enabled, "confluent.tier.local.hotset.ms=-1"}, 2 * day},
		"off":                 {[]string{"confluent.tier.local.hotset.ms=1h"}, 2 * day},
	} {
		if got := newWorld(t, test.settings...).settings.DiskRetention().Ms; got != test.want.Milliseconds() {
			t.Errorf("%s: the disk keeps %d ms, want %v", name, got, test.want)
		}
	}
}

func TestNothingChangesOrTrimsAVendorsTieredTopic(t *testing.T) {
	for name, tier := range map[string]func(*world){
		"setting": func(w *world) { w.set("confluent.tier.enable=true") },
		"file": func(w *world) {
			w.tamper = func(s *model.Snapshot) {
				s.LogDirs[0].Replicas[0].HasTierState = true
				model.AddTierState(s.Topics, s.LogDirs)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.protect(model.HoldRule{MaxTime: 14 * day})
			w.rules.Topics[0].Retention = &model.DeclaredRetention{Time: 3 * day}
			w.rules.Topics[0].Reclaim = &model.ReclaimRule{DeleteUnread: true}
			w.rules.Reserve, w.freeBytes = model.Reserve{Fraction: 0.5}, 1
			w.produce(50, w.now.Add(-2*day+30*time.Minute))
			w.commits[testGroup] = 25
			tier(w)
			w.run(10 * time.Minute)
			if disk := w.report.Disks[0]; len(w.applied) > 0 || disk.ReclaimableBytes > 0 {
				t.Errorf("%d bytes are reclaimable, after %+v", disk.ReclaimableBytes, w.applied)
			}
		})
	}
}
