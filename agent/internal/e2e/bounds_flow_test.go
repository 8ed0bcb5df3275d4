//go:build realkafka

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const streamInterval = 2 * time.Second

// watched is every report that a daemon has made.
type watched struct {
	*daemon
	verdicts map[readerKey][]verdict
	// beganAt has the start of each report's cycle, by the report's time.
	beganAt map[time.Time]time.Time
}

func watch(t *testing.T, broker *kafkatest.Broker, config agentConfig) watched {
	return watched{launchDaemon(t, config.write(t, broker)), map[readerKey][]verdict{}, map[time.Time]time.Time{}}
}

func (w watched) collect() {
	status := w.afterCycles(0)
	if _, isKnown := w.beganAt[status.At]; isKnown {
		return
	}
	w.beganAt[status.At] = status.At.Add(-time.Duration(status.Agent.CycleSeconds * float64(time.Second)))
	for key, verdict := range verdictsIn(status) {
		w.verdicts[key] = append(w.verdicts[key], verdict)
	}
}

// An agent with no disk is held against a sidecar, against what was written, and against what the broker deletes.
func TestBoundsInFlow(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	retaindPath(t)
	s, found := newStreams(t, broker), newFindings(t)
	markers := newMarkers(t, broker)
	if err := s.writePast(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- s.flow() }()
	sidecar, distant := watch(t, broker, agentConfig{interval: streamInterval}), watch(t, broker, agentConfig{interval: streamInterval, noDisk: true})
	for ticks := time.Tick(streamInterval / 2); len(ended) == 0; <-ticks {
		sidecar.collect()
		distant.collect()
	}
	if err := <-ended; err != nil {
		t.Fatal(err)
	}

	t.Logf("%d partitions, %d reports; the writes were at most %s late", len(s.all), len(distant.beganAt), s.latest.Round(time.Millisecond))
	if s.latest > streamInterval {
		t.Error("that is too late to judge a time by size: use a quieter machine, or fewer -stream-partitions")
	}
	for _, of := range s.all {
		for _, group := range []string{"behind", "stalls", "slows"} {
			key := readerKey{group, of.TopicPartition}
			bounds := distant.verdicts[key]
			for index, bound := range bounds {
				// The records may have gone during the last look before a loss.
				if index+1 < len(bounds) && bound.State != report.StateLost && bounds[index+1].State != report.StateLost {
					found.compareBytes(bound, of.bytesFrom(bound.Offset.Or(0), distant.beganAt[bound.at]))
				}
				found.compareInFlow(bound, sidecar.verdicts[key], of)
			}
			found.wantWarning(bounds)
		}
	}
	markers.check(found, distant)
	found.conclude("early by time, s", "early by size, s", "before its deletion by time, s", "before its deletion by size, s", "times the unread bytes",
		"behind: lost, having been at_risk", "stalls: lost, having been at_risk", "slows: lost, having been at_risk", "safe with records unread")
}

func (f findings) compareBytes(bound verdict, writtenBytes int64) {
	f.t.Helper()
	bytes, isKnown := bound.UnreadBytes.Get()
	switch {
	case !isKnown || writtenBytes == 0:
	case bytes < writtenBytes:
		f.fault("fewer bytes than were written", bound)
	case writtenBytes >= streamSegmentTicks*streamTickBytes && strings.HasPrefix(bound.Topic, "size"):
		f.measure("times the unread bytes", float64(bytes)/float64(writtenBytes))
	}
}

func (f findings) compareInFlow(bound verdict, truths []verdict, of *stream) {
	f.t.Helper()
	if !bound.promisesTime() {
		return
	}
	if bound.State == report.StateSafe {
		f.counts["safe with records unread"]++
	}
	rule, isTimeOnly := string(bound.Rule), strings.HasPrefix(bound.Topic, "time")
	if goneBy, isGone := of.goneBy(bound.Offset.Or(0)); isGone {
		f.measure("before its deletion by "+rule+", s", -bound.marginAt(goneBy))
		if bound.marginAt(goneBy) > clockSlackSeconds {
			f.fault("deleted within its margin", bound, goneBy)
		}
	}

	// A later look, since a segment's newest record only gets newer.
	index := slices.IndexFunc(truths, func(truth verdict) bool { return truth.at.After(bound.at.Add(streamInterval / 2)) })
	if index < 0 || truths[index].Offset != bound.Offset || !truths[index].promisesTime() {
		return
	}
	truth := truths[index]
	earlySeconds := truth.marginAt(truth.at) - bound.marginAt(truth.at)
	// The sidecar's own time by size is a forecast, which any burst shortens.
	if isTimeOnly && earlySeconds < -clockSlackSeconds {
		f.fault("later than the sidecar", bound, truth)
	}
	if isTimeOnly || strings.HasPrefix(bound.Topic, "size") {
		f.measure("early by "+rule+", s", earlySeconds)
	}
}

// wantWarning looks at the last verdict before a reader's first loss.
func (f findings) wantWarning(verdicts []verdict) {
	f.t.Helper()
	lost := slices.IndexFunc(verdicts, func(v verdict) bool { return v.State == report.StateLost })
	if lost < 1 {
		return
	}
	last := verdicts[lost-1]
	f.counts[last.Name+": lost, having been "+string(last.State)]++
	if last.State == report.StateSafe {
		f.fault("safe, and then lost", last, verdicts[lost])
	}
}

// markers is a topic that expires while the agent watches. One partition ends in a transaction's marker, and one in a record.
type markers struct {
	admin *kafkatest.Client
	end   int64
}

const markersTopic = "transactions"

func newMarkers(t *testing.T, broker *kafkatest.Broker) markers {
	m := markers{admin: broker.Cluster.Client(t)}
	m.admin.CreateTopics(kafkatest.Topic{Name: markersTopic, Partitions: 2, Configs: settings{"retention.ms": millis(streamKeeps * 2)}})
	m.end = m.admin.ProduceTransaction(markersTopic, 0, true, aged(3, 0)...)
	m.admin.Produce(markersTopic, 1, aged(int(m.end), 0)...)
	for partition := range int32(2) {
		m.admin.Commit("all-but-one", markersTopic, partition, m.end-1)
		m.admin.Commit("all-but-two", markersTopic, partition, m.end-2)
	}
	return m
}

// check wants nobody safe as its data goes. A lone last offset cannot be told from a marker, so it is no loss, but is on record.
func (m markers) check(f findings, distant watched) {
	f.t.Helper()
	awaitStartOffset(f.t, m.admin, markersTopic, m.end)
	distant.awaitReader("all-but-two", markersTopic, m.end-2, report.StateLost)
	status := distant.fresh()
	for partition := range int32(2) {
		key := readerKey{"all-but-two", model.TopicPartition{Topic: markersTopic, Partition: partition}}
		f.wantWarning(append(distant.verdicts[key], verdictsIn(status)[key]))

		key.name = "all-but-one"
		waiting := only(distant.verdicts[key], func(v verdict) bool { return v.UnreadOffsets.Or(0) > 0 })
		states := slices.Compact(mapped(waiting, func(v verdict) report.State { return v.State }))
		if len(states) == 0 || states[len(states)-1] != report.StateUnknown || slices.Contains(states, report.StateAtRisk) || !hasSkip(status, key) {
			f.t.Errorf("%v went %v, with the skips %s", key, states, asJSON(status.Skips))
		}
	}
	if alarms := only(status.Incidents, func(incident report.Incident) bool { return incident.Group == "all-but-one" }); len(alarms) > 0 {
		f.t.Errorf("what may be a marker has the incidents %s", asJSON(alarms))
	}
}
