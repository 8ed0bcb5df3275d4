package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/disk"
	"github.com/retaind/retaind/disk/internal/dirlock"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/disk/segment"
)

func openOnDisk(t testing.TB, dir string) *Store {
	t.Helper()
	store, err := Open(dir, Options{Manual: true, Now: func() time.Time { return time.UnixMilli(startMs) }})
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func TestOpenRefuses(t *testing.T) {
	for _, test := range []struct {
		name          string
		ours          bool
		file, content string
		want          string
	}{
		{"a stopped broker", false, "meta.properties", "version=1\nnode.id=1\ncluster.id=x\n", "belongs to a Kafka broker"},
		{"a copied partition", false, "orders-0/00000000000000000000.log", "", "someone else's"},
		{"a home directory", false, "notes.txt", "", "someone else's"},
		{"taken over by a broker", true, ".kafka_cleanshutdown", "", "belongs to a Kafka broker"},
		{"formatted for a broker", true, "meta.properties", "version=1\nnode.id=1\ncluster.id=x\n", "does not name cluster"},
		{"a newer format", true, identityFile, `{"format": 2, "cluster_id": {}}`, "use a newer retaind"},
		{"a damaged identity", true, identityFile, `{"form`, "restore it"},
		{"a subdirectory", true, "backup/file", "", "backup belongs to no topic"},
		{"a partition too many", true, "t-1/00000000000000000000.log", "records", "t-1 belongs to no topic"},
		{"another topic's partition", true, "t-0/partition.metadata", "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAA", "names topic id"},
		{"a damaged log start", true, segment.StartOffsetFile, "0\n2\n", "deleted records may come back"},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			if test.ours {
				store := openOnDisk(t, dir)
				_, err := store.CreateTopic(TopicSpec{Name: "t", Partitions: 1})
				must(t, errors.Join(err, store.Close()))
			}
			path := filepath.Join(dir, test.file)
			must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(test.content), 0o644)))
			before, _ := os.ReadDir(dir)
			_, err := Open(dir, Options{})
			wantText(t, fmt.Sprint(err), test.want)
			if after, _ := os.ReadDir(dir); fmt.Sprint(after) != fmt.Sprint(before) {
				t.Errorf("the directory had %v, and now has %v", before, after)
			}
		})
	}
}

func TestOneStorePerDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	first := openOnDisk(t, dir)
	_, err := Open(dir, Options{})
	wantError(t, err, dirlock.ErrHeld)
	must(t, first.Close())
	_, err = first.CreateTopic(TopicSpec{Name: "t", Partitions: 1})
	wantError(t, err, ErrClosed)
	must(t, os.Mkdir(filepath.Join(dir, lostAndFound), 0o700))
	if second := openOnDisk(t, dir); second.ClusterID() != first.ClusterID() {
		t.Errorf("the cluster id went from %s to %s", first.ClusterID(), second.ClusterID())
	}
}

func TestScannerReadsTheDirectory(t *testing.T) {
	store := openOnDisk(t, t.TempDir())
	topic, err := store.CreateTopic(TopicSpec{Name: strings.Repeat("n", maxNameBytes), Partitions: 1, Settings: settingsOf("segment.bytes=2097152")})
	must(t, err)
	p := topic.Partitions()[0]
	for offset := range int64(3800) {
		_, err := p.Append(kilobyte(startMs - offset%1000))
		must(t, err)
	}
	_, err = p.DeleteRecords(7)
	must(t, err)

	meta, err := properties.LoadMeta(store.Dir())
	if id, _ := meta.BrokerID.Get(); err != nil || meta.ClusterID != store.ClusterID() || id != BrokerID {
		t.Errorf("meta.properties gives %+v, %v", meta, err)
	}
	scanned := disk.NewScanner([]string{store.Dir()}, time.Minute).Scan(t.Context(), nil)[0]
	replica := scanned.Replicas[0]
	start, _ := replica.CheckpointedStartOffset.Get()
	if len(scanned.Warnings)+len(scanned.Extras)+len(replica.Warnings) > 0 || replica.TopicID != topic.ID().String() ||
		start != 7 || replica.EndOffset != 3800 || len(replica.Segments) != 2 {
		t.Fatalf("the scan gives %+v", scanned)
	}
	for at, got := range replica.Segments {
		want := p.segments[at].describe()
		if want.ModifiedMs = got.ModifiedMs; got != want {
			t.Errorf("the scan has %+v, and the engine %+v", got, want)
		}
	}
}

// The fixture was written by the first release. Never regenerate it: a new format gets a new one.
func TestFormatVersion1StillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	store := openOnDisk(t, dir)
	var got strings.Builder
	fmt.Fprintln(&got, store.ClusterID())
	for _, topic := range store.Topics() {
		fmt.Fprintln(&got, topic.Name(), topic.ID(), topic.state.Load().overrides)
		for _, p := range topic.Partitions() {
			records, err := readAll(p)
			must(t, err)
			start, end := p.Offsets()
			fmt.Fprintln(&got, start, end, p.cleanedOffset, records)
		}
	}
	want, err := os.ReadFile("testdata/format1.txt")
	if must(t, err); got.String() != string(want) {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
	orders, _ := store.Topic("orders")
	appended, err := orders.Partitions()[0].Append(sentBy(keyed(0, "a=0", "b=0"), firstProducerID, 0, 0))
	id, idErr := store.NewProducerID()
	if must(t, errors.Join(err, idErr)); appended.BaseOffset != 0 || id <= firstProducerID {
		t.Errorf("a retry went to offset %d, and the next producer id is %d", appended.BaseOffset, id)
	}
}

func TestBackgroundWorkUnderLoad(t *testing.T) {
	const writers, batchesEach = 3, 300
	store, err := Open(t.TempDir(), Options{MaxOpenFiles: 4, Lookup: lookupIn(
		"log.retention.check.interval.ms=5", "log.cleaner.backoff.ms=0", "log.segment.delete.delay.ms=0", "log.flush.interval.ms=0",
		"log.segment.bytes=4096", "log.index.interval.bytes=200", "log.cleaner.min.cleanable.ratio=0", "log.retention.ms=-1")})
	must(t, err)
	defer store.Close()
	table, err := store.CreateTopic(TopicSpec{Name: "table", Partitions: 1, Settings: settingsOf("cleanup.policy=compact")})
	must(t, err)
	stream, err := store.CreateTopic(TopicSpec{Name: "stream", Partitions: 1, Settings: settingsOf("retention.bytes=4096")})
	must(t, err)
	partitions := []*Partition{table.Partitions()[0], stream.Partitions()[0]}

	var writing sync.WaitGroup
	defer writing.Wait()
	for writer := range writers {
		writing.Go(func() {
			for sequence := range batchesEach {
				for _, p := range partitions {
					if _, err := p.Append(sentBy(keyed(0, fmt.Sprint(writer, "=", sequence)), int64(writer), 0, int32(sequence))); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	// Read all the while, until compaction and retention have caught up with the last write.
	for deadline := time.Now().Add(time.Minute); ; {
		records, err := readAll(partitions[0])
		must(t, err)
		if _, err := readAll(partitions[1]); !errors.Is(err, ErrOffsetOutOfRange) {
			must(t, err)
		}
		latest := map[string]string{}
		for _, r := range records {
			latest[r.key] = r.value
		}
		deleted, _ := filepath.Glob(filepath.Join(store.Dir(), "stream-0", "*"+segment.DeletedSuffix))
		if fmt.Sprint(latest) == "map[0:299 1:299 2:299]" && len(records) < 70 && partitions[1].SizeBytes() < 8192 && len(deleted) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d records with the values %v; the stream has %d bytes and %v", len(records), latest, partitions[1].SizeBytes(), deleted)
		}
	}
}
