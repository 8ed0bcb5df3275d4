package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/retaind/retaind/policy/model"
)

var be = binary.BigEndian

func TestNames(t *testing.T) {
	for text, want := range map[string]Name{
		"00000000000000000042.log":            {42, LogExt, ""},
		"09223372036854775807.timeindex.swap": {1<<63 - 1, TimeIndexExt, SwapSuffix},
		"00000000000000000000.index.deleted":  {0, OffsetIndexExt, DeletedSuffix},
	} {
		if got, ok := ParseName(text); !ok || got != want || got.String() != text {
			t.Errorf("%s: got %+v", text, got)
		}
	}
	for _, text := range []string{"42.log", "99999999999999999999.log", "+0000000000000000042.log", "00000000000000000042", "leader-epoch-checkpoint"} {
		if got, ok := ParseName(text); ok {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

// entry makes a batch of sizeBytes at offset 7, with the given bytes from the magic on.
func entry(sizeBytes int, fromMagic ...byte) []byte {
	data := make([]byte, sizeBytes)
	be.PutUint64(data, 7)
	be.PutUint32(data[8:], uint32(sizeBytes-12))
	copy(data[16:], fromMagic)
	return data
}

func headerOf(data []byte) (Header, error) {
	return NewHeaderReader(bytes.NewReader(data), int64(len(data))).At(0)
}

func TestHeaders(t *testing.T) {
	marker := entry(78, 2, 0, 0, 0, 9, 0, 0x30, 0, 0, 0, 2)
	marker[42], marker[60] = 99, 1
	for name, test := range map[string]struct {
		data []byte
		want Header
	}{
		"v0":            {entry(26, 0), Header{BaseOffset: 7, LastOffset: 7, SizeBytes: 26, MaxTimestampMs: NoTimestamp}},
		"v1 compressed": {entry(40, 1, 2, 0, 0, 0, 0, 0, 0, 0, 99), Header{BaseOffset: -1, LastOffset: 7, SizeBytes: 40, MaxTimestampMs: 99}},
		"v2 emptied":    {entry(61, 2), Header{BaseOffset: 7, LastOffset: 7, SizeBytes: 61, Empty: true}},
		"v2 control":    {marker, Header{BaseOffset: 7, LastOffset: 9, SizeBytes: 78, MaxTimestampMs: 99, CRC: 9, Control: true}},
	} {
		if got, err := headerOf(test.data); err != nil || got != test.want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		for cut := range test.data {
			if _, err := headerOf(test.data[:cut]); !errors.Is(err, io.EOF) {
				t.Errorf("%s cut to %d bytes: got %v", name, cut, err)
			}
			shrunk := NewHeaderReader(bytes.NewReader(test.data[:min(cut, 25)]), int64(len(test.data)))
			if _, err := shrunk.At(0); !errors.Is(err, io.EOF) {
				t.Errorf("%s shrunk while read: got %v", name, err)
			}
		}
	}
	for name, data := range map[string][]byte{"format": entry(70, 3), "length": entry(40, 2), "offsets": entry(70, 2, 0, 0, 0, 0, 0, 0, 0xff)} {
		var corrupt *CorruptError
		if _, err := headerOf(data); !errors.As(err, &corrupt) || !strings.Contains(err.Error(), name) {
			t.Errorf("bad %s: got %v", name, err)
		}
	}
}

func indexOf(data []byte) Index {
	return Index{File: bytes.NewReader(data), SizeBytes: int64(len(data)), BaseOffset: 1000}
}

func TestIndexesOfEverySize(t *testing.T) {
	var offsets, times []byte
	for entries := range int64(40) {
		for _, padding := range [][]byte{nil, make([]byte, 24), make([]byte, 2400)} {
			for target := range 10*entries + 15 {
				nth := min(target/10, entries)
				got, err := OffsetIndex(indexOf(append(offsets, padding...))).Lookup(1000 + target)
				if want := (OffsetEntry{1000 + 10*nth, 5000 * nth}); err != nil || got != want {
					t.Fatalf("%d entries, offset %d: got %+v, %v", entries, target, got, err)
				}
			}
			want := TimeEntry{entries, 1000 + 10*entries}
			if entries == 0 {
				want.TimestampMs = NoTimestamp
			}
			index := TimeIndex(indexOf(append(times, padding...)))
			if got, err := index.LastEntry(); err != nil || got != want {
				t.Fatalf("last of %d entries: got %+v, %v", entries, got, err)
			}
			if padding != nil {
				want = TimeEntry{0, 1000}
			}
			if got, padded, err := index.LastSlot(); err != nil || got != want || padded != (padding != nil) {
				t.Fatalf("last slot after %d entries: got %+v, %t, %v", entries, got, padded, err)
			}
		}
		next := uint32(entries + 1)
		offsets = be.AppendUint32(be.AppendUint32(offsets, 10*next), 5000*next)
		times = be.AppendUint32(be.AppendUint64(times, uint64(next)), 10*next)
	}
}

func TestCheckpoint(t *testing.T) {
	want := map[model.TopicPartition]int64{{Topic: "a-b", Partition: 1}: 5, {Topic: "c"}: 1 << 40}
	for _, text := range []string{"0\n2\na-b 1 5\nc 0 1099511627776\n", "0\r\n2\r\na-b 1 5\r\nc 0 1099511627776"} {
		if got, err := ParseCheckpoint([]byte(text)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, line := range map[string]string{"1\n0\n": "line 1", "\x00\x00": "line 1", "0\n": "line 2", "0\n2\na 0 1\n": "line 2", "0\n1\na 0\n": "line 3"} {
		if _, err := ParseCheckpoint([]byte(text)); err == nil || !strings.Contains(err.Error(), line) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestPartitionMetadata(t *testing.T) {
	if id, err := ParsePartitionMetadata([]byte("version: 0\ntopic_id: q1Sh-9_ISia_zwGINzRvyQ")); err != nil || id != "q1Sh-9_ISia_zwGINzRvyQ" {
		t.Errorf("got %q, %v", id, err)
	}
	for _, text := range []string{"version: 0\n", "version: 1\ntopic_id: q1Sh-9_ISia_zwGINzRvyQ", "version: 0\ntopic_id: q1Sh"} {
		if id, err := ParsePartitionMetadata([]byte(text)); err == nil {
			t.Errorf("%q: got %q", text, id)
		}
	}
}

func FuzzReaders(f *testing.F) {
	f.Add(append(entry(26, 0), entry(70, 2)...))
	f.Add([]byte("0\n1\na 0 1\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		headers := NewHeaderReader(bytes.NewReader(data), int64(len(data)))
		for position := int64(0); ; {
			header, err := headers.At(position)
			if err != nil {
				break
			}
			if position += header.SizeBytes; header.SizeBytes < 26 || position > int64(len(data)) {
				t.Fatalf("%+v does not fit", header)
			}
		}
		if entry, err := OffsetIndex(indexOf(data)).Lookup(2000); err != nil || entry.Offset > 2000 || entry.Position < 0 {
			t.Fatalf("lookup gave %+v, %v", entry, err)
		}
		_, _ = TimeIndex(indexOf(data)).LastEntry()
		_, _ = ParseCheckpoint(data)
		_, _ = ParsePartitionMetadata(data)
		_, _ = ParseName(string(data))
	})
}
