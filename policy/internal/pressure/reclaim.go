package pressure

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// Reclaim is a DeleteRecords action for the disk of Path, which still lacks its words.
type Reclaim struct {
	model.Action
	Path           string
	HorizonSeconds float64
	// IsLastResort is true if it may take unread data.
	IsLastResort bool
}

// harm ranks what a reclaim may take, least first.
type harm int

const (
	harmPastBaseline harm = iota // read by all, and kept only by a hold
	harmRead
	harmYoung // read by all, but younger than min_age
	harmUnread
)

// candidate is a segment that DeleteRecords could take, with all before it.
type candidate struct {
	topic   *topic
	replica *scene.Replica
	index   int
	harm    harm
	// isOldEnough is true past min_age.
	isOldEnough bool
	timestampMs int64
}

func (c candidate) bytes() int64 { return c.replica.Segments[c.index].SizeBytes }

func (t *topic) mayReclaim() bool {
	return t.TopicRule.Reclaim != nil && t.Frozen == nil && t.Foreign == nil && t.BarToTrimming() == model.NoBar && t.Proof().IsComplete()
}

// candidates lists the replica's closed segments that would otherwise stay, in
// order. Harm never falls along the list, since only a prefix can go.
func (t *topic) candidates(replica *scene.Replica) (found []candidate) {
	partition, _ := t.Partition(replica.Partition)
	all := slices.Clone(t.Readers.ReadersOf(replica))
	isInDoubt := slices.ContainsFunc(all, func(r *readers.Reader) bool { return r.Doubt != readers.NoDoubt })
	if replica.Future || partition.Problem != "" || isInDoubt {
		return nil
	}
	for index, reader := range all {
		if reader.CanUndoSkip() {
			all[index] = reader.BeforeSkip() // it has not read what it skipped
		}
	}
	minAge := cmp.Or(t.TopicRule.Reclaim, &model.ReclaimRule{}).MinAge
	pastBaseline := len(replica.TakenBy(t.Baseline.DiskRetention()))
	last := candidate{topic: t, replica: replica, isOldEnough: true}
	for index := len(replica.Deletable()); index < len(replica.Segments)-1 && replica.Log.MayGo(index); index++ {
		writtenMs := replica.WrittenMs(index)
		last.index, last.timestampMs = index, max(last.timestampMs, writtenMs)
		last.isOldEnough = last.isOldEnough && t.Scene.NowMs-writtenMs >= minAge.Milliseconds()
		switch {
		case last.harm == harmUnread || !t.isPassed(all, index):
			last.harm = harmUnread
		case !last.isOldEnough:
			last.harm = harmYoung
		case index >= pastBaseline:
			last.harm = harmRead
		}
		found = append(found, last)
	}
	return found
}

// isPassed reports whether all readers of a replica are past a segment, and lose
// nothing by its going. A partition with no readers is not disposable.
func (t *topic) isPassed(all []*readers.Reader, index int) bool {
	if len(all) == 0 {
		return false
	}
	slowest := slices.MinFunc(all, func(a, b *readers.Reader) int { return cmp.Compare(a.Position, b.Position) })
	replica := slowest.Replica
	if slowest.Position < replica.Log.EndOf(index) {
		return false
	}
	// The segment may be all that shields back-dated, unread ones behind it from the time rule.
	ageMs, _ := slowest.Behind(len(slowest.Partition.Replicas) > 1)
	inForce := replica.Cautious(t.Settings.Limits())
	exposedSeconds := inForce.ByTime(t.Scene.NowMs - ageMs).Seconds
	shieldSeconds := inForce.ByTime(replica.Segments[index].LargestTimestampMs).Seconds
	if slowest.Position >= slowest.End || shieldSeconds <= exposedSeconds || exposedSeconds > t.WarnBefore().Seconds() {
		return true
	}
	leadSeconds := t.Scene.LeadSeconds(inForce)
	return exposedSeconds > leadSeconds && shieldSeconds-exposedSeconds <= leadSeconds
}

// sortCandidates orders by harm, then priority, then age. A replica's segments keep their order.
func sortCandidates(candidates []candidate) {
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.harm, b.harm),
			cmp.Compare(a.topic.TopicRule.Priority, b.topic.TopicRule.Priority),
			cmp.Compare(a.timestampMs, b.timestampMs),
		)
	})
}

// reclaimActions turns chosen segments into an action per topic, in the order of the choice.
func reclaimActions(chosen []candidate) []model.Action {
	through := map[*scene.Replica]int{}
	for _, c := range chosen {
		through[c.replica] = max(through[c.replica], c.index)
	}
	actions := []model.Action{}
	for _, c := range chosen {
		replica := c.replica
		last, isLeft := through[replica]
		if !isLeft {
			continue
		}
		delete(through, replica)
		at := slices.IndexFunc(actions, func(action model.Action) bool { return action.Topic == replica.Topic })
		if at < 0 {
			at = len(actions)
			actions = append(actions, model.Action{Kind: model.ActionReclaim, Topic: c.topic.Name, TopicID: c.topic.ID, Deletes: true, Mine: true})
		}
		end := replica.Log.EndOf(last)
		actions[at].Trims = append(actions[at].Trims, model.Trim{
			TopicPartition: replica.TopicPartition, FromOffset: replica.Log.StartOffset, ToOffset: end,
			Bytes:  retention.SumBytes(replica.Segments[len(replica.Deletable()) : last+1]),
			Losses: c.topic.Readers.LossesIn(replica.Partition, end),
		})
	}
	return actions
}

// ReclaimByHand plans the least harmful way down to a share of the disk's size. Its actions lack their words.
func (d *Disk) ReclaimByHand(usedShare float64, acceptLoss bool) report.ReclaimPlan {
	plan := report.ReclaimPlan{TotalBytes: d.TotalBytes.Or(0), PendingBytes: d.PendingBytes + d.DeletableBytes}
	plan.UsedBytes = plan.TotalBytes - d.FreeBytes.Or(0)
	plan.NeededBytes = max(0, plan.UsedBytes-plan.PendingBytes-int64(usedShare*float64(plan.TotalBytes)))

	var candidates, chosen, withheld []candidate
	for _, t := range d.tenants {
		if t.topic == nil || t.topic.BarToTrimming() != model.NoBar {
			continue
		}
		isProven := t.topic.Proof().IsComplete()
		for _, c := range t.topic.candidates(t.replica) {
			if !isProven {
				c.harm = harmUnread
			}
			candidates = append(candidates, c)
		}
	}
	sortCandidates(candidates)
	leftBytes := plan.NeededBytes
	for _, c := range candidates {
		switch {
		case leftBytes <= 0:
		case c.harm > harmRead && !acceptLoss:
			withheld = append(withheld, c)
		default:
			chosen = append(chosen, c)
			plan.FreedBytes += c.bytes()
			plan.ReturnsInSeconds = max(plan.ReturnsInSeconds, c.topic.UnlinkSeconds())
		}
		leftBytes -= c.bytes()
	}
	plan.Actions, plan.Withheld = reclaimActions(chosen), reclaimActions(withheld)
	plan.ShortfallBytes = max(0, plan.NeededBytes-plan.FreedBytes)
	return plan
}
