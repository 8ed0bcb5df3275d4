package demand

import (
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
)

// PinMemory follows the pins that end with a group's work, by their ids.
type PinMemory struct {
	// Used have kept data for their group. A live group commits all the time, so its moving does not show that a backfill has begun.
	Used []string `json:"pins_used,omitempty"`
	// Moved have seen their group away from where it was. One that is rewound on a quiet topic ends where it began.
	Moved []string `json:"pins_moved,omitempty"`
}

func (t *Topic) followPins(past PinMemory) (next PinMemory) {
	// What is only assumed does not count: a position with no commit, or one that is out of date.
	dependsOnHold := func(reader *readers.Reader) bool {
		return reader.NeedsHold && reader.Doubt == readers.NoDoubt && reader.HasCommit()
	}
	for _, pin := range t.Pins {
		if pin.UntilGroup == "" {
			continue
		}
		id, group := pin.ID(), t.Readers.Named(pin.UntilGroup)
		isUsedElsewhere := slices.ContainsFunc(t.Verdicts(), func(v scene.Verdict) bool { return slices.Contains(v.PinsUsed, id) })
		if slices.Contains(past.Used, id) || isUsedElsewhere || t.Own.BackDated || slices.ContainsFunc(group.Readers, dependsOnHold) {
			next.Used = append(next.Used, id)
		}
		if slices.Contains(past.Moved, id) || hasMoved(group, pin.GroupFrom) {
			next.Moved = append(next.Moved, id)
		}
	}
	return next
}

func hasMoved(group *readers.Group, from map[int32]int64) bool {
	for partition, commit := range group.Commits {
		if commit != forecast.NoCommit && commit != from[partition] {
			return true
		}
	}
	return false
}

// Pinned names the last to expire of the pins that hold the topic by themselves, if any does.
// One whose group has used it and made progress leaves that to the group, and ends with the release.
func (t *Topic) Pinned() (last *hold.Cause) {
	for _, pin := range t.Pins {
		isLeftToGroup := slices.Contains(t.PinMemory.Used, pin.ID()) && slices.Contains(t.PinMemory.Moved, pin.ID())
		if !isLeftToGroup && (last == nil || !pin.Until.Before(last.Pin.Until)) {
			last = &hold.Cause{Kind: hold.Pinned, Pin: pin}
		}
	}
	return last
}

// OfPins is the demand of a topic's pins alone, from one look at the brokers' log dirs. They may need all that is there.
func OfPins(listed *readers.Topic) *Topic {
	all := &hold.Demand{LeadSeconds: listed.Scene.Rules.ActBefore.Seconds()}
	t := &Topic{Readers: listed, Inputs: hold.Inputs{Status: listed.Status, Own: all, All: all}}
	all.Wants = t.Pinned()
	for _, replica := range listed.Remote {
		all.Protected.Bytes = max(all.Protected.Bytes, replica.SizeBytes)
	}
	return t
}
