//go:build realkafka

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/report"
)

// The first release wrote this ledger on a lazy broker, under guardRule. A line is a key and its
// value. The ids of the cluster and the topics are left as ${name}, and the host's name is replaced.
const firstLedger = "testdata/ledger-v1.txt"

// The ledger is replayed as if it had ended so long ago.
const upgradeTook = 10 * time.Minute

var timestampPattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

func TestUpgradeFinishesWhatTheFirstReleaseBegan(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	admin := broker.Cluster.Client(t)
	leftAs := func(name string, overrides, raised settings) laggard {
		l := laggard{t, admin, name, merged(tinySegments(broker), overrides)}
		admin.CreateTopics(kafkatest.Topic{Name: name, Configs: merged(l.baseline, raised)})
		admin.Produce(name, 0, aged(laggardEnd, 5*day)...)
		l.fallBehind()
		return l
	}
	noCeilings := settings{"retention.ms": unlimited, "retention.bytes": unlimited}
	held := leftAs("held-guarded", nil, ceilings)
	frozen := leftAs("frozen-guarded", settings{"retention.ms": millis(day), "retention.bytes": "500000"}, ceilings)
	pinned := leftAs("pinned", nil, noCeilings)   // for 1h, until its group has caught up
	expired := leftAs("expired", nil, noCeilings) // for 5m
	replayFirstLedger(t, broker, admin)
	expired.catchUp()
	frozen.catchUp()

	d := startDaemon(t, broker, agentConfig{enforce: true, rules: guardRule})
	expired.awaitRelease(d)
	d.afterCycles(cyclesForRelease)
	wantBaseline(t, held.awaitHold(d, held.held()), nil)
	d.awaitReader(held.name, held.name, laggardCommit, report.StateHeld)
	d.awaitWaiting(frozen.name, "frozen by")
	wantOverrides(t, admin, frozen.name, frozen.held())
	d.awaitPins(pinned.name, 1)
	awaitPinned(t, admin, pinned.name)

	held.catchUp()
	pinned.catchUp()
	operate(t, broker.Cluster, "thaw", frozen.name).exits(0)
	for _, l := range []laggard{held, pinned, frozen} {
		l.awaitRelease(d)
	}
	if report := d.fresh(); len(report.Incidents)+len(report.Pins)+len(report.Freezes) > 0 {
		t.Errorf("the upgrade left the incidents %+v, the pins %+v and the freezes %+v", report.Incidents, report.Pins, report.Freezes)
	}
	if undo := d.history("hold", held.name)[0].Undo; undo != "retaind release "+held.name {
		t.Errorf("the history undoes the old hold with %q", undo)
	}
}

func replayFirstLedger(t *testing.T, broker *kafkatest.Broker, admin *kafkatest.Client) {
	t.Helper()
	stored, err := os.ReadFile(firstLedger)
	if err != nil {
		t.Fatal(err)
	}
	ids := idsByName(t, broker)
	text := endedAt(t, os.Expand(string(stored), func(name string) string { return ids[name] }), time.Now().Add(-upgradeTook))
	admin.CreateTopics(kafkatest.Topic{Name: ledger.Topic, Configs: settings{"cleanup.policy": "compact"}})
	for line := range strings.Lines(text) {
		key, value, hasValue := strings.Cut(strings.TrimSpace(line), " ")
		record := kafkatest.Record{Key: []byte(key), Time: time.Now().Add(-upgradeTook)}
		if hasValue {
			record.Value = []byte(value)
		}
		admin.Produce(ledger.Topic, 0, record)
	}
}

func idsByName(t *testing.T, broker *kafkatest.Broker) map[string]string {
	t.Helper()
	adapter, _ := newAdapter(t, broker.Cluster)
	cluster, err := adapter.Metadata(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ids := map[string]string{"cluster": cluster.ID}
	for _, topic := range cluster.Topics {
		ids[topic.Name] = topic.ID
	}
	return ids
}

// endedAt moves every timestamp alike, so that the first of the last record is at the end.
func endedAt(t *testing.T, text string, end time.Time) string {
	t.Helper()
	parse := func(timestamp string) time.Time {
		at, err := time.Parse(time.RFC3339Nano, timestamp)
		if err != nil {
			t.Fatal(err)
		}
		return at
	}
	lastRecord := text[strings.LastIndex(strings.TrimSpace(text), "\n"):]
	shift := end.Sub(parse(timestampPattern.FindString(lastRecord)))
	return timestampPattern.ReplaceAllStringFunc(text, func(timestamp string) string {
		return parse(timestamp).Add(shift).Format(time.RFC3339Nano)
	})
}
