package engine

import (
	"errors"
	"fmt"
	"sync"

	"github.com/retaind/retaind/disk/segment"
)

// maxBatchBytes bounds a stored batch and a decompressed record, whatever the
// topic allows, and so the memory that reading them takes.
const maxBatchBytes = 128 << 20

// workspace has the buffers and codec state for reading and rewriting batches.
type workspace struct {
	records segment.RecordReader
	builder segment.Builder
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// admit checks a producer's batch as a broker does, and returns it as it is to
// be stored but for its offsets. The result may live in the workspace.
func (w *workspace) admit(data []byte, settings *settings, nowMs int64) (segment.Batch, error) {
	batch, err := segment.ParseBatch(data)
	switch {
	case errors.Is(err, segment.ErrOldFormat):
		return nil, fmt.Errorf("%w: %w; use a client for Kafka 0.11 or later", ErrInvalidRecord, err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrCorruptBatch, err)
	case len(batch) != len(data):
		return nil, fmt.Errorf("%w: a produce request takes exactly one batch per partition", ErrInvalidRecord)
	}
	if err := checkHeader(batch, settings); err != nil {
		return nil, err
	}
	limitBytes := min(settings.maxMessageBytes, maxBatchBytes)
	if int64(len(batch)) > limitBytes {
		return nil, fmt.Errorf("%w: it has %d bytes and the limit is %d; send less, or raise max.message.bytes", ErrMessageTooLarge, len(batch), limitBytes)
	}
	recompress := settings.recompress && settings.codec != batch.Codec()
	if recompress {
		w.builder.Rewrite(batch, settings.codec, int(limitBytes))
	}
	maxTimestampMs, err := w.checkRecords(batch, settings, nowMs, recompress)
	if err != nil {
		return nil, err
	}
	if recompress {
		if batch, err = w.builder.Finish(); err != nil {
			return nil, fmt.Errorf("%w: with the topic's compression.type it is %w; send less, or raise max.message.bytes", ErrMessageTooLarge, err)
		}
	}
	if int64(len(batch)) > settings.segmentBytes {
		return nil, fmt.Errorf("%w: it has %d bytes and segment.bytes is %d; send less, or raise that", ErrBatchTooLarge, len(batch), settings.segmentBytes)
	}
	if settings.logAppendTime {
		maxTimestampMs = nowMs
	}
	batch.SetMaxTimestamp(maxTimestampMs, settings.logAppendTime)
	return batch, nil
}

func checkHeader(batch segment.Batch, settings *settings) error {
	header, producer := batch.Header(), batch.Producer()
	_, hasHorizon := batch.DeleteHorizonMs()
	switch {
	case header.BaseOffset != 0:
		return fmt.Errorf("%w: the batch's base offset is %d, and must be 0", ErrInvalidRecord, header.BaseOffset)
	case batch.RecordCount() < 1 || int64(batch.RecordCount()) != header.LastOffset+1:
		return fmt.Errorf("%w: the batch has %d records for offsets 0 to %d", ErrInvalidRecord, batch.RecordCount(), header.LastOffset)
	case header.Control || hasHorizon:
		return fmt.Errorf("%w: only a broker may write a control batch or a delete horizon", ErrInvalidRecord)
	case batch.Transactional():
		return fmt.Errorf("%w; produce without a transactional.id", ErrTransactional)
	case producer.ID >= 0 && (producer.BaseSequence < 0 || producer.Epoch < 0):
		return fmt.Errorf("%w: producer %d gave epoch %d and sequence %d", ErrInvalidRecord, producer.ID, producer.Epoch, producer.BaseSequence)
	case batch.LogAppendTime() && !settings.logAppendTime:
		return fmt.Errorf("%w: a producer may not set the type LogAppendTime", ErrInvalidTimestamp)
	}
	return nil
}

// checkRecords returns the greatest timestamp, which not every client gets right in the header.
func (w *workspace) checkRecords(batch segment.Batch, settings *settings, nowMs int64, rewrite bool) (int64, error) {
	maxTimestampMs := int64(segment.NoTimestamp)
	w.records.Reset(batch, int(min(settings.maxDecompressedBytes, maxBatchBytes)))
	for index := int64(0); ; index++ {
		record := w.records.Next()
		switch {
		case record == nil && w.records.Err() != nil:
			return 0, fmt.Errorf("%w: %w", ErrInvalidRecord, w.records.Err())
		case record == nil:
			return maxTimestampMs, nil
		case record.Offset != index:
			return 0, fmt.Errorf("%w: record %d has the offset delta %d", ErrInvalidRecord, index, record.Offset)
		case record.Key == nil && settings.compacts:
			return 0, fmt.Errorf("%w: record %d has no key, which a compacted topic needs", ErrInvalidRecord, index)
		case !settings.allowsTimestamp(record.TimestampMs, nowMs):
			return 0, fmt.Errorf("%w: record %d has %d at %d; check the producer's clock and unit, or raise message.timestamp.before.max.ms or message.timestamp.after.max.ms",
				ErrInvalidTimestamp, index, record.TimestampMs, nowMs)
		case rewrite:
			w.builder.Add(record)
		}
		maxTimestampMs = max(maxTimestampMs, record.TimestampMs)
	}
}

func (s *settings) allowsTimestamp(timestampMs, nowMs int64) bool {
	return s.logAppendTime || timestampMs == segment.NoTimestamp ||
		(timestampMs >= nowMs-s.timestampBeforeMs && timestampMs-nowMs <= s.timestampAfterMs)
}
