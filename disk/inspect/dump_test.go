package inspect

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/disk/segment"
)

func dumpBatch(t testing.TB, codec segment.Codec, baseOffset int64, records ...segment.Record) []byte {
	t.Helper()
	var builder segment.Builder
	builder.Start(codec, 1<<20)
	for i, record := range records {
		record.Offset = int64(i)
		builder.Add(&record)
	}
	batch, err := builder.Finish()
	if err != nil {
		t.Fatal(err)
	}
	batch.Place(baseOffset, 0)
	return batch
}

func dumpInput(t testing.TB, dir, name string, parts ...[]byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	os.Remove(path) // ext4 flushes a file that is overwritten, which slows the fuzzer
	if err := os.WriteFile(path, slices.Concat(parts...), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func dumped(t *testing.T, options DumpOptions, paths ...string) (out, notes string, err error) {
	var outText, notesText strings.Builder
	err = Dump(t.Context(), &outText, &notesText, paths, options)
	return outText.String(), notesText.String(), err
}

type dumpedRecord struct {
	Offset      int64
	TimestampMs int64 `json:"timestamp_ms"`
	Value       *string
	ValueBase64 []byte `json:"value_base64"`
}

func dumpedRecords(t *testing.T, options DumpOptions, path string) (records []dumpedRecord) {
	t.Helper()
	options.JSON = true
	out, _, err := dumped(t, options, path)
	for line := range strings.Lines(out) {
		var record dumpedRecord
		err = errors.Join(err, json.Unmarshal([]byte(line), &record))
		records = append(records, record)
	}
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// dumpPartition writes three segments with indexes, gaps and timestamps out of order.
func dumpPartition(t *testing.T, random *rand.Rand) (dir string, written []segment.Record) {
	dir = t.TempDir()
	var offset int64
	for range 3 {
		baseOffset, greatest := offset, segment.TimeEntry{}
		var log, offsets, times []byte
		var indexedMs int64
		for range 20 {
			records := make([]segment.Record, 1+random.IntN(3))
			for i := range records {
				value := [][]byte{nil, {}, []byte("a\"\n\x1b\u0085é"), {0xff, byte(random.Int())}}[random.IntN(4)]
				records[i] = segment.Record{Offset: offset + int64(i), TimestampMs: 1 + offset + random.Int64N(20), Value: value}
			}
			batch := dumpBatch(t, segment.Codec(random.IntN(3)), offset, records...)
			header := segment.Batch(batch).Header()
			if header.MaxTimestampMs > greatest.TimestampMs {
				greatest = segment.TimeEntry{TimestampMs: header.MaxTimestampMs, Offset: header.LastOffset}
			}
			if len(log) > 0 && random.IntN(2) == 0 {
				offsets = segment.OffsetEntry{Offset: header.LastOffset, Position: int64(len(log))}.AppendTo(offsets, baseOffset)
				if greatest.TimestampMs > indexedMs {
					times, indexedMs = greatest.AppendTo(times, baseOffset), greatest.TimestampMs
				}
			}
			log, written, offset = append(log, batch...), append(written, records...), header.LastOffset+1+random.Int64N(2)
		}
		for ext, data := range map[string][]byte{".log": log, ".index": offsets, ".timeindex": times} {
			dumpInput(t, dir, fmt.Sprintf("%020d%s", baseOffset, ext), data)
		}
	}
	return dir, written
}

func TestDumpJSONGivesBackEveryByte(t *testing.T) {
	dir, written := dumpPartition(t, rand.New(rand.NewPCG(1, 0)))
	for _, escape := range []bool{false, true} {
		got := dumpedRecords(t, DumpOptions{Payloads: true, EscapeControls: escape}, dir)
		if !slices.EqualFunc(got, written, func(got dumpedRecord, want segment.Record) bool {
			value := got.ValueBase64
			if got.Value != nil {
				value = []byte(*got.Value)
			}
			return got.Offset == want.Offset && got.TimestampMs == want.TimestampMs && bytes.Equal(value, want.Value) && (value == nil) == (want.Value == nil)
		}) {
			t.Errorf("got %+v, want %+v", got, written)
		}
	}
	if out, _, _ := dumped(t, DumpOptions{JSON: true}, dir); strings.Contains(out, `"value"`) || strings.Contains(out, "base64") {
		t.Errorf("payloads that nobody asked for: %s", out)
	}
	if out, notes, err := dumped(t, DumpOptions{VerifyIndexOnly: true}, dir); strings.Count(out, "index\n") != 6 || notes != "" || err != nil {
		t.Errorf("sound indexes: got %s%s%v", out, notes, err)
	}
}

func TestDumpRangesWhateverTheIndexesSay(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	dir, written := dumpPartition(t, random)
	indexes, _ := filepath.Glob(filepath.Join(dir, "*index"))
	for round := range 120 {
		if round >= 60 && round%10 == 0 {
			// Every third index goes, and the others get wrong numbers.
			path := indexes[round/10-6]
			data, _ := os.ReadFile(path)
			for at := 7; at < len(data); at += 8 {
				data[at] ^= 5
			}
			if dumpInput(t, dir, filepath.Base(path), data); round%30 == 0 && os.Remove(path) != nil {
				t.Fatal("cannot remove", path)
			}
		}
		from, sinceMs := random.Int64N(160)*random.Int64N(2), random.Int64N(160)
		to := from + 1 + random.Int64N(160)
		var got, want []int64
		for _, record := range dumpedRecords(t, DumpOptions{FromOffset: from, ToOffset: &to, Since: time.UnixMilli(sinceMs)}, dir) {
			got = append(got, record.Offset)
		}
		for _, record := range written {
			if record.Offset >= from && record.Offset < to && record.TimestampMs >= sinceMs {
				want = append(want, record.Offset)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("round %d, from %d to %d since %d: got %v, want %v", round, from, to, sinceMs, got, want)
		}
	}
}

func TestDumpRangesSkipThroughTheIndexes(t *testing.T) {
	dir := t.TempDir()
	garbage := bytes.Repeat([]byte{0xee}, 100)
	dumpInput(t, dir, "00000000000000000000.log", garbage,
		dumpBatch(t, 0, 5, segment.Record{TimestampMs: 50}), dumpBatch(t, 0, 6, segment.Record{TimestampMs: 60}))
	dumpInput(t, dir, "00000000000000000000.index", segment.OffsetEntry{Offset: 5, Position: 100}.AppendTo(nil, 0))
	dumpInput(t, dir, "00000000000000000000.timeindex", segment.TimeEntry{TimestampMs: 50, Offset: 5}.AppendTo(nil, 0))
	for _, options := range []DumpOptions{{FromOffset: 6}, {Since: time.UnixMilli(51)}} {
		if got := dumpedRecords(t, options, dir); len(got) != 1 || got[0].Offset != 6 {
			t.Errorf("%+v: got %+v", options, got)
		}
	}
	if out, _, err := dumped(t, DumpOptions{FromOffset: 7}, dir); out != "" || err != nil {
		t.Errorf("a listed file with nothing in range: got %q, %v", out, err)
	}
}

func TestDumpOfBadFiles(t *testing.T) {
	good := dumpBatch(t, 0, 0, segment.Record{Value: []byte("hello")})
	changed := func(data []byte, at int, with string) []byte {
		data = slices.Clone(data)
		copy(data[at:], with)
		return data
	}
	// The record's length claims 1 GiB, and snappy stores it as it is.
	bomb := slices.Concat(changed(good[:segment.BatchHeaderBytes], 22, "\x02"), []byte{5, 4 << 2}, binary.AppendVarint(nil, 1<<30))
	binary.BigEndian.PutUint32(bomb[8:], uint32(len(bomb)-12))
	for _, test := range []struct {
		name                       string
		parts                      [][]byte
		wantOut, wantNote, wantErr string
	}{
		{"0.log", [][]byte{good, good[:30]}, "Found 30 invalid bytes at the end of 0.log", "byte 73", ""},
		{"0.log", [][]byte{good, make([]byte, 5000)}, "hello", "only zeros from byte 73", ""},
		{"0.log", [][]byte{good, make([]byte, 5000), good}, "hello", "", "byte 73: zeros run up to byte 5084"},
		{"0.log", [][]byte{good, changed(good, 68, "a")}, "isvalid: false", "batch at byte 73 is damaged", ""},
		{"0.log", [][]byte{good, changed(good, 8, "\xff")}, "hello", "", "byte 73: length -"},
		{"0.log", [][]byte{good, changed(good, 16, "\x07")}, "hello", "", "byte 73: format 7"},
		{"0.log", [][]byte{changed(good, 61, "\x7e"), good}, "hello", "damaged", "batch at byte 0: record 0"},
		{"0.log", [][]byte{bomb, good}, "hello", "damaged", "the limit is 104857600; if it is sound, raise --max-message-size"},
		{"server.log", [][]byte{[]byte("[2026-03-01 03:00:00] INFO started\n")}, "", "", "not one of Kafka's logs"},
		{"0.log.deleted", [][]byte{good}, "hello", "", ""},
		{"notes.txt", nil, "Dumping", "Ignoring unknown file", ""},
		{"copy.index", nil, "", "", "base offset"},
		{"0.index", [][]byte{segment.OffsetEntry{Offset: 3, Position: 9}.AppendTo(nil, 0), {1}}, "offset: 3 position: 9", "inside the entry at byte 8", ""},
		{"0.txnindex", [][]byte{make([]byte, 34), good}, "producerId: 0", "inside the entry", ""},
		{"0.txnindex", [][]byte{make([]byte, 34), bytes.Repeat([]byte{1}, 34)}, "", "", "byte 34 has version 257"},
		{"0.snapshot", [][]byte{good}, "", "", "no valid snapshot"},
	} {
		dir := t.TempDir()
		path, next := dumpInput(t, dir, test.name, test.parts...), dumpInput(t, dir, "9.log", good)
		out, notes, err := dumped(t, DumpOptions{Payloads: true}, path, next)
		out, _, wentOn := strings.Cut(out, "Dumping "+next)
		if !wentOn || !strings.Contains(out, test.wantOut) || !strings.Contains(notes, test.wantNote) || (err != nil) != (test.wantErr != "") ||
			err != nil && (!strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), test.wantErr)) {
			t.Errorf("want %q, %q and %q; got\n%s%s%v", test.wantOut, test.wantNote, test.wantErr, out, notes, err)
		}
	}
}

func TestDumpChecksIndexes(t *testing.T) {
	dir := t.TempDir()
	first := dumpBatch(t, 0, 0, segment.Record{TimestampMs: 10})
	dumpInput(t, dir, "0.log", first, dumpBatch(t, 0, 1, segment.Record{TimestampMs: 20}))
	offsets := dumpInput(t, dir, "0.index", segment.OffsetEntry{Offset: 2, Position: int64(len(first))}.AppendTo(nil, 0))
	times := dumpInput(t, dir, "0.timeindex", segment.TimeEntry{TimestampMs: 21, Offset: 1}.AppendTo(nil, 0),
		segment.TimeEntry{TimestampMs: 30, Offset: 4}.AppendTo(nil, 0), make([]byte, 24))
	want := "Mismatches in :" + offsets + "\n  Index offset: 2, log offset: 1\n" +
		"Found timestamp mismatch in :" + times + "\n  Index timestamp: 21, log timestamp: 20\n" +
		"The following indexed offsets are not found in :" + times + "\nIndexed offset: 4, found log offset: -1\n"
	if _, notes, err := dumped(t, DumpOptions{}, times, offsets); notes != want || err != nil {
		t.Errorf("got %s%v, want %s", notes, err, want)
	}
	if _, _, err := dumped(t, DumpOptions{MaxMessageBytes: 10}, offsets); err == nil || !strings.Contains(err.Error(), "--max-message-size") {
		t.Errorf("a batch past the window: got %v", err)
	}
	if out, _, err := dumped(t, DumpOptions{IndexSanityCheck: true}, times, offsets); strings.Count(out, "passed") != 1 || err == nil || !strings.Contains(err.Error(), "byte 36, is zeros") {
		t.Errorf("the sanity check: got %s%v", out, err)
	}
}

func TestDumpEscapesOnlyForATerminal(t *testing.T) {
	const value = "é\x1b[2J\n\u009b\u202e"
	path := dumpInput(t, t.TempDir(), "0.log", dumpBatch(t, 0, 0, segment.Record{Value: []byte(value)}))
	for escape, want := range map[bool]string{false: value, true: `é\u001B[2J\n\u009B\u202E`} {
		if out, _, _ := dumped(t, DumpOptions{Payloads: true, EscapeControls: escape}, path); !strings.HasSuffix(out, " payload: "+want+"\n") {
			t.Errorf("got %q, want it to end in %q", out, want)
		}
	}
}

func TestDumpAllocatesNothingPerRecord(t *testing.T) {
	var log []byte
	for offset := range int64(3000) {
		log = append(log, dumpBatch(t, 0, offset, segment.Record{Key: []byte("k"), Value: []byte("\xffvalue")})...)
	}
	paths := []string{dumpInput(t, t.TempDir(), "0.log", log)}
	for _, options := range []DumpOptions{{Payloads: true}, {Payloads: true, JSON: true}, {Payloads: true, Kafka27: true}} {
		if allocations := testing.AllocsPerRun(1, func() { _ = Dump(t.Context(), io.Discard, io.Discard, paths, options) }); allocations > 200 {
			t.Errorf("%+v: %v allocations for 3000 records", options, allocations)
		}
	}
}

func TestDumpStopsWhenTheOutputFails(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := Dump(t.Context(), writer, io.Discard, []string{dumpInput(t, t.TempDir(), "0.log")}, DumpOptions{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func FuzzDump(f *testing.F) {
	record := segment.Record{TimestampMs: 9, Key: []byte("\x00\x01\x00\x01g"), Value: []byte("\x01\x14\x00\x00")}
	for codec := range segment.CodecZstd + 1 {
		f.Add(dumpBatch(f, codec, 0, record, record), segment.TimeEntry{TimestampMs: 9, Offset: 1}.AppendTo(nil, 0), uint8(codec)*37)
	}
	f.Add([]byte{}, segment.FormatSnapshot(make([]segment.SnapshotEntry, 1)), uint8(0x80))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, log, index []byte, flags uint8) {
		paths := []string{dumpInput(t, dir, "0.log", log)}
		for _, name := range []string{"0.index", "0.timeindex", "0.txnindex", "0.snapshot"} {
			paths = append(paths, dumpInput(t, dir, name, index))
		}
		options := DumpOptions{Payloads: true, Topic: InternalTopic(flags & 7), Values: PayloadFormat(flags & 3), Kafka27: flags&8 != 0,
			IndexSanityCheck: flags&0x10 != 0, FromOffset: int64(flags >> 5 & 1), JSON: flags&0x80 != 0}
		if flags&0x40 != 0 {
			options.Since = time.UnixMilli(10)
		}
		out, _, err := dumped(t, options, paths...)
		if err != nil && !strings.HasPrefix(err.Error(), dir) {
			t.Errorf("the error names no file: %v", err)
		}
		for line := range strings.Lines(out) {
			if options.JSON && !json.Valid([]byte(line)) {
				t.Errorf("not JSON: %s", line)
			}
		}
	})
}
