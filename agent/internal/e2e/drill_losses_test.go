//go:build realkafka

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Commits last a minute here, the least that Kafka allows. In each case the group has the name of its topic.
func drillLosses(t *testing.T) {
	brief := settings{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "500"}
	f := startFleet(t, kafkatest.Config{Properties: brief}, agentConfig{actBefore: 6 * time.Second, rules: guardRule})
	agentsAgreeOnALoss(t, f)
	for name, test := range map[string]func(*testing.T, *kafkatest.Broker, *daemon){
		"expiry during a hold":    holdOutlastsAnExpiryAndASkip,
		"expiry with data unread": warningOutlastsTheCommit,
		"expiry by commit":        newProtocolCountsFromTheCommit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, f.Broker(1), f.agents[1].in(t))
		})
	}
}

// Only the first agent runs while the first 16 offsets go.
func agentsAgreeOnALoss(t *testing.T, f *fleet) {
	admin, topic := newTopic(t, f.Broker(1), settings{"retention.ms": millis(2 * day)})
	lose := func(fromOffset int64, count int) {
		admin.Commit(topic, topic, 0, fromOffset)
		f.cycles(2)
		awaitStartOffset(t, admin, topic, admin.Produce(topic, 0, aged(count, 3*day)...))
		f.cycles(2)
	}
	want := []span{{0, 16, 44, model.LossSeen}, {0, 0, 16, model.LossSeen}}
	awaitAll := func() {
		t.Helper()
		for _, d := range f.agents {
			d.awaitSpans(topic, want...)
		}
	}
	f.killAgents(2, 3)
	lose(0, 16)
	admin.Commit(topic, topic, 0, 16)
	f.startAgents(2, 3)
	lose(16, 28)
	awaitAll()

	// From here on nothing but the ledger tells of the loss.
	admin.Commit(topic, topic, 0, 44)
	f.agents[1].stop()
	f.killAgents(1, 2, 3)
	if offsets := offsetsIn(sharedLosses(t, f.Cluster, topic)); offsets != 44 {
		t.Errorf("history has %d lost offsets", offsets)
	}
	alone := retaind(t, "status", "--no-daemon", "--config", agentConfig{}.write(t, f.Broker(3)), "-o", "json").exits(0)
	if err := checkSpans(decode[report.Report](alone), topic, want...); err != nil {
		t.Errorf("with no daemon: %v", err)
	}
	f.startAgents(1, 2, 3)
	awaitAll()
}

func awaitExpiry(t *testing.T, admin *kafkatest.Client, topic string, within time.Duration) {
	t.Helper()
	kafkatest.Eventually(t, within, func() error {
		if commit := admin.Committed(topic, topic, 0); commit >= 0 {
			return fmt.Errorf("the commit is still %d", commit)
		}
		return nil
	})
}

func holdOutlastsAnExpiryAndASkip(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const read, old = 2, 40
	admin, topic := broker.Cluster.Client(t), uniqueName(t)+"-guarded"
	baseline := merged(tinySegments(broker), settings{"retention.ms": millis(2 * day)})
	admin.CreateTopics(kafkatest.Topic{Name: topic, On: everyBroker(broker.Cluster), Configs: baseline})
	// By the time that the commit has expired, only the hold keeps these.
	admin.Produce(topic, 0, aged(old, 2*day-45*time.Second)...)
	readAsGroup(t, broker, topic, topic, read)
	d.awaitHistory("hold", topic, 1)
	awaitExpiry(t, admin, topic, patience)
	d.fresh()

	resumed := restartAtLatest(t, broker, admin, topic)
	skipped := span{0, read, resumed + 1, model.LossSkipped}
	d.awaitSpans(topic, skipped)
	d.afterCycles(2 * cyclesForRelease) // twice act_before, after which it would be released
	awaitRetentionPasses(t, broker, "delete", 1)
	wantStartOffset(t, admin, topic, 0)

	_, command, _ := strings.Cut(d.awaitHistory("skip", topic, 1)[0].Reason, "kafka-consumer-groups.sh ")
	broker.Cluster.Tool(t, "kafka-consumer-groups", strings.Fields(strings.Replace(command, "HOST:PORT", broker.Address, 1))...)
	d.fresh()
	end := admin.HighWatermark(topic, 0)
	if records := readAsGroup(t, broker, topic, topic, end); int64(len(records)) != end-read {
		t.Errorf("after the rewind the group read %d records, want %d", len(records), end-read)
	}
	awaitOverrides(t, admin, topic, baseline)
	awaitStartOffset(t, admin, topic, old)
	if err := checkSpans(d.fresh(), topic, skipped); err != nil {
		t.Error(err)
	}
}

func warningOutlastsTheCommit(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, nil)
	admin.Produce(topic, 0, aged(4, 0)...)
	readAsGroup(t, broker, topic, topic, 1)
	warning := d.awaitIncident(report.IncidentCommitExpiring, topic)
	awaitExpiry(t, admin, topic, patience)

	open := incidentsIn(d.afterCycles(cyclesForRelease), topic)
	if len(open) != 1 || open[0].Kind != warning.Kind || !open[0].Since.Equal(warning.Since) || open[0].Severity != report.Critical {
		t.Fatalf("incidents %s, want %s still open, and critical", asJSON(open), asJSON(warning))
	}
	d.ask("status", "--topic", topic).exits(1).says("Kafka has forgotten its commits")
}

func newProtocolCountsFromTheCommit(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const slack = 15 * time.Second
	admin, topic := newTopic(t, broker, nil)
	admin.Produce(topic, 0, aged(4, 0)...)
	member := joinGroup(t, broker, topic, topic, kgo.ServerSideBalancer())
	member.readUpTo(1)
	committedAt := time.Now()
	wantGroupType(t, admin, topic, "consumer")

	d.await(func(status report.Report) error {
		if reader := readerIn(status, topic, topic, 0); reader.CommitExpiresInSeconds.Or(1) > 0 {
			return fmt.Errorf("the commit is not yet due to go: %s", asJSON(reader))
		}
		return nil
	})
	if took := time.Since(committedAt); (took - time.Minute).Abs() > slack {
		t.Errorf("the commit was forecast to go %s after it was made", took)
	}
	wantPhrases(t, d.awaitIncident(report.IncidentCommitExpiring, topic).Message, "If its members leave")
	d.afterCycles(cyclesForRelease)
	if admin.Committed(topic, topic, 0) != 1 {
		t.Fatal("the commit went while the group had a member")
	}
	member.Close()
	awaitExpiry(t, admin, topic, slack)
}
