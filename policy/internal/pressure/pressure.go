// Package pressure forecasts the disks, shares out their room among the holds, and finds the steps that keep them from filling.
package pressure

import (
	"slices"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/scene"
)

// Result is what the disks come to.
type Result struct {
	// Disks are this broker's, and in a look at the whole cluster the others' too.
	Disks []*Disk
	// Topics are those that were given, each with its pressure.
	Topics   []*demand.Topic
	Reclaims []Reclaim
	Fillings []Filling
	// Timers are for the next look.
	Timers Timers
}

// Timers are by disk.
type Timers map[string]Watch

// topic is a copy, so that its pressure can be filled in.
type topic struct {
	demand.Topic
	timers hold.Timers
	// isSized is true if the disks' room is worked out for its hold.
	isSized bool
	// tightest is the disk that ends that room.
	tightest *Disk
}

// site is the disks that this agent watches, and the topics on them.
type site struct {
	*scene.Scene
	topics []topic
	// local are this broker's disks. watched adds those of brokers without an agent.
	local, watched []*Disk
}

// Weigh takes every topic of the scene, each with its hold's timers.
func Weigh(s *scene.Scene, topics []*demand.Topic, holdTimers []hold.Timers, past Timers) Result {
	st := newSite(s, topics)
	for index := range st.topics {
		t := &st.topics[index]
		t.timers, t.isSized = holdTimers[index], t.needsRoom()
	}
	st.local = st.forecastLocalDisks()
	st.watched = slices.Concat(st.local, st.describedDisks())
	st.findRoom()

	result := Result{Disks: st.local, Topics: make([]*demand.Topic, len(topics)), Timers: Timers{}}
	if s.WholeCluster {
		result.Disks = st.watched
	}
	for _, disk := range st.watched {
		if !disk.FreeBytes.IsUnknown() && !disk.HasAgent && !s.IsSilent() && !s.Offline {
			newRelief(s, disk).foreseeSheds()
			newRelief(s, disk).relieve(past[disk.Place], &result)
		}
	}
	for index := range st.topics {
		result.Topics[index] = &st.topics[index].Topic
	}
	return result
}

// WithRoom sizes one topic's hold to the disks that the brokers describe, as for a pin set by hand.
func WithRoom(s *scene.Scene, topics []*demand.Topic, index int) *demand.Topic {
	st := newSite(s, topics)
	st.topics[index].isSized = st.topics[index].needsRoom()
	st.watched = st.describedDisks()
	for _, disk := range st.watched {
		// One look shows only a mean inflow, so the other holds count as if they were full.
		for _, t := range disk.tenants {
			if !t.isSized() && t.topic.isHeldOnDisk() {
				heldBytes := float64(t.topic.HeldLimits().Bytes - t.sizeBytes)
				disk.PendingBytes -= int64(max(heldBytes, min(float64(disk.FreeBytes.Or(0)), disk.peakUnder(t.asBidding(), t.limitsWith(t.topic.HeldLimits()), usualRate))))
			}
		}
	}
	st.findRoom()
	return &st.topics[index].Topic
}

func newSite(s *scene.Scene, topics []*demand.Topic) *site {
	st := &site{Scene: s, topics: make([]topic, len(topics))}
	for index, t := range topics {
		st.topics[index].Topic = *t
	}
	return st
}
