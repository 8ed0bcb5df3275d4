//go:build realkafka

package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// newShortLivedTopic has three partitions, and in the first eight records with an hour to live.
func newShortLivedTopic(t *testing.T, broker *kafkatest.Broker) (admin *kafkatest.Client, topic string) {
	t.Helper()
	admin, topic = broker.Cluster.Client(t), uniqueName(t)
	admin.CreateTopics(kafkatest.Topic{Name: topic, Partitions: 3, Configs: merged(tinySegments(broker), settings{"retention.ms": millis(3 * time.Hour)})})
	admin.Produce(topic, 0, aged(8, 2*time.Hour)...)
	return admin, topic
}

func (d *daemon) awaitAdvice(topic, phrase string) {
	d.t.Helper()
	d.await(func(report report.Report) error {
		if advice := adviceIn(report, topic); len(advice) != 1 || !strings.Contains(strings.Join(advice[0].Steps, " "), phrase) {
			return fmt.Errorf("no %q in the advice %+v", phrase, advice)
		}
		return nil
	})
}

func wantGroupType(t *testing.T, admin *kafkatest.Client, name, want string) {
	t.Helper()
	groups := admin.Request(kmsg.NewPtrListGroupsRequest()).(*kmsg.ListGroupsResponse).Groups
	if !slices.ContainsFunc(groups, func(group kmsg.ListGroupsResponseGroup) bool {
		return group.Group == name && strings.EqualFold(group.GroupType, want)
	}) {
		t.Fatalf("no %s group %s among %+v", want, name, groups)
	}
}

func TestKindsOfGroup(t *testing.T) {
	t.Parallel()
	broker := sharedBroker(t, kafkatest.Kafka4)
	watcher := startDaemon(t, broker, agentConfig{})

	t.Run("no members", func(t *testing.T) {
		d := watcher.in(t)
		admin, topic := newShortLivedTopic(t, broker)
		admin.Commit(topic, topic, 0, 3)
		reader, _ := d.awaitReader(topic, topic, 3, report.StateAtRisk)
		if reader.Pace != report.PaceStalled || reader.Rule != retention.RuleTime || reader.UnreadOffsets.Or(-1) != 5 || reader.UnreadBytes.Or(-1) != 5*recordBytes {
			t.Errorf("%s, want it stalled under the time rule with five records unread", asJSON(reader))
		}
		for _, seconds := range []units.Quantity[float64]{reader.MarginSeconds, reader.LossInSeconds} {
			if left := seconds.Or(0); left > 3600 || left < 3600-patience.Seconds() {
				t.Errorf("%s, want margin and loss a little under an hour away", asJSON(reader))
			}
		}
		d.awaitAdvice(topic, "The group has no members")
		d.awaitIncident(report.IncidentAtRisk, topic)
	})

	for groupType, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(groupType+" protocol", func(t *testing.T) {
			d := watcher.in(t)
			admin, topic := newShortLivedTopic(t, broker)
			joinGroup(t, broker, topic, topic, options...).readUpTo(3)
			wantGroupType(t, admin, topic, groupType)
			d.awaitReader(topic, topic, 3, report.StateAtRisk)
			d.awaitAdvice(topic, "It has 1 consumer for 3 partitions, so up to 2 more could help")
			joinGroup(t, broker, topic, topic, options...)
			joinGroup(t, broker, topic, topic, options...)
			d.awaitAdvice(topic, "More consumers will not help: it has 3 for 3 partitions")
		})
	}
}

// A minute is the least that Kafka allows.
func TestCommitExpiresWhenForecast(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t, kafkatest.Config{Properties: settings{
		"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "500",
	}}).Brokers[0]
	admin, topic := newTopic(t, broker, nil)
	group := topic
	d := startDaemon(t, broker, agentConfig{interval: 500 * time.Millisecond, rules: fmt.Sprintf("- {topics: [%s], hold: {groups: [%s], max_time: 14d}}\n", topic, group)})
	admin.Produce(topic, 0, aged(4, 0)...)
	admin.Commit(group, topic, 0, 0)
	d.awaitReader(group, topic, 0, report.StateSafe)
	admin.Commit(group, topic, 0, 1)
	if _, report := d.awaitReader(group, topic, 1, report.StateSafe); len(report.Incidents) > 0 {
		t.Errorf("incidents %+v for a fresh commit", report.Incidents)
	}

	wantPhrases(t, d.awaitIncident(report.IncidentCommitExpiring, topic).Message, group, "offsets.retention.minutes=1")
	reader, status := d.awaitReader(group, topic, 1, report.StateSafe)
	if admin.Committed(group, topic, 0) != 1 {
		t.Fatal("the warning came after the commit had expired")
	}
	due := status.At.Add(time.Duration(reader.CommitExpiresInSeconds.Or(0) * float64(time.Second)))
	d.eventually(func() error {
		if commit := admin.Committed(group, topic, 0); commit >= 0 {
			time.Sleep(200 * time.Millisecond)
			return fmt.Errorf("the commit is still %d", commit)
		}
		return nil
	})
	if off := time.Since(due); math.Abs(off.Seconds()) > 15 {
		t.Errorf("the commit expired %s after the forecast", off)
	}

	d.fresh()
	reader, _ = d.awaitReader(group, topic, 1, report.StateSafe)
	wantPhrases(t, reader.Reason, "Kafka no longer has this commit")
}
