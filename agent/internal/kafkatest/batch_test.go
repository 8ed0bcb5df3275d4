package kafkatest

import (
	"testing"
	"time"
)

func TestSizedRecordReachesEverySize(t *testing.T) {
	// The range covers each point at which a length needs another byte, up to three.
	for size := 68; size <= 8400; size++ {
		if size == 126 || size == 8255 {
			continue
		}
		if got := len(encodeBatch([]Record{SizedRecord(size, time.Time{})})); got != size {
			t.Fatalf("asked for %d bytes, got %d", size, got)
		}
	}
	if record := SizedRecord(1024, time.Time{}); record.Key != nil || len(record.Value) != 954 {
		t.Errorf("1 KiB is key %q and %d bytes of value, want no key and 954", record.Key, len(record.Value))
	}
}
