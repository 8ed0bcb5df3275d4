package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Text is what a [Decoder] made of a record. Its buffers are used again.
type Text struct {
	// Key and Value are empty where Kafka prints none.
	Key, Value []byte
	// KeyIsJSON and ValueIsJSON are false for words, such as why the record was skipped.
	KeyIsJSON, ValueIsJSON bool
}

func (t *Text) reset() { *t = Text{Key: t.Key[:0], Value: t.Value[:0]} }

// Decoder fills text from a record. As in Kafka's tool, most trouble is told
// in the text; an error is for what would end that tool.
type Decoder func(text *Text, offset int64, key, value []byte) error

const tombstone = "<DELETE>"

// Offsets is the [Decoder] for __consumer_offsets.
func Offsets(text *Text, offset int64, key, value []byte) error {
	return decodeKeyed(groupTypes[:], text, offset, key, value)
}

// Transactions is the [Decoder] for __transaction_state.
func Transactions(text *Text, offset int64, key, value []byte) error {
	return decodeKeyed(transactionTypes[:], text, offset, key, value)
}

// ShareState is the [Decoder] for __share_group_state.
func ShareState(text *Text, offset int64, key, value []byte) error {
	return decodeKeyed(shareTypes[:], text, offset, key, value)
}

func decodeKeyed(types []keyedType, text *Text, offset int64, key, value []byte) error {
	text.reset()
	if key == nil {
		return errors.New("it has no key, so it is not of the decoder's topic; leave the decoder flag out")
	}
	skip := func(reason string) error {
		text.reset()
		text.Key = fmt.Appendf(text.Key, "Error at offset %d, skipping. %s", offset, reason)
		return nil
	}
	if len(key) < 2 {
		return skip("Could not read version from key's buffer.")
	}
	number := int16At(key)
	if number < 0 || number >= len(types) || types[number].key == nil {
		text.Key = fmt.Appendf(text.Key, "Unknown record type %d at offset %d, skipping.", number, offset)
		return nil
	}
	const unreadable = "Could not read record with version %d from %s's buffer due to: %v."
	var err error
	if text.Key, err = appendWrapped(text.Key, `{"type":"`, types[number].key, key); err != nil {
		return skip(fmt.Sprintf(unreadable, number, "key", err))
	}
	text.KeyIsJSON = true
	switch {
	case value == nil:
		text.Value = append(text.Value, tombstone...)
		return nil
	case len(value) < 2:
		return skip("Could not read version from value's buffer.")
	case int16At(value) < 0 || int16At(value) > types[number].value.lastVersion:
		return skip(fmt.Sprintf("Found an unknown record version %d for %d type", int16At(value), number))
	}
	if text.Value, err = appendWrapped(text.Value, `{"version":"`, types[number].value, value); err != nil {
		return skip(fmt.Sprintf(unreadable, int16At(value), "value", err))
	}
	text.ValueIsJSON = true
	return nil
}

func appendWrapped(to []byte, opening string, m *message, data []byte) ([]byte, error) {
	to = strconv.AppendInt(append(to, opening...), int64(int16At(data)), 10)
	to, _, err := m.appendJSON(append(to, `","data":`...), data[2:], int16At(data))
	return append(to, '}'), err
}

func int16At(data []byte) int { return int(int16(binary.BigEndian.Uint16(data))) }

// Metadata is the [Decoder] for __cluster_metadata and its snapshots.
func Metadata(text *Text, offset int64, _, value []byte) error {
	text.reset()
	problem := ""
	if text.Value, problem = appendMetadata(text.Value, value); problem != "" {
		text.Value = fmt.Appendf(text.Value[:0], "Error at %d, skipping. %s", offset, problem)
	}
	text.ValueIsJSON = problem == ""
	return nil
}

func appendMetadata(to, value []byte) (json []byte, problem string) {
	frame, problem := readFrame(value)
	if problem != "" {
		return to, problem
	}
	if frame.number >= len(metadataTypes) || metadataTypes[frame.number].value == nil {
		return to, frame.unknown()
	}
	known := metadataTypes[frame.number]
	to = append(append(append(to, `{"type":"`...), known.name...), `_RECORD","version":`...)
	to = append(strconv.AppendInt(to, int64(frame.version), 10), `,"data":`...)
	to, problem = frame.appendJSON(to, known.value)
	return append(to, '}'), problem
}

// frame is a value of the metadata log, or of the tiered storage's.
type frame struct {
	number, version int
	body            []byte
}

// readFrame words a problem as Kafka does.
func readFrame(value []byte) (f frame, problem string) {
	r := kbin.Reader{Src: value}
	var numbers [3]int
	for i, name := range [...]string{"frame version", "type", "version"} {
		numbers[i] = int(r.Uvarint())
		switch {
		case !r.Ok():
			return f, "Error while reading " + name
		case numbers[i] > math.MaxInt16:
			return f, "Value for " + name + " was too large."
		case numbers[0] == 0:
			return f, "Could not deserialize metadata record with frame version 0. " +
				"Note that upgrades from the preview release of KRaft in 2.8 to newer versions are not supported."
		case numbers[0] != 1:
			return f, fmt.Sprintf("Could not deserialize metadata record due to unknown frame version %d(only frame version 1 is supported)", numbers[0])
		}
	}
	return frame{numbers[1], numbers[2], r.Src}, ""
}

func (f frame) unknown() string {
	return fmt.Sprintf("org.apache.kafka.common.errors.UnsupportedVersionException: Unknown metadata id %d", f.number)
}

func (f frame) appendJSON(to []byte, m *message) (json []byte, problem string) {
	json, rest, err := m.appendJSON(to, f.body, f.version)
	if err != nil {
		problem = fmt.Sprintf("Failed to deserialize record with type %d", f.number)
	} else if len(rest) > 0 {
		problem = fmt.Sprintf("Found %d byte(s) of garbage after %d", len(rest), f.number)
	}
	return json, problem
}

// Control is a control record.
type Control struct {
	Type int
	Name string
	// Marker is set for the end of a transaction, which has a CoordinatorEpoch.
	Marker           bool
	CoordinatorEpoch int32
	// JSON holds one of KRaft's records, and Label is Kafka's heading for it.
	Label string
	JSON  []byte
}

// Decode reads a control record into c, whose buffer it uses again.
func (c *Control) Decode(key, value []byte) (err error) {
	if len(key) < 4 {
		return errors.New("its key is too short for a control record")
	}
	*c = Control{Type: int16At(key[2:]), Name: "UNKNOWN", JSON: c.JSON[:0]}
	if c.Type < 0 || c.Type >= len(controlTypes) {
		return nil
	}
	known := controlTypes[c.Type]
	c.Name, c.Label, c.Marker = known.name, known.label, known.value == nil
	switch {
	case len(value) < 2 || c.Marker && len(value) < 6:
		err = errShort
	case c.Marker:
		c.CoordinatorEpoch = int32(binary.BigEndian.Uint32(value[2:]))
	default:
		c.JSON, _, err = known.value.appendJSON(c.JSON, value, int16At(value))
	}
	if err != nil {
		return fmt.Errorf("the value of a %s record: %w", c.Name, err)
	}
	return nil
}
