package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/disk/internal/parallel"
	"github.com/retaind/retaind/disk/internal/vfs"
)

const (
	defaultMaxOpenFiles = 512
	// parallelSyncs is how many partitions are opened or synced at once; disks merge the waits.
	parallelSyncs = 8
)

// Options configure a [Store]. The zero value has Kafka's defaults.
type Options struct {
	// Lookup gives the keys that server.properties sets, as [properties.Server.Lookup]
	// does. [Store.BrokerConfigs] lists those that the engine reads.
	Lookup func(key string) (value string, ok bool)
	// Logger is told of repairs, deletions and failures in the background; nil discards them.
	Logger *slog.Logger
	// Now is the clock; nil means [time.Now].
	Now func() time.Time
	// Manual leaves all background work to [Store.Maintain].
	Manual bool
	// MaxOpenFiles bounds the files that stay open; 0 means 512. Unreleased
	// ranges and calls in progress can add to it.
	MaxOpenFiles int
}

// Store is an open data directory.
type Store struct {
	dir      string
	fs       vfs.FS
	files    *vfs.Cache
	lock     io.Closer
	logger   *slog.Logger
	now      func() time.Time
	defaults defaults
	settings storeSettings
	reserve  reserve
	unlinks  unlinkQueue
	closed   atomic.Bool

	// adminMu orders changes to topics and to the identity. It comes before every other lock.
	adminMu        sync.Mutex
	identity       identity
	nextProducerID int64
	// unpurged has the topics, by name, that are gone but still have files.
	unpurged map[string]topicRecord

	// checkpointMu orders writes of the checkpoint files. It comes before a partition's mu.
	checkpointMu sync.Mutex

	topicsMu sync.RWMutex
	byName   map[string]*Topic
	byID     map[TopicID]*Topic

	rolled     chan struct{}
	stop       chan struct{}
	background sync.WaitGroup
}

// Open takes a data directory, making it if need be, and recovers what an
// unclean stop has left. It refuses one that is in use, belongs to a Kafka
// broker or holds other data. Damage that it cannot repair is a [*DamageError].
func Open(dir string, options Options) (*Store, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return open(vfs.OS(), absolute, options, defaultReserveBytes)
}

func open(fsys vfs.FS, dir string, options Options, reserveBytes int64) (*Store, error) {
	s := &Store{
		dir:      dir,
		fs:       fsys,
		files:    vfs.NewCache(fsys, cmp.Or(options.MaxOpenFiles, defaultMaxOpenFiles)),
		logger:   cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		now:      options.Now,
		reserve:  reserve{fs: fsys, path: filepath.Join(dir, reserveFile), sizeBytes: reserveBytes},
		unpurged: make(map[string]topicRecord),
		byName:   make(map[string]*Topic),
		byID:     make(map[TopicID]*Topic),
		rolled:   make(chan struct{}, 1),
		stop:     make(chan struct{}),
	}
	if s.now == nil {
		s.now = time.Now
	}
	if options.Lookup == nil {
		options.Lookup = func(string) (string, bool) { return "", false }
	}
	var err error
	if s.defaults, s.settings, err = readDefaults(options.Lookup); err != nil {
		return nil, err
	}
	if err = s.claim(); err == nil {
		err = s.load()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", dir, explainFull(err)), s.release())
	}
	s.reserve.spent.Store(true)
	s.report("set space aside", s.reserve.restore())
	if !options.Manual {
		s.startBackground()
	}
	return s, nil
}

// Close syncs everything and gives the directory up. Calls after it fail with
// [ErrClosed]; ranges stay readable until they are released.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	close(s.stop)
	s.background.Wait()
	s.adminMu.Lock()
	defer s.adminMu.Unlock()
	errs := inParallel(s.partitions(), func(p *Partition) error {
		p.shut(ErrClosed)
		return p.checkpoint()
	})
	return errors.Join(append(errs, s.release())...)
}

func (s *Store) release() error {
	for _, p := range s.partitions() {
		p.retire()
	}
	if s.lock == nil {
		return nil
	}
	return s.lock.Close()
}

// Dir returns the data directory's absolute path.
func (s *Store) Dir() string { return s.dir }

// ClusterID returns the id that the directory got when it was first opened.
func (s *Store) ClusterID() string { return s.identity.ClusterID }

// Topics returns every topic, by name.
func (s *Store) Topics() []*Topic {
	s.topicsMu.RLock()
	defer s.topicsMu.RUnlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Topic) int { return cmp.Compare(a.name, b.name) })
}

// Topic finds a topic by name.
func (s *Store) Topic(name string) (*Topic, bool) {
	s.topicsMu.RLock()
	defer s.topicsMu.RUnlock()
	topic, ok := s.byName[name]
	return topic, ok
}

// TopicByID finds a topic by id.
func (s *Store) TopicByID(id TopicID) (*Topic, bool) {
	s.topicsMu.RLock()
	defer s.topicsMu.RUnlock()
	topic, ok := s.byID[id]
	return topic, ok
}

func (s *Store) add(topic *Topic) {
	s.topicsMu.Lock()
	defer s.topicsMu.Unlock()
	s.byName[topic.name], s.byID[topic.id] = topic, topic
}

func (s *Store) partitions() (all []*Partition) {
	for _, topic := range s.Topics() {
		all = append(all, topic.state.Load().partitions...)
	}
	return all
}

func (s *Store) nowMs() int64 { return s.now().UnixMilli() }

// report logs the failure of work that has no caller and will be tried again.
func (s *Store) report(work string, err error) {
	if err != nil {
		s.logger.Error("could not "+work, "error", explainFull(err))
	}
}

// inParallel does the work for each partition, whatever fails.
func inParallel(partitions []*Partition, work func(*Partition) error) []error {
	errs := make([]error, len(partitions))
	parallel.Each(len(partitions), parallelSyncs, func(at int) { errs[at] = work(partitions[at]) })
	return errs
}
