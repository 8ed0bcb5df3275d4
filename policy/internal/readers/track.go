package readers

import (
	"cmp"
	"iter"
	"slices"

	"github.com/retaind/retaind/policy/internal/deadline"
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// absentIntervals is how long a group that is gone may only be between two coordinators.
const absentIntervals = 10

// Record is what earlier cycles have told people.
type Record struct {
	Losses LossBook
	// Incidents are the open ones, in a report's order.
	Incidents []report.Incident
}

// Track returns the topic with each reader brought up to date and judged under the baseline.
func (d Directory) Track(status *hold.Status, expiry *deadline.Topic, past Memory, record Record) *Topic {
	t := d.List(status, past)
	t.Expiry, t.drafts = expiry, d.drafts
	for _, group := range t.Groups {
		t.trackGroup(group, record.Losses)
		for _, reader := range group.Readers {
			if t.byPartition == nil {
				t.byPartition = make(map[int32][]*Reader, len(group.Readers))
			}
			others := t.byPartition[reader.Partition.ID]
			if others == nil {
				others = make([]*Reader, 0, len(t.Groups))
			}
			t.byPartition[reader.Partition.ID] = append(others, reader)
			if t.MayChange() && reader.IsPlaced() {
				reader.Exposure = t.expose(reader, record.Incidents)
			}
		}
	}
	return t
}

func (t *Topic) trackGroup(group *Group, book LossBook) {
	past, nowMs := t.past[group.Name], t.Scene.NowMs
	group.Readers = t.placeReaders(group, past, book)
	if len(group.Readers) == 0 && len(group.Commits) == 0 && group.Pin == nil && past.Partitions != nil {
		// An unprotected group is remembered for a while, in which its data is not given up.
		past.AbsentSince = past.AbsentSince.While(true, nowMs)
		if past.AbsentSince.Seconds(nowMs) < t.Scene.CycleSeconds(absentIntervals) {
			t.Absent = group.Name
			t.remember(group, past)
		}
		return
	}
	next := groupMemory{CommitSum: past.CommitSum, MovedMs: past.MovedMs, IsPin: group.Pin != nil, Kind: group.Kind}
	if len(group.Commits) > 0 {
		next.CommitSum = group.commitSum()
	}
	if past.Partitions != nil && next.CommitSum != past.CommitSum {
		next.MovedMs = nowMs
	}
	if group.Pin == nil {
		next.life = t.lifeOf(group, past.life, next.MovedMs)
		// One that still commits there assigns itself the topic's partitions.
		group.HasLeft = next.LeftSince != 0 && next.MovedMs <= int64(next.LeftSince)
		group.IsDormant = group.HasLeft || (next.WasBornAtRisk && next.MovedMs == 0 && group.Members.Or(0) == 0)
	}
	group.StillSinceMs = group.stillSince(next.MovedMs)
	group.GiveUpSeconds = t.giveUpSeconds(group)
	if group.GiveUpSeconds <= 0 && !t.IsOpen() {
		// Kept during a hold, whose claims would only bring them back.
		group.Readers = slices.DeleteFunc(group.Readers, func(reader *Reader) bool { return reader.HasVanished && !t.mayReturn(*reader.Progress) })
	}
	group.idleSinceMs = t.idleSince(group, past.IdleSinceMs)
	next.IdleSinceMs = group.idleSinceMs
	for _, reader := range group.Readers {
		if reader.Doubt == NoDoubt {
			reader.Progress.IsExpiring = t.isExpiring(reader) && !reader.mayBeAtMarker(*reader.Progress)
		}
		if !reader.Progress.IsNew() {
			next.Partitions.Put(reader.Partition.ID, *reader.Progress, len(group.Readers))
		}
	}
	for _, reader := range group.Readers {
		remembered := next.Partitions.At(reader.Partition.ID)
		if remembered == nil {
			remembered = new(*reader.Progress)
		}
		reader.Progress = remembered
	}
	if next.Partitions != nil {
		t.remember(group, next)
	}
}

// life is what tells a dormant group.
type life struct {
	// FirstSeenMs is its first look, and WasBornAtRisk how it stood then. LeftSince runs while it is alive elsewhere.
	FirstSeenMs   int64          `json:"first_seen_ms,omitempty"`
	WasBornAtRisk bool           `json:"was_born_at_risk,omitempty"`
	LeftSince     forecast.Since `json:"left_since_ms,omitempty"`
}

func (t *Topic) lifeOf(group *Group, l life, movedMs int64) life {
	l.FirstSeenMs = cmp.Or(l.FirstSeenMs, t.Scene.NowMs)
	members, isKnown := group.Members.Get()
	if isKnown && (members == 0 || group.listed.HasWholeRoster) {
		// A group that has left stays so while it restarts.
		l.LeftSince = l.LeftSince.While(!group.isAssigned && (members > 0 || l.LeftSince != 0), t.Scene.NowMs)
	}
	isIdleNewborn := isKnown && members == 0 && movedMs == 0 && t.Scene.SecondsSince(l.FirstSeenMs) <= t.Scene.FreshSeconds()
	l.WasBornAtRisk = l.WasBornAtRisk || (isIdleNewborn && slices.ContainsFunc(group.Readers, t.isNearLoss))
	return l
}

func (t *Topic) remember(group *Group, memory groupMemory) {
	if t.Memory == nil {
		t.Memory = Memory{}
	}
	t.Memory[group.Name] = memory
}

func (t *Topic) placeReaders(group *Group, past groupMemory, book LossBook) []*Reader {
	placed := make([]Reader, 0, len(past.Partitions)) // one allocation for all
	drafts := (*t.drafts)[:0]
	for partition := range t.judgedPartitions(past) {
		before, _ := past.Partitions.Get(partition.ID)
		drafts = append(drafts, before)
		reader := Reader{Group: group, topic: t.Topic, Partition: partition, Replica: t.Replicas[partition.ID], Progress: &drafts[len(drafts)-1]}
		reader.isOfKnownGroup = past.Partitions != nil
		isReader := t.place(&reader, book)
		if isReader {
			placed = append(placed, reader)
		}
	}
	*t.drafts = drafts
	readers := make([]*Reader, len(placed))
	for index := range placed {
		readers[index] = &placed[index]
	}
	return readers
}

// judgedPartitions falls back on those remembered when the cluster does not list any.
func (t *Topic) judgedPartitions(past groupMemory) iter.Seq[*model.Partition] {
	partitions := t.Partitions
	if len(partitions) == 0 {
		for _, remembered := range past.Partitions {
			partitions = append(partitions, model.Partition{ID: remembered.ID, Local: true, Problem: t.Problem})
		}
	}
	return func(yield func(*model.Partition) bool) {
		for index := range partitions {
			if partitions[index].IsJudged() && !yield(&partitions[index]) {
				return
			}
		}
	}
}

func (g *Group) commitSum() (sum int64) {
	for _, commit := range g.Commits {
		sum += commit
	}
	return sum
}

func (g *Group) stillSince(movedMs int64) int64 {
	var waitingSinceMs int64
	for _, reader := range g.Readers {
		if since := reader.Progress.WaitingSinceMs; since != 0 {
			waitingSinceMs = min(cmp.Or(waitingSinceMs, since), since)
		}
	}
	if waitingSinceMs == 0 {
		return 0
	}
	return max(waitingSinceMs, movedMs)
}

func (t *Topic) giveUpSeconds(group *Group) float64 {
	if !group.IsProtected || group.Pin != nil || t.Awaits(group.Name) || group.StillSinceMs == 0 {
		return units.Forever
	}
	if t.Rule.GiveUpAfter == 0 && slices.ContainsFunc(group.Readers, (*Reader).waitsUnharmed) {
		return units.Forever // the ceiling has not ended its protection yet
	}
	return t.Rule.Patience().Seconds() - t.Scene.SureSecondsSince(group.StillSinceMs)
}
