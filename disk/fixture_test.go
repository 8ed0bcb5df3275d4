package disk

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

const batchBytes = 1024

var orders = model.TopicPartition{Topic: "orders"}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func equalSlices[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func mentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not mention %q", text, word)
		}
	}
}

// batch is a v2 batch of batchBytes whose records are zeros.
type batch struct {
	offset, records, timestampMs int64
	control, empty               bool
}

// run makes batches of one record each, from offset on.
func run(offset int64, timestampsMs ...int64) []batch {
	batches := make([]batch, len(timestampsMs))
	for at, timestampMs := range timestampsMs {
		batches[at] = batch{offset: offset + int64(at), records: 1, timestampMs: timestampMs}
	}
	return batches
}

func rising(fromMs int64, count int) []int64 {
	timestampsMs := make([]int64, count)
	for at := range timestampsMs {
		timestampsMs[at] = fromMs + int64(at)
	}
	return timestampsMs
}

// encode returns a segment's files as a broker writes them. Only a closed one has the final time entry.
func encode(baseOffset int64, batches []batch, closed bool) (log, offsetIndex, timeIndex []byte) {
	be := binary.BigEndian
	maxMs, indexedMs, maxAt, indexedAt := int64(-1), int64(-1), int64(0), 0
	indexTime := func() {
		if maxMs > indexedMs {
			timeIndex, indexedMs = be.AppendUint32(be.AppendUint64(timeIndex, uint64(maxMs)), uint32(maxAt)), maxMs
		}
	}
	for _, b := range batches {
		data := make([]byte, batchBytes)
		be.PutUint64(data, uint64(b.offset))
		be.PutUint32(data[8:], batchBytes-12)
		data[16] = 2
		be.PutUint32(data[23:], uint32(b.records-1))
		be.PutUint64(data[35:], uint64(b.timestampMs))
		if b.control {
			data[22] = 0x30
		}
		if !b.empty {
			be.PutUint32(data[57:], uint32(b.records))
		}
		relative := b.offset + b.records - 1 - baseOffset
		if b.timestampMs > maxMs {
			maxMs, maxAt = b.timestampMs, relative
		}
		if len(log)-indexedAt > 4096 {
			offsetIndex, indexedAt = be.AppendUint32(be.AppendUint32(offsetIndex, uint32(relative)), uint32(len(log))), len(log)
			indexTime()
		}
		log = append(log, data...)
	}
	if closed {
		indexTime()
	}
	return log, offsetIndex, timeIndex
}

// fixture is a log directory with the partition orders-0, and a scanner whose reads it watches.
type fixture struct {
	t         testing.TB
	root, dir string
	scanner   *Scanner
	// clock gives each write a time of its own, long settled.
	clock time.Time

	mutex sync.Mutex
	// before runs ahead of each operation, and may fail it.
	before    func(op, name string) error
	calls     []string
	readBytes int
	openCount int
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, root: t.TempDir(), clock: time.Now().Add(-time.Hour).Truncate(time.Second)}
	f.dir = filepath.Join(f.root, orders.String())
	check(t, os.Mkdir(f.dir, 0o755))
	f.scanner = NewScanner([]string{f.root}, time.Minute)
	f.scanner.dirs[0].dir.open = func(path string) (directory, error) { return f.watch(openRoot(path)) }
	return f
}

func (f *fixture) path(baseOffset int64, ext string) string {
	return filepath.Join(f.dir, segment.Name{BaseOffset: baseOffset, Ext: ext}.String())
}

func (f *fixture) age(path string) {
	f.clock = f.clock.Add(time.Second)
	check(f.t, os.Chtimes(path, f.clock, f.clock))
}

// write keeps the inode of a file that exists, and then leaves its directory's time alone.
func (f *fixture) write(path string, data []byte, sizeBytes int) {
	_, missing := os.Stat(path)
	check(f.t, os.WriteFile(path, data, 0o644))
	check(f.t, os.Truncate(path, int64(max(sizeBytes, len(data)))))
	if missing != nil {
		f.age(filepath.Dir(path))
	}
	f.age(path)
}

func (f *fixture) closed(baseOffset int64, batches []batch) {
	log, offsetIndex, timeIndex := encode(baseOffset, batches, true)
	f.write(f.path(baseOffset, ".index"), offsetIndex, 0)
	f.write(f.path(baseOffset, ".timeindex"), timeIndex, 0)
	f.write(f.path(baseOffset, ".log"), log, 0)
}

func (f *fixture) active(baseOffset int64, batches []batch) {
	log, offsetIndex, timeIndex := encode(baseOffset, batches, false)
	f.write(f.path(baseOffset, ".index"), offsetIndex, 10485760)
	f.write(f.path(baseOffset, ".timeindex"), timeIndex, 10485756)
	f.write(f.path(baseOffset, ".log"), log, 0)
}

// rename moves a segment's files from one suffix to another.
func (f *fixture) rename(baseOffset int64, from, to string) {
	for _, ext := range []string{".log", ".index", ".timeindex"} {
		check(f.t, os.Rename(f.path(baseOffset, ext+from), f.path(baseOffset, ext+to)))
	}
	f.age(f.dir)
}

// compacted writes compaction's output under a suffix.
func (f *fixture) compacted(baseOffset int64, suffix string, batches []batch) {
	log, offsetIndex, timeIndex := encode(baseOffset, batches, true)
	f.write(f.path(baseOffset, ".index"+suffix), offsetIndex, 0)
	f.write(f.path(baseOffset, ".timeindex"+suffix), timeIndex, 0)
	f.write(f.path(baseOffset, ".log"+suffix), log, 0)
}

func (f *fixture) scanDir(offsets ...int64) model.LogDir {
	f.t.Helper()
	f.calls, f.readBytes = nil, 0
	dir := f.scanner.Scan(f.t.Context(), map[model.TopicPartition][]int64{orders: offsets})[0]
	equal(f.t, "files left open", f.openCount, 0)
	return dir
}

func (f *fixture) scan(offsets ...int64) model.Replica {
	f.t.Helper()
	dir := f.scanDir(offsets...)
	if len(dir.Replicas) != 1 || dir.Replicas[0].Problem != "" {
		f.t.Fatalf("want one readable replica, got %+v", dir)
	}
	return dir.Replicas[0]
}

// once runs action just ahead of the first matching operation.
func (f *fixture) once(op, name string, action func()) {
	f.before = func(gotOp, gotName string) error {
		if gotOp == op && gotName == filepath.Base(name) {
			f.before = nil
			action()
		}
		return nil
	}
}

// count returns how often the last scan did op to a name that ends in suffix.
func (f *fixture) count(op, suffix string) (count int) {
	for _, call := range f.calls {
		if strings.HasPrefix(call, op+" ") && strings.HasSuffix(call, suffix) {
			count++
		}
	}
	return count
}

// shape is a segment's base offset, batches and largest timestamp.
type shape [3]int64

func shapes(replica model.Replica) (all []shape) {
	for _, s := range replica.Segments {
		all = append(all, shape{s.BaseOffset, s.SizeBytes / batchBytes, s.LargestTimestampMs})
	}
	return all
}

func (f *fixture) record(op, name string) error {
	f.mutex.Lock()
	f.calls = append(f.calls, op+" "+filepath.Base(name))
	before := f.before
	f.mutex.Unlock()
	if before == nil {
		return nil
	}
	return before(op, filepath.Base(name))
}

func (f *fixture) add(counter *int, amount int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	*counter += amount
}

func (f *fixture) watch(dir directory, err error) (directory, error) {
	if err != nil {
		return nil, err
	}
	f.add(&f.openCount, 1)
	return watchedDir{dir, f}, nil
}

type watchedDir struct {
	directory
	f *fixture
}

func (d watchedDir) names() ([]string, error) {
	if err := d.f.record("list", "."); err != nil {
		return nil, err
	}
	return d.directory.names()
}

func (d watchedDir) stat(name string) (fileInfo, error) {
	if err := d.f.record("stat", name); err != nil {
		return fileInfo{}, err
	}
	return d.directory.stat(name)
}

func (d watchedDir) openDirectory(name string) (directory, error) {
	if err := d.f.record("enter", name); err != nil {
		return nil, err
	}
	return d.f.watch(d.directory.openDirectory(name))
}

func (d watchedDir) open(name string) (file, error) {
	if err := d.f.record("open", name); err != nil {
		return nil, err
	}
	opened, err := d.directory.open(name)
	if err != nil {
		return nil, err
	}
	d.f.add(&d.f.openCount, 1)
	return watchedFile{opened, d.f}, nil
}

func (d watchedDir) close() {
	d.f.add(&d.f.openCount, -1)
	d.directory.close()
}

type watchedFile struct {
	file
	f *fixture
}

func (w watchedFile) ReadAt(buffer []byte, position int64) (int, error) {
	w.f.add(&w.f.readBytes, len(buffer))
	return w.file.ReadAt(buffer, position)
}

func (w watchedFile) close() {
	w.f.add(&w.f.openCount, -1)
	w.file.close()
}
