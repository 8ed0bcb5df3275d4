package survey

import (
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/disk/segment"
)

func TestRescueSeesOnlyThisClustersPins(t *testing.T) {
	theirs := []kmsg.Header{{Key: kafka.ClusterHeader, Value: []byte("c2")}}
	records := []kmsg.Record{
		{Key: []byte("pin/orders/ours"), Value: []byte(`{"version":1,"body":{"name":"ours"}}`)},
		{Key: []byte("pin/orders/ours"), Headers: theirs},
		{Key: []byte("pin/orders/theirs"), Value: []byte(`{"version":1,"body":{"name":"theirs"}}`), Headers: theirs},
		{Key: []byte("stray-key"), Value: []byte("hello")},
	}
	batch := kmsg.RecordBatch{Magic: 2, NumRecords: int32(len(records))}
	for index, record := range records {
		record.OffsetDelta = int32(index)
		body := record.AppendTo(nil)[1:] // without its length of 0
		batch.Records = append(binary.AppendVarint(batch.Records, int64(len(body))), body...)
	}
	pins, err := DecodePins("c1", func(yield func(*segment.Record) bool) {
		var reader segment.RecordReader
		reader.Reset(batch.AppendTo(nil), kafka.MaxRecordBytes)
		for record := reader.Next(); record != nil; record = reader.Next() {
			if !yield(record) {
				return
			}
		}
	})
	if err != nil || len(pins) != 1 || pins[0].Name != "ours" {
		t.Errorf("pins %+v, error %v", pins, err)
	}
}
