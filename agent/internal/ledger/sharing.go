package ledger

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/policy/model"
)

// sharedWithin is less than lossesLast, so that an agent whose clock is behind does not write back what was erased.
const sharedWithin = lossesLast - 24*time.Hour

// extent changes whenever a group's losses on a topic do.
type extent struct{ ranges, offsets int64 }

// offer is how far the sharing of a group's losses on a topic has got.
type offer struct {
	// shared has been in the ledger. It is not written again if a limit has pushed it out.
	shared extent
	// triedAt is the elapsed time of the last write, if wasTried.
	triedAt  time.Duration
	wasTried bool
}

// ShareLosses writes what the ledger lacks of an agent's losses and skips, but no record again
// within the pause. It makes one append at most, and leaves the rest to later calls.
func (l *Ledger) ShareLosses(ctx context.Context, brokerID int32, losses []model.Loss, pause time.Duration) error {
	shelf, now, elapsed := l.state.losses, l.clock.Now(), l.clock.Elapsed()
	extents := extentsOf(losses, now)
	due := shelf.due(extents, elapsed-pause)
	if len(due) == 0 {
		return nil
	}
	missing := shelf.missing(due, losses, now)
	var records batch
	var written []groupOnTopic
	for _, of := range due {
		if len(missing[of]) == 0 {
			shelf.noteShared(of, extents[of])
			continue
		}
		key := lossKey{l.clusterID, strconv.Itoa(int(brokerID)), of}
		record, err := encode(key.String(), shelf.extended(key, missing[of], now))
		if err != nil {
			return err
		}
		if !records.add(record) {
			break
		}
		written = append(written, of)
		shelf.offers[of] = offer{shared: shelf.offers[of].shared, triedAt: elapsed, wasTried: true}
	}
	if err := l.append(ctx, records.records); err != nil {
		return err
	}
	for _, of := range written {
		shelf.noteShared(of, extents[of])
	}
	return nil
}

func isWorthSharing(loss model.Loss, now time.Time) bool {
	return loss.Evidence != model.LossOld && now.Sub(loss.UpdatedAt) < sharedWithin
}

func subjectOfLoss(loss model.Loss) groupOnTopic { return groupOnTopic{loss.Topic, loss.Name} }

func extentsOf(losses []model.Loss, now time.Time) map[groupOnTopic]extent {
	extents := map[groupOnTopic]extent{}
	for _, loss := range losses {
		if isWorthSharing(loss, now) {
			sum := extents[subjectOfLoss(loss)]
			extents[subjectOfLoss(loss)] = extent{sum.ranges + 1, sum.offsets + loss.ToOffset - loss.FromOffset}
		}
	}
	return extents
}

// due returns what has changed and was last tried by the given time, the longest waiting first.
// It forgets the offers of losses that the agent no longer has.
func (s *lossShelf) due(extents map[groupOnTopic]extent, triedBy time.Duration) (due []groupOnTopic) {
	offers := make(map[groupOnTopic]offer, len(extents))
	for of, present := range extents {
		last := s.offers[of]
		offers[of] = last
		if last.shared != present && (!last.wasTried || last.triedAt <= triedBy) {
			due = append(due, of)
		}
	}
	s.offers = offers
	slices.SortFunc(due, func(a, b groupOnTopic) int {
		return cmp.Or(cmp.Compare(offers[a].triedAt, offers[b].triedAt), a.compare(b))
	})
	return due
}

// missing returns the losses that no agent has written, or not in full.
func (s *lossShelf) missing(due []groupOnTopic, losses []model.Loss, now time.Time) map[groupOnTopic][]model.Loss {
	isDue := make(map[groupOnTopic]bool, len(due))
	for _, of := range due {
		isDue[of] = true
	}
	known := s.union(func(of groupOnTopic) bool { return isDue[of] })
	missing := map[groupOnTopic][]model.Loss{}
	for _, loss := range losses {
		if of := subjectOfLoss(loss); isDue[of] && isWorthSharing(loss, now) && !known.Covers(loss) {
			missing[of] = append(missing[of], loss)
		}
	}
	return missing
}

// extended keeps what the record has, since the agent may have lost its state_dir, or a replica, since it wrote that.
func (s *lossShelf) extended(key lossKey, missing []model.Loss, now time.Time) journal.PackedLosses {
	var all journal.LossSet
	for _, loss := range slices.Concat(s.records[key.String()].unpack(), missing) {
		if now.Sub(loss.UpdatedAt) <= lossesLast {
			all.Add(loss)
		}
	}
	losses := all.OldestFirst()
	return journal.Pack(losses[max(0, len(losses)-s.limits.rangesPerRecord):])
}

func (s *lossShelf) noteShared(of groupOnTopic, shared extent) {
	last := s.offers[of]
	last.shared = shared
	s.offers[of] = last
}
