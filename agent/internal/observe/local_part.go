package observe

import (
	"context"
	"slices"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// localPart is what a disk has of a partition: this broker's, or else the leader's.
type localPart struct {
	startOffset units.Quantity[int64]
	// ownBytes is known for this broker's replica.
	ownBytes units.Quantity[int64]
}

// hasSegmentsFor is true if the scan has dated every position, which are in order.
func (p localPart) hasSegmentsFor(positions []int64) bool {
	return !p.ownBytes.IsUnknown() && len(positions) > 0 && positions[0] >= p.startOffset.Or(0)
}

// localPartsOf asks a leader only where the answer serves: for what a reader has unread, and if tiered, under a size limit.
func (o *Observer) localPartsOf(
	ctx context.Context, view *View, keys []model.TopicPartition, scanned map[model.TopicPartition]*model.Replica, positions map[model.TopicPartition][]int64,
) map[model.TopicPartition]localPart {
	parts := map[model.TopicPartition]localPart{}
	var unseen, unseenTiered []model.TopicPartition
	for _, key := range keys {
		topic, replica := view.Topics[key.Topic], scanned[key]
		endOffset := partitionIn(topic, key.Partition).HighWatermark
		hasUnread := len(positions[key]) > 0 && slices.Min(positions[key]) < endOffset
		switch {
		case !topic.Settings.MayHaveRemoteData():
			if replica == nil && hasUnread {
				unseen = append(unseen, key)
			}
		case replica != nil && replica.EndOffset >= endOffset:
			parts[key] = localPart{units.Known(replica.Segments[0].BaseOffset), units.Known(retention.SumBytes(replica.Segments))}
		case topic.Settings.RemoteStorage && o.aimFor(view, key.Topic).Limits.Bytes >= 0:
			unseenTiered = append(unseenTiered, key)
		}
	}
	note := func(answers map[model.TopicPartition]kafka.OffsetResult) {
		for key, answer := range answers {
			if answer.Err == nil {
				parts[key] = localPart{startOffset: units.Known(answer.Offset)}
			}
		}
	}
	if len(unseen) > 0 {
		note(o.Kafka.StartOffsets(ctx, unseen))
	}
	if len(unseenTiered) > 0 {
		note(o.Kafka.LocalStartOffsets(ctx, unseenTiered))
	}
	return parts
}
