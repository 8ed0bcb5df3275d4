package engine

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/disk/segment"
)

func TestReadReturnsWholeBatches(t *testing.T) {
	r := newRig(t)
	r.create("segment.bytes=20480")
	r.fill(25)
	for _, test := range []struct {
		offset, maxBytes int64
		atLeastOne       bool
		want             string
	}{
		{0, 1023, false, "0+0 true"},
		{3, 0, true, "3072+1024 true"},
		{3, 1024, false, "3072+1024 true"},
		{3, 12287, false, "3072+11264 true"},
		{18, math.MaxInt64, false, "18432+2048 true"},
		{21, 4096, false, "1024+4096 false"},
		{25, 4096, true, "0+0 false"},
	} {
		fetched, err := r.p().Read(test.offset, test.maxBytes, test.atLeastOne)
		must(t, err)
		if got := fmt.Sprintf("%d+%d %t", fetched.Position, fetched.SizeBytes, fetched.More); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
		fetched.Release()
	}
	for _, offset := range []int64{-1, 26} {
		fetched, err := r.p().Read(offset, 1, true)
		if wantError(t, err, ErrOffsetOutOfRange); fetched.EndOffset != 25 {
			t.Errorf("the refusal has the end offset %d", fetched.EndOffset)
		}
	}
}

func TestLookupsAgreeWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := newRig(t)
	r.create("segment.bytes=40000", "index.interval.bytes=0")
	for batch := range int64(900) {
		records := make([]record, 1+random.IntN(3))
		for at := range records {
			records[at] = record{timestampMs: batch + random.Int64N(100), value: "v"}
		}
		if batch == 20 {
			records[0].timestampMs = 5000 // the greatest, until it is deleted
		}
		r.append(batchOf(codecs[batch%3*2%4], records...))
	}
	check := func() {
		t.Helper()
		records := r.records()
		for timestampMs := int64(0); timestampMs < 1100; timestampMs += 37 {
			want := noRecord
			if at := slices.IndexFunc(records, func(r record) bool { return r.timestampMs >= timestampMs }); at >= 0 {
				want = TimedOffset{records[at].offset, records[at].timestampMs}
			}
			if got, err := r.p().OffsetForTime(timestampMs); err != nil || got != want {
				t.Fatalf("time %d gives %v, %v; want %v", timestampMs, got, err, want)
			}
		}
		want := slices.MaxFunc(records, func(a, b record) int { return int(a.timestampMs - b.timestampMs) })
		if got, err := r.p().OffsetOfMaxTimestamp(); err != nil || got != (TimedOffset{want.offset, want.timestampMs}) {
			t.Fatalf("the greatest is %v, %v; want offset %d", got, err, want.offset)
		}
	}
	check()
	_, err := r.p().DeleteRecords(101)
	must(t, err)
	check()
	r.restart()
	check()
}

func TestRangeOutlivesItsSegment(t *testing.T) {
	store := openOnDisk(t, t.TempDir())
	topic, err := store.CreateTopic(TopicSpec{Name: "t", Partitions: 1})
	must(t, err)
	batch := kilobyte(startMs)
	_, err = topic.Partitions()[0].Append(batch)
	must(t, err)
	fetched, err := topic.Partitions()[0].Read(0, 1<<20, true)
	must(t, err)
	must(t, topic.Delete())
	must(t, store.Close())

	file, got := fetched.File, make([]byte, fetched.SizeBytes)
	if _, err := file.ReadAt(got, fetched.Position); err != nil || !slices.Equal(got, batch) {
		t.Errorf("read %d other bytes, %v", len(got), err)
	}
	fetched.Release()
	if _, err := file.Stat(); err == nil {
		t.Error("the deleted file is still open")
	}
}

func TestWatch(t *testing.T) {
	r := newRig(t)
	r.create()
	p, wake := r.p(), make(chan struct{}, 1)
	stop := p.Watch(wake)
	r.fill(2)
	<-wake
	stop()
	if r.fill(1); len(wake) > 0 {
		t.Error("woken after stop")
	}
	defer p.Watch(wake)()
	must(t, r.topic().Delete())
	<-wake
	_, err := p.Read(0, 1, true)
	wantError(t, err, ErrUnknownTopic)
}

func TestReplay(t *testing.T) {
	r := newRig(t)
	r.create("segment.bytes=100")
	for _, records := range [][]KeyValue{{{[]byte("a"), []byte("1")}, {[]byte("b"), []byte{}}}, {{[]byte("a"), nil}}} {
		_, err := r.p().AppendRecords(records...)
		must(t, err)
	}
	_, err := r.p().DeleteRecords(1)
	must(t, err)
	r.append(keyed(segment.CodecSnappy, "c=3"))
	var got []string
	must(t, r.p().Replay(func(record KeyValue) error {
		got = append(got, fmt.Sprintf("%s=%s/%t", record.Key, record.Value, record.Value == nil))
		return nil
	}))
	if want := "b=/false a=/true c=3/false"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	r := newRig(t)
	r.create("segment.bytes=2048", "index.interval.bytes=0")
	r.fill(400)
	r.restart()
	if records, most := r.records(), r.disk.Usage().MostOpenFiles; len(records) != 400 || most > 9 {
		t.Errorf("read %d records with %d files open at once", len(records), most)
	}
}
