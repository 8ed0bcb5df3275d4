package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

const (
	// maxLosses bounds the memory and the report.
	maxLosses = 10_000
	// lossPagesFor keeps the incident open after a consumer has quickly reset past its loss.
	lossPagesFor = time.Hour
)

type lossOwner struct {
	group string
	TopicPartition
	topicID string
}

// lossBook keeps losses oldest first, and finds each reader's latest.
type lossBook struct {
	losses []Loss
	latest map[lossOwner]int
}

func openLossBook(past []Loss) lossBook {
	book := lossBook{losses: slices.Clone(past), latest: make(map[lossOwner]int, len(past))}
	for index, loss := range past {
		book.latest[loss.owner()] = index
	}
	return book
}

func (l Loss) owner() lossOwner { return lossOwner{l.Name, l.TopicPartition, l.TopicID} }

// record extends the reader's latest loss if the two overlap, and returns the result.
func (b *lossBook) record(loss Loss) Loss {
	if index, ok := b.latest[loss.owner()]; ok {
		if last := &b.losses[index]; last.FromOffset <= loss.FromOffset && loss.FromOffset < last.ToOffset {
			if loss.ToOffset > last.ToOffset {
				last.ToOffset, last.UpdatedAt = loss.ToOffset, loss.At
			}
			return *last
		}
	}
	b.latest[loss.owner()] = len(b.losses)
	b.losses = append(b.losses, loss)
	return loss
}

// close drops the oldest losses beyond the limit, those that never paged first.
func (b *lossBook) close() []Loss {
	excess := len(b.losses) - maxLosses
	losses := slices.DeleteFunc(b.losses, func(loss Loss) bool {
		if excess <= 0 || loss.Evidence != LossOld {
			return false
		}
		excess--
		return true
	})
	return losses[max(excess, 0):]
}

// recordLoss notes what the log start took from the reader, and reports
// whether the reader's present loss was there at first sight.
func (e *evaluation) recordLoss(topic *topicView, group *groupView, reader *readerView, past progress, look sighting) (old bool) {
	followed := !past.isNew() && past.Commit != noCommit && !past.rewoundBy(look.commit)
	loss := Loss{
		Name: group.name, TopicPartition: TopicPartition{topic.name, reader.partition.ID}, TopicID: topic.next.ID,
		FromOffset: look.position, ToOffset: look.start, At: e.now, UpdatedAt: e.now,
	}
	switch {
	case reader.lost && followed:
		loss.Evidence = LossSeen
		loss.Reason = "the log start passed its commit: " + reader.deletedBy(topic)
	case reader.lost:
		loss.Evidence = LossOld
		loss.Reason = "its commit was already below the log start when first seen"
		if loss.ToOffset-loss.FromOffset == 1 {
			loss.Reason += "; a single offset may have been only a transaction marker"
		}
	case followed && past.overtakenUnseen(look, e.rules.Interval) && !reader.startWasSetByHand() && !reader.wasReclaimedBehind(topic, past):
		loss.Evidence, loss.FromOffset = LossInferred, max(past.Position, past.StartOffset)
		loss.Reason = "the log start passed its last position, and its commit jumped further than its pace explains: " + reader.deletedBy(topic)
	default:
		return false
	}
	return e.losses.record(loss).Evidence == LossOld
}

// startWasSetByHand is true when the log start lies inside a leader's segment,
// where only DeleteRecords puts it. Kafka Streams does that right behind its commit.
func (r *readerView) startWasSetByHand() bool {
	return r.partition.Leads && r.replica != nil && r.partition.StartOffset > r.replica.Segments[0].BaseOffset
}

// wasReclaimedBehind is true when no limit, at this look or the last, can have
// taken the reader's next record. Then DeleteRecords did, and a reclaim, which
// ends on a segment's boundary, follows the commits unless its rule says otherwise.
func (r *readerView) wasReclaimedBehind(topic *topicView, past progress) bool {
	timestampMs, known := past.nextTimestampMs.Get()
	if !known || topic.Problem != "" || r.replica == nil || (topic.rule.Reclaim != nil && topic.rule.Reclaim.DeleteUnread) {
		return false
	}
	return !slices.ContainsFunc([]Retention{past.limits, topic.Settings.retention()}, func(limits Retention) bool {
		return (limits.Bytes >= 0 && r.replica.log.sizeBytes() >= limits.Bytes) || (limits.Ms >= 0 && r.replica.nowMs-max(timestampMs, 0) > limits.Ms)
	})
}

// deletedBy names the likely cause, from what is left: the size rule never leaves less than its limit.
func (r *readerView) deletedBy(topic *topicView) string {
	if topic.Problem != "" || r.replica == nil {
		return "the cause is not known"
	}
	limits := topic.Settings.retention()
	switch {
	case r.startWasSetByHand():
		return "somebody called DeleteRecords"
	case limits.Bytes >= 0 && r.replica.log.sizeBytes() >= limits.Bytes:
		return topic.Settings.readerPhrase(RuleSize)
	case limits.Ms >= 0:
		return topic.Settings.readerPhrase(RuleTime)
	}
	return "DeleteRecords, or a limit that has since been raised"
}

// pageForLosses opens one incident per group and topic for losses that are recent or go on.
func (e *evaluation) pageForLosses() {
	type subject struct{ group, topic string }
	stillLost := map[subject]bool{}
	for _, reader := range e.report.Readers {
		if reader.State == StateLost {
			stillLost[subject{reader.Name, reader.Topic}] = true
		}
	}
	offsets, latest := map[subject]int64{}, map[subject]Loss{}
	for _, loss := range e.memory.Losses {
		of := subject{loss.Name, loss.Topic}
		if loss.Evidence != LossOld && (stillLost[of] || e.now.Sub(loss.UpdatedAt) < lossPagesFor) {
			offsets[of] += loss.ToOffset - loss.FromOffset
			latest[of] = loss
		}
	}
	for of, loss := range latest {
		e.page(Incident{Kind: IncidentLoss, Topic: of.topic, Group: of.group, Message: fmt.Sprintf(
			"%s lost %s of %s, most recently %d to %d of partition %d: %s",
			units.Text(of.group), plural(offsets[of], "offset"), of.topic, loss.FromOffset, loss.ToOffset-1, loss.Partition, loss.Reason)})
	}
}
