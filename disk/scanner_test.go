package disk

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

func TestEveryFormOfDirectory(t *testing.T) {
	const id = ".0123456789abcdef0123456789abcdef"
	f := fourSegments(t)
	for _, name := range []string{
		"orders-10", "orders-2", "a.b-c-1", "orders-3" + id + "-future", "x.y-delete-4",
		"old-0" + id + "-delete", "old-1" + id + "-stray", "__cluster_metadata-0", "remote-log-index-cache",
		"lost+found", "orders-0.bak", "backup-01",
	} {
		f.dir = filepath.Join(f.root, name)
		check(t, os.Mkdir(f.dir, 0o755))
		f.closed(0, run(0, 100))
	}
	f.write(filepath.Join(f.root, "notes-1"), []byte("a plain file"), 0)

	dir := f.scanDir()
	var replicas, extras []string
	for _, replica := range dir.Replicas {
		replicas = append(replicas, fmt.Sprint(replica.TopicPartition, " ", replica.Future))
	}
	equalSlices(t, "replicas", replicas, "a.b-c-1 false", "orders-0 false", "orders-2 false", "orders-3 true", "orders-10 false", "x.y-delete-4 false")
	for _, extra := range dir.Extras {
		extras = append(extras, strings.ReplaceAll(extra.Name, id, "")+" "+string(extra.Kind))
		equal(t, extra.Name+" has a size", extra.Bytes >= batchBytes, true)
	}
	equalSlices(t, "extras", extras, "backup-01 foreign", "lost+found foreign", "orders-0.bak foreign",
		"remote-log-index-cache index_cache", "__cluster_metadata-0 metadata", "old-0-delete deleted", "old-1-stray stray")
	equalSlices(t, "warnings", dir.Warnings)
	equal(t, "capacity is known", dir.Filesystem.FreeBytes.Or(0) > 0 && !dir.Filesystem.UsedBytes.IsUnknown(), true)
}

func TestCheckpoints(t *testing.T) {
	f := fourSegments(t)
	equal(t, "without a file", f.scan().CheckpointedHighWatermark.IsUnknown(), true)

	starts, highWatermarks := filepath.Join(f.root, "log-start-offset-checkpoint"), filepath.Join(f.root, "replication-offset-checkpoint")
	f.write(starts, []byte("0\n1\norders 0 3\n"), 0)
	f.write(highWatermarks, []byte("0\n2\nother 0 1\norders 0 6\n"), 0)
	replica := f.scan()
	equal(t, "start", replica.CheckpointedStartOffset, units.Known[int64](3))
	equal(t, "high watermark", replica.CheckpointedHighWatermark, units.Known[int64](6))

	f.write(starts, []byte("0\n1\norders 0 300\n"), 0)
	f.write(highWatermarks, []byte("0\n2\norders 0 6\n"), 0)
	dir := f.scanDir()
	equal(t, "a start past the end is unknown", dir.Replicas[0].CheckpointedStartOffset.IsUnknown(), true)
	equal(t, "a malformed file is unknown", dir.Replicas[0].CheckpointedHighWatermark.IsUnknown(), true)
	mentions(t, strings.Join(dir.Warnings, "\n"), highWatermarks, "line 2")
}

func TestWrongPathsSayWhatToDo(t *testing.T) {
	f := fourSegments(t)
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(f.root, link))
	dirs := NewScanner([]string{filepath.Join(f.root, "none"), f.dir, f.path(0, ".log"), f.root, link, t.TempDir()}, time.Minute).Scan(t.Context(), nil)
	mentions(t, dirs[0].Problem, "none", "mounted")
	mentions(t, dirs[1].Problem, "name its parent, "+f.root)
	mentions(t, dirs[2].Problem, "name a directory")
	equal(t, "replicas", len(dirs[3].Replicas), 1)
	equal(t, "replicas under the second name", len(dirs[4].Replicas), 0)
	mentions(t, strings.Join(dirs[4].Warnings, "\n"), link, "counts once")
	mentions(t, strings.Join(dirs[5].Warnings, "\n"), "no partitions")
	equal(t, "one filesystem", dirs[5].Filesystem.ID, dirs[3].Filesystem.ID)
}

func TestAnUnreadablePartitionIsAProblemUntilMended(t *testing.T) {
	f := fourSegments(t)
	check(t, os.Mkdir(filepath.Join(f.root, "other-0"), 0o755))
	f.age(filepath.Join(f.root, "other-0"))
	f.before = func(op, name string) error {
		if op == "open" && strings.HasSuffix(name, "2.timeindex") {
			return &fs.PathError{Op: op, Path: name, Err: fs.ErrPermission}
		}
		return nil
	}
	replicas := f.scanDir().Replicas
	mentions(t, replicas[0].Problem, "2.timeindex", "r-- on their files")
	equal(t, "segments", len(replicas[0].Segments), 0)
	mentions(t, replicas[1].Problem, "other-0", "no .log file")

	f.before = nil
	equalSlices(t, "once mended", shapes(f.scanDir().Replicas[0]), fourShapes...)
}

func TestAHungDirectoryHoldsUpNoOtherAndRecovers(t *testing.T) {
	hung, healthy := fourSegments(t), fourSegments(t)
	synctest.Test(t, func(t *testing.T) {
		scanner := NewScanner([]string{hung.root, healthy.root}, 10*time.Second)
		answer := make(chan struct{})
		var scans atomic.Int32
		scanner.dirs[0].dir.open = func(path string) (directory, error) {
			scans.Add(1)
			<-answer
			return openRoot(path)
		}
		start := time.Now()
		for range 3 {
			dirs := scanner.Scan(t.Context(), nil)
			mentions(t, dirs[0].Problem, "not finished after 10s", "check the disk")
			equal(t, "healthy replicas", len(dirs[1].Replicas), 1)
		}
		equal(t, "time waited", time.Since(start), 10*time.Second)
		equal(t, "scans begun", scans.Load(), 1)

		close(answer)
		synctest.Wait()
		equal(t, "replicas after recovery", len(scanner.Scan(t.Context(), nil)[0].Replicas), 1)
	})
}

func TestACancelledScanIsNoResult(t *testing.T) {
	f := fourSegments(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	scanner := NewScanner([]string{f.root}, 0)
	mentions(t, scanner.Scan(ctx, nil)[0].Problem, "stopped")
	equal(t, "replicas of the next scan", len(scanner.Scan(t.Context(), nil)[0].Replicas), 1)
}

func TestScansMayOverlap(t *testing.T) {
	f := fourSegments(t)
	var scans sync.WaitGroup
	for offset := range int64(6) {
		scans.Go(func() {
			dir := f.scanner.Scan(t.Context(), map[model.TopicPartition][]int64{orders: {offset}})[0]
			equal(t, "unread bytes", dir.Replicas[0].Places[0].UnreadBytes, (7-offset)*batchBytes)
		})
	}
	scans.Wait()
}
