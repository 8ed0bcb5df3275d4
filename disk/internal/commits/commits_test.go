package commits

import (
	"errors"
	"testing"
)

func TestDecode(t *testing.T) {
	const (
		key    = "\x00\x01\x00\x01g\x00\x01t\x00\x00\x00\x03"
		offset = "\x00\x00\x00\x00\x00\x00\x00\x2a"
		at     = "\x00\x00\x00\x00\x00\x00\x00\x09"
		epoch  = "\xff\xff\xff\xff"
	)
	plain := Commit{Group: "g", Topic: "t", Partition: 3, Offset: 42, CommitTimeMs: 9}
	withID := plain
	copy(withID.TopicID[:], "0123456789abcdef")
	for value, want := range map[string]Commit{
		"\x00\x01" + offset + "\x00\x00" + at + at:                                 plain,
		"\x00\x03" + offset + epoch + "\x00\x00" + at:                              plain,
		"\x00\x04" + offset + epoch + "\x01" + at + "\x01\x00\x100123456789abcdef": withID,
	} {
		if got, err := Decode([]byte(key), []byte(value)); err != nil || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", value, got, err, want)
		}
		if got, err := Decode([]byte(key), []byte(value[:12])); err == nil {
			t.Errorf("%q cut short: got %+v", value, got)
		}
	}
	if got, err := Decode([]byte(key), nil); err != nil || !got.Deleted {
		t.Errorf("a tombstone: got %+v, %v", got, err)
	}
	if _, err := Decode([]byte("\x00\x02\x00\x01g"), nil); !errors.Is(err, ErrNotCommit) {
		t.Errorf("a group's record: got %v", err)
	}
	if got, err := Decode([]byte(key), []byte("\x00\x05"+offset+epoch+"\x01"+at+"\x00")); err == nil {
		t.Errorf("an unknown version: got %+v", got)
	}
}
