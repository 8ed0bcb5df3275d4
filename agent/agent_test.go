package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

const patience = 30 * time.Second

// rig is an agent beside a fake broker that a test can make fail. What Kafka
// deletes is proved elsewhere: here the log dir is a prop, with one day-old batch.
type rig struct {
	t       *testing.T
	cluster *kfake.Cluster
	admin   *kafkatest.Client
	config  *agent.Config
	agent   *agent.Agent
}

func newRig(t *testing.T, options ...kfake.Opt) *rig {
	t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.ClusterID("c1"), kfake.SeedTopics(1, "orders")}, options...)...)
	must(t, err)
	t.Cleanup(cluster.Close)

	home := t.TempDir()
	partition := filepath.Join(home, "logs", "orders-0")
	must(t, os.MkdirAll(partition, 0o755))
	dayAgoMs := time.Now().Add(-24 * time.Hour).UnixMilli()
	const headerOnly = 49 // the scanner reads no further
	batch := kmsg.RecordBatch{Length: headerOnly, Magic: 2, LastOffsetDelta: 9, NumRecords: 10, FirstTimestamp: dayAgoMs, MaxTimestamp: dayAgoMs}
	must(t, os.WriteFile(filepath.Join(partition, "00000000000000000000.log"), batch.AppendTo(nil), 0o644))

	file := filepath.Join(home, "retaind.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, `
log_dirs: [logs]
state_dir: state
kafka: {bootstrap: [%q], cluster_id: c1}
mode: enforce
interval: 100ms
act_before: 300ms
disk: {reserve: 1KiB}
rules: [{topics: [orders], hold: {groups: [billing], max_time: 14d}}]
`, cluster.ListenAddrs()[0]), 0o644))
	config, err := agent.LoadConfig(agent.Source{File: file})
	must(t, err)
	return &rig{t: t, cluster: cluster, config: config, admin: kafkatest.NewClient(t, cluster.ListenAddrs()...)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stall leaves billing at the start of a segment that the baseline would delete.
// The size limit bounds the hold, so that one write takes it to its ceiling before the disk is measured.
func (r *rig) stall() {
	r.admin.ProduceBatch("orders", 0, make([]kafkatest.Record, 10)...)
	r.admin.SetConfigs("orders", map[string]string{"retention.ms": "3600000", "retention.bytes": "1048576"})
	r.admin.Commit("billing", "orders", 0, 0)
}

func (r *rig) start() <-chan error {
	var err error
	r.agent, err = agent.New(r.config, "test", slog.New(slog.DiscardHandler))
	must(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	result, stopped := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		result <- r.agent.Run(ctx)
	}()
	r.t.Cleanup(func() { cancel(); <-stopped })
	return result
}

func (r *rig) await(what string, holds func(report.Report) bool) (report report.Report) {
	r.t.Helper()
	kafkatest.Eventually(r.t, patience, func() error {
		var ready bool
		if report, ready = r.agent.Report(); ready && holds(report) {
			return nil
		}
		text, _ := json.Marshal(report)
		return fmt.Errorf("no %s in %s", what, text)
	})
	return report
}

func (r *rig) awaitState(state report.State) report.Report {
	r.t.Helper()
	return r.await("reader that is "+string(state), func(report report.Report) bool {
		return len(report.Readers) == 1 && report.Readers[0].State == state
	})
}

func (r *rig) awaitCycles(count int64) {
	r.t.Helper()
	from := r.await("report", func(report.Report) bool { return true }).Agent.Cycles
	r.await("further cycles", func(report report.Report) bool { return report.Agent.Cycles >= from+count })
}

func (r *rig) awaitCannotAct(phrase string) {
	r.t.Helper()
	r.await("page saying "+phrase, func(status report.Report) bool {
		return slices.ContainsFunc(status.Incidents, func(incident report.Incident) bool {
			return incident.Kind == report.IncidentCannotAct && strings.Contains(incident.Message, phrase)
		})
	})
}

func (r *rig) wantRetentionMs(want string) {
	r.t.Helper()
	if got := r.admin.Overrides("orders")["retention.ms"]; got != want {
		r.t.Fatalf("retention.ms is %s, want %s", got, want)
	}
}

// fail answers a kind of request with refusal, or hangs up if that returns nil, until mend is called.
func (r *rig) fail(key kmsg.Key, refusal func(kmsg.Request) kmsg.Response) (mend func()) {
	var mended atomic.Bool
	r.cluster.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if mended.Load() {
			return nil, nil, false
		}
		r.cluster.KeepControl()
		if response := refusal(request); response != nil {
			return response, nil, true
		}
		return nil, errors.New("hang up"), true
	})
	return func() { mended.Store(true) }
}

func hangUp(kmsg.Request) kmsg.Response { return nil }

func (r *rig) eventKinds(kinds ...string) (found []string) {
	events, _, err := agent.History(r.t.Context(), r.config)
	must(r.t, err)
	for _, event := range events {
		if slices.Contains(kinds, event.Kind) {
			found = append(found, event.Kind)
		}
	}
	return found
}

func TestEnforceIsRefusedBeforeKafka23(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.MaxVersions(kversion.V2_2_0()))
	if err := <-r.start(); err == nil || !strings.Contains(err.Error(), "2.3") || !strings.Contains(err.Error(), "IncrementalAlterConfigs") {
		t.Fatalf("got %v", err)
	}
	if topics := r.admin.Topics(); !slices.Equal(topics, []string{"orders"}) {
		t.Errorf("topics: %v", topics)
	}

	// Unlike Kafka, kfake lists no log dir that lacks the partition asked for, which at this version means "not authorized".
	r.fail(kmsg.DescribeLogDirs, func(request kmsg.Request) kmsg.Response {
		return &kmsg.DescribeLogDirsResponse{Version: request.GetVersion(), Dirs: []kmsg.DescribeLogDirsResponseDir{{Dir: "/logs"}}}
	})
	r.config.Enforce = false
	r.start()
	r.await("complete report", func(report report.Report) bool { return report.Complete })
}

func TestFailingRequestMeansUnknownUntilItIsMended(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.Metadata, kmsg.ListGroups, kmsg.OffsetFetch, kmsg.ListOffsets, kmsg.DescribeConfigs} {
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.stall()
			r.start()
			r.awaitState(report.StateHeld)

			mend := r.fail(key, hangUp)
			r.awaitState(report.StateUnknown)
			r.awaitCycles(6)
			if report := r.awaitState(report.StateUnknown); report.Headline(report.At).IsOK() || len(report.Holds) != 1 || len(report.Unknown) == 0 {
				t.Errorf("got %+v", report)
			}
			mend()
			r.awaitState(report.StateHeld)
			r.admin.Commit("billing", "orders", 0, 10)
			r.await("release", func(report report.Report) bool { return len(report.Holds) == 0 })
			r.wantRetentionMs("3600000")
			if got := r.eventKinds("hold", "release"); !slices.Equal(got, []string{"hold", "release"}) {
				t.Errorf("history: %v", got)
			}
		})
	}
}

func TestNoLedgerNoRaise(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.CreateTopics, kmsg.Produce, kmsg.Fetch} {
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.stall()
			mend := r.fail(key, hangUp)
			r.start()
			r.awaitCannotAct("ledger")
			r.awaitState(report.StateAtRisk)
			r.wantRetentionMs("3600000")
			mend()
			r.awaitState(report.StateHeld)
			r.wantRetentionMs("1209600000")
		})
	}
}

func TestLedgerThatWouldExpireIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.SeedTopics(1, "_retaind"))
	r.stall()
	r.start()
	r.awaitCannotAct("cleanup.policy")
	r.wantRetentionMs("3600000")
}

func TestVetoedWritePagesAndIsJournalledOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stall()
	mend := r.fail(kmsg.IncrementalAlterConfigs, func(request kmsg.Request) kmsg.Response {
		response := request.ResponseKind().(*kmsg.IncrementalAlterConfigsResponse)
		response.Resources = []kmsg.IncrementalAlterConfigsResponseResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "orders", ErrorCode: kerr.PolicyViolation.Code, ErrorMessage: new("a week at most"),
		}}
		return response
	})
	r.start()
	r.awaitCannotAct("a week at most")
	r.awaitCycles(3)
	mend()
	if report := r.awaitState(report.StateHeld); len(report.Incidents) > 0 {
		t.Errorf("incidents: %+v", report.Incidents)
	}
	if got := r.eventKinds("hold", "write_failed"); !slices.Equal(got, []string{"write_failed", "hold"}) {
		t.Errorf("history: %v", got)
	}
}

func TestDeletedLedgerDoesNotMakeTheCeilingABaseline(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stall()
	r.start()
	r.awaitState(report.StateHeld)
	deletion := kmsg.NewPtrDeleteTopicsRequest()
	deletion.TopicNames, deletion.Topics = []string{"_retaind"}, []kmsg.DeleteTopicsRequestTopic{{Topic: new("_retaind")}}
	if code := r.admin.Request(deletion).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode; code != 0 {
		t.Fatal(kerr.ErrorForCode(code))
	}
	r.awaitCycles(3)
	r.admin.Commit("billing", "orders", 0, 10)
	r.await("release", func(report report.Report) bool { return len(report.Holds) == 0 })
	r.wantRetentionMs("3600000")
}

func TestWritesStopAtTheHourlyCap(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.MaxWritesPerHour = 1
	r.stall()
	r.start()
	r.awaitState(report.StateHeld)
	r.admin.Commit("billing", "orders", 0, 10)
	r.awaitCannotAct("max_writes_per_hour=1")
	r.wantRetentionMs("1209600000")
}

func TestReloadKeepsTheOldConfigUnlessTheNewOneWillDo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	enforcing := *r.config
	r.config.Enforce = false
	r.stall()
	r.start()
	r.awaitState(report.StateAtRisk)

	moved, secured := enforcing, enforcing
	moved.StateDir, secured.WebConfig = t.TempDir(), "web.yaml"
	for problem, load := range map[string]func() (*agent.Config, error){
		"line 3":                     func() (*agent.Config, error) { return nil, errors.New("line 3") },
		"state_dir needs a restart":  func() (*agent.Config, error) { return &moved, nil },
		"web_config needs a restart": func() (*agent.Config, error) { return &secured, nil },
	} {
		r.agent.Reload(load)
		r.await("refusal", func(report report.Report) bool { return strings.Contains(report.Agent.ReloadProblem, problem) })
		r.wantRetentionMs("3600000")
	}
	r.agent.Reload(func() (*agent.Config, error) { return &enforcing, nil })
	if report := r.awaitState(report.StateHeld); report.Agent.ReloadProblem != "" {
		t.Errorf("the problem stays: %s", report.Agent.ReloadProblem)
	}
}
