package notify

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

var seeds = flag.Uint64("seeds", 20, "how many random histories to play")

const long = 5 * aTurn

func TestOneOpenAndOneResolvedForAllAgents(t *testing.T) {
	r := newRig(t, 4, true)
	r.agents[2].sees("billing")
	r.agents[3].sees("billing")
	opened := r.after(1, "open billing")
	r.after(2)
	before, _ := r.topic.paging()
	r.after(long)
	if after, _ := r.topic.paging(); after != before {
		t.Errorf("%d records were written while nothing changed", after-before)
	}

	r.agents[2].sees()
	r.after(long)
	r.agents[3].sees()
	if ended := r.after(2, "resolved billing"); ended[0].ID != opened[0].ID || ended[0].Abandoned {
		t.Errorf("%+v does not resolve %+v", ended, opened)
	}
	r.wantNothingLeft()
	r.allSee("billing")
	r.after(long, "open billing")
}

func TestAnotherAgentStandsIn(t *testing.T) {
	for name, fail := range map[string]func(*rig){
		"cannot deliver": func(r *rig) { r.shutOut(1) },
		"dies first":     func(r *rig) { r.agents[1].mute = true; r.cycles(1); r.agents[1].dead = true },
	} {
		t.Run(name+", and another sees it too", func(t *testing.T) {
			r := newRig(t, 3, true)
			r.agents[1].sees("billing")
			r.agents[2].sees("billing")
			fail(r)
			r.after(aTurn+1, "open billing")
			r.after(long)
		})
		t.Run(name+", and is the only one to see it", func(t *testing.T) {
			r := newRig(t, 3, true)
			r.agents[1].seesFullDisk()
			fail(r)
			if relayed := r.after(aTurn+2, "open /data")[0]; *relayed.BrokerID != 1 || relayed.Host != "kafka1" {
				t.Errorf("%+v, want broker 1's disk", relayed)
			}
			r.after(long)
			r.agents[1].mute, r.agents[1].open = false, nil
			r.agents[1].restart()
			r.after(long, "resolved /data")
			r.wantNothingLeft()
		})
	}
}

func TestAgentThatIsSecondsLateKeepsItsTurn(t *testing.T) {
	r := newRig(t, 2, true)
	slow, other := r.agents[0], r.agents[1]
	slow.sees("billing")
	slow.mute = true
	r.cycles(1)
	r.clock.elapsed += 2*interval + 2*time.Second // its report counts from the cycle before
	other.sees("billing")
	other.cycle()
	r.want(t)
	slow.mute = false
	r.after(long, "open billing")
}

func TestAnotherAgentResolvesForOneThatCannot(t *testing.T) {
	r := newRig(t, 3, true)
	r.allSee("billing")
	r.after(2, "open billing")
	r.shutOut(0)
	r.allSee()
	r.after(aTurn+2, "resolved billing")
	r.wantNothingLeft()
}

func TestLongLabelsFitTheLedger(t *testing.T) {
	r := newRig(t, 2, true)
	r.allSee(groupNames(100)...)
	for _, a := range r.agents {
		for index := range a.open {
			a.open[index].Labels = model.Labels{"note": strings.Repeat("x", 11<<10)}
		}
	}
	r.cycles(2)
	if events, _ := r.take(); len(events) != 100 {
		t.Errorf("%d events for 100 incidents: %s", len(events), &r.log)
	}
}

func TestEachDiskIsItsOwnIncident(t *testing.T) {
	r := newRig(t, 2, true)
	r.agents[0].seesFullDisk()
	r.agents[1].seesFullDisk()
	if events := r.after(long, "open /data", "open /data"); events[0].ID == events[1].ID {
		t.Errorf("one id for two brokers' disks: %+v", events)
	}
}

func TestSilentAgentKeepsItsIncidentOpenForAnHour(t *testing.T) {
	r := newRig(t, 2, true)
	silent := r.agents[1]
	silent.sees("billing")
	r.after(2, "open billing")
	silent.dead = true
	r.after(int(silenceCounts/interval) - 2)
	if ended := r.after(4, "resolved billing"); !ended[0].Abandoned {
		t.Errorf("%+v passes for a recovery", ended)
	}
	r.wantNothingLeft()
	silent.restart()
	r.after(long, "open billing")
}

func TestLostStateDirRepeatsNothing(t *testing.T) {
	r := newRig(t, 2, true)
	a := r.agents[1]
	a.sees("billing", "etl")
	r.after(2, "open billing", "open etl")
	a.dir = t.TempDir()
	a.restart()
	a.sees() // it has no paces yet
	r.after(settlingCycles)
	a.sees("billing")
	r.after(long, "resolved etl")
}

func TestLostLedgerRepeatsNothing(t *testing.T) {
	r := newRig(t, 3, true)
	r.allSee("billing")
	r.after(2, "open billing")
	r.agents[0].sees()
	r.after(2)
	*r.topic = memoryLog{id: "second"}
	r.after(long)
	r.allSee()
	r.after(long, "resolved billing")
	r.wantNothingLeft()
}

func TestAgentWithoutTheLedgerPagesAndDoesNotResolve(t *testing.T) {
	r := newRig(t, 2, true)
	alone := r.agents[1]
	r.allSee("billing")
	r.after(2, "open billing")
	alone.cutOff = true
	alone.seesFullDisk()
	r.after(long, "open /data")
	alone.sees()
	r.after(long, "resolved /data")
	alone.cutOff = false
	r.after(long)
	r.allSee()
	r.after(long, "resolved billing")
	r.wantNothingLeft()
}

func TestIncidentResolvedBehindAnAgentsBackOpensAgain(t *testing.T) {
	r := newRig(t, 2, true)
	r.agents[1].cutOff = true
	r.allSee("billing")
	r.after(2, "open billing", "open billing")
	r.agents[0].sees()
	r.after(2, "resolved billing")
	r.agents[1].cutOff = false
	r.after(long, "open billing")
}

func TestReopeningSurvivesTheResolversDeath(t *testing.T) {
	r := newRig(t, 2, true)
	r.agents[0].sees("billing")
	r.after(2, "open billing")
	r.agents[0].sees()
	r.after(1, "resolved billing")
	r.agents[0].dead = true // before it could tell the ledger
	r.agents[1].sees("billing")
	r.after(long, "open billing")
}

func TestAgentsWithOtherWebhooksDoNotWaitForEachOther(t *testing.T) {
	r, other := newRig(t, 2, true), newReceiver(t)
	r.agents[1].Reconfigure([]config.Webhook{other.webhook()})
	r.allSee("billing")
	r.after(1, "open billing")
	other.want(t, "open billing")
}

func TestRemovedWebhookLeavesTheLedger(t *testing.T) {
	r := newRig(t, 2, true)
	r.allSee("billing")
	r.after(2, "open billing")
	for _, a := range r.agents {
		a.Reconfigure(nil)
	}
	r.after(2)
	r.clock.elapsed += strayFor
	r.wantNothingLeft()
}

// Whatever fails on the way, a receiver ends up knowing just what is open and which is critical, and
// hears of everything that an agent which kept its state_dir ever had open.
func TestReceiverEndsUpRight(t *testing.T) {
	groups := []string{"a", "b", "c"}
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, random := newRig(t, 3, true), rand.New(rand.NewPCG(seed, 0))
			everOpen := map[string]bool{}
			r.patient = seed%2 == 1
			for range 50 {
				switch a := r.agents[random.IntN(3)]; random.IntN(8) {
				case 0:
					a.dead = true
				case 1, 2:
					a.restart()
				case 3:
					a.cutOff = random.IntN(2) == 0
				case 4:
					r.shutOut([]int32{0, 1, 2}[:random.IntN(4)]...)
				default:
					a.sees(slices.DeleteFunc(slices.Clone(groups), func(string) bool { return random.IntN(3) > 0 })...)
					for index := range a.open {
						a.open[index].Severity = []report.Severity{report.Warning, report.Critical}[random.IntN(2)]
						a.open[index].LossInSeconds = units.Known(60.0)
					}
				}
				r.cycles(1)
				if r.patient {
					r.cycles(random.IntN(6))
				}
				for _, a := range r.agents {
					for _, incident := range a.open {
						everOpen[incident.Group] = everOpen[incident.Group] || !a.dead
					}
				}
			}
			r.answer(func(http.ResponseWriter, payload) bool { return false })
			stillOpen, stillCritical := map[string]bool{}, map[string]bool{}
			for _, a := range r.agents {
				a.cutOff = false
				a.restart()
				for _, incident := range a.open {
					stillOpen[incident.Group] = true
					stillCritical[incident.Group] = stillCritical[incident.Group] || incident.Severity == report.Critical
				}
			}
			r.cycles(int(15 * time.Minute / interval))
			believed, heard, lastSeverity := map[string]bool{}, map[string]bool{}, map[string]string{}
			events, _ := r.take()
			for _, e := range events {
				believed[e.Group], lastSeverity[e.Group] = e.Status == "open", e.Severity
				heard[e.Group] = heard[e.Group] || believed[e.Group]
			}
			for _, group := range groups {
				if believed[group] != stillOpen[group] || (everOpen[group] && !heard[group]) {
					t.Errorf("%s: open %t and ever open %t, but the receiver believes %t and has heard %t", group, stillOpen[group], everOpen[group], believed[group], heard[group])
				}
				if stillCritical[group] && lastSeverity[group] != string(report.Critical) {
					t.Errorf("%s is critical, and the receiver takes it for a %s", group, lastSeverity[group])
				}
			}
			r.allSee()
			r.cycles(long)
			r.take()
			r.wantNothingLeft()
		})
	}
}
