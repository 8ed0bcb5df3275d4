package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/retaind/retaind/policy/model"
)

var (
	topicLetters = regexp.MustCompile(`^[\w.-]+$`)

	errHalfWritten = errors.New("it ends too soon, and may be half written")
	errNotOffsets  = errors.New(`expected {"TOPIC": {"PARTITION": NEXT_OFFSET}}`)
)

// parseOffsets reads {"TOPIC": {"PARTITION": NEXT_OFFSET}}. It goes token by token, since
// json.Unmarshal would let a repeated key replace a lower offset, and take null for 0.
func parseOffsets(text []byte) (Offsets, error) {
	p := offsetsParser{Decoder: json.NewDecoder(bytes.NewReader(text)), offsets: Offsets{}}
	p.UseNumber()
	err := p.object(p.topic)
	if err == nil && len(bytes.TrimSpace(text[p.InputOffset():])) > 0 {
		err = errors.New("something follows the closing brace")
	}
	switch {
	case err == nil:
		return p.offsets, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errHalfWritten
	case errors.As(err, new(*json.SyntaxError)):
		err = errors.New("this is not JSON")
	}
	return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:p.InputOffset()], []byte("\n")), err)
}

type offsetsParser struct {
	*json.Decoder
	offsets Offsets
}

func (p offsetsParser) object(readValue func(key string) error) error {
	opening, err := p.Token()
	if err == nil && opening != json.Delim('{') {
		return errNotOffsets
	}
	for err == nil {
		var token json.Token
		token, err = p.Token()
		key, isKey := token.(string)
		if !isKey {
			return err // or the closing brace
		}
		err = readValue(key)
	}
	return err
}

func (p offsetsParser) topic(name string) error {
	if !isTopicName(name) {
		return fmt.Errorf("%w, and a key is no topic's name", errNotOffsets)
	}
	return p.object(func(partition string) error { return p.partition(name, partition) })
}

func (p offsetsParser) partition(topic, key string) error {
	id, err := strconv.ParseUint(key, 10, 31)
	if err != nil {
		return fmt.Errorf("%w, and a key is no partition's number", errNotOffsets)
	}
	token, err := p.Token()
	if err != nil {
		return err
	}
	// Some tools quote a number, to keep all its digits.
	digits, _ := token.(string)
	if number, isNumber := token.(json.Number); isNumber {
		digits = string(number)
	}
	offset, err := strconv.ParseInt(digits, 10, 64)
	partition := model.TopicPartition{Topic: topic, Partition: int32(id)}
	switch _, isRepeated := p.offsets[partition]; {
	case err != nil || offset < -1:
		return fmt.Errorf("the offset of partition %d is not a whole number in plain digits, or -1 for none", id)
	case isRepeated:
		return fmt.Errorf("partition %d is given twice", id)
	case len(p.offsets) == MaxPartitions:
		return errTooManyPartitions
	}
	p.offsets[partition] = offset
	return nil
}

func isTopicName(name string) bool {
	const maxBytes = 249
	return len(name) <= maxBytes && topicLetters.MatchString(name)
}
