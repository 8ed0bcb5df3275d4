package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/units"
)

const (
	// verifyMaxBytes bounds what is held in memory at once: a batch, an index or a snapshot.
	verifyMaxBytes = 128 << 20
	// verifyMostFindings keeps a file of garbage from flooding the report.
	verifyMostFindings = 10
)

type verifyResult struct {
	VerifyReport
	// moved is true if the file changed while it was read.
	moved bool
	// span is nil unless a segment's batches were all sound.
	span *verifySpan
}

// verifyWorker checks one job.
type verifyWorker struct {
	ctx  context.Context
	pace *verifyPace

	job          verifyJob
	result       verifyResult
	indexes      verifyIndexes
	logIsDamaged bool
}

// pacedFile is a file whose reads count against the rate.
type pacedFile struct {
	replay.Opened
	worker *verifyWorker
}

func (f pacedFile) ReadAt(buffer []byte, position int64) (int, error) {
	if err := f.worker.ctx.Err(); err != nil {
		return 0, err
	}
	count, err := f.File.ReadAt(buffer, position)
	f.worker.pace.spend(f.worker.ctx, count)
	return count, err
}

func (w *verifyWorker) open(path string) (pacedFile, error) {
	file, err := replay.Open(path)
	return pacedFile{file, w}, err
}

func (w *verifyWorker) damage(path string, position int64, problem string) {
	w.result.Damage = append(w.result.Damage, Finding{path, units.Known(position), problem})
}

func (w *verifyWorker) unchecked(path string, err error) {
	w.result.Unchecked = append(w.result.Unchecked, Finding{File: path, Problem: verifyReason(err)})
}

func (w *verifyWorker) check() verifyResult {
	job := w.job
	// A broker writes the log before its indexes, so indexes that are read first never run ahead of it.
	w.loadIndexes()
	file, err := w.open(job.path())
	if err != nil {
		w.result = verifyResult{moved: errors.Is(err, fs.ErrNotExist)}
		w.unchecked(job.path(), err)
		return w.result
	}
	defer file.Close()
	if job.kind == verifyProducerSnapshot {
		w.checkProducerSnapshot(file)
	} else {
		w.checkLog(file)
	}
	if !w.result.isClean() {
		now, err := os.Stat(job.path())
		w.result.moved = err != nil || !os.SameFile(now, file.Info) || now.Size() != file.SizeBytes || !now.ModTime().Equal(file.Info.ModTime())
	}
	return w.result
}

func (w *verifyWorker) checkProducerSnapshot(file pacedFile) {
	if file.SizeBytes > verifyMaxBytes {
		w.unchecked(w.job.path(), fmt.Errorf("it is larger than the limit of %d bytes", verifyMaxBytes))
		return
	}
	data := make([]byte, file.SizeBytes)
	if _, err := file.ReadAt(data, 0); err != nil {
		w.unchecked(w.job.path(), err)
	} else if _, err := segment.ParseSnapshot(data); err != nil && (len(data) > 0 || !w.job.live) { // it is empty before it is written
		w.damage(w.job.path(), 0, err.Error())
	}
}

func (w *verifyWorker) checkLog(file pacedFile) {
	job, path := w.job, w.job.path()
	if job.kind == verifySegment {
		w.result.Segments++
	}
	limitOffset := job.nextOffset
	if job.swapping || job.kind != verifySegment {
		limitOffset = math.MaxInt64
	}
	entries := segment.NewBatchReader(file, file.SizeBytes, verifyMaxBytes)
	nextOffset, position, damageBefore := job.baseOffset, int64(0), len(w.result.Damage)
	// A write into a preallocated file within the same tick of the clock leaves no trace on it.
	isAtRest := !job.live || time.Since(file.Info.ModTime()) > time.Second
	hasHoles := false
	for len(w.result.Damage)-damageBefore < verifyMostFindings {
		entry, err := entries.EntryAt(position)
		if err == nil {
			if stored, computed := entry.Checksums(); stored != computed {
				err = &segment.CorruptError{Position: position, Reason: fmt.Sprintf("the batch's checksum is %d, but its bytes give %d", stored, computed)}
			}
		}
		if err != nil {
			if w.isEnd(entries, position, err) {
				w.result.Bytes = position
				if job.kind == verifySegment && !w.logIsDamaged && isAtRest {
					w.result.span = &verifySpan{endOffset: nextOffset, file: file.Info, hasHoles: hasHoles}
				}
				w.finishIndexes(position, nextOffset)
				return
			}
			if position = w.skipDamage(entries, position, nextOffset, err); position < 0 {
				return
			}
			continue
		}
		// No checksum covers the offset.
		header := entry.Header()
		firstOffset := header.BaseOffset
		if entry.Format() < 2 {
			firstOffset = header.LastOffset
		}
		switch {
		case firstOffset < nextOffset || header.LastOffset < firstOffset:
			w.logDamage(position, fmt.Sprintf("offset %d is out of order: at least %d was due, unless the batch before has a wrong offset", firstOffset, nextOffset))
			nextOffset = max(job.baseOffset, min(nextOffset, header.LastOffset+1))
		case header.LastOffset >= limitOffset:
			w.logDamage(position, fmt.Sprintf("offset %d belongs to the next segment, which starts at %d", header.LastOffset, limitOffset))
		default:
			// A compressed message of the old formats does not show its first offset.
			hasHoles = hasHoles || entry.Format() >= 2 && firstOffset > nextOffset
			w.matchIndexes(position, nextOffset, header)
			nextOffset = header.LastOffset + 1
		}
		position += int64(len(entry))
		w.result.Batches, w.result.Bytes = w.result.Batches+1, position
	}
	w.result.Warnings = append(w.result.Warnings, Finding{path, units.Known(position), "after so much damage the rest of the file was not read"})
}

// logDamage also ends the checks of the indexes, which would only echo it.
func (w *verifyWorker) logDamage(position int64, problem string) {
	w.damage(w.job.path(), position, problem)
	w.indexes.drop()
	w.logIsDamaged = true
}

// isEnd allows the segment being written a batch that is half there, and the last one its preallocated zeros.
func (w *verifyWorker) isEnd(entries *segment.BatchReader, position int64, err error) bool {
	tail, isTail := errors.AsType[*segment.TailError](err)
	switch {
	case !isTail:
		return errors.Is(err, io.EOF)
	case w.job.kind != verifySegment || !w.job.isLast():
		return false
	case w.job.live:
		// An index entry is written after its batch, so one from here on shows that the batch was once whole.
		return !w.indexes.reaches(position)
	case tail.Preallocated:
		_, err := entries.FirstNonZero(position)
		return errors.Is(err, io.EOF)
	}
	return false
}

// skipDamage records what is wrong, and returns the position of the next sound batch, or -1.
func (w *verifyWorker) skipDamage(entries *segment.BatchReader, position, nextOffset int64, err error) int64 {
	corrupt, isCorrupt := errors.AsType[*segment.CorruptError](err)
	tail, isTail := errors.AsType[*segment.TailError](err)
	if !isCorrupt && !isTail {
		w.result.Unchecked = append(w.result.Unchecked, Finding{w.job.path(), units.Known(position), verifyReason(err)})
		return -1
	}
	// Most likely this batch is being written into preallocated zeros, which are not worth a search before the second reading.
	if w.job.live && w.job.isLast() && w.job.earlier == nil {
		w.logDamage(position, err.Error())
		return -1
	}
	resumeAt, resyncErr := entries.Resync(position+1, nextOffset, w.job.baseOffset+min(math.MaxInt32, math.MaxInt64-w.job.baseOffset))
	var problem string
	switch {
	case isCorrupt:
		problem = corrupt.Reason
	case tail.Preallocated:
		problem = "zeros take the place of a batch"
	case resyncErr == nil:
		problem = "the batch's length runs past the end of the file"
	case w.job.isLast() && w.job.kind == verifySegment:
		problem = fmt.Sprintf("the file ends %d bytes into a batch, as after a crash or in a copy of a running broker", tail.SizeBytes)
	default:
		problem = fmt.Sprintf("the file ends %d bytes into a batch", tail.SizeBytes)
	}
	if resyncErr != nil {
		w.logDamage(position, fmt.Sprintf("%s; no sound v2 batch follows, so offsets from %d on are in doubt", problem, nextOffset))
		return -1
	}
	w.logDamage(position, fmt.Sprintf("%s; it hits offsets from %d, and sound batches go on at byte %d", problem, nextOffset, resumeAt))
	return resumeAt
}
