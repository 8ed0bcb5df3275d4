package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	interval = 30 * time.Second
	secret   = "s3cr3t"
	// aTurn is how many cycles an agent waits for the one before it, rounded up.
	aTurn = 4
)

var epoch = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fakeClock struct{ elapsed time.Duration }

func (c *fakeClock) Now() time.Time                                   { return epoch.Add(c.elapsed) }
func (c *fakeClock) Elapsed() time.Duration                           { return c.elapsed }
func (c *fakeClock) Sleep(ctx context.Context, _ time.Duration) error { return ctx.Err() }

// memoryLog is the ledger's topic.
type memoryLog struct {
	ledger.Log
	id      string
	records []kafka.Record
}

func (m *memoryLog) Append(_ context.Context, _ string, records []kafka.Record) (int64, error) {
	first, size := int64(len(m.records)), 0
	for _, record := range records {
		record.Offset, size = int64(len(m.records)), size+len(record.Key)+len(record.Value)
		m.records = append(m.records, record)
	}
	if size > 1<<20 {
		return 0, errors.New("the batch is too large")
	}
	return first, nil
}

func (m *memoryLog) Read(_ context.Context, _ string, from int64, visit func(kafka.Record)) (int64, error) {
	for _, record := range m.records[from:] {
		visit(record)
	}
	return int64(len(m.records)), nil
}

// paging counts all records but reports: those written, and those that compaction would keep.
func (m *memoryLog) paging() (written, live int) {
	keys := map[string]bool{}
	for _, record := range m.records {
		if key := string(record.Key); !strings.HasPrefix(key, "report/") {
			written++
			if keys[key] = true; record.Value == nil {
				delete(keys, key)
			}
		}
	}
	return written, len(keys)
}

// receiver is a webhook's far end.
type receiver struct {
	*httptest.Server
	mutex sync.Mutex
	// refuse may answer a request itself. It is called with the mutex held.
	refuse func(http.ResponseWriter, payload) bool
	bodies [][]byte
	events []payloadEvent
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		text, _ := io.ReadAll(request.Body)
		var body payload
		if err := json.Unmarshal(text, &body); err != nil || request.Method != http.MethodPost || request.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s %s: %v", request.Method, text, err)
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if r.refuse == nil || !r.refuse(w, body) {
			r.bodies, r.events = append(r.bodies, text), append(r.events, body.Events...)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) webhook() config.Webhook { return config.Webhook{URL: r.URL + "/" + secret} }

func (r *receiver) answer(refuse func(http.ResponseWriter, payload) bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.refuse = refuse
}

// shutOut refuses these brokers' agents from now on, and no others.
func (r *receiver) shutOut(brokers ...int32) {
	r.answer(func(w http.ResponseWriter, body payload) bool {
		if !slices.Contains(brokers, *body.SentBy) {
			return false
		}
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
}

// take returns what has arrived since the last call.
func (r *receiver) take() (events []payloadEvent, bodies [][]byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	events, bodies, r.events, r.bodies = r.events, r.bodies, nil, nil
	return events, bodies
}

// want takes lines such as "open billing" for a warning, and "open billing, critical".
func (r *receiver) want(t *testing.T, want ...string) []payloadEvent {
	t.Helper()
	events, _ := r.take()
	var got []string
	for _, e := range events {
		line := e.Status + " " + e.Group + e.Path
		if e.Severity != string(report.Warning) {
			line += ", " + e.Severity
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the webhook got %q, want %q", got, want)
	}
	return events
}

// rig is some agents, stepped by hand on one fake clock.
type rig struct {
	*receiver
	t      *testing.T
	clock  fakeClock
	topic  *memoryLog
	log    bytes.Buffer
	agents []*testAgent
	// patient agents report their interval, as a daemon does. The others wait for nothing.
	patient bool
}

type testAgent struct {
	*Notifier
	rig                   *rig
	id                    int32
	dir                   string
	webhooks              []config.Webhook
	book                  *ledger.Ledger
	open                  []report.Incident
	holds                 []report.Hold
	enforces, dead, blind bool
	// cutOff has no ledger, and mute never gets round to sending.
	cutOff, mute bool
}

// newRig returns agents that have settled, with nothing open.
func newRig(t *testing.T, agents int, enforce bool) *rig {
	r := &rig{receiver: newReceiver(t), t: t, topic: &memoryLog{id: "first"}}
	for id := range agents {
		a := &testAgent{rig: r, id: int32(id), dir: t.TempDir(), enforces: enforce, webhooks: []config.Webhook{r.webhook()}}
		a.restart()
		r.agents = append(r.agents, a)
	}
	r.cycles(settlingCycles + 1)
	return r
}

// restart is as after kill -9.
func (a *testAgent) restart() {
	r := a.rig
	a.Notifier = New(Options{
		StateDir: a.dir, Webhooks: a.webhooks, Host: fmt.Sprint("kafka", a.id), Version: "test", Clock: &r.clock, Log: slog.New(slog.NewTextHandler(&r.log, nil)),
	})
	r.t.Cleanup(a.client.CloseIdleConnections)
	a.book, a.dead = ledger.New(r.topic, &r.clock), false
}

func (a *testAgent) cycle() {
	r, ctx := a.rig, a.rig.t.Context()
	team := Team{Enforcing: a.enforces, Interval: interval, Writer: a.id == 0}
	if a.enforces && !a.cutOff {
		must(r.t, a.book.Sync(ctx, "c1", r.topic.id))
		must(r.t, a.book.Announce(ctx, model.AgentReport{ID: model.AgentID(a.id), Interval: interval, At: r.clock.Now()}))
		team.Ledger = a.book
	}
	status := report.Report{At: r.clock.Now(), ClusterID: "c1", BrokerID: units.Known(int64(a.id)), Complete: !a.blind, Incidents: a.open, Holds: a.holds}
	if r.patient {
		status.Agent = &report.AgentHealth{IntervalSeconds: interval.Seconds()}
	}
	if hasNoDisk(a.id) {
		status.BrokerID, status.Plan.Announcement.ID = units.Quantity[int64]{}, model.AgentID(a.id)
	}
	if a.blind {
		status.ClusterID, status.BrokerID = "", units.Quantity[int64]{}
	}
	a.Observe(status, !a.blind)
	a.Dispatch(ctx, team)
	for _, h := range a.hooks {
		for !a.mute {
			if _, tried := a.sendNext(ctx, h); !tried || h.health.Problem != "" {
				break
			}
		}
	}
}

func (r *rig) cycles(count int) {
	for range count {
		r.clock.elapsed += interval
		for _, a := range r.agents {
			if !a.dead {
				a.cycle()
			}
		}
	}
}

// after runs some cycles, and checks all that the webhook got in them.
func (r *rig) after(cycles int, want ...string) []payloadEvent {
	r.t.Helper()
	r.cycles(cycles)
	return r.want(r.t, want...)
}

// sees sets the groups that are at risk in the agent's report.
func (a *testAgent) sees(groups ...string) {
	a.open = nil
	for _, group := range groups {
		a.open = append(a.open, report.Incident{Kind: report.IncidentAtRisk, Topic: "orders", Group: group, Since: a.rig.clock.Now(), Message: group + " is at risk"})
	}
}

func (a *testAgent) seesFullDisk() {
	a.open = []report.Incident{{Kind: report.IncidentDiskFilling, Path: "/data", Since: a.rig.clock.Now(), Message: "/data is full in 5m"}}
}

func (r *rig) allSee(groups ...string) {
	for _, a := range r.agents {
		a.sees(groups...)
	}
}

func (r *rig) wantNothingLeft() {
	r.t.Helper()
	r.after(3)
	if _, live := r.topic.paging(); live > 0 {
		r.t.Errorf("%d records stay in the ledger", live)
	}
	for _, a := range r.agents {
		for _, h := range a.hooks {
			if !a.dead && len(h.entries)+len(h.queue)+len(h.dueSince) > 0 {
				r.t.Errorf("agent %d still has %d entries, %d events and %d timers", a.id, len(h.entries), len(h.queue), len(h.dueSince))
			}
		}
	}
}

func groupNames(count int) (names []string) {
	for index := range count {
		names = append(names, fmt.Sprintf("g%05d", index))
	}
	return names
}
