package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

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
	replica *replicaView
	index   int
	harm    harm
	// oldEnough is true past min_age.
	oldEnough   bool
	timestampMs int64
}

// whyReadersUnproven says why it is not certain that every reader of the topic is known.
func (e *evaluation) whyReadersUnproven(topic *topicView) string {
	if reason := cmp.Or(topic.Problem, topic.whyNeverChanged(), e.whyReadersUnseen(topic)); reason != "" {
		return reason
	}
	if topic.rule.Hold != nil {
		for _, name := range topic.rule.Hold.Groups {
			if !strings.ContainsAny(name, "*?") && !topic.hasCommits(name) {
				return fmt.Sprintf("its rule names %s, which has no commit on it", units.Text(name))
			}
		}
	}
	return ""
}

// candidates lists the replica's closed segments that would otherwise stay, in
// order. Harm never falls along the list, since only a prefix can go.
func (e *evaluation) candidates(replica *replicaView) []candidate {
	topic := replica.topic
	partition, _ := topic.partition(replica.Partition)
	if replica.Future || partition.Problem != "" || slices.ContainsFunc(replica.readers, func(reader *readerView) bool { return reader.problem != "" }) {
		return nil
	}
	var minAge time.Duration
	if topic.rule.Reclaim != nil {
		minAge = topic.rule.Reclaim.MinAge
	}
	pastBaseline := len(replica.takenBy(topic.hold.baseline.retention()))
	last := candidate{replica: replica, oldEnough: true}
	var found []candidate
	for index := len(replica.deletable()); index < len(replica.Segments)-1 && replica.log.mayGo(index); index++ {
		segment := replica.Segments[index]
		writtenMs := segment.LargestTimestampMs
		if writtenMs > e.nowMs {
			writtenMs = segment.ModifiedMs
		}
		last.index, last.timestampMs = index, max(last.timestampMs, writtenMs)
		last.oldEnough = last.oldEnough && e.nowMs-writtenMs >= minAge.Milliseconds()
		switch {
		case last.harm == harmUnread || !e.isPassed(replica, partition, index):
			last.harm = harmUnread
		case !last.oldEnough:
			last.harm = harmYoung
		case index >= pastBaseline:
			last.harm = harmRead
		}
		found = append(found, last)
	}
	return found
}

// isPassed reports whether every reader is past a segment, and loses nothing
// by its going. A partition with no readers is not disposable.
func (e *evaluation) isPassed(replica *replicaView, partition Partition, index int) bool {
	if len(replica.readers) == 0 {
		return false
	}
	slowest := slices.MinFunc(replica.readers, func(a, b *readerView) int { return cmp.Compare(a.position, b.position) })
	if slowest.position < replica.log.endOf(index) {
		return false
	}
	// The segment may be all that shields back-dated, unread ones behind it from the time rule.
	ageMs, _ := slowest.need(len(partition.Replicas) > 1)
	forecast := replica.cautious(replica.settings.retention())
	exposedSeconds, shieldSeconds := forecast.byTime(e.nowMs-ageMs).seconds, forecast.byTime(replica.Segments[index].LargestTimestampMs).seconds
	leadSeconds := e.leadSeconds(forecast)
	return slowest.position >= slowest.end || shieldSeconds <= exposedSeconds || exposedSeconds > e.rules.WarnBefore.Seconds() ||
		(exposedSeconds > leadSeconds && shieldSeconds-exposedSeconds <= leadSeconds)
}

// sortCandidates orders by harm, then priority, then age. A replica's segments keep their order.
func sortCandidates(candidates []candidate) {
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.harm, b.harm), cmp.Compare(a.replica.topic.rule.Priority, b.replica.topic.rule.Priority), cmp.Compare(a.timestampMs, b.timestampMs))
	})
}

func (c candidate) bytes() int64 { return c.replica.Segments[c.index].SizeBytes }

// reclaimActions turns chosen segments into an action per topic, in the order of the choice.
func reclaimActions(chosen []candidate, reason string) []Action {
	through := map[*replicaView]int{}
	var replicas []*replicaView
	for _, candidate := range chosen {
		if _, seen := through[candidate.replica]; !seen {
			replicas = append(replicas, candidate.replica)
		}
		through[candidate.replica] = max(through[candidate.replica], candidate.index)
	}
	var actions []Action
	for _, replica := range replicas {
		at := slices.IndexFunc(actions, func(action Action) bool { return action.Topic == replica.Topic })
		if at < 0 {
			action := Action{Kind: ActionReclaim, Topic: replica.Topic, TopicID: replica.topic.ID, Reason: reason, Deletes: true, Mine: true}
			at, actions = len(actions), append(actions, action.complete())
		}
		end := replica.log.endOf(through[replica])
		actions[at].Trims = append(actions[at].Trims, Trim{
			TopicPartition: replica.TopicPartition, FromOffset: replica.log.StartOffset, ToOffset: end,
			Bytes: sumBytes(replica.Segments[len(replica.deletable()) : through[replica]+1]), Losses: replica.lossesBelow(end),
		})
	}
	return actions
}
