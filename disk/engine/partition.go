package engine

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// Partition is one log.
//
// Its segments are contiguous: each ends at the offset where the next begins,
// also after compaction. So a missing or shortened file always shows.
type Partition struct {
	store *Store
	topic *Topic
	name  model.TopicPartition
	dir   string

	// The locks are taken in the order in which they stand here.

	// upkeepMu is held by whatever removes or replaces segments.
	upkeepMu sync.Mutex
	// swap is a compaction that has taken effect, but whose files are not yet in place.
	swap *swap
	// tombstonesDueMs is when compaction can next drop a tombstone; 0 if it knows of none.
	tombstonesDueMs int64

	// snapshotMu is held while the recovery point moves.
	snapshotMu sync.Mutex
	// snapshots are the offsets that have a .snapshot file.
	snapshots []int64

	mu sync.Mutex
	// segments are oldest first, and never none. Only the last one changes.
	segments    []*logSegment
	startOffset int64
	// cleanedOffset is the first offset that compaction has not seen.
	cleanedOffset int64
	// recoveryPoint is the offset below which logs, indexes and producers are all durable.
	recoveryPoint int64
	// flushedOffset is the offset below which the logs are durable; flushedMs is when it last rose.
	flushedOffset, flushedMs int64
	// namedOffset is the base of the newest segment whose name is durable.
	namedOffset int64
	// ragged marks an active log that still ends in the bytes of a failed write.
	ragged    bool
	producers producers
	newcomers newcomers
	watchers  []chan<- struct{}
	// closed is why the partition takes no more calls.
	closed error

	syncs syncGuard
}

func (t *Topic) newPartition(index int32) *Partition {
	return &Partition{
		store:     t.store,
		topic:     t,
		name:      model.TopicPartition{Topic: t.name, Partition: index},
		dir:       t.store.path(partitionDirName(t.name, index)),
		flushedMs: t.store.nowMs(),
		producers: make(producers),
		newcomers: make(newcomers),
	}
}

// create makes the directory durable, all but its own name.
func (p *Partition) create() error {
	fsys := p.store.fs
	err := fsys.Mkdir(p.dir)
	if errors.Is(err, fs.ErrExist) {
		var blank bool
		if blank, err = p.store.isBlank(p.dir); err == nil && !blank {
			err = foreignDir(filepath.Base(p.dir))
		}
	}
	if err != nil {
		return err
	}
	if err := vfs.WriteFile(fsys, filepath.Join(p.dir, segment.PartitionMetadataFile), segment.FormatPartitionMetadata(p.topic.id.String())); err != nil {
		return err
	}
	first, err := p.createSegment(0)
	if err != nil {
		return err
	}
	p.segments = []*logSegment{first}
	return fsys.SyncDir(p.dir)
}

// Index returns the partition's number within its topic.
func (p *Partition) Index() int32 { return p.name.Partition }

// Offsets returns the first offset that can be read, and the next to be written.
func (p *Partition) Offsets() (start, end int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.startOffset, p.active().endOffset
}

// SizeBytes returns the size of the .log files, as DescribeLogDirs reports it.
func (p *Partition) SizeBytes() (total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, seg := range p.segments {
		total += seg.sizeBytes
	}
	return total
}

// Watch sends on wake, without blocking, after each append and when the
// partition closes, until stop is called. For a long poll, give wake a buffer of
// one, watch every partition with it, read, and then wait.
func (p *Partition) Watch(wake chan<- struct{}) (stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, wake)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if at := slices.Index(p.watchers, wake); at >= 0 {
			p.watchers = slices.Delete(p.watchers, at, at+1)
		}
	}
}

func (p *Partition) wakeWatchers() {
	for _, wake := range p.watchers {
		signal(wake)
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (p *Partition) active() *logSegment { return p.segments[len(p.segments)-1] }

func (p *Partition) settings() *settings { return p.topic.state.Load().settings }

func (p *Partition) path(baseOffset int64, ext string) string {
	return filepath.Join(p.dir, segment.Name{BaseOffset: baseOffset, Ext: ext}.String())
}

// interrupted returns why long work should stop, or nil.
func (p *Partition) interrupted() error {
	if p.store.closed.Load() {
		return ErrClosed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}

// shut refuses further calls, and waits for the work in progress.
func (p *Partition) shut(reason error) {
	p.mu.Lock()
	p.closed = reason
	// A broker that is given these files believes the time index's last entry.
	p.active().indexLatest()
	p.wakeWatchers()
	p.mu.Unlock()

	p.upkeepMu.Lock()
	defer p.upkeepMu.Unlock()
	p.snapshotMu.Lock()
	defer p.snapshotMu.Unlock()
}

// retire closes the files.
func (p *Partition) retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, seg := range p.segments {
		seg.retire()
	}
}
