package agent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/report"
)

// onVendorTiering runs test with each kind of evidence that a broker's host has.
func onVendorTiering(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		r := newRig(t)
		must(t, os.WriteFile(filepath.Join(r.config.LogDirs[0], "orders-0", "00000000000000000000.tierstate"), nil, 0o644))
		test(t, r)
	})
	t.Run("broker", func(t *testing.T) {
		t.Parallel()
		r := newRig(t)
		file, err := properties.Parse([]byte("confluent.tier.enable=true"))
		must(t, err)
		r.config.Server = &properties.Server{File: file}
		test(t, r)
	})
}

func TestAVendorsTieredTopicIsNeitherHeldNorPinned(t *testing.T) {
	onVendorTiering(t, func(t *testing.T, r *rig) {
		r.stall()
		r.start()
		r.awaitCycles(3)
		report := r.awaitState(report.StateAtRisk)
		if got := r.admin.Overrides("orders")["retention.ms"]; got != "3600000" || len(report.Holds) > 0 {
			t.Errorf("retention.ms is %s, with the holds %+v", got, report.Holds)
		}
		_, err := control.Operate(r.config, func(operator *control.Operator) (control.Outcome, error) {
			return operator.Pin(t.Context(), control.PinRequest{Topic: "orders", For: time.Hour})
		})
		if !strings.Contains(fmt.Sprint(err), "tiered") {
			t.Errorf("pin gave %v", err)
		}
	})
}

func TestOfflineNothingOfAVendorsTieredTopicIsDeletableNow(t *testing.T) {
	onVendorTiering(t, func(t *testing.T, r *rig) {
		offline := query.Query{Config: r.config, Offline: true, At: time.Now().AddDate(0, 1, 0)}
		explanation, err := query.Explain(t.Context(), offline, report.Question{Topic: "orders"})
		must(t, err)
		if segment := explanation.Partitions[0].Segments[0]; segment.DeletableNow || !strings.Contains(segment.Reason, "upload") {
			t.Errorf("explain has %+v", segment)
		}
		report, err := query.Status(t.Context(), offline)
		must(t, err)
		if bytes := report.Disks[0].DeletableBytes; bytes > 0 {
			t.Errorf("disk calls %d bytes deletable", bytes)
		}
	})
}
