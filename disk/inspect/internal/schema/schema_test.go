package schema

import (
	"encoding/json"
	"strings"
	"testing"
)

const (
	topicID = "0123456789abcdef"
	zero64  = "\x00\x00\x00\x00\x00\x00\x00\x00"
	one32   = "\x00\x00\x00\x01"

	offsetKey   = "\x00\x01\x00\x01g\x00\x01t" + one32
	offsetValue = "\x00\x03" + zero64 + one32 + "\x00\x01m" + zero64
	// Tags 0 (isr), 1 (leader, at its default) and 8 (directories), and one that is unknown.
	partitionChange = "\x01\x05\x02" + one32 + topicID + "\x04\x00\x05\x02" + one32 + "\x01\x04\xff\xff\xff\xfe\x08\x01\x01\x30\x01x"
)

var decoders = []Decoder{Offsets, Offsets27, Transactions, Transactions27, Metadata, RemoteMetadata, ShareState}

func TestDecoders(t *testing.T) {
	for _, test := range []struct {
		decode                         Decoder
		key, value, wantKey, wantValue string
	}{
		{Offsets, offsetKey, offsetValue, `{"type":"1","data":{"group":"g","topic":"t","partition":1}}`,
			`{"version":"3","data":{"offset":0,"leaderEpoch":1,"metadata":"m","commitTimestamp":0}}`},
		{Offsets27, offsetKey, offsetValue, "offset_commit::group=g,partition=t-1", "offset=0,metadata=m"},
		{Offsets, "\x00\x63", "", "Unknown record type 99 at offset 7, skipping.", ""},
		{Offsets, offsetKey, offsetValue[:9],
			"Error at offset 7, skipping. Could not read record with version 3 from value's buffer due to: it ends inside a field.", ""},
		{Metadata, "", partitionChange, "",
			`{"type":"PARTITION_CHANGE_RECORD","version":2,"data":{"partitionId":1,"topicId":"MDEyMzQ1Njc4OWFiY2RlZg","isr":[1],"directories":[]}}`},
		{Metadata, "", "\x01\x05\x02\x00", "", "Error at 7, skipping. Failed to deserialize record with type 5"},
	} {
		var text Text
		if err := test.decode(&text, 7, []byte(test.key), []byte(test.value)); err != nil || string(text.Key) != test.wantKey || string(text.Value) != test.wantValue {
			t.Errorf("got %s %s, %v\nwant %s %s", text.Key, text.Value, err, test.wantKey, test.wantValue)
		}
	}
}

// Zeros and ones read as short or empty fields, so they reach into every layout.
func TestEveryLayoutParsesAndGivesJSON(t *testing.T) {
	for number := range byte(32) {
		for _, filler := range []string{"\x00", "\x01", "\x02"} {
			body := strings.Repeat(filler, 600)
			checkDecoders(t, append([]byte{0, number}, strings.Repeat("\x00", 30)...), []byte("\x00\x00"+body))
			checkDecoders(t, append([]byte{0, 0, 0, number}, body...), append([]byte{1, number, 0}, body...))
		}
	}
}

func checkDecoders(t *testing.T, key, value []byte) {
	t.Helper()
	for _, decode := range decoders {
		var text Text
		if err := decode(&text, 0, key, value); err == nil && (text.KeyIsJSON && !json.Valid(text.Key) || text.ValueIsJSON && !json.Valid(text.Value)) {
			t.Errorf("not JSON: %s %s", text.Key, text.Value)
		}
	}
	var control Control
	if err := control.Decode(key, value); err == nil && control.Label != "" && !json.Valid(control.JSON) {
		t.Errorf("not JSON: %s", control.JSON)
	}
}

func TestDecodingDoesNotAllocate(t *testing.T) {
	var text Text
	key, value, change := []byte(offsetKey), []byte(offsetValue), []byte(partitionChange)
	if allocations := testing.AllocsPerRun(10, func() { _, _ = Offsets(&text, 0, key, value), Metadata(&text, 0, nil, change) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzDecoders(f *testing.F) {
	f.Add([]byte(offsetKey), []byte(offsetValue))
	f.Add([]byte("\x00\x00\x00\x02"), []byte(partitionChange))
	f.Add([]byte("\x00\x02\x00\x01g"), []byte("\x00\x00\x00\x08consumer"+one32+"\xff\xff\xff\xff"+one32+zero64+zero64+zero64))
	f.Fuzz(checkDecoders)
}
