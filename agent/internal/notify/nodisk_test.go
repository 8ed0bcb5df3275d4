package notify

import (
	"testing"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// addPod starts an agent with no disk, under a host name and in a state_dir of its own.
func (r *rig) addPod() *testAgent {
	id := model.ClusterAgentID(uint32(len(r.agents)))
	a := &testAgent{rig: r, id: int32(id), dir: r.t.TempDir(), enforces: true, webhooks: []config.Webhook{r.webhook()}}
	a.restart()
	r.agents = append(r.agents, a)
	return a
}

func (a *testAgent) seesFullDisksOf(brokerIDs ...int64) {
	a.open = nil
	for _, id := range brokerIDs {
		incident := report.Disk{Path: "/data", BrokerID: units.Known(id)}.Incident(report.IncidentDiskFilling, "it is full in 5m")
		incident.Since = a.rig.clock.Now()
		a.open = append(a.open, incident)
	}
}

func TestDescribedDiskIsOnePage(t *testing.T) {
	r := newRig(t, 1, true)
	sidecar, first, second := r.agents[0], r.addPod(), r.addPod()
	r.after(long)
	first.seesFullDisksOf(0)
	second.seesFullDisksOf(0)
	opened := r.after(long, "open /data")[0]
	if *opened.BrokerID != 0 {
		t.Errorf("%+v, want broker 0's disk", opened)
	}
	second.seesFullDisksOf(0, 7)
	if other := r.after(long, "open /data")[0]; other.ID == opened.ID || *other.BrokerID != 7 {
		t.Errorf("%+v, want broker 7's disk", other)
	}

	sidecar.seesFullDisk()
	first.seesFullDisksOf()
	second.seesFullDisksOf(7)
	r.after(long)
	sidecar.open, second.open = nil, nil
	r.after(long, "resolved /data", "resolved /data")
	r.wantNothingLeft()
}

func TestPodThatIsReplacedNeitherPagesAgainNorLeavesOneOpen(t *testing.T) {
	for name, see := range map[string]func(*testAgent){
		"billing": func(a *testAgent) { a.sees("billing") },
		"/data":   func(a *testAgent) { a.seesFullDisksOf(1) },
		"": func(a *testAgent) {
			a.open = []report.Incident{{Kind: report.IncidentBlind, Since: a.rig.clock.Now()}}
		},
	} {
		t.Run("of "+name, func(t *testing.T) {
			const pastEveryWait = 40
			r := newRig(t, 0, true)
			r.patient = true
			old := r.addPod()
			see(old)
			opened := r.after(pastEveryWait, "open "+name)[0]

			old.dead = true
			next := r.addPod()
			see(next)
			r.after(pastEveryWait)

			next.dead = true
			r.addPod()
			if ended := r.after(long, "resolved "+name)[0]; ended.ID != opened.ID || ended.Abandoned {
				t.Errorf("%+v does not resolve %+v", ended, opened)
			}
			r.wantNothingLeft()
		})
	}
}
