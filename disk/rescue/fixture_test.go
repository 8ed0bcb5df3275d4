//go:build linux || darwin

package rescue

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/disk/segment"
)

const (
	recordsPerSegment = 10
	everything        = 1 << 40

	// Kafka's names and numbers.
	metadataDirName                              = "__cluster_metadata-0"
	offsetsTopic                                 = "__consumer_offsets"
	topicRecord, configRecord, removeTopicRecord = 2, 4, 9
	leaderChangeControl                          = 2
	topicResource, brokerResource                = 2, 4

	hexID = "0123456789abcdef0123456789abcdef"
)

var (
	now       = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)
	yesterday = now.Add(-24 * time.Hour)
)

// rig is a log dir of broker 1 on a disk that was full when it was first measured.
type rig struct {
	t         *testing.T
	dir, kept string
	server    *properties.Server
	fullBytes int64

	watermarks               []string
	metadataLog, commitsLog  []byte
	metadataNext, commitNext int64
}

func newRig(t *testing.T, serverLines ...string) *rig {
	root := t.TempDir()
	r := &rig{t: t, dir: filepath.Join(root, "logs"), kept: filepath.Join(root, "kept")}
	r.write("meta.properties", []byte("version=1\nnode.id=1\ncluster.id=rescue-test\n"))
	r.write("../server.properties", []byte("process.roles=broker,controller\nnode.id=1\noffsets.topic.num.partitions=1\nlog.retention.hours=1\nlog.dirs="+r.dir+"\n"+strings.Join(serverLines, "\n")))
	server, err := properties.LoadServer(filepath.Join(root, "server.properties"))
	r.must(err)
	r.must(os.Mkdir(r.kept, 0o755))
	r.server = &server
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name string, data []byte) {
	r.must(os.MkdirAll(filepath.Dir(filepath.Join(r.dir, name)), 0o755))
	r.must(os.WriteFile(filepath.Join(r.dir, name), data, 0o644))
}

func fileName(dir string, baseOffset int64, ext string) string {
	return filepath.Join(dir, segment.Name{BaseOffset: baseOffset, Ext: ext}.String())
}

// batch sets flags and a producer id, which a Builder has no way to.
func (r *rig) batch(offset int64, at time.Time, flags byte, key, value []byte) []byte {
	var builder segment.Builder
	builder.Start(segment.CodecNone, 1<<20)
	builder.Add(&segment.Record{Key: key, Value: value})
	batch, err := builder.Finish()
	r.must(err)
	batch[22] |= flags
	batch.Place(offset, 0)
	batch.SetMaxTimestamp(at.UnixMilli(), true)
	return batch
}

// partition writes topic-0 with a segment for each time, the last being the active one.
func (r *rig) partition(topic string, key []byte, times ...time.Time) {
	for at, written := range times {
		base := int64(at * recordsPerSegment)
		var log []byte
		for offset := base; offset < base+recordsPerSegment; offset++ {
			log = append(log, r.batch(offset, written, 0, key, make([]byte, 700))...)
		}
		r.write(fileName(topic+"-0", base, ".log"), log)
		r.must(os.Chtimes(filepath.Join(r.dir, fileName(topic+"-0", base, ".log")), written, written))
		r.write(fileName(topic+"-0", base, ".index"), nil)
		r.write(fileName(topic+"-0", base, ".timeindex"), segment.TimeEntry{TimestampMs: written.UnixMilli(), Offset: base}.AppendTo(nil, base))
	}
	r.watermarks = append(r.watermarks, fmt.Sprintf("%s 0 %d\n", topic, len(times)*recordsPerSegment))
	r.write(segment.HighWatermarkFile, fmt.Appendf(nil, "0\n%d\n%s", len(r.watermarks), strings.Join(r.watermarks, "")))
}

func compact(text string) []byte { return append([]byte{byte(len(text) + 1)}, text...) }

func (r *rig) metadata(at time.Time, flags byte, key []byte, value ...[]byte) {
	r.metadataLog = append(r.metadataLog, r.batch(r.metadataNext, at, flags, key, bytes.Join(value, nil))...)
	r.metadataNext++
	r.write(fileName(metadataDirName, 0, ".log"), r.metadataLog)
}

// voters elects node 1 among so many controllers.
func (r *rig) voters(count byte) {
	r.metadata(yesterday, 0x20, []byte{0, 0, 0, leaderChangeControl}, []byte{0, 0, 0, 0, 0, 1, count + 1, 0, 0, 0, 1, 0})
}

// topic records a topic in the metadata log, with settings such as "retention.ms=-1".
func (r *rig) topic(name string, settings ...string) {
	r.metadata(yesterday, 0, nil, []byte{1, topicRecord, 0}, compact(name), fmt.Appendf(nil, "%-16.16s", name))
	for _, setting := range settings {
		r.set(topicResource, name, setting)
	}
}

func (r *rig) set(resource byte, owner, setting string) {
	key, value, _ := strings.Cut(setting, "=")
	r.metadata(yesterday, 0, nil, []byte{1, configRecord, 0, resource}, compact(owner), compact(key), compact(value))
}

func (r *rig) offsetsRecord(flags byte, key, value []byte) {
	r.commitsLog = append(r.commitsLog, r.batch(r.commitNext, now, flags, key, value)...)
	r.commitNext++
	r.write(fileName(offsetsTopic+"-0", 0, ".log"), r.commitsLog)
}

func (r *rig) commit(group, topic string, offset int64, flags byte) {
	key := fmt.Appendf(nil, "\x00\x01\x00%c%s\x00%c%s\x00\x00\x00\x00", len(group), group, len(topic), topic)
	r.offsetsRecord(flags, key, append(binary.BigEndian.AppendUint64([]byte{0, 3}, uint64(offset)), make([]byte, 4+2+8)...))
}

// tree returns the files under a directory with their bytes, and the space they use.
func (r *rig) tree(dir string) (files map[string]string, usedBytes int64) {
	files = map[string]string{}
	r.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == ".lock" {
			return err
		}
		info, err := entry.Info()
		r.must(err)
		data, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, dir+"/")], usedBytes = string(data), usedBytes+gainOf(info)
		return err
	}))
	return files, usedBytes
}

func (r *rig) run(request Request, before func(action, path string) error) (Report, error) {
	if r.fullBytes == 0 {
		_, r.fullBytes = r.tree(r.dir)
	}
	request.LogDir, request.Server = r.dir, r.server
	return run(r.t.Context(), request, system{
		now: now, before: before,
		device: func(path string) (uint64, error) { return map[string]uint64{r.kept: 2}[path], nil },
		freeBytes: func(dir string) (int64, error) {
			if dir != r.dir {
				return everything, nil
			}
			_, usedBytes := r.tree(dir)
			return r.fullBytes - usedBytes, nil
		},
	})
}

// takes checks a plan against lines such as "orders-0 read 20", whose number is the new start offset.
func (r *rig) takes(request Request, want ...string) Report {
	r.t.Helper()
	if request.FreeBytes == 0 {
		request.FreeBytes = everything
	}
	report, err := r.run(request, nil)
	r.must(err)
	var got []string
	for _, removal := range report.Removals {
		got = append(got, fmt.Sprintf("%s %s %d", removal.Dir, removal.Class, removal.ToOffset.Or(0)))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("the plan takes %q, want %q\n%+v", got, want, report)
	}
	return report
}

func wantText[T any](t *testing.T, got T, want string) {
	t.Helper()
	if text := fmt.Sprintf("%+v", got); !strings.Contains(text, want) {
		t.Errorf("no %q in %s", want, text)
	}
}
