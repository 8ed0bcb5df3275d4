package inspect

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/units"
)

// verifyChunkBytes is a multiple of every entry size but a transaction's, and small beside 10 MiB of padding.
const verifyChunkBytes = 2 * 24 * 1024

var verifyZeros [verifyChunkBytes]byte

// verifyIndex is an index file in memory, and how far it has been matched with its log.
type verifyIndex struct {
	path string
	// data has whole entries and no padding. It is emptied at the first finding.
	data []byte
	at   int
	// isWhole is true if the file was read and has no finding so far.
	isWhole bool
}

func (x *verifyIndex) hasMore() bool { return x.at < len(x.data) }
func (x *verifyIndex) drop()         { x.data, x.at, x.isWhole = x.data[:0], 0, false }

func (x *verifyIndex) int32At(at int) int64 {
	return int64(int32(binary.BigEndian.Uint32(x.data[at:])))
}
func (x *verifyIndex) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(x.data[at:])) }

// verifyIndexes are matched with the batches as those go by, so the log is read once.
type verifyIndexes struct {
	offsets, times, aborted verifyIndex
	// indexedOffset is that of the last offset entry, and indexedMs that of the last time entry.
	indexedOffset, indexedMs int64
	greatestMs               int64
}

func (x *verifyIndexes) drop() {
	x.offsets.drop()
	x.times.drop()
	x.aborted.drop()
}

// reaches reports whether the offset index has an entry at or past position.
func (x *verifyIndexes) reaches(position int64) bool {
	return len(x.offsets.data) > 0 && x.offsets.int32At(len(x.offsets.data)-4) >= position
}

func (w *verifyWorker) indexDamage(index *verifyIndex, at int, problem string) {
	w.damage(index.path, int64(at), problem)
	index.drop()
}

func (w *verifyWorker) loadIndexes() {
	x := &w.indexes
	x.indexedOffset, x.indexedMs, x.greatestMs = -1, segment.NoTimestamp, segment.NoTimestamp
	// The files of a swap are renamed one by one, and the broker rebuilds its indexes.
	if w.job.kind != verifySegment || strings.HasSuffix(w.job.name, segment.SwapSuffix) {
		return
	}
	w.loadIndex(&x.offsets, segment.OffsetIndexExt, segment.OffsetEntryBytes)
	w.loadIndex(&x.times, segment.TimeIndexExt, segment.TimeEntryBytes)
	w.loadIndex(&x.aborted, segment.TxnIndexExt, segment.TxnEntryBytes)
}

func (w *verifyWorker) loadIndex(index *verifyIndex, ext string, entryBytes int) {
	index.path = filepath.Join(w.job.dir, segment.Name{BaseOffset: w.job.baseOffset, Ext: ext}.String())
	file, err := w.open(index.path)
	if errors.Is(err, fs.ErrNotExist) {
		// A broker makes the indexes of a new segment when it first needs them.
		if ext != segment.TxnIndexExt && !w.job.isLast() && !w.job.swapping && w.job.sizeBytes > 0 {
			w.result.warn(index.path, "it is missing; a broker that starts rebuilds both indexes of a segment that has no .index")
		}
		return
	}
	if err != nil {
		w.unchecked(index.path, err)
		return
	}
	defer file.Close()
	sizeBytes, isActive, mayBePadded := file.SizeBytes, w.job.isLast(), ext != segment.TxnIndexExt
	for int64(len(index.data)) < sizeBytes {
		if len(index.data) >= verifyMaxBytes {
			index.drop()
			w.unchecked(index.path, fmt.Errorf("it is larger than the limit of %d bytes", verifyMaxBytes))
			return
		}
		had, chunkBytes := len(index.data), int(min(verifyChunkBytes, sizeBytes-int64(len(index.data))))
		index.data = slices.Grow(index.data, chunkBytes)
		count, err := file.ReadAt(index.data[had:had+chunkBytes], int64(had))
		if index.data = index.data[:had+count]; err != nil && !errors.Is(err, io.EOF) {
			index.drop()
			w.unchecked(index.path, err)
			return
		}
		if count < chunkBytes || mayBePadded && bytes.HasSuffix(index.data, verifyZeros[:2*entryBytes]) {
			break
		}
	}
	if index.isWhole = true; sizeBytes%int64(entryBytes) != 0 && (!w.job.live || !isActive) {
		w.indexDamage(index, int(sizeBytes-sizeBytes%int64(entryBytes)), fmt.Sprintf("the file ends inside an entry of %d bytes", entryBytes))
		return
	}
	index.data = index.data[:len(index.data)/entryBytes*entryBytes]
	if mayBePadded {
		w.cutPadding(index, ext, entryBytes, sizeBytes)
	}
}

func (w *verifyWorker) cutPadding(index *verifyIndex, ext string, entryBytes int, sizeBytes int64) {
	usedBytes := (len(bytes.TrimRight(index.data, "\x00")) + entryBytes - 1) / entryBytes * entryBytes
	switch isTimes := ext == segment.TimeIndexExt; {
	case w.job.isLast() && w.job.live:
		// The broker writes through a mapping, a field at a time, so only what precedes the first padding and its last entry is certain.
		for at := 0; at < usedBytes; at += entryBytes {
			if bytes.Equal(index.data[at:at+entryBytes], verifyZeros[:entryBytes]) {
				usedBytes = at
			}
		}
		usedBytes = max(0, usedBytes-entryBytes)
	case w.job.isLast() || int64(usedBytes) == sizeBytes:
	case isTimes && sizeBytes == int64(entryBytes):
		usedBytes = entryBytes // timestamp 0 at the first offset
	case isTimes:
		w.indexDamage(index, usedBytes, "a closed segment's time index ends in zeros, so after a restart the broker dates the segment to 1970 and deletes it")
		return
	default:
		w.result.Warnings = append(w.result.Warnings, Finding{index.path, units.Known(int64(usedBytes)), "a closed segment's index ends in zeros, which slows lookups after a restart"})
	}
	index.data = index.data[:usedBytes]
}

// matchIndexes takes the entries that are about a batch. No earlier batch reaches leastOffset.
func (w *verifyWorker) matchIndexes(position, leastOffset int64, header segment.Header) {
	x, baseOffset := &w.indexes, w.job.baseOffset
	// An entry may name a later batch than the one it points at: a follower indexes a whole fetch at once.
	for index := &x.offsets; index.hasMore() && index.int32At(index.at+4) <= position; {
		switch offset, pointsAt := baseOffset+index.int32At(index.at), index.int32At(index.at+4); {
		case pointsAt != position:
			w.indexDamage(index, index.at, fmt.Sprintf("the entry for offset %d points at byte %d of the log, which is out of order or not the start of a batch", offset, pointsAt))
		case x.indexedOffset >= leastOffset:
			w.indexDamage(index, index.at-segment.OffsetEntryBytes, fmt.Sprintf("the entry for offset %d names a batch that lies past the next entry's", x.indexedOffset))
		case offset < leastOffset:
			w.indexDamage(index, index.at, fmt.Sprintf("the entry for offset %d points at byte %d of the log, past that offset: a reader would skip records", offset, pointsAt))
		default:
			x.indexedOffset, index.at = offset, index.at+segment.OffsetEntryBytes
		}
	}
	x.greatestMs = max(x.greatestMs, header.MaxTimestampMs)
	for index := &x.times; index.hasMore() && baseOffset+index.int32At(index.at+8) <= header.LastOffset; {
		switch timestampMs, offset := index.int64At(index.at), baseOffset+index.int32At(index.at+8); {
		case offset < leastOffset || timestampMs < x.indexedMs:
			w.indexDamage(index, index.at, fmt.Sprintf("the entry for timestamp %d and offset %d is out of order", timestampMs, offset))
		case timestampMs != x.greatestMs && timestampMs != header.MaxTimestampMs:
			w.indexDamage(index, index.at, fmt.Sprintf("the entry gives offset %d the timestamp %d, but its batch has %d", offset, timestampMs, header.MaxTimestampMs))
		default:
			x.indexedMs, index.at = timestampMs, index.at+segment.TimeEntryBytes
		}
	}
	const firstOffsetAt, lastOffsetAt = 10, 18
	for index := &x.aborted; index.hasMore() && index.int64At(index.at+lastOffsetAt) <= header.LastOffset; {
		first, last := index.int64At(index.at+firstOffsetAt), index.int64At(index.at+lastOffsetAt)
		// Compaction may have removed the marker, so only one that is there can be checked.
		if index.data[index.at]|index.data[index.at+1] != 0 || first > last || last >= header.BaseOffset && !header.Control {
			w.indexDamage(index, index.at, fmt.Sprintf("the entry for offsets %d to %d is not an aborted transaction of this log", first, last))
		} else {
			index.at += segment.TxnEntryBytes
		}
	}
}

// finishIndexes checks what is left when a sound log has ended.
func (w *verifyWorker) finishIndexes(sizeBytes, endOffset int64) {
	x, baseOffset := &w.indexes, w.job.baseOffset
	const orCut = ": it is wrong, or the log has lost its end"
	if index := &x.offsets; index.hasMore() {
		w.indexDamage(index, index.at, fmt.Sprintf("the entry points at byte %d, where no batch starts in a log of %d bytes%s", index.int32At(index.at+4), sizeBytes, orCut))
	} else if index.isWhole && x.indexedOffset >= endOffset {
		w.indexDamage(index, index.at-segment.OffsetEntryBytes, fmt.Sprintf("the entry names offset %d, but the log ends before %d%s", x.indexedOffset, endOffset, orCut))
	}
	if index := &x.times; index.hasMore() {
		w.indexDamage(index, index.at, fmt.Sprintf("the entry names offset %d, but the log ends before %d%s", baseOffset+index.int32At(index.at+8), endOffset, orCut))
	} else if index.isWhole && !w.job.isLast() && len(index.data) > 0 && x.indexedMs < x.greatestMs {
		w.indexDamage(index, index.at, fmt.Sprintf("it ends at timestamp %d, but the segment reaches %d, so retention may delete it early", x.indexedMs, x.greatestMs))
	}
}
