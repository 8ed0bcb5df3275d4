package readers

import (
	"cmp"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/units"
)

// Kafka forgets a commit after offsets.retention.minutes. No API tells when that clock started, so it is estimated.

// expiresByCommit is true where a commit's clock runs from when it was made, whether or not the group has members.
func (g *Group) expiresByCommit() bool {
	return g.IsConsumerGroup() && (g.listed.ExpiresByCommit || g.HasLeft)
}

// idleSince is the earliest that the clock of the group's commits can have started. For a group idle
// at the first look, the age of its oldest unread record is the best guess, unless the commits have outlived it.
func (t *Topic) idleSince(group *Group, sinceMs int64) int64 {
	nowMs := t.Scene.NowMs
	if group.Doubt != NoDoubt {
		return sinceMs
	}
	if group.Members.Or(1) > 0 && !group.expiresByCommit() {
		return nowMs
	}
	for _, reader := range group.Readers {
		unreadMs := min(reader.Place.NextTimestampMs.Or(nowMs), nowMs)
		if t.IsFirstLook() && !reader.IsLost && t.Scene.SecondsSince(unreadMs) < t.Scene.OffsetsRetention.Seconds() {
			sinceMs = min(cmp.Or(sinceMs, nowMs), unreadMs)
		}
		if !group.expiresByCommit() {
			sinceMs = max(sinceMs, reader.Progress.MovedMs)
		}
	}
	return cmp.Or(sinceMs, nowMs)
}

// commitExpiry counts for a member that is stalled too, if its commit would go the moment that it leaves.
func (t *Topic) commitExpiry(r *Reader) units.Quantity[float64] {
	group := r.Group
	members, isKnown := group.Members.Get()
	switch {
	case !group.IsConsumerGroup() || !isKnown || t.Scene.OffsetsRetention <= 0 || r.HasVanished || !r.HasCommit():
		return units.Quantity[float64]{}
	case members > 0 && !group.HasLeft && (!group.expiresByCommit() || !t.isStalled(r)):
		return units.Never()
	}
	return units.TimeUntil(t.Scene.OffsetsRetention.Seconds() - t.Scene.SecondsSince(max(group.idleSinceMs, r.Progress.MovedMs)))
}

// isExpiring is true from soon before Kafka forgets where a stalled group was, until
// that is back: it would restart at auto.offset.reset.
func (t *Topic) isExpiring(r *Reader) bool {
	if r.HasVanished {
		return r.Group.IsConsumerGroup() && r.Position < r.End
	}
	warning := min(t.WarnBefore(), t.Scene.OffsetsRetention/2)
	return !r.IsOldLoss && !r.Group.HasLeft && t.isStalled(r) && t.commitExpiry(r).Or(units.Forever) < warning.Seconds()
}

// mayReturn keeps a reader whose commit has expired with data unread, for as long again as Kafka kept that.
func (t *Topic) mayReturn(past forecast.Progress) bool {
	sinceMs := cmp.Or(past.VanishedMs, t.Scene.NowMs)
	return past.IsExpiring && t.Scene.SureSecondsSince(sinceMs) < max(t.Scene.OffsetsRetention, t.WarnBefore()).Seconds()
}
