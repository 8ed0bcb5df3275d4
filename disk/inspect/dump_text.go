package inspect

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/retaind/retaind/disk/inspect/internal/javatext"
	"github.com/retaind/retaind/disk/segment"
)

// leaderChangeType is the one control record besides the markers that Kafka 2.7 knows, by another name.
const leaderChangeType = 2

func (l *logDump) timestampType() string {
	switch {
	case l.entry.Format() == 0:
		return "NoTimestampType"
	case l.entry.LogAppendTime():
		return "LogAppendTime"
	}
	return "CreateTime"
}

func (l *logDump) timestampText(timestampMs int64) {
	l.out.text(" ")
	l.out.text(l.timestampType())
	l.out.number(": ", timestampMs)
}

func (l *logDump) batchText() {
	out := &l.out
	if batch, ok := l.entry.Batch(); ok {
		out.number("baseOffset: ", l.header.BaseOffset)
		out.number(" lastOffset: ", l.header.LastOffset)
		out.number(" count: ", int64(batch.RecordCount()))
		out.number(" baseSequence: ", int64(l.producer.BaseSequence))
		out.number(" lastSequence: ", l.sequence(l.header.LastOffset))
		out.number(" producerId: ", l.producer.ID)
		out.number(" producerEpoch: ", int64(l.producer.Epoch))
		out.number(" partitionLeaderEpoch: ", int64(batch.LeaderEpoch()))
		out.truth(" isTransactional: ", batch.Transactional())
		out.truth(" isControl: ", l.header.Control)
		if !l.Kafka27 {
			out.text(" deleteHorizonMs: ")
			l.optionalText(batch.DeleteHorizonMs())
		}
	} else {
		out.number("offset: ", l.header.LastOffset)
	}
	out.number(" position: ", l.position)
	l.timestampText(l.header.MaxTimestampMs)
	out.number(" size: ", l.header.SizeBytes)
	out.number(" magic: ", int64(l.entry.Format()))
	out.text(" compresscodec: ")
	for _, letter := range []byte(l.entry.Codec().String()) {
		if l.Kafka27 && letter >= 'a' {
			letter -= 'a' - 'A'
		}
		out.buffer = append(out.buffer, letter)
	}
	out.number(" crc: ", int64(l.crc))
	out.truth(" isvalid: ", l.valid)
	out.endLine()
}

// optionalText prints Java's OptionalLong, or for Kafka 2.7 Scala's Option.
func (d *dumper) optionalText(value int64, present bool) {
	switch {
	case present && d.Kafka27:
		d.out.number("Some(", value)
		d.out.text(")")
	case present:
		d.out.number("OptionalLong[", value)
		d.out.text("]")
	case d.Kafka27:
		d.out.text("None")
	default:
		d.out.text("OptionalLong.empty")
	}
}

func (l *logDump) recordText(record *segment.Record) error {
	if !l.SkipRecordMetadata {
		l.metadataText(record)
		if l.header.Control {
			return l.controlText(record)
		}
	}
	if !l.Payloads || l.header.Control {
		return nil
	}
	key, value, keys, values := record.Key, record.Value, l.Keys, l.Values
	if l.decoder != nil {
		if err := l.decoder(&l.decoded, record.Offset, key, value); err != nil {
			return err
		}
		key, value, keys, values = nilIfEmpty(l.decoded.Key), nilIfEmpty(l.decoded.Value), PayloadUTF8, PayloadUTF8
	}
	if l.SkipRecordMetadata && (key != nil || value != nil) {
		l.out.text("|")
	}
	if err := l.payloadText(" key: ", key, keys); err != nil {
		return fmt.Errorf("its key %w", err)
	}
	if err := l.payloadText(" payload: ", value, values); err != nil {
		return fmt.Errorf("its value %w", err)
	}
	return nil
}

func nilIfEmpty(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	return text
}

func sizeOrNull(payload []byte) int64 {
	if payload == nil {
		return -1
	}
	return int64(len(payload))
}

func (l *logDump) metadataText(record *segment.Record) {
	out := &l.out
	out.number("| offset: ", record.Offset)
	l.timestampText(record.TimestampMs)
	if l.Kafka27 {
		out.number(" keysize: ", sizeOrNull(record.Key))
		out.number(" valuesize: ", sizeOrNull(record.Value))
	} else {
		out.number(" keySize: ", sizeOrNull(record.Key))
		out.number(" valueSize: ", sizeOrNull(record.Value))
	}
	if message := l.records.Message(); message != nil {
		stored, computed := message.Checksums()
		if l.Kafka27 {
			out.number(" crc: ", int64(stored))
			out.truth(" isvalid: ", stored == computed)
		} else {
			out.truth(" isValid: ", stored == computed)
			out.number(" crc: ", int64(stored))
		}
		return
	}
	out.number(" sequence: ", l.sequence(record.Offset))
	out.text(" headerKeys: [")
	separator := ""
	for key := range record.Headers() {
		out.buffer = javatext.AppendUTF8(append(out.buffer, separator...), key)
		separator = ","
	}
	out.text("]")
}

func (l *logDump) controlText(record *segment.Record) error {
	control := &l.control
	if err := control.Decode(record.Key, record.Value); err != nil {
		return err
	}
	switch {
	case control.Marker:
		l.out.text(" endTxnMarker: ")
		l.out.text(control.Name)
		l.out.number(" coordinatorEpoch: ", int64(control.CoordinatorEpoch))
	case l.Kafka27 && control.Type == leaderChangeType:
		l.out.text(" controlType: QUORUM_REASSIGNMENT(2)")
	case l.Kafka27 || control.Label == "":
		l.out.text(fmt.Sprintf(" controlType: UNKNOWN(%d)", control.Type))
	default:
		l.out.text(fmt.Sprintf(" %s %s", control.Label, control.JSON))
	}
	return nil
}

func (l *logDump) payloadText(label string, payload []byte, format PayloadFormat) (err error) {
	if payload != nil {
		l.out.buffer, err = format.appendTo(append(l.out.buffer, label...), payload)
	}
	return err
}

func (f PayloadFormat) appendTo(to, payload []byte) ([]byte, error) {
	switch {
	case f == PayloadInt32 && len(payload) < 4, f == PayloadInt64 && len(payload) < 8:
		return to, fmt.Errorf("has %d bytes, too few for the integer; choose another decoder, such as hex", len(payload))
	case f == PayloadInt32:
		return strconv.AppendInt(to, int64(int32(binary.BigEndian.Uint32(payload))), 10), nil
	case f == PayloadInt64:
		return strconv.AppendInt(to, int64(binary.BigEndian.Uint64(payload)), 10), nil
	case f == PayloadHex:
		return hex.AppendEncode(to, payload), nil
	case f == PayloadBase64:
		return base64.StdEncoding.AppendEncode(to, payload), nil
	}
	return javatext.AppendUTF8(to, payload), nil
}
