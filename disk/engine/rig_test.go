package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/internal/faultfs"
	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

const (
	startMs          = 1_700_000_000_000
	dataDir          = "/data"
	testReserveBytes = 2048
)

// rig is a store on a filesystem in memory, with a clock that stands still.
type rig struct {
	*Store
	t       testing.TB
	disk    *faultfs.FS
	clockMs atomic.Int64
	logged  bytes.Buffer
	// properties are "key=value" lines of server.properties.
	properties []string
}

func newRig(t testing.TB, properties ...string) *rig {
	r := unopened(t, faultfs.New(), properties...)
	r.start()
	return r
}

func unopened(t testing.TB, disk *faultfs.FS, properties ...string) *rig {
	r := &rig{t: t, disk: disk, properties: properties}
	r.clockMs.Store(startMs)
	return r
}

func lookupIn(properties ...string) func(string) (string, bool) {
	return func(key string) (string, bool) {
		for _, setting := range settingsOf(properties...) {
			if setting.Name == key {
				return setting.Value, true
			}
		}
		return "", false
	}
}

func settingsOf(pairs ...string) (settings []Setting) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		settings = append(settings, Setting{name, value})
	}
	return settings
}

func (r *rig) tryStart() (err error) {
	r.logged.Reset()
	r.Store, err = open(r.disk, dataDir, Options{
		Lookup: lookupIn(r.properties...), Manual: true, MaxOpenFiles: 8,
		Now:    func() time.Time { return time.UnixMilli(r.clockMs.Load()) },
		Logger: slog.New(slog.NewTextHandler(&r.logged, nil)),
	}, testReserveBytes)
	return err
}

func (r *rig) start() {
	r.t.Helper()
	must(r.t, r.tryStart())
}

func (r *rig) restart() {
	r.t.Helper()
	must(r.t, r.Close())
	r.start()
}

func (r *rig) crash(loss faultfs.Loss) {
	r.t.Helper()
	r.disk = r.disk.Crash(loss, 0)
	r.start()
}

func (r *rig) maintain() {
	r.t.Helper()
	must(r.t, r.Maintain())
}

// create makes the topic "t", whose one partition is p.
func (r *rig) create(settings ...string) {
	r.t.Helper()
	_, err := r.CreateTopic(TopicSpec{Name: "t", Partitions: 1, Settings: settingsOf(settings...)})
	must(r.t, err)
}

func (r *rig) topic() *Topic {
	topic, _ := r.Topic("t")
	return topic
}

func (r *rig) p() *Partition { return r.topic().Partitions()[0] }

func (r *rig) set(name, value string) {
	r.t.Helper()
	must(r.t, r.topic().Alter([]Change{{kmsg.IncrementalAlterConfigOpSet, name, value}}, false))
}

func (r *rig) append(batches ...[]byte) {
	r.t.Helper()
	for _, batch := range batches {
		_, err := r.p().Append(batch)
		must(r.t, err)
	}
}

// fill appends batches of 1,024 bytes and one record, each 1 ms after the last.
func (r *rig) fill(count int) {
	r.t.Helper()
	for range count {
		_, end := r.p().Offsets()
		r.append(kilobyte(startMs + end))
	}
}

// files returns the names in a directory below the data directory that end in suffix.
func (r *rig) files(dir, suffix string) (names []string) {
	entries, err := r.disk.List(filepath.Join(dataDir, dir))
	must(r.t, err)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (r *rig) wantBases(want ...int64) {
	r.t.Helper()
	var bases []int64
	for _, file := range r.files("t-0", segment.LogExt) {
		name, _ := segment.ParseName(file)
		bases = append(bases, name.BaseOffset)
	}
	if !slices.Equal(bases, want) {
		r.t.Fatalf("segments start at %v, want %v", bases, want)
	}
}

func (r *rig) wantOffsets(wantStart, wantEnd int64) {
	r.t.Helper()
	if start, end := r.p().Offsets(); start != wantStart || end != wantEnd {
		r.t.Fatalf("the log is from %d to %d, want %d to %d", start, end, wantStart, wantEnd)
	}
}

func (r *rig) records() []record {
	r.t.Helper()
	records, err := readAll(r.p())
	must(r.t, err)
	return records
}

func segmentPath(baseOffset int64, ext string) string {
	return filepath.Join(dataDir, "t-0", segment.Name{BaseOffset: baseOffset, Ext: ext}.String())
}

func (r *rig) read(path string) []byte {
	r.t.Helper()
	data, err := vfs.ReadFile(r.disk, path)
	must(r.t, err)
	return data
}

func (r *rig) edit(path string, edit func([]byte) []byte) {
	r.t.Helper()
	must(r.t, vfs.WriteFile(r.disk, path, edit(r.read(path))))
}

// record has "" for a null key or value.
type record struct {
	offset, timestampMs int64
	key, value          string
}

func (r record) String() string { return fmt.Sprintf("%d:%s=%s", r.offset, r.key, r.value) }

func nullable(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

func batchOf(codec segment.Codec, records ...record) []byte {
	var builder segment.Builder
	builder.Start(codec, maxBatchBytes)
	for at, r := range records {
		builder.Add(&segment.Record{Offset: int64(at), TimestampMs: r.timestampMs, Key: nullable(r.key), Value: nullable(r.value)})
	}
	batch, err := builder.Finish()
	if err != nil {
		panic(err)
	}
	return batch
}

// keyed makes a batch from "key=value" pairs.
func keyed(codec segment.Codec, pairs ...string) []byte {
	var records []record
	for _, setting := range settingsOf(pairs...) {
		records = append(records, record{timestampMs: startMs, key: setting.Name, value: setting.Value})
	}
	return batchOf(codec, records...)
}

func kilobyte(timestampMs int64) []byte {
	return batchOf(segment.CodecNone, record{timestampMs: timestampMs, value: strings.Repeat("v", 954)})
}

// patched overwrites bytes of a batch and renews its checksum.
func patched(batch []byte, at int, with ...byte) []byte {
	copy(batch[at:], with)
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

func sentBy(batch []byte, id int64, epoch int16, sequence int32) []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, segment.Producer{ID: id, Epoch: epoch, BaseSequence: sequence})
	return patched(batch, 43, encoded...)
}

// readAll fetches the whole log as a consumer does.
func readAll(p *Partition) (records []record, err error) {
	var reader segment.RecordReader
	for offset, end := p.Offsets(); offset < end; {
		fetched, err := p.Read(offset, 3000, true)
		if err != nil {
			return nil, err
		}
		data, err := fetched.AppendTo(nil)
		fetched.Release()
		if len(data) == 0 {
			return nil, errors.Join(err, fmt.Errorf("nothing at offset %d", offset))
		}
		for len(data) > 0 {
			batch, err := segment.ParseBatch(data)
			if err != nil {
				return nil, err
			}
			reader.Reset(batch, maxBatchBytes)
			for r := reader.Next(); r != nil; r = reader.Next() {
				if r.Offset >= offset {
					records = append(records, record{r.Offset, r.TimestampMs, string(r.Key), string(r.Value)})
				}
			}
			if reader.Err() != nil || batch.Header().LastOffset < offset {
				return nil, errors.Join(reader.Err(), fmt.Errorf("a bad batch at offset %d", offset))
			}
			offset, data = batch.Header().LastOffset+1, data[len(batch):]
		}
	}
	return records, nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func wantText(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("got %q, want it to have %q", got, want)
	}
}

// AppendTo appends the range's bytes to buffer.
func (r *Range) AppendTo(buffer []byte) ([]byte, error) {
	if r.SizeBytes == 0 {
		return buffer, nil
	}
	grown := slices.Grow(buffer, int(r.SizeBytes))[:len(buffer)+int(r.SizeBytes)]
	if _, err := r.file.ReadAt(grown[len(buffer):], r.Position); err != nil {
		return buffer, err
	}
	return grown, nil
}
