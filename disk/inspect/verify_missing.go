package inspect

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
)

// markedDirSuffix follows the name of a partition that is deleted, set aside or moving.
var markedDirSuffix = regexp.MustCompile(`\.[^.]*-(delete|stray|future)$`)

// verifySpan is the offsets in a segment that was read to its end without damage.
type verifySpan struct {
	// endOffset is exclusive.
	endOffset int64
	file      fs.FileInfo
	// hasHoles is true if offsets are left out before or between its batches, as after compaction.
	hasHoles bool
}

// partitionFiles is what the names in a partition's directory tell.
type partitionFiles struct {
	dir, name string
	// logs, indexes and snapshots are offsets, ascending. An index counts only if its .log is gone.
	logs, indexes, snapshots []int64
	// rewriting is true while compaction replaces segments.
	rewriting bool
	// isKafkas is true if any file is one that a broker keeps there.
	isKafkas bool
}

func listPartitionFiles(dir string) (partitionFiles, error) {
	entries, err := os.ReadDir(dir)
	absolute, _ := filepath.Abs(dir)
	files, hasLog := partitionFiles{dir: dir, name: filepath.Base(absolute)}, map[int64]bool{}
	for _, entry := range entries {
		name, isNumbered := segment.ParseName(entry.Name())
		files.isKafkas = files.isKafkas || isNumbered || entry.Name() == segment.PartitionMetadataFile || entry.Name() == segment.LeaderEpochFile
		switch {
		case name.Suffix == segment.SwapSuffix || name.Suffix == segment.CleanedSuffix:
			files.rewriting = true
		case name.Ext == segment.LogExt:
			// A broker renames a segment's files one by one, so a .log.deleted explains an index too.
			hasLog[name.BaseOffset] = true
			if name.Suffix == "" {
				files.logs = append(files.logs, name.BaseOffset)
			}
		case name.Suffix != "":
		case name.Ext == segment.SnapshotExt:
			files.snapshots = append(files.snapshots, name.BaseOffset)
		case name.Ext == segment.OffsetIndexExt || name.Ext == segment.TimeIndexExt || name.Ext == segment.TxnIndexExt:
			files.indexes = append(files.indexes, name.BaseOffset)
		}
	}
	files.indexes = slices.DeleteFunc(slices.Compact(files.indexes), func(offset int64) bool { return hasLog[offset] })
	return files, err
}

func (f partitionFiles) logPath(baseOffset int64) string {
	return filepath.Join(f.dir, segment.Name{BaseOffset: baseOffset, Ext: segment.LogExt}.String())
}

// logDirRecords is what a log dir records of its partitions, by the names of their directories.
type logDirRecords struct {
	// checkpoints is by file, and lacks those that cannot be read.
	checkpoints map[string]map[string]int64
	// mayBeCompacted is true for a topic whose offsets may have holes. It is nil if nothing tells.
	mayBeCompacted func(topic string) bool
}

// reachingFiles each hold an offset that a partition's log has reached.
var reachingFiles = []string{segment.HighWatermarkFile, segment.RecoveryPointFile, segment.StartOffsetFile}

func readLogDirRecords(logDir string, isCompacted func(topic string) bool) logDirRecords {
	records := logDirRecords{checkpoints: map[string]map[string]int64{}}
	for _, file := range reachingFiles {
		if offsets, err := replay.Checkpoint(filepath.Join(logDir, file)); err == nil {
			records.checkpoints[file] = map[string]int64{}
			for partition, offset := range offsets {
				records.checkpoints[file][partition.String()] = offset
			}
		}
	}
	if offsets, err := replay.Checkpoint(filepath.Join(logDir, segment.CleanerOffsetFile)); err == nil {
		cleaned := map[string]bool{}
		for partition := range offsets {
			cleaned[partition.Topic] = true
		}
		records.mayBeCompacted = func(topic string) bool { return cleaned[topic] || isCompacted(topic) }
	}
	return records
}

// reached returns the greatest offset that the partition's log is known to have had, and the file that says so.
func (r logDirRecords) reached(files partitionFiles) (offset int64, witness string) {
	for _, file := range reachingFiles {
		if listed := r.checkpoints[file][files.name]; listed > offset {
			offset, witness = listed, file
		}
	}
	if count := len(files.snapshots); count > 0 && files.snapshots[count-1] > offset {
		offset = files.snapshots[count-1]
		witness = segment.Name{BaseOffset: offset, Ext: segment.SnapshotExt}.String()
	}
	return offset, witness
}

// missingIn returns what the other files prove to be gone from a partition. spans is by path.
func (r logDirRecords) missingIn(files partitionFiles, spans map[string]verifySpan) (found VerifyReport) {
	if files.rewriting {
		return found
	}
	reached, witness := r.reached(files)
	if len(files.logs) == 0 {
		const problem = "every .log file is missing, though "
		switch {
		case reached > 0:
			found.missing(files.dir, fmt.Sprintf(problem+"%s shows that the log reached offset %d", witness, reached))
		case len(files.indexes) > 0:
			found.missing(files.dir, problem+"their indexes are there")
		case files.isKafkas:
			found.warn(files.dir, "it has no .log file, and nothing shows whether it had records")
		}
		return found
	}

	for _, baseOffset := range files.indexes {
		if path := files.logPath(baseOffset); baseOffset > files.logs[0] {
			found.missing(path, "it is missing, though its index is there")
		} else {
			found.warn(path, "only its index is left, as after a deletion that was interrupted")
		}
	}
	found.add(r.gapsIn(files, spans))
	last := files.logs[len(files.logs)-1]
	span, isSound := spans[files.logPath(last)]
	if isSound && span.endOffset < reached && !files.hasIndexBetween(last, reached) && isUnchanged(files.logPath(last), span) {
		found.missing(files.dir, fmt.Sprintf("offsets %d to %d are missing from the end: %s shows that the log reached %d",
			span.endOffset, reached-1, witness, reached))
	}
	return found
}

// gapsIn finds offsets that lie in no segment. Compaction leaves such gaps too, along with holes inside the segments.
func (r logDirRecords) gapsIn(files partitionFiles, spans map[string]verifySpan) (found VerifyReport) {
	name := markedDirSuffix.ReplaceAllString(files.name, "")
	topic := name[:max(0, strings.LastIndexByte(name, '-'))]
	hasHoles := slices.ContainsFunc(files.logs, func(baseOffset int64) bool { return spans[files.logPath(baseOffset)].hasHoles })
	if hasHoles {
		return found
	}
	for at, next := range files.logs[1:] {
		path := files.logPath(files.logs[at])
		span, isSound := spans[path]
		if !isSound || span.endOffset >= next || files.hasIndexBetween(files.logs[at], next) || !isUnchanged(path, span) {
			continue
		}
		problem := fmt.Sprintf("offsets %d to %d are missing after %s", span.endOffset, next-1, filepath.Base(path))
		if r.mayBeCompacted == nil {
			found.warn(files.dir, problem+", unless the topic is compacted")
		} else if !r.mayBeCompacted(topic) {
			found.missing(files.dir, problem)
		}
	}
	return found
}

// hasIndexBetween is true if a missing segment in that range has been named already.
func (f partitionFiles) hasIndexBetween(after, before int64) bool {
	return slices.ContainsFunc(f.indexes, func(offset int64) bool { return after < offset && offset < before })
}

func isUnchanged(path string, span verifySpan) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == span.file.Size() && info.ModTime().Equal(span.file.ModTime())
}

// missingPartitions wants a partition in two checkpoints, since a broker leaves either stale at times.
func (r logDirRecords) missingPartitions(logDir string) (found VerifyReport) {
	entries, err := os.ReadDir(logDir)
	if err != nil {
		return found
	}
	present := map[string]bool{}
	for _, entry := range entries {
		present[markedDirSuffix.ReplaceAllString(entry.Name(), "")] = true
	}
	watermarks := r.checkpoints[segment.HighWatermarkFile]
	for _, name := range slices.Sorted(maps.Keys(watermarks)) {
		_, isListedTwice := r.checkpoints[segment.RecoveryPointFile][name]
		if isListedTwice && watermarks[name] > 0 && !present[name] {
			found.missing(filepath.Join(logDir, name), fmt.Sprintf("the whole directory is missing, though %s shows that its log reached offset %d",
				segment.HighWatermarkFile, watermarks[name]))
		}
	}
	return found
}

func (r *VerifyReport) missing(path, problem string) {
	r.Damage = append(r.Damage, Finding{File: path, Problem: problem})
}
