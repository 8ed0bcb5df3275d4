//go:build realkafka

package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// A first day with retaind: look, paste the suggested rule, enforce.
func TestSuggestedRuleProtectsTheReader(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t, kafkatest.Config{LogDirs: 2, MetadataInLogDir: true, Properties: settings{"log.retention.hours": "48"}}).Brokers[0]
	admin, topic := newTopic(t, broker, nil)
	const group, end = "billing", 8
	admin.Produce(topic, 0, aged(end, 47*time.Hour)...)
	admin.Commit(group, topic, 0, 2)

	bare := func(arguments ...string) outcome {
		return retaind(t, append(arguments, "--server-properties", broker.PropertiesPath, "--no-daemon")...)
	}
	bare("status").exits(1).says("AT RISK", group, topic, "retention.ms=2d, inherited from log.retention.hours")
	status := decode[report.Report](retaind(t, "status", "--config", agentConfig{}.write(t, broker), "--no-daemon", "-o", "json").exits(1))
	if len(status.Advice) != 1 || status.Advice[0].RuleYAML == "" {
		t.Fatalf("advice %+v, want a rule", status.Advice)
	}

	config := agentConfig{enforce: true, actBefore: 2 * time.Hour, rules: status.Advice[0].RuleYAML}
	if checked := retaind(t, "check-config", config.write(t, broker)).exits(0).says(topic, group); checked.stderr != "" {
		t.Errorf("complaints from %s", checked)
	}
	d := startDaemon(t, broker, config)
	d.awaitReader(group, topic, 2, report.StateHeld)
	d.ask("status").exits(0).says("held")

	// Lowering the broker's default stands in for the hour that the records have left.
	_, control := newTopic(t, broker, nil)
	admin.Produce(control, 0, aged(1, 47*time.Hour)...)
	setBrokerConfig(t, admin, broker, "log.retention.ms", millis(46*time.Hour))
	awaitStartOffset(t, admin, control, 1)
	awaitRetentionPasses(t, broker, "delete", 1)
	if records := readAsGroup(t, broker, group, topic, end); records[0].Offset != 2 || len(records) != end-2 {
		t.Errorf("the group read %d records from %d, want all from 2", len(records), records[0].Offset)
	}
}

func TestCommandsAgreeWithTheDaemon(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	admin, topic := newShortLivedTopic(t, broker)
	admin.Commit("behind", topic, 0, 3)
	admin.Commit("done", topic, 0, 8)
	admin.Commit("ahead", topic, 0, 99)
	d := startDaemon(t, broker, agentConfig{enforce: true, rules: guardRule})
	l.awaitHold(d, l.held())
	d.awaitReader(l.name, l.name, laggardCommit, report.StateHeld)
	_, served := d.awaitReader("behind", topic, 3, report.StateAtRisk)

	asked := decode[report.Report](d.ask("status", "-o", "json").exits(1))
	alone := decode[report.Report](d.ask("status", "-o", "json", "--no-daemon").exits(1))
	if asked.Agent == nil || alone.Agent != nil {
		t.Errorf("the agent is %+v with the daemon and %+v without, want it only in the first", asked.Agent, alone.Agent)
	}
	wantSameVerdicts(t, asked, served)
	wantSameVerdicts(t, alone, served)

	// With no config, the daemon's rules are known only to the daemon.
	bare := retaind(t, "status", "--server-properties", broker.PropertiesPath, "--listen", d.address, "-o", "json")
	wantSameVerdicts(t, decode[report.Report](bare.exits(1)), served)

	want := segmentFacts(d.explain(topic))
	for _, flags := range [][]string{nil, {"--no-daemon"}} {
		got := segmentFacts(decode[report.Explanation](d.ask(append([]string{"explain", topic, "-o", "json"}, flags...)...).exits(0)))
		if !slices.Equal(got, want) {
			t.Errorf("explain %v: %q, but the daemon has %q", flags, got, want)
		}
	}
	d.ask("plan").exits(0).says(l.name)
	d.ask("disk").exits(0).says(topic)
	retaind(t, "history", "--config", d.configPath).exits(0).says("undo: retaind release " + l.name)
}

func wantSameVerdicts(t *testing.T, got, want report.Report) {
	t.Helper()
	if len(got.Readers) != len(want.Readers) || len(got.Holds) != 1 || !reflect.DeepEqual(got.Holds[0].Changes, want.Holds[0].Changes) {
		t.Fatalf("readers %s and holds %+v, want %s and %+v", asJSON(got.Readers), got.Holds, asJSON(want.Readers), want.Holds)
	}
	for _, w := range want.Readers {
		g := readerIn(got, w.Name, w.Topic, w.Partition)
		if g.State != w.State || g.Offset != w.Offset || g.Rule != w.Rule || g.UnreadBytes != w.UnreadBytes ||
			math.Abs(g.MarginSeconds.Or(-1e9)-w.MarginSeconds.Or(-1e9)) > got.At.Sub(want.At).Seconds()+1 {
			t.Errorf("%s, but the daemon has %s", asJSON(g), asJSON(w))
		}
	}
}

// segmentFacts leaves out what changes as time passes.
func segmentFacts(explanation report.Explanation) (facts []string) {
	for _, partition := range explanation.Partitions {
		for _, s := range partition.Segments {
			facts = append(facts, fmt.Sprint(partition.TopicPartition, s.BaseOffset, s.EndOffset, s.Bytes, s.LargestTimestampMs, s.DeletableNow, s.Rule))
		}
	}
	return facts
}

func TestOfflineExplainOfACopy(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		admin, topic := newTopic(t, broker, settings{"retention.ms": unlimited})
		admin.Produce(topic, 0, slices.Concat(aged(4, 3*day), aged(4, 30*time.Hour), aged(2, time.Hour))...)
		copied := t.TempDir()
		if err := os.CopyFS(filepath.Join(copied, topic+"-0"), os.DirFS(partitionDir(broker, topic, 0))); err != nil {
			t.Fatal(err)
		}
		explain := func(at time.Time, format string) outcome {
			return retaind(t, "explain", topic+"-0", "--offline", "--no-daemon", "--log-dir", copied,
				"--set", "retention.ms="+millis(2*day), "--reader", "billing=5", "--at", at.Format(time.RFC3339), "-o", format).exits(0)
		}
		now, tomorrow := time.Now(), time.Now().Add(day)
		explain(now, "text").says("billing", "retention.ms=2d")
		for at, wantDeletable := range map[time.Time]int{now: 1, tomorrow: 2} {
			explanation := decode[report.Explanation](explain(at, "json"))
			partition := explanation.Partitions[0]
			deletable := only(partition.Segments, func(segment report.SegmentExplanation) bool { return segment.DeletableNow })
			if len(partition.Segments) != 3 || len(deletable) != wantDeletable || partition.EndOffset != 10 {
				t.Errorf("at %s: %s, want %d of 3 segments deletable", at, asJSON(partition), wantDeletable)
			}
			wantMargin := max(18*time.Hour-at.Sub(now), 0).Seconds()
			if reader := partition.Readers[0]; reader.State != report.StateAtRisk || math.Abs(reader.MarginSeconds.Or(-1e9)-wantMargin) > patience.Seconds() {
				t.Errorf("at %s: %s, want it at risk with a margin of %.0f s", at, asJSON(reader), wantMargin)
			}
			wantPhrases(t, fmt.Sprint(explanation.Unknown), "overrides")
		}
	})
}
