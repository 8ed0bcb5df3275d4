package inspect

import (
	"fmt"
	"io"
	"math"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
)

// dumpProducers prints a .snapshot file, which is read whole for its checksum.
func (d *dumper) dumpProducers(file dumpedFile, opened replay.Opened) error {
	if opened.SizeBytes > d.limitBytes {
		return fmt.Errorf("its %d bytes are past the limit of %d; if it is sound, raise --max-message-size", opened.SizeBytes, d.limitBytes)
	}
	data := make([]byte, opened.SizeBytes)
	if _, err := io.ReadFull(opened, data); err != nil {
		return err
	}
	producers, err := segment.ParseSnapshot(data)
	if err != nil {
		return fmt.Errorf("no valid snapshot at byte 0: %w; a broker discards a damaged one and reads the log instead", err)
	}
	for _, producer := range producers {
		if d.JSON {
			d.producerJSON(file, producer)
		} else {
			d.producerText(producer)
		}
		d.out.endLine()
	}
	return nil
}

func firstSequence(producer segment.SnapshotEntry) int64 {
	if producer.LastSequence < producer.OffsetDelta {
		return int64(math.MaxInt32 - (producer.OffsetDelta - producer.LastSequence) + 1)
	}
	return int64(producer.LastSequence - producer.OffsetDelta)
}

func (d *dumper) producerText(producer segment.SnapshotEntry) {
	out := &d.out
	out.number("producerId: ", producer.ProducerID)
	out.number(" producerEpoch: ", int64(producer.ProducerEpoch))
	out.number(" coordinatorEpoch: ", int64(producer.CoordinatorEpoch))
	out.text(" currentTxnFirstOffset: ")
	d.optionalText(producer.TransactionOffset, producer.TransactionOffset >= 0)
	if !d.Kafka27 {
		out.number(" lastTimestamp: ", producer.TimestampMs)
	}
	if producer.LastOffset >= 0 {
		out.number(" firstSequence: ", firstSequence(producer))
		out.number(" lastSequence: ", int64(producer.LastSequence))
		out.number(" lastOffset: ", producer.LastOffset)
		out.number(" offsetDelta: ", int64(producer.OffsetDelta))
		out.number(" timestamp: ", producer.TimestampMs)
	} else if d.Kafka27 {
		out.text(" ")
	}
}

func (d *dumper) producerJSON(file dumpedFile, producer segment.SnapshotEntry) {
	out := &d.out
	out.quoted(`{"file":`, []byte(file.path))
	out.number(`,"producer_id":`, producer.ProducerID)
	out.number(`,"producer_epoch":`, int64(producer.ProducerEpoch))
	out.numberOrNull(`,"coordinator_epoch":`, int64(producer.CoordinatorEpoch))
	out.numberOrNull(`,"transaction_first_offset":`, producer.TransactionOffset)
	out.numberOrNull(`,"timestamp_ms":`, producer.TimestampMs)
	out.numberOrNull(`,"last_offset":`, producer.LastOffset)
	out.numberOrNull(`,"last_sequence":`, int64(producer.LastSequence))
	out.number(`,"offset_delta":`, int64(producer.OffsetDelta))
	out.text("}")
}
