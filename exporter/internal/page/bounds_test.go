package page

import (
	"strings"
	"testing"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func TestBoundsReadAsBounds(t *testing.T) {
	b := newBroker(t, 1, 1, 1).look()
	b.change(func(r *report.Report) {
		r.WholeCluster, r.BrokerID = true, units.Quantity[int64]{}
		r.Readers[0].Exact, r.Readers[0].MarginSeconds, r.Readers[0].UnreadBytes = false, units.Known(10800.0), units.Known[int64](2<<30)
		r.Disks = []report.Disk{{Path: "/data", BrokerID: units.Known[int64](1)}, {Path: "/data", BrokerID: units.Known[int64](2)}}
		r.Agents = []report.AgentStatus{{Name: "cluster-00000a", BrokerID: -1, State: report.AgentFresh, Writer: true}}
	})
	response := get(b, "/")
	for _, want := range []string{"all brokers", "at least 3h at most 2GiB", "/data on broker 1", "/data on broker 2", "1 of 1 agent fresh, cluster-00000a makes the changes"} {
		if text := textOf(response, ""); !strings.Contains(text, want) {
			t.Errorf("no %q in: %s", want, text)
		}
	}
}
