package kafka_test

import (
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
)

func TestWhatIsAppendedCanBeRead(t *testing.T) {
	client := newFake(t).client(patience)
	sized := func(valueBytes int) []kafka.Record {
		return []kafka.Record{{Key: []byte("k"), Value: make([]byte, valueBytes), ClusterID: "c1"}}
	}
	_, err := client.Append(t.Context(), orders, sized(kafka.MaxRecordBytes-20))
	wantError(t, err, nil, `"k" is too large`, "limit is 8MiB")

	const largestBytes = kafka.MaxRecordBytes - 67
	_, err = client.Append(t.Context(), orders, sized(largestBytes))
	wantNoError(t, err)
	records, _, err := readAll(t.Context(), client, orders, 0)
	if err != nil || len(records) != 1 || len(records[0].Value) != largestBytes {
		t.Errorf("read %d records, error %v", len(records), err)
	}
}
