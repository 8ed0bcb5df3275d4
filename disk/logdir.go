package disk

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	psdisk "github.com/shirou/gopsutil/v3/disk"

	"github.com/retaind/retaind/disk/internal/parallel"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const (
	// workersPerDisk bounds the reads in flight on one disk, which the broker needs more.
	workersPerDisk     = 4
	maxCheckpointBytes = 64 << 20
)

// logDir is a log directory and what earlier scans learnt about it.
type logDir struct {
	path string
	// open and now are replaced in tests.
	open func(path string) (directory, error)
	now  func() time.Time
	// entries are in the order of the results.
	entries []*entry
	// listed are their names, as the directory gave them.
	listed []string
	// nextStamps is the entry whose records are read next.
	stampTolerance atomic.Pointer[StampTolerance]
	nextStamps     int
}

// entry is a name in a log directory. Plain files have one too, as only a stat tells them apart.
type entry struct {
	name string
	dirName
	// One of these is set, once the name has proved to be a directory.
	partition *partition
	usage     *usage
}

func newLogDir(path string) *logDir { return &logDir{path: path, open: openRoot, now: time.Now} }

func (d *logDir) failed(problem string) scanResult {
	return scanResult{LogDir: model.LogDir{Path: d.path, Problem: problem}}
}

func (d *logDir) scan(ctx context.Context, offsets readerOffsets) scanResult {
	result, err := d.read(ctx, offsets)
	if err != nil {
		return d.failed(describe(err))
	}
	return result
}

func (d *logDir) read(ctx context.Context, offsets readerOffsets) (scanResult, error) {
	root, err := d.open(d.path)
	if err != nil {
		return scanResult{}, err
	}
	defer root.close()
	info, err := root.stat(".")
	if err != nil {
		return scanResult{}, err
	}
	names, err := root.names()
	if err != nil {
		return scanResult{}, err
	}
	if isPartitionDir(names) {
		return scanResult{}, fmt.Errorf("%s is one partition's directory; name its parent, %s", d.path, filepath.Join(d.path, ".."))
	}
	result := scanResult{LogDir: model.LogDir{Path: d.path}}
	if result.identity, err = os.Stat(d.path); err != nil {
		return scanResult{}, err
	}
	// Checkpoints come first, so that they are never ahead of the segments.
	startOffsets := readCheckpoint(root, segment.StartOffsetFile, &result.LogDir)
	highWatermarks := readCheckpoint(root, segment.HighWatermarkFile, &result.LogDir)
	result.CheckpointedAtMs = writtenAtMs(root, segment.HighWatermarkFile)
	cleanedOffsets := readCheckpoint(root, segment.CleanerOffsetFile, &result.LogDir)
	if cleanedOffsets != nil {
		result.CleanedAtMs = writtenAtMs(root, segment.CleanerOffsetFile)
	}

	d.track(names)
	if result.Replicas, err = d.readReplicas(ctx, root, offsets); err != nil {
		return scanResult{}, err
	}
	for at := range result.Replicas {
		applyCheckpoints(&result.Replicas[at], startOffsets, highWatermarks, cleanedOffsets)
	}
	d.readExtras(root, &result.LogDir)
	readCapacity(ctx, info, &result.LogDir)
	if len(result.Replicas) == 0 && !slices.Contains(names, "meta.properties") {
		result.Warnings = append(result.Warnings,
			d.path+" has no partitions and no meta.properties; check that it is in the broker's log.dirs and that its disk is mounted")
	}
	return result, nil
}

// isPartitionDir lets a log directory have a stray segment file at its top, as the broker does.
func isPartitionDir(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		parsed, ok := segment.ParseName(name)
		return ok && parsed.Ext == segment.LogExt
	}) && !slices.ContainsFunc(names, func(name string) bool {
		return name == "meta.properties" || parseDirName(name).extra == ""
	})
}

// track brings the entries in line with names, and forgets those that are gone.
func (d *logDir) track(names []string) {
	if slices.Equal(names, d.listed) {
		return
	}
	d.listed = names
	fresh := make(map[string]bool, len(names))
	for _, name := range names {
		fresh[name] = true
	}
	d.entries = slices.DeleteFunc(d.entries, func(known *entry) bool {
		present := fresh[known.name]
		delete(fresh, known.name)
		return !present
	})
	if len(fresh) == 0 {
		return
	}
	for name := range fresh {
		d.entries = append(d.entries, &entry{name: name, dirName: parseDirName(name)})
	}
	slices.SortFunc(d.entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.name, b.name))
	})
}

func (d *logDir) readReplicas(ctx context.Context, root directory, offsets readerOffsets) ([]model.Replica, error) {
	replicas := make([]model.Replica, len(d.entries))
	parallel.Each(len(replicas), workersPerDisk, func(at int) {
		if next := d.entries[at]; next.extra == "" && ctx.Err() == nil {
			replicas[at] = next.readReplica(root, offsets[next.TopicPartition], d.now())
		}
	})
	d.readStamps(root, replicas)
	return slices.DeleteFunc(replicas, func(replica model.Replica) bool { return replica.Topic == "" }), ctx.Err()
}

// readReplica returns the zero value if the entry is gone or is no directory.
func (e *entry) readReplica(root directory, offsets []int64, now time.Time) model.Replica {
	info, err := root.stat(e.name)
	if isGone(err) || (err == nil && !info.isDir) {
		return model.Replica{}
	}
	if e.partition == nil {
		e.partition = &partition{name: e.name}
	}
	v := visit{root: root}
	defer v.end()
	if err == nil {
		err = e.partition.refresh(&v, info.stamp, now)
	}
	var replica model.Replica
	if err == nil {
		replica = e.partition.replica()
		replica.Places = e.partition.place(&v, offsets)
	} else {
		if _, statErr := root.stat(e.name); isGone(statErr) {
			return model.Replica{}
		}
		replica.Problem = describe(err)
	}
	replica.TopicPartition, replica.Future = e.TopicPartition, e.future
	if e.future {
		replica.FutureName = e.name
	}
	return replica
}

type checkpoint map[model.TopicPartition]int64

func readCheckpoint(root directory, name string, into *model.LogDir) checkpoint {
	var offsets checkpoint
	data, err := readFile(root, name, maxCheckpointBytes)
	if err == nil {
		offsets, err = segment.ParseCheckpoint(data)
	}
	if err != nil && !isGone(err) {
		into.Warnings = append(into.Warnings, fmt.Sprintf("%s is ignored: %s", filepath.Join(into.Path, name), describe(err)))
	}
	return offsets
}

func writtenAtMs(root directory, name string) units.Quantity[int64] {
	info, err := root.stat(name)
	if err != nil {
		return units.Quantity[int64]{}
	}
	return units.Known(info.modifiedMs())
}

// applyCheckpoints allows for entries that date from before a truncation, or
// from an earlier topic of the same name.
func applyCheckpoints(replica *model.Replica, startOffsets, highWatermarks, cleanedOffsets checkpoint) {
	if replica.Problem != "" {
		return
	}
	if offset, ok := startOffsets[replica.TopicPartition]; ok && offset <= replica.EndOffset {
		replica.CheckpointedStartOffset = units.Known(offset)
	}
	if offset, ok := highWatermarks[replica.TopicPartition]; ok {
		replica.CheckpointedHighWatermark = units.Known(min(offset, replica.EndOffset))
	}
	if offset, ok := cleanedOffsets[replica.TopicPartition]; ok && offset <= replica.EndOffset {
		replica.CleanedOffset = units.Known(offset)
	}
}

func readCapacity(ctx context.Context, info fileInfo, into *model.LogDir) {
	into.Filesystem.ID = filesystemID(into.Path, info)
	capacity, err := psdisk.UsageWithContext(ctx, into.Path)
	switch {
	case err != nil:
		into.Warnings = append(into.Warnings, fmt.Sprintf("the free space of %s is unknown: %s", into.Path, describe(err)))
	case capacity.Total == 0:
		into.Warnings = append(into.Warnings, fmt.Sprintf("the free space of %s is unknown: its filesystem reports no size", into.Path))
	default:
		into.Filesystem.UsedBytes = units.Known(int64(capacity.Used))
		into.Filesystem.FreeBytes = units.Known(int64(capacity.Free))
	}
}
