package observe

import (
	"context"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// localPart is what a disk has of a tiered partition: this broker's, or else the leader's.
type localPart struct {
	startOffset units.Quantity[int64]
	// ownBytes is known for this broker's replica.
	ownBytes units.Quantity[int64]
}

// hasSegmentsFor is true if the scan has dated every position, which are in order.
func (p localPart) hasSegmentsFor(positions []int64) bool {
	return !p.ownBytes.IsUnknown() && len(positions) > 0 && positions[0] >= p.startOffset.Or(0)
}

// localPartsOf asks a leader only under a size limit, which is all that the answer serves.
func (o *Observer) localPartsOf(
	ctx context.Context, view *View, keys []model.TopicPartition, scanned map[model.TopicPartition]*model.Replica,
) map[model.TopicPartition]localPart {
	parts := map[model.TopicPartition]localPart{}
	var unseen []model.TopicPartition
	for _, key := range keys {
		switch topic, replica := view.Topics[key.Topic], scanned[key]; {
		case !topic.Settings.MayHaveRemoteData():
		case replica != nil && replica.EndOffset >= partitionIn(topic, key.Partition).HighWatermark:
			parts[key] = localPart{units.Known(replica.Segments[0].BaseOffset), units.Known(retention.SumBytes(replica.Segments))}
		case topic.Settings.RemoteStorage && o.aimFor(view, key.Topic).Limits.Bytes >= 0:
			unseen = append(unseen, key)
		}
	}
	if len(unseen) == 0 {
		return parts
	}
	for key, answer := range o.Kafka.LocalStartOffsets(ctx, unseen) {
		if answer.Err == nil {
			parts[key] = localPart{startOffset: units.Known(answer.Offset)}
		}
	}
	return parts
}
