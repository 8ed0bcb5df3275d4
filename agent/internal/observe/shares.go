package observe

import (
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// shareMark is what earlier looks have shown of a share group in a partition.
type shareMark struct {
	startOffset, position int64
	// caughtUpTo is the log end when it last owed nothing.
	caughtUpTo int64
	// doneAtMost is where it would be with no gap in its acknowledgements. It is kept while the log start is past the group, and else 0.
	doneAtMost int64
}

// shareMarks are by group.
type shareMarks map[string]map[model.TopicPartition]shareMark

// follow returns the group's positions.
func (all shareMarks) follow(group string, shares map[model.TopicPartition]kafka.Share) map[model.TopicPartition]int64 {
	positions, marks := make(map[model.TopicPartition]int64, len(shares)), make(map[model.TopicPartition]shareMark, len(shares))
	for partition, share := range shares {
		marks[partition] = all[group][partition].follow(share)
		positions[partition] = marks[partition].position
	}
	all[group] = marks
	return positions
}

// follow moves the position to an offset below which the group can be given nothing more.
//
// Kafka's start offset stays before the last records acknowledged. The lag shows how many are done, but
// not which, so it moves the position only up to the log start: the loss on record is then the sure one.
func (past shareMark) follow(share kafka.Share) (next shareMark) {
	if share.StartOffset < past.startOffset {
		past = shareMark{} // it was rewound
	}
	next.startOffset = share.StartOffset
	end, hasEnd := share.LogEnd.Get()
	if !hasEnd {
		if past.startOffset == share.StartOffset && past.position > share.StartOffset {
			return past // one look with no lag does not take back what it has done
		}
		next.caughtUpTo, next.position = past.caughtUpTo, share.StartOffset
		return next
	}
	doneAtMost, logStart := end-share.Lag.Or(0), share.LogStart.Or(0)
	next.caughtUpTo = min(past.caughtUpTo, doneAtMost)
	if share.IsCaughtUp {
		next.caughtUpTo = end
	}
	if next.caughtUpTo > share.StartOffset || share.StartOffset >= logStart {
		next.position = max(next.caughtUpTo, share.StartOffset)
		return next
	}
	// Records that arrive between the two requests count as done, so the least figure is the best.
	if next.doneAtMost = doneAtMost; past.doneAtMost > 0 && past.startOffset == share.StartOffset {
		next.doneAtMost = min(doneAtMost, past.doneAtMost)
	}
	next.position = max(share.StartOffset, min(next.doneAtMost, logStart))
	return next
}
