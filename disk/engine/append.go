package engine

import (
	"errors"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

// Appended is the answer to a producer.
type Appended struct {
	// BaseOffset is the first record's. For a duplicate it is the original's.
	BaseOffset int64
	// LogAppendTimeMs is -1 unless the topic has LogAppendTime.
	LogAppendTimeMs int64
	StartOffset     int64
}

// KeyValue is a plain record. A nil Value is a tombstone.
type KeyValue struct {
	Key, Value []byte
}

// Append checks and stores the one v2 batch that a produce request has for the
// partition. It changes the batch's header in place, and does not keep the
// bytes. An idempotent producer's retry succeeds without being stored again.
//
// After a refusal or [ErrDiskFull] nothing was stored. After a failed sync the
// batch may have been.
func (p *Partition) Append(batch []byte) (Appended, error) {
	settings, nowMs := p.settings(), p.store.nowMs()
	work := workspaces.Get().(*workspace)
	defer workspaces.Put(work)
	admitted, err := work.admit(batch, settings, nowMs)
	if err != nil {
		return Appended{}, err
	}
	appended, err := p.append(admitted, settings, nowMs)
	return appended, explainFull(err)
}

// AppendRecords stores records, stamped with the present time, as one batch: all or none.
func (p *Partition) AppendRecords(records ...KeyValue) (Appended, error) {
	work := workspaces.Get().(*workspace)
	defer workspaces.Put(work)
	work.builder.Start(segment.CodecNone, maxBatchBytes)
	nowMs := p.store.nowMs()
	for at, record := range records {
		work.builder.Add(&segment.Record{Offset: int64(at), TimestampMs: nowMs, Key: record.Key, Value: record.Value})
	}
	batch, err := work.builder.Finish()
	if err != nil {
		return Appended{}, errors.Join(ErrMessageTooLarge, err)
	}
	return p.Append(batch)
}

func (p *Partition) append(batch segment.Batch, settings *settings, nowMs int64) (Appended, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed != nil {
		return Appended{}, p.closed
	}
	if err := p.syncs.err(); err != nil {
		return Appended{}, err
	}
	stored, duplicate, err := p.producers.check(batch)
	if err != nil {
		return Appended{}, err
	}
	if !duplicate {
		sender := batch.Producer()
		if err := p.newcomers.check(sender); err != nil {
			return Appended{}, err
		}
		batch.Place(p.active().endOffset, 0)
		if err := p.write(batch, settings, nowMs); err != nil {
			if sender.ID >= 0 && p.producers[sender.ID] == nil {
				p.newcomers[sender.ID] = failedStart{sender, nowMs}
			}
			return Appended{}, err
		}
		delete(p.newcomers, sender.ID)
		stored = p.producers.note(batch, nowMs)
		p.wakeWatchers()
	}
	// Also for a duplicate, whose original may not have lived to be synced.
	if p.active().endOffset-p.flushedOffset >= settings.flushMessages {
		if err := p.flushLocked(); err != nil {
			return Appended{}, err
		}
	}
	appended := Appended{BaseOffset: stored.baseOffset, LogAppendTimeMs: segment.NoTimestamp, StartOffset: p.startOffset}
	if settings.logAppendTime {
		appended.LogAppendTimeMs = stored.appendedMs
	}
	return appended, nil
}

func (p *Partition) write(batch segment.Batch, settings *settings, nowMs int64) error {
	if err := p.store.reserve.restore(); err != nil {
		return err
	}
	if err := p.trim(); err != nil {
		return err
	}
	header := batch.Header()
	if p.active().shouldRoll(header, settings, nowMs) {
		if err := p.roll(); err != nil {
			return err
		}
	}
	active := p.active()
	if len(active.offsets.pending) >= pendingIndexBytes {
		if err := active.writeIndexes(); err != nil {
			return err
		}
	}
	file, err := active.log.Acquire()
	if err != nil {
		return err
	}
	defer active.log.Release()
	if _, err := file.WriteAt(batch, active.sizeBytes); err != nil {
		p.ragged = true
		return errors.Join(err, p.trim())
	}
	active.note(header)
	active.modifiedMs = nowMs
	return nil
}

// trim cuts off what a failed write has left, before anything is put behind it.
func (p *Partition) trim() error {
	if !p.ragged {
		return nil
	}
	err := p.active().log.Use(func(file vfs.File) error { return file.Truncate(p.active().sizeBytes) })
	p.ragged = err != nil
	return err
}

// roll starts a new segment. The old one is synced in the background.
func (p *Partition) roll() error {
	if err := p.trim(); err != nil {
		return err
	}
	old := p.active()
	old.indexLatest()
	if err := old.writeIndexes(); err != nil {
		return err
	}
	fresh, err := p.createSegment(old.endOffset)
	if err != nil {
		return err
	}
	p.segments = append(p.segments, fresh)
	signal(p.store.rolled)
	return nil
}
