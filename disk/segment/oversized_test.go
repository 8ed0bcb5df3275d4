package segment_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/segment"
)

func TestOversizedRecordIsOutlinedAndTheNextOneRead(t *testing.T) {
	const limitBytes = 4096
	large := make([]byte, 300_000)
	header := []kmsg.Header{{Key: "h", Value: []byte("v")}}
	var plain []byte
	records := []kmsg.Record{
		{Key: []byte("value"), Value: large, Headers: header},
		{Key: large, Headers: header},
		{Key: []byte("header"), Headers: []kmsg.Header{{Key: "h", Value: large}}},
		{Key: []byte("small"), Value: []byte("x")},
	}
	for index, record := range records {
		record.OffsetDelta = int32(index)
		body := record.AppendTo(nil)[1:] // without its length of 0
		plain = append(binary.AppendVarint(plain, int64(len(body))), body...)
	}
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	if _, err := writer.Write(plain); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	read := func(codec segment.Codec, payload []byte) (seen []string, err error) {
		batch := kmsg.RecordBatch{FirstOffset: 10, Magic: 2, Attributes: int16(codec), NumRecords: int32(len(records)), Records: payload}
		var reader segment.RecordReader
		reader.Reset(batch.AppendTo(nil), limitBytes)
		for record, oversizedBytes := reader.NextOrOutline(); record != nil; record, oversizedBytes = reader.NextOrOutline() {
			line := fmt.Sprint(record.Offset, len(record.Key), len(record.Value), oversizedBytes > len(large))
			for key, value := range record.Headers() {
				line += fmt.Sprintf(" %s=%s", key, value)
			}
			seen = append(seen, line)
		}
		return seen, reader.Err()
	}
	want := []string{"10 5 0 true h=v", "11 1024 0 true h=v", "12 6 0 true", "13 5 1 false"}
	for codec, payload := range map[segment.Codec][]byte{segment.CodecNone: plain, segment.CodecGzip: zipped.Bytes()} {
		if seen, err := read(codec, payload); err != nil || !slices.Equal(seen, want) {
			t.Errorf("%s: read %q (error %v), want %q", codec, seen, err, want)
		}
		for _, keptBytes := range []int{3, 5, 20, len(payload) / 2} {
			if _, err := read(codec, payload[:keptBytes]); err == nil {
				t.Errorf("%s: the first %d bytes pass for the batch", codec, keptBytes)
			}
		}
	}
}
