package engine

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/retaind/retaind/disk/segment"
)

// rememberedBatches is how many batches an idempotent producer may have in flight.
const rememberedBatches = 5

// producers has the idempotent producers of a partition, by id.
type producers map[int64]*producer

type producer struct {
	epoch int16
	// batches are the latest of this epoch, oldest first, and never none.
	batches []storedBatch
}

type storedBatch struct {
	baseOffset   int64
	baseSequence int32
	offsetDelta  int32
	// appendedMs is the broker's time, so that back-dated records do not expire their producer.
	appendedMs int64
}

// advance adds to a sequence number, which wraps to 0.
func advance(sequence, by int32) int32 { return (sequence + by) & math.MaxInt32 }

func (b storedBatch) lastSequence() int32 { return advance(b.baseSequence, b.offsetDelta) }

// check refuses a batch that is out of turn, and finds the original of a retry.
func (all producers) check(batch segment.Batch) (original storedBatch, duplicate bool, err error) {
	sender := batch.Producer()
	known := all[sender.ID]
	if known == nil {
		return storedBatch{}, false, nil // as in Kafka, it may have expired, and so starts anywhere
	}
	if sender.Epoch < known.epoch {
		return storedBatch{}, false, fmt.Errorf("%w: producer %d sent epoch %d after %d", ErrStaleEpoch, sender.ID, sender.Epoch, known.epoch)
	}
	var expected int32
	if sender.Epoch == known.epoch {
		for _, stored := range known.batches {
			if stored.baseSequence == sender.BaseSequence && int(stored.offsetDelta)+1 == batch.RecordCount() {
				return stored, true, nil
			}
		}
		expected = advance(known.batches[len(known.batches)-1].lastSequence(), 1)
	}
	if sender.BaseSequence != expected {
		return storedBatch{}, false, fmt.Errorf("%w: producer %d sent %d in epoch %d, where %d comes next",
			ErrOutOfSequence, sender.ID, sender.BaseSequence, sender.Epoch, expected)
	}
	return storedBatch{}, false, nil
}

// note takes in a batch that is in the log.
func (all producers) note(batch segment.Batch, nowMs int64) storedBatch {
	header, sender := batch.Header(), batch.Producer()
	stored := storedBatch{header.BaseOffset, sender.BaseSequence, int32(header.LastOffset - header.BaseOffset), nowMs}
	if batch.LogAppendTime() {
		stored.appendedMs = header.MaxTimestampMs
	}
	if sender.ID >= 0 {
		all.remember(sender.ID, sender.Epoch, stored)
	}
	return stored
}

func (all producers) remember(id int64, epoch int16, stored storedBatch) {
	known := all[id]
	if known == nil || known.epoch != epoch {
		known = &producer{epoch: epoch}
		all[id] = known
	}
	if len(known.batches) == rememberedBatches {
		known.batches = slices.Delete(known.batches, 0, 1)
	}
	known.batches = append(known.batches, stored)
}

func (all producers) expire(beforeMs int64) {
	maps.DeleteFunc(all, func(_ int64, known *producer) bool { return known.batches[len(known.batches)-1].appendedMs <= beforeMs })
}

// snapshot has every remembered batch, where Kafka writes only the last: after a
// restart a producer retries all that it had in flight. Kafka reads the same
// file, and keeps each producer's last entry.
func (all producers) snapshot() []byte {
	var entries []segment.SnapshotEntry
	for _, id := range slices.Sorted(maps.Keys(all)) {
		for _, stored := range all[id].batches {
			entries = append(entries, segment.SnapshotEntry{
				ProducerID: id, ProducerEpoch: all[id].epoch, LastSequence: stored.lastSequence(),
				LastOffset: stored.baseOffset + int64(stored.offsetDelta), OffsetDelta: stored.offsetDelta,
				TimestampMs: stored.appendedMs, CoordinatorEpoch: -1, TransactionOffset: -1,
			})
		}
	}
	return segment.FormatSnapshot(entries)
}

func (all producers) restore(entries []segment.SnapshotEntry) {
	for _, entry := range entries {
		all.remember(entry.ProducerID, entry.ProducerEpoch, storedBatch{
			baseOffset: entry.LastOffset - int64(entry.OffsetDelta), baseSequence: advance(entry.LastSequence, -entry.OffsetDelta),
			offsetDelta: entry.OffsetDelta, appendedMs: entry.TimestampMs,
		})
	}
}
