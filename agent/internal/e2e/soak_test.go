//go:build realkafka && linux

package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak runs; it does not run without")

const (
	// A round brings this many topics, with a group each, and as many groups on a topic that stays.
	soakTopics     = 16
	soakPartitions = 4
	// Of those topics the first are held, and half of these deleted while they are.
	soakHolds = 4
	// soakLead is how long before a deletion a hold is taken, and how long a release waits.
	soakLead = 10 * time.Second
	// These two topics stay. On the first, a group of the same name loses data all the time.
	soakLosing, soakVisited = "losing", "visited"
)

// soak is one daemon that outlives everything around it.
type soak struct {
	t        *testing.T
	broker   *kafkatest.Broker
	admin    *kafkatest.Client
	network  *blackHole
	receiver *receiver
	daemon   *daemon
}

var soakFaults = []struct {
	name   string
	strike func(*soak)
}{
	{"broker restart", func(s *soak) { s.outage(s.broker.Stop) }},
	{"hung connections", (*soak).hangConnections},
	{"broker kill", func(s *soak) { s.outage(s.broker.Kill) }},
	{"hung webhook, reload", (*soak).hangWebhook},
}

// Every round ends in the same state, and no name is used twice. So what the
// daemon has more of after a later round, it has failed to let go.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("this takes 20 minutes: run `make soak`")
	}
	s := startSoak(t)
	var samples []soakSample
	began := time.Now()
	for round := 0; time.Since(began) < *soakFor || round < soakLeastRounds; round++ {
		fault := soakFaults[round%len(soakFaults)]
		topics, groups := s.arrive(round)
		if round == 0 {
			groups = append(groups, s.fillHistory(topics[soakHolds])...)
		}
		fault.strike(s)
		s.depart(topics, groups)
		samples = append(samples, sampleAtRest(s.daemon))
		t.Logf("round %2d at %6s, %-20s %s", round+1, time.Since(began).Round(time.Second), fault.name, samples[round])
	}

	rounds, health := len(samples), s.daemon.fresh().Agent
	t.Logf("%d rounds in %s: %d topics, %d groups, %d cycles, %d writes, %d hung connections, %d webhook events",
		rounds, time.Since(began).Round(time.Second), rounds*soakTopics, 2*rounds*soakTopics, health.Cycles, health.Writes, s.network.swallowed.Load(), len(s.receiver.heard()))
	rows, grown := judgeGrowth(samples, time.Since(began))
	printTable("The daemon at rest", rows...)
	if len(grown) > 0 {
		t.Error(strings.Join(grown, "\n"))
	}
	s.daemon.stop()
}

func startSoak(t *testing.T) *soak {
	s := &soak{t: t, network: newBlackHole(t), receiver: startReceiver(t)}
	s.broker = kafkatest.Start(t, kafkatest.Config{Properties: settings{"advertised.listeners": "PLAINTEXT://" + s.network.address()}}).Brokers[0]
	s.network.forwardTo(s.broker.Address)
	s.admin = s.broker.Cluster.Client(t)
	s.admin.CreateTopics(
		kafkatest.Topic{Name: soakLosing, Configs: merged(tinySegments(s.broker), settings{"retention.bytes": strconv.Itoa(2 * segmentBytes)})},
		kafkatest.Topic{Name: soakVisited})
	s.admin.Produce(soakVisited, 0, aged(1, 0)...)
	s.admin.Commit(soakLosing, soakLosing, 0, 0)
	// By default the heap's goal has a floor of 4 MiB, under which a leak could hide. The build must not get this.
	retaindPath(t)
	t.Setenv("GOGC", "25")
	s.daemon = startDaemon(t, s.broker, agentConfig{
		enforce: true, interval: 500 * time.Millisecond, actBefore: soakLead, rules: guardRule,
		more: "max_writes_per_hour: 100000\n" + notifyKey(s.receiver),
	})
	s.daemon.awaitReader(soakLosing, soakLosing, 0, report.StateSafe)
	return s
}

// arrive returns once each topic's reader is held or has paged.
func (s *soak) arrive(round int) (topics, groups []string) {
	var created []kafkatest.Topic
	for index := range soakTopics {
		name := fmt.Sprintf("round%d-topic%d", round, index)
		if index < soakHolds {
			name += "-guarded"
		}
		topics, groups = append(topics, name), append(groups, name, "visitor-"+name)
		created = append(created, kafkatest.Topic{Name: name, Partitions: soakPartitions, Configs: merged(tinySegments(s.broker), settings{"retention.ms": millis(2 * day)})})
	}
	s.admin.CreateTopics(created...)
	for index, topic := range topics {
		margin := time.Hour
		if index < soakHolds {
			margin = soakLead
		}
		s.admin.Commit(topic, topic, 0, 0)
		s.admin.Commit("visitor-"+topic, soakVisited, 0, 1)
		s.admin.Produce(topic, 0, aged(laggardEnd, 2*day-margin)...)
	}
	s.admin.Produce(soakLosing, 0, aged(16, 0)...)
	s.awaitHolds(soakHolds)
	s.daemon.eventually(func() error {
		heard := s.receiver.heard()
		for _, topic := range topics[soakHolds:] {
			if !slices.ContainsFunc(heard, func(event heardEvent) bool { return event.Topic == topic }) {
				return fmt.Errorf("the webhook has not heard of %s", topic)
			}
		}
		return nil
	})
	s.daemon.wantRoute("/", http.StatusOK)
	s.daemon.explain(topics[0])
	return topics, groups
}

// fillHistory brings what the daemon keeps of past changes and incidents to its
// caps, so that it cannot pass for a leak, nor hide one. It returns new groups.
func (s *soak) fillHistory(topicAtRisk string) (groups []string) {
	const keptChanges, keptIncidents = 500, 150
	for index := range keptIncidents {
		groups = append(groups, fmt.Sprintf("filler-group%d", index))
		s.admin.Commit(groups[index], topicAtRisk, 0, 0)
	}
	s.daemon.awaitReader(groups[keptIncidents-1], topicAtRisk, 0, report.StateAtRisk)

	changes := only(s.admin.Consume("_retaind", 0, 0, s.admin.HighWatermark("_retaind", 0)), func(record kafkatest.Record) bool {
		return bytes.HasPrefix(record.Key, []byte("event/"))
	})
	id := bytes.TrimPrefix(changes[0].Key, []byte("event/"))
	var copies []kafkatest.Record
	for index := range keptChanges {
		newID := fmt.Appendf(nil, "copy-%d", index)
		copies = append(copies, kafkatest.Record{Key: bytes.ReplaceAll(changes[0].Key, id, newID), Value: bytes.ReplaceAll(changes[0].Value, id, newID)})
	}
	s.admin.ProduceBatch("_retaind", 0, copies...)
	return groups
}

func (s *soak) awaitHolds(count int) {
	s.t.Helper()
	s.daemon.await(func(report report.Report) error {
		if !report.Complete || !report.Agent.CanAct || len(report.Holds) != count {
			return fmt.Errorf("want %d holds by an agent that can act: %s; unknown: %s", count, asJSON(report.Holds), asJSON(report.Unknown))
		}
		return nil
	})
}

// depart returns once the daemon and the webhook know only of the reader that stays.
func (s *soak) depart(topics, groups []string) {
	s.daemon.fresh()
	s.awaitHolds(soakHolds)
	for _, topic := range topics[:soakHolds/2] {
		s.admin.Commit(topic, topic, 0, laggardEnd)
	}
	s.awaitHolds(soakHolds / 2)
	for _, topic := range topics {
		s.admin.DeleteTopic(topic)
	}
	request := kmsg.NewPtrDeleteGroupsRequest()
	request.Groups = groups
	for _, group := range s.admin.Request(request).(*kmsg.DeleteGroupsResponse).Groups {
		if err := kerr.ErrorForCode(group.ErrorCode); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			s.t.Fatalf("delete the group %s: %v", group.Group, err)
		}
	}

	s.awaitHolds(0)
	s.daemon.await(func(status report.Report) error {
		if len(status.Readers) != 1 || len(status.Incidents) != 1 || status.Incidents[0].Kind != report.IncidentLoss {
			return fmt.Errorf("want one reader and its loss: %s, %s", asJSON(status.Readers), asJSON(status.Incidents))
		}
		open := map[string]heardEvent{}
		for _, event := range s.receiver.heard() {
			if open[event.ID] = event; event.Status == "resolved" {
				delete(open, event.ID)
			}
		}
		if len(open) != 1 {
			return fmt.Errorf("the webhook takes these for open: %+v", open)
		}
		return nil
	})
}

func (s *soak) outage(end func(testing.TB)) {
	end(s.t)
	s.daemon.awaitIncident(report.IncidentBlind, "")
	s.broker.Restart(s.t)
	s.admin = s.broker.Cluster.Client(s.t) // the old one would produce on a dead connection
}

func (s *soak) hangConnections() {
	before := s.network.swallowed.Load()
	s.network.hangConnections()
	s.daemon.afterCycles(3)
	s.daemon.eventually(func() error {
		if swallowed, stuck := s.network.swallowed.Load()-before, s.network.stuck.Load(); swallowed == 0 || stuck > 0 {
			return fmt.Errorf("%d connections hung, and the daemon has not closed %d of them", swallowed, stuck)
		}
		return nil
	})
}

// hangWebhook changes the URL, so that a new sender has all that is open to deliver.
func (s *soak) hangWebhook() {
	s.receiver.hangs.Store(true)
	s.daemon.reload(webhookToken, webhookToken+"+")
	s.daemon.await(func(report report.Report) error {
		if !strings.Contains(report.Agent.Webhooks[0].Problem, "no answer") {
			return fmt.Errorf("the webhook does not time out: %+v", report.Agent.Webhooks)
		}
		return nil
	})
	s.receiver.hangs.Store(false)
}
