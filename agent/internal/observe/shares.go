package observe

import (
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// shareMark is what earlier looks have shown of a share group in a partition.
type shareMark struct {
	startOffset int64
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
		positions[partition], marks[partition] = all[group][partition].follow(share)
	}
	all[group] = marks
	return positions
}

// follow returns an offset below which the group can be given nothing more.
//
// Kafka's start offset stays before the last records acknowledged. The lag shows how many are done, but
// not which, so it moves the position only up to the log start: the loss on record is then the sure one.
func (past shareMark) follow(share kafka.Share) (position int64, next shareMark) {
	if share.StartOffset < past.startOffset {
		past = shareMark{} // it was rewound
	}
	next.startOffset = share.StartOffset
	end, hasEnd := share.LogEnd.Get()
	if !hasEnd {
		next.caughtUpTo = past.caughtUpTo
		return share.StartOffset, next
	}
	doneAtMost, logStart := end-share.Lag.Or(0), share.LogStart.Or(0)
	next.caughtUpTo = min(past.caughtUpTo, doneAtMost)
	if share.IsCaughtUp {
		next.caughtUpTo = end
	}
	if next.caughtUpTo > share.StartOffset || share.StartOffset >= logStart {
		return max(next.caughtUpTo, share.StartOffset), next
	}
	// Records that arrive between the two requests count as done, so the least figure is the best.
	if next.doneAtMost = doneAtMost; past.doneAtMost > 0 && past.startOffset == share.StartOffset {
		next.doneAtMost = min(doneAtMost, past.doneAtMost)
	}
	return max(share.StartOffset, min(next.doneAtMost, logStart)), next
}
