package observe

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/source"
	"github.com/retaind/retaind/policy/model"
)

var ordersZero = model.TopicPartition{Topic: "orders"}

// team is agents that share a ledger and a clock, which a test can move on.
type team struct {
	ledger.Log
	clock.Clock
	t       *testing.T
	records []kafka.Record
	ahead   atomic.Int64
}

func (m *team) Now() time.Time         { return m.Clock.Now().Add(time.Duration(m.ahead.Load())) }
func (m *team) Elapsed() time.Duration { return m.Clock.Elapsed() + time.Duration(m.ahead.Load()) }

func (m *team) Append(_ context.Context, _ string, records []kafka.Record) (int64, error) {
	m.records = append(m.records, records...)
	return int64(len(m.records) - len(records)), nil
}

func (m *team) Read(_ context.Context, _ string, from int64, visit func(kafka.Record)) (int64, error) {
	for _, record := range m.records[from:] {
		visit(record)
	}
	return int64(len(m.records)), nil
}

// agent finds the reader etl at an address that handler answers.
func (m *team) agent(handler http.HandlerFunc) *Observer {
	server := httptest.NewServer(handler)
	reader := config.Reader{Source: model.Source{Name: "etl", Kind: model.KindPositions}, URL: server.URL}
	cfg := &config.Config{Readers: []config.Reader{reader}, Rules: model.Rules{Interval: time.Minute}}
	o := &Observer{Config: cfg, Ledger: ledger.New(m, m), Clock: m, Daemon: true}
	m.t.Cleanup(func() {
		o.CloseSources()
		server.Close()
	})
	return o
}

// want takes a look before a deletion, and shares what the agent has read. An offset of 0 is none.
func (m *team) want(o *Observer, offset int64, problem string) {
	m.t.Helper()
	if err := o.Ledger.Refresh(m.t.Context()); err != nil {
		m.t.Fatal(err)
	}
	got := o.Sources(m.t.Context())[0]
	if got.Commits[ordersZero] != offset || (got.Problem == "") != (problem == "") || !strings.Contains(got.Problem, problem) || got.Kind != model.KindPositions {
		m.t.Fatalf("got %+v, want %d and %q", got, offset, problem)
	}
	if err := o.Ledger.SharePositions(m.t.Context(), o.OwnPositions(), o.Config.Rules.Interval); err != nil {
		m.t.Fatal(err)
	}
}

func answerWith(offset *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if offset.Load() == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, `{"orders": {"0": %d}}`, offset.Load())
	}
}

func TestPositionsTravelThroughTheLedger(t *testing.T) {
	var offset atomic.Int64
	m := &team{t: t, Clock: clock.System()}
	near, spare, far := m.agent(answerWith(&offset)), m.agent(answerWith(&offset)), m.agent(http.NotFound)
	m.want(far, 0, "404")
	m.want(spare, 0, "503")
	offset.Store(7)
	m.want(near, 7, "")
	m.want(far, 7, "")
	if m.want(spare, 7, ""); len(m.records) != 1 {
		t.Errorf("one agent's record is enough, but there are %d", len(m.records))
	}

	restarted := m.agent(http.NotFound)
	m.want(restarted, 7, "404") // the record may be older than its writer's clock says
	command := &Observer{Config: &config.Config{}, Ledger: ledger.New(m, m), Clock: m}
	m.want(command, 7, "")

	// The agent that wrote it dies.
	m.ahead.Add(int64(5 * time.Minute))
	m.want(far, 7, "404")
	m.want(command, 7, "no agent keeps it up to date")
	offset.Store(9)
	m.want(spare, 9, "")
	m.want(far, 9, "")

	offset.Store(0)
	m.want(spare, 9, "503")
	m.want(far, 9, "says: its URL: the server answered 503")

	if err := far.Ledger.ForgetOtherPositions(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	m.want(far, 0, "404")
}

func TestHungSourceIsNotAwaitedAndAllowsNoDeletion(t *testing.T) {
	var requests atomic.Int64
	m := &team{t: t, Clock: clock.System()}
	o := m.agent(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 1 {
			<-r.Context().Done()
		}
		fmt.Fprint(w, `{"orders": {"0": 7}}`)
	})
	m.want(o, 7, "")
	look := func() model.Group {
		o.sources.Refresh(o.Config.Readers, m)
		return o.sourceGroups(t.Context(), false)[0]
	}
	// Had it waited for the read, that would have failed.
	if got := look(); got.Problem != "" || got.Commits[ordersZero] != 7 {
		t.Errorf("a look that deletes nothing got %+v", got)
	}
	m.ahead.Add(int64(3 * time.Second))
	m.want(o, 7, "has not answered yet")
	m.ahead.Add(int64(source.ReadTimeout))
	if got := look(); !strings.Contains(got.Problem, "no answer within 10s") || got.Commits[ordersZero] != 7 || requests.Load() > 2 {
		t.Errorf("after %d requests: %+v", requests.Load(), got)
	}
}

func TestSourceAndGroupOfOneNameCountAtTheLower(t *testing.T) {
	orders := func(partition int32) model.TopicPartition {
		return model.TopicPartition{Topic: "orders", Partition: partition}
	}
	clicks := model.TopicPartition{Topic: "clicks"}
	snapshot := model.Snapshot{Groups: []model.Group{{Name: "job", Commits: source.Offsets{orders(0): 90, orders(1): 5, orders(2): 90, clicks: 3}}}}
	addSource(&snapshot, model.Group{Name: "job", Kind: model.KindPositions, Commits: source.Offsets{orders(0): 10, orders(1): 10}})
	want := source.Offsets{orders(0): 10, orders(1): 5, orders(2): -1, clicks: 3}
	if len(snapshot.Groups) != 1 || !maps.Equal(snapshot.Groups[0].Commits, want) || len(snapshot.Notes) != 1 {
		t.Errorf("got %+v and %q", snapshot.Groups, snapshot.Notes)
	}
}
