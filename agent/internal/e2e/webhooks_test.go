//go:build realkafka

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// pagedIncidents are two readers at risk, as steps of TestManyAgents.
type pagedIncidents struct {
	t     *testing.T
	fleet *fleet
	// pager takes everything, and picky nothing from the agent of broker 2.
	pager, picky *receiver
	// shared is on all brokers, and lone on broker 2.
	shared, lone string
}

func openIncidentsOnce(t *testing.T, f *fleet, pager, picky *receiver) pagedIncidents {
	picky.refuses.Store(2)
	p := pagedIncidents{t: t, fleet: f, pager: pager, picky: picky, shared: uniqueName(t), lone: uniqueName(t)}
	for topic, brokers := range map[string][]int32{p.shared: {1, 2, 3}, p.lone: {2}} {
		f.admin.CreateTopics(kafkatest.Topic{Name: topic, On: brokers})
		f.admin.Produce(topic, 0, aged(laggardEnd, 5*day)...)
		f.admin.Commit(topic, topic, 0, laggardCommit)
		for _, id := range brokers {
			f.agents[id].awaitIncident(report.IncidentAtRisk, topic)
		}
	}
	p.await(pager, p.shared, "open")
	p.await(pager, p.lone, "open")
	return p
}

func (p pagedIncidents) resolveOnce() {
	t, f := p.t, p.fleet
	// Agent 3 has come back, and sees the incident anew.
	f.agents[3].awaitIncident(report.IncidentAtRisk, p.shared)
	f.cycles(2)
	p.await(p.picky, p.shared, "open")
	if relayed := p.await(p.picky, p.lone, "open")[0]; relayed.SentBy == 2 {
		t.Errorf("%+v, want it from an agent that stands in", relayed)
	}
	p.picky.refuses.Store(0)
	for _, topic := range []string{p.shared, p.lone} {
		f.admin.Commit(topic, topic, 0, laggardEnd)
	}
	p.awaitResolved()
	p.awaitNoneInLedger()
	p.awaitResolved() // nothing can follow now

	health := f.agents[2].fresh().Agent.Webhooks
	if len(health) != 2 || health[0].Delivered == 0 || health[0].FailedAttempts > 0 || health[1].FailedAttempts == 0 {
		t.Errorf("agent 2's webhooks: %+v, want deliveries to the first and failures of the second", health)
	}
	for id, d := range f.agents {
		_, status := d.get("/api/v1/status")
		_, metrics := d.get("/metrics")
		_, page := d.get("/")
		if strings.Contains(d.log()+status+metrics+page, webhookToken) {
			t.Errorf("agent %d gives a webhook's URL away", id)
		}
	}
}

func (p pagedIncidents) awaitResolved() {
	p.t.Helper()
	for _, r := range []*receiver{p.pager, p.picky} {
		for _, topic := range []string{p.shared, p.lone} {
			if events := p.await(r, topic, "open", "resolved"); events[0].ID != events[1].ID {
				p.t.Errorf("%+v have different ids", events)
			}
		}
	}
}

// await fails unless these are all the events about a topic's reader at risk.
func (p pagedIncidents) await(r *receiver, topic string, statuses ...string) (events []heardEvent) {
	p.t.Helper()
	kafkatest.Eventually(p.t, patience, func() error {
		events = only(r.heard(), func(event heardEvent) bool {
			return event.Topic == topic && event.Kind == string(report.IncidentAtRisk)
		})
		if len(events) < len(statuses) {
			return fmt.Errorf("the webhook has heard %+v, want %v", events, statuses)
		}
		return nil
	})
	if !slices.EqualFunc(events, statuses, func(event heardEvent, status string) bool { return event.Status == status }) {
		p.t.Fatalf("the webhook has heard %+v, want just %v", events, statuses)
	}
	return events
}

// awaitNoneInLedger waits until the incidents' records have been written and all erased.
func (p pagedIncidents) awaitNoneInLedger() {
	p.t.Helper()
	admin := p.fleet.admin
	kafkatest.Eventually(p.t, patience, func() error {
		ours := map[string]bool{}
		for _, record := range admin.Consume("_retaind", 0, 0, admin.HighWatermark("_retaind", 0)) {
			key, value := string(record.Key), string(record.Value)
			if strings.Contains(key+value, webhookToken) {
				p.t.Fatalf("the ledger has a webhook's URL in %s", key)
			}
			isNotice := strings.HasPrefix(key, "seen/") || strings.HasPrefix(key, "paged/")
			if isNotice {
				ours[key] = strings.Contains(value, `"`+p.shared+`"`) || strings.Contains(value, `"`+p.lone+`"`)
			}
		}
		if len(ours) == 0 {
			return errors.New("the ledger never had a record of an incident")
		}
		for key, isLive := range ours {
			if isLive {
				return fmt.Errorf("%s is still in the ledger", key)
			}
		}
		return nil
	})
}
