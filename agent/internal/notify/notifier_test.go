package notify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func inBothModes(t *testing.T, test func(*testing.T, *rig, *testAgent)) {
	for name, enforce := range map[string]bool{"observe": false, "enforce": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, enforce)
			test(t, r, r.agents[0])
		})
	}
}

func TestObserversEachSendTheSameID(t *testing.T) {
	r := newRig(t, 2, false)
	r.allSee("billing")
	if events := r.after(long, "open billing", "open billing"); events[0].ID != events[1].ID || len(r.topic.records) > 0 {
		t.Errorf("%+v, and %d records in a ledger", events, len(r.topic.records))
	}
}

func TestRestartNeitherRepeatsNorForgets(t *testing.T) {
	inBothModes(t, func(_ *testing.T, r *rig, a *testAgent) {
		a.sees("closes", "stays")
		r.after(1, "open closes", "open stays")
		r.shutOut(0)
		a.sees("closes", "stays", "undelivered")
		r.after(1)
		r.shutOut()
		a.restart()
		a.sees("stays")
		r.after(long, "open undelivered", "resolved closes", "resolved undelivered")
		a.restart()
		r.after(long)
	})
}

func TestOutageOfTheClusterResolvesNothing(t *testing.T) {
	r := newRig(t, 1, false)
	a := r.agents[0]
	a.seesFullDisk()
	disk := a.open
	a.sees("billing")
	a.open = append(a.open, disk...)
	r.after(1, "open /data", "open billing")
	a.restart()
	a.blind, a.open = true, disk
	r.after(long)
}

func TestWhatHappenedDuringAnOutageArrivesInOrder(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig, a *testAgent) {
		r.shutOut(0)
		for _, group := range []string{"z", "y", "z", "x"} {
			a.sees(group)
			r.after(1)
		}
		if health := a.Health()[0]; health.Waiting != 3 || health.FailedAttempts != 4 || !strings.Contains(health.Problem, "502") {
			t.Errorf("%+v", health)
		}
		r.shutOut()
		r.after(long, "open z", "open y", "open x", "resolved z", "resolved y")
		if health := a.Health()[0]; health != (report.WebhookHealth{Delivered: 5, FailedAttempts: 4}) {
			t.Errorf("%+v", health)
		}
	})
}

// The receiver may have acted on a resolved whose answer was lost.
func TestReopeningAfterAFailedResolvedIsSent(t *testing.T) {
	inBothModes(t, func(_ *testing.T, r *rig, a *testAgent) {
		a.sees("billing")
		r.after(2, "open billing")
		r.shutOut(0)
		a.sees()
		r.after(1)
		r.shutOut()
		a.sees("billing")
		r.after(long, "open billing")
	})
}

func TestReloadChangesTheWebhooks(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig, a *testAgent) {
		added := newReceiver(t)
		a.sees("billing")
		r.after(1, "open billing")
		a.Reconfigure([]config.Webhook{added.webhook(), r.webhook(), added.webhook()})
		r.after(2)
		added.want(t, "open billing")
		if health := a.Health(); len(health) != 3 {
			t.Errorf("%+v, want an entry for each line of the config", health)
		}
		a.Reconfigure([]config.Webhook{added.webhook()})
		a.sees()
		r.after(2)
		added.want(t, "resolved billing")
	})
}

func TestBrokenWebhookHoldsUpNoOther(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig, a *testAgent) {
		broken := newReceiver(t)
		broken.shutOut(0)
		a.Reconfigure([]config.Webhook{broken.webhook(), r.webhook()})
		a.sees("billing")
		r.after(1, "open billing")
		a.sees()
		r.after(1, "resolved billing")
	})
}

func TestStormIsBoundedAndFolded(t *testing.T) {
	r, slack := newRig(t, 1, true), newReceiver(t)
	a, room := r.agents[0], roomFor(1)
	a.dir = ""
	a.webhooks = append(a.webhooks, config.Webhook{URL: slack.URL, Slack: true})
	a.restart()
	a.sees(groupNames(room + 500)...)
	r.cycles(2)
	events, requests := r.take()
	if len(events) != room+1 || len(requests) != room/jsonBatch+1 || !bytes.Contains(bytes.Join(requests, nil), []byte("500 more incidents")) {
		t.Errorf("%d events in %d requests", len(events), len(requests))
	}
	if _, messages := slack.take(); len(messages) != 1 || len(messages[0]) > 8<<10 || !bytes.Contains(messages[0], []byte("And 4991 more: 4991 at_risk open")) {
		t.Errorf("Slack got %s", messages)
	}
	if _, live := r.topic.paging(); live != 2*2*(room+1) {
		t.Errorf("%d live records", live)
	}

	a.open = append(a.open, report.Incident{Kind: report.IncidentLoss, Topic: "orders", Group: "billing"})
	r.after(1, "open billing")
	a.open = append(a.open, report.Incident{Kind: report.IncidentAtRisk, Topic: "orders", Group: "etl", Severity: report.Critical})
	r.after(1, "open etl, critical")
	a.sees()
	r.cycles(1)
	if events, _ = r.take(); len(events) != room+3 {
		t.Errorf("%d are resolved", len(events))
	}
	r.wantNothingLeft()
}

func TestQueueOfADeadWebhookDropsTheOldestThatClosed(t *testing.T) {
	r := newRig(t, 1, false)
	a, room := r.agents[0], roomFor(1)
	r.shutOut(0)
	a.sees("oldest")
	r.cycles(1)
	a.sees(groupNames(room)...)
	r.cycles(1)
	if health := a.Health()[0]; health.Dropped != 1 || health.Waiting != room || a.hooks[0].queue[0].incident.Group == "oldest" {
		t.Errorf("%+v", health)
	}
}

func TestPayloadIsTheDocumentedOne(t *testing.T) {
	r := newRig(t, 2, false)
	r.agents[1].sees("billing")
	r.agents[1].open[0].Message = "billing is at risk on 2 partitions of orders; …"
	r.agents[1].open[0].Labels = model.Labels{"team": "payments"}
	r.cycles(1)
	_, bodies := r.take()
	page, err := os.ReadFile("../../../docs/webhooks.md")
	must(t, err)
	_, example, _ := strings.Cut(string(page), "```json\n")
	example, _, _ = strings.Cut(example, "```")
	var want bytes.Buffer
	if err := json.Compact(&want, []byte(example)); err != nil || want.String() != string(bodies[0]) {
		t.Errorf("sent %s\ndocumented %s (%v)", bodies[0], &want, err)
	}
}

func TestNamesStayTextInSlack(t *testing.T) {
	r := newRig(t, 1, false)
	a := r.agents[0]
	a.Reconfigure([]config.Webhook{{URL: r.URL, Slack: true}})
	a.sees("<!channel> <http://example.invalid|*x*> @here :fire: &amp;", strings.Repeat("&", 30_000))
	r.cycles(1)
	a.sees()
	r.cycles(1)
	_, bodies := r.take()
	if len(bodies) != 2 {
		t.Fatalf("%s", bodies)
	}
	for index, status := range []string{"open", "resolved"} {
		var message slackMessage
		must(t, json.Unmarshal(bodies[index], &message))
		all := ""
		for _, block := range message.Blocks {
			if block.Text != nil {
				block.Elements = append(block.Elements, *block.Text)
			}
			for _, text := range block.Elements {
				if all += text.Text + "\n"; text.Type != "plain_text" || text.Emoji || strings.ContainsAny(text.Text, "<>") || len(text.Text) > 3000 {
					t.Errorf("%+v", text)
				}
			}
		}
		if message.Text != "retaind: 2 at_risk "+status || !strings.Contains(all, "&lt;!channel&gt;") || !strings.Contains(all, "&amp;amp; on orders") {
			t.Errorf("%s\n%s", message.Text, all)
		}
	}
}

func TestStateVersion1OpensAndIsStillWritten(t *testing.T) {
	fixture, err := os.ReadFile("testdata/webhooks-v1.json")
	must(t, err)
	r := newRig(t, 1, false)
	a := r.agents[0]
	path, stored := filepath.Join(a.dir, stateFile), bytes.ReplaceAll(fixture, []byte("WEBHOOK"), []byte(a.hooks[0].key))
	must(t, os.WriteFile(path, stored, 0o600))
	a.restart()
	a.dirty = true
	a.save()
	if written, err := os.ReadFile(path); err != nil || !bytes.Equal(written, stored) {
		t.Errorf("the format has changed without a new version: %s (%v)", written, err)
	}
	r.after(long, "open etl", "resolved /data", "resolved billing", "resolved etl")
}

func TestUnreadableStateIsNamedAndStopsNothing(t *testing.T) {
	for text, want := range map[string]string{`{"version":2}`: "has version 2", `{"vers`: "is damaged"} {
		r := newRig(t, 1, false)
		a := r.agents[0]
		must(t, os.WriteFile(filepath.Join(a.dir, stateFile), []byte(text), 0o600))
		a.restart()
		a.sees("billing")
		if r.after(1, "open billing"); !strings.Contains(r.log.String(), fmt.Sprint(stateFile, " ", want)) {
			t.Errorf("the log: %s", &r.log)
		}
	}
}
