package stored

import (
	"errors"
	"testing"

	"github.com/retaind/retaind/policy/model"
)

func TestDecodeCommit(t *testing.T) {
	const (
		key    = "\x00\x01\x00\x01g\x00\x01t\x00\x00\x00\x03"
		offset = "\x00\x00\x00\x00\x00\x00\x00\x2a"
		at     = "\x00\x00\x00\x00\x00\x00\x00\x09"
		epoch  = "\xff\xff\xff\xff"
	)
	plain := commit{commitKey: commitKey{"g", model.TopicPartition{Topic: "t", Partition: 3}}, offset: 42}
	withID := plain
	copy(withID.topicID[:], "0123456789abcdef")
	for value, want := range map[string]commit{
		"\x00\x01" + offset + "\x00\x00" + at + at:                                 plain,
		"\x00\x03" + offset + epoch + "\x00\x00" + at:                              plain,
		"\x00\x04" + offset + epoch + "\x01" + at + "\x01\x00\x100123456789abcdef": withID,
	} {
		if got, err := decodeCommit([]byte(key), []byte(value)); err != nil || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", value, got, err, want)
		}
		if got, err := decodeCommit([]byte(key), []byte(value[:12])); err == nil {
			t.Errorf("%q cut short: got %+v", value, got)
		}
	}
	if got, err := decodeCommit([]byte(key), nil); err != nil || !got.deleted {
		t.Errorf("a tombstone: got %+v, %v", got, err)
	}
	if _, err := decodeCommit([]byte("\x00\x02\x00\x01g"), nil); !errors.Is(err, errNotCommit) {
		t.Errorf("a group's record: got %v", err)
	}
	if got, err := decodeCommit([]byte(key), []byte("\x00\x05"+offset+epoch+"\x01"+at+"\x00")); err == nil {
		t.Errorf("an unknown version: got %+v", got)
	}
}
