// Package scene sorts a snapshot by topic and measures its replicas. It knows nothing of holds or readers.
package scene

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Scene is one look, under the rules and at the time of an evaluation. No later stage changes it.
type Scene struct {
	model.Snapshot
	Rules model.Rules
	Now   time.Time
	NowMs int64
	// Earliest is Now, or the other time if the host's clock is ahead.
	Earliest time.Time

	Peers       Peers
	Replicas    []*Replica
	RemoteDisks []*RemoteDisk
	// LivePins are those in force. ExpiredPins are to be erased, which no freeze forbids.
	LivePins, ExpiredPins []model.Pin

	topics    map[string]*Topic
	deadlines model.Deadlines
}

// Memory is what the scene keeps of a topic from look to look.
type Memory struct {
	ID            string                                 `json:"id"`
	Partitions    int                                    `json:"partitions,omitempty"`
	Inflows       forecast.ByPartition[forecast.Inflow]  `json:"inflows,omitempty"`
	FutureInflows forecast.ByPartition[forecast.Inflow]  `json:"future_inflows,omitempty"`
	RemoteInflows forecast.ByPartition[forecast.Inflow]  `json:"remote_inflows,omitempty"`
	Bounds        forecast.ByPartition[*bounds.Log]      `json:"bounds,omitempty"`
	Overdue       forecast.ByPartition[forecast.Overdue] `json:"overdue,omitempty"`
}

// Gather returns the scene and its topics, by name. While the cluster is silent they are the remembered ones.
func Gather(snapshot model.Snapshot, rules model.Rules, now time.Time, past map[string]Memory) (*Scene, []*Topic) {
	s := &Scene{Snapshot: snapshot, Rules: rules, Now: now, NowMs: now.UnixMilli(), topics: map[string]*Topic{}}
	s.heedClocks()
	s.Peers = s.findPeers()
	s.deadlines = s.DeadlinesUnder(rules)
	for name, topic := range snapshot.Topics {
		s.addTopic(name, topic, past[name])
	}
	if s.IsSilent() {
		for name, remembered := range past {
			s.addTopic(name, model.Topic{ID: remembered.ID, Problem: model.ClusterSilent}, remembered)
		}
	}
	s.addPins()
	for index := range s.LogDirs {
		dir := &s.LogDirs[index]
		for index := range dir.Replicas {
			s.addReplica(dir, &dir.Replicas[index])
		}
	}
	for _, topic := range s.topics {
		topic.addBounded()
	}
	s.findStuck()
	s.addRemoteDisks()

	topics := slices.SortedFunc(maps.Values(s.topics), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
	for index, topic := range topics {
		topic.Index = index
	}
	return s, topics
}

// Topic returns nil for a topic that is not in the scene.
func (s *Scene) Topic(name string) *Topic { return s.topics[name] }

// IsSilent is true when the cluster did not answer.
func (s *Scene) IsSilent() bool { return s.Topics == nil }

// CycleSeconds is the length of some intervals.
func (s *Scene) CycleSeconds(intervals float64) float64 {
	return intervals * s.Rules.Interval.Seconds()
}

// FreshSeconds is how long an agent's report counts, and so the longest that news takes to reach the writer.
func (s *Scene) FreshSeconds() float64 { return s.CycleSeconds(model.FreshIntervals) }

// PulseSeconds is how long a setting must stand for every broker's check to have seen it.
func (s *Scene) PulseSeconds() float64 { return 2*s.CheckInterval.Seconds() + s.CycleSeconds(1) }

// LeadSeconds is the margin at which a hold is taken.
func (s *Scene) LeadSeconds(baseline forecast.Forecast) float64 {
	return min(s.Rules.ActBefore.Seconds(), model.LeadShare*baseline.Keeps().Seconds)
}

// SecondsSince is negative for a time that has not come.
func (s *Scene) SecondsSince(timeMs int64) float64 { return units.SecondsBetween(timeMs, s.NowMs) }

func (s *Scene) addPins() {
	for _, pin := range s.Pins {
		topic := s.topics[pin.Topic]
		switch {
		case !s.Earliest.Before(pin.Until):
			if s.freezeOf(pin.Topic) == nil {
				s.ExpiredPins = append(s.ExpiredPins, pin)
			}
		case topic != nil && model.SameTopic(pin.TopicID, topic.ID):
			topic.Pins = append(topic.Pins, pin)
			s.LivePins = append(s.LivePins, pin)
		}
	}
}

// freezeOf prefers the topic's own freeze to the cluster's.
func (s *Scene) freezeOf(topic string) (found *model.Freeze) {
	for index, freeze := range s.Freezes {
		if freeze.Covers(topic) && (found == nil || freeze.Topic != "") {
			found = &s.Freezes[index]
		}
	}
	return found
}
