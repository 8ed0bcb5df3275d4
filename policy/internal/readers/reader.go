package readers

import (
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Reader is one group's position in one partition.
type Reader struct {
	Group     *Group
	topic     *scene.Topic
	Partition *model.Partition
	// Timeline is nil if nothing is known of its records. Replica is nil unless this broker's could be read.
	Timeline scene.Timeline
	Replica  *scene.Replica
	// Progress is the next look's memory itself, once the group is tracked. Nobody may change it then.
	Progress *forecast.Progress
	// Position is where the reader would go on, never below the log start. End is where it would be caught up.
	Position, End int64
	Place         model.Place
	Exposure

	Doubt Doubt
	// isRecalled is true for a reader in doubt whose Position is the last one known, or has only bounds.
	isRecalled bool
	// isOfKnownGroup is true if the group read the topic at the last look.
	isOfKnownGroup bool
	// HasVanished is true when Kafka no longer has the commit.
	HasVanished bool
	// IsLost is true while the position is below the log start, and IsOldLoss when it was so at first sight.
	IsLost, IsOldLoss bool
}

// Doubt is why a reader cannot be judged.
type Doubt uint8

// The doubts about a group, and then those about one of its positions.
const (
	NoDoubt Doubt = iota
	ClusterSilent
	CoordinatorSilent
	CommitsRefused
	OffsetsUnknown
	PastEnd
	SettingsUnknown
	ReplicaUnread
	Undated
)

// IsPlaced is true if the position is good enough to raise for.
func (r *Reader) IsPlaced() bool { return r.Doubt == NoDoubt || r.isRecalled }

// HasCommit is true if Progress has one, live or remembered.
func (r *Reader) HasCommit() bool {
	return !r.Progress.IsNew() && r.Progress.Commit != forecast.NoCommit
}

// LogEnd is the furthest that a commit can rightly be.
func (r *Reader) LogEnd() int64 {
	if r.Replica == nil {
		return r.Partition.HighWatermark
	}
	return max(r.Partition.HighWatermark, r.Replica.EndOffset)
}

// place fills in the reader, or returns false if the group does not read the partition.
func (t *Topic) place(r *Reader, book LossBook) (isReader bool) {
	r.Doubt = r.Group.Doubt
	if r.Doubt == NoDoubt && r.Partition.Problem != "" {
		r.Doubt = OffsetsUnknown
	}
	if r.Doubt != NoDoubt {
		if r.Doubt == CommitsRefused && r.Group.Kind.IsSource() {
			t.noteUnread(r)
		}
		t.recall(r)
		return true
	}
	commit, isReader := r.Group.CommitIn(r.Partition.ID)
	if last := t.lastCommit(r); commit == forecast.NoCommit && last != forecast.NoCommit {
		commit, isReader, r.HasVanished = last, true, true
	}
	if isReader {
		t.placeAt(r, commit, book)
	}
	return isReader
}

// noteUnread starts from a failed source's last position if need be, so that what goes from now on is not forgotten.
func (t *Topic) noteUnread(r *Reader) {
	last, isReader := r.Group.CommitIn(r.Partition.ID)
	if r.Progress.IsNew() && isReader && r.Partition.Problem == "" && last != forecast.NoCommit && last <= r.LogEnd() {
		start := r.Partition.StartOffset
		look := forecast.Sighting{AtMs: t.Scene.NowMs, Commit: max(last, start), Position: max(last, start), Start: start, End: r.Partition.HighWatermark}
		*r.Progress = r.Progress.Observe(look, t.Scene.Rules.Interval)
	}
	r.Progress.WasUnread = true
}

// lastCommit keeps a group where it was when Kafka has forgotten that: if it is protected, or did not mean to go.
func (t *Topic) lastCommit(r *Reader) int64 {
	switch {
	case r.Group.Pin != nil || (!r.Group.IsProtected && !t.mayReturn(*r.Progress)):
		return forecast.NoCommit
	case r.Progress.IsNew():
		return t.ClaimOf(r.Group.Name, r.Partition.ID)
	}
	return r.Progress.Commit
}

// recall places a protected reader where it was last seen. Old evidence is enough to raise.
func (t *Topic) recall(r *Reader) {
	position := r.Progress.Position
	if r.Progress.IsNew() {
		position = t.ClaimOf(r.Group.Name, r.Partition.ID)
	}
	if last, isReader := r.Group.CommitIn(r.Partition.ID); isReader && r.Group.Kind.IsSource() && (r.Progress.IsNew() || last != r.Progress.Commit) {
		position = max(last, 0)
	}
	r.Timeline = t.Timeline(r.Partition.ID, max(position, r.Partition.StartOffset))
	if position == forecast.NoCommit || !r.Group.IsProtected || r.Timeline == nil || !t.HasSettings() {
		return
	}
	log := r.Timeline.Cautious(retention.Unlimited).Log
	r.Position, r.End = max(position, log.StartOffset), log.EndOffset
	r.Place, r.isRecalled = r.Timeline.Place(r.Position), true
}

func (t *Topic) placeAt(r *Reader, commit int64, book LossBook) {
	past, interval := *r.Progress, t.Scene.Rules.Interval
	r.End = r.Partition.HighWatermark
	if t.Scene.Offline {
		r.End = r.LogEnd() // a checkpointed high watermark is seconds old
	}
	look := forecast.Sighting{AtMs: t.Scene.NowMs, Commit: commit, Position: commit, Start: r.Partition.StartOffset, End: r.End}
	if commit > r.LogEnd() {
		look.End = commit + 1 // it waits like a stalled reader, so that it loses its claim in time
		r.Doubt, *r.Progress = PastEnd, past.Observe(look, interval)
		return
	}
	if past.Position > r.LogEnd() {
		past = forecast.Progress{} // the log went back, so the past is no guide
	}
	if r.HasVanished && past.VanishedMs == 0 && t.Scene.SecondsSince(past.SeenMs) > t.Scene.FreshSeconds() {
		past.WaitingSinceMs = 0 // it may have moved while nobody looked, so that time must not cost it its claim
	}
	if r.Timeline = t.Timeline(r.Partition.ID, max(commit, look.Start)); r.Timeline != nil {
		r.Place = r.Timeline.Place(max(commit, look.Start))
	}
	look.Position = t.locate(r, commit, past)
	if look.Position < look.Start && r.mayBeAtMarker(past.Observe(look, interval)) {
		marker := t.newLoss(r, model.LossSkipped, commit, r.End)
		marker.MayBeMarker = true
		t.Losses, look.Position, past.Position = append(t.Losses, marker), r.End, r.End
	}
	owedFrom := t.owedFrom(r, look, past)
	if owedFrom.Or(look.Start) < look.Start && !t.isCompactOnly() {
		look.Position = owedFrom.Or(0)
	}
	var waitingStart *forecast.SeenStart
	r.Position = max(look.Position, look.Start)
	look.Start, waitingStart = t.heldAgainst(r, look.Position, past)
	r.IsLost = look.Position < look.Start
	past.Skip, past.Suspected = t.noteMisses(r, past, look, book)
	*r.Progress = past.Observe(look, interval)
	r.Progress.OwedFrom, r.Progress.WaitingStart = owedFrom, waitingStart
	r.Progress.VanishedMs = int64(forecast.Since(past.VanishedMs).While(r.HasVanished, look.AtMs))
	r.Progress.TombstonesSafeMs = t.tombstonesSafeMs(r, past)
	if t.HasSettings() {
		r.Progress.NextTimestampMs, r.Progress.Limits = r.Place.NextTimestampMs, t.Settings.Limits()
	}
	r.Doubt = t.doubtOnceSeen(r)
	r.isRecalled = r.Doubt == ReplicaUnread && r.Timeline != nil
}

// locate returns the reader's position, past markers and gaps with nothing to read.
func (t *Topic) locate(r *Reader, commit int64, past forecast.Progress) int64 {
	position, start := commit, r.Partition.StartOffset
	if commit == past.Commit && !past.IsNew() {
		position = max(position, past.Position)
	}
	if commit == forecast.NoCommit || t.isCompactOnly() {
		// Without a commit a hold counts from the log start, and what compaction removes is no loss.
		position = max(position, start)
	}
	if r.Replica != nil && position >= max(start, r.Replica.Segments[0].BaseOffset) {
		position = max(position, min(r.Place.NextOffset, r.End))
	}
	return position
}

func (t *Topic) isCompactOnly() bool {
	return t.HasSettings() && t.Settings.Compact && !t.Settings.Delete
}

// owedFrom is where the records of a reader with no commit begin. An unprotected
// one may have started at the end, so only what came since it was first seen is its own.
func (t *Topic) owedFrom(r *Reader, look forecast.Sighting, past forecast.Progress) units.Quantity[int64] {
	switch {
	case look.Commit != forecast.NoCommit:
		return units.Quantity[int64]{}
	case !past.OwedFrom.IsUnknown():
		return past.OwedFrom
	case r.isOfKnownGroup && t.IsAdded(r.Partition.ID):
		return units.Known[int64](0)
	case r.Group.IsProtected || r.Group.Pin != nil || t.Scene.Offline:
		return units.Known(look.Start)
	}
	return units.Known(look.End)
}

func (t *Topic) doubtOnceSeen(r *Reader) Doubt {
	switch {
	case !t.HasSettings():
		return SettingsUnknown
	case r.Replica == nil && r.Partition.Local:
		return ReplicaUnread
	case r.Timeline == nil:
		return Undated
	case r.IsLost || r.Position >= r.End || t.Settings.Limits() == retention.Unlimited:
	case r.IsBounded() && r.Place.NextTimestampMs.IsUnknown() && t.Settings.Limits().Ms >= 0:
		return Undated
	case !r.IsBounded() && t.Settings.MayHaveRemoteData() && r.Position < r.Replica.Segments[0].BaseOffset:
		return Undated
	}
	return NoDoubt
}

// owedPosition is where a reader's incidents count from.
func (r *Reader) owedPosition() int64 {
	switch {
	case r.mayBeAtMarker(*r.Progress):
		return r.End
	case r.Group.IsProtected:
		return r.Position
	}
	return max(r.Position, r.Progress.OwedFrom.Or(0))
}

func (r *Reader) waitsUnharmed() bool {
	return r.Progress.WaitingSinceMs != 0 && r.Progress.Position >= r.Progress.StartOffset && r.Doubt != PastEnd
}

// Behind returns what the two limits count against the reader's segment.
func (r *Reader) Behind(worstBoundaries bool) (ageMs, followingBytes int64) {
	return r.Timeline.Behind(r.Position, worstBoundaries)
}
