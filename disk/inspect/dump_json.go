package inspect

import (
	"fmt"
	"unicode/utf8"

	"github.com/retaind/retaind/disk/inspect/internal/javatext"
	"github.com/retaind/retaind/disk/segment"
)

func (o *dumpOutput) quoted(label string, text []byte) {
	o.buffer = javatext.AppendJSONString(append(o.buffer, label...), text)
}

// numberOrNull prints null for Kafka's -1.
func (o *dumpOutput) numberOrNull(label string, value int64) {
	if value != -1 {
		o.number(label, value)
		return
	}
	o.text(label)
	o.text("null")
}

// prepareJSON formats once what all records of a batch share.
func (l *logDump) prepareJSON() {
	batch, isBatch := l.entry.Batch()
	leaderEpoch := int64(-1)
	if isBatch {
		leaderEpoch = int64(batch.LeaderEpoch())
	}
	prefix := dumpOutput{buffer: l.jsonPrefix[:0]}
	prefix.quoted(`{"file":`, []byte(l.file.path))
	prefix.number(`,"position":`, l.position)
	prefix.number(`,"magic":`, int64(l.entry.Format()))
	prefix.quoted(`,"codec":`, []byte(l.entry.Codec().String()))
	prefix.truth(`,"valid":`, l.valid)
	prefix.numberOrNull(`,"leader_epoch":`, leaderEpoch)
	prefix.numberOrNull(`,"producer_id":`, l.producer.ID)
	prefix.numberOrNull(`,"producer_epoch":`, int64(l.producer.Epoch))
	prefix.truth(`,"transactional":`, isBatch && batch.Transactional())
	prefix.quoted(`,"timestamp_type":`, []byte(l.timestampType()))
	l.jsonPrefix = prefix.buffer
}

func (l *logDump) recordJSON(record *segment.Record) (err error) {
	out := &l.out
	out.buffer = append(out.buffer, l.jsonPrefix...)
	out.numberOrNull(`,"timestamp_ms":`, record.TimestampMs)
	out.number(`,"offset":`, record.Offset)
	out.numberOrNull(`,"sequence":`, l.sequence(record.Offset))
	out.numberOrNull(`,"key_bytes":`, sizeOrNull(record.Key))
	out.numberOrNull(`,"value_bytes":`, sizeOrNull(record.Value))
	l.headersJSON(record)
	switch {
	case l.header.Control:
		err = l.controlJSON(record)
	case l.Payloads && l.decoder != nil:
		err = l.decoder(&l.decoded, record.Offset, record.Key, record.Value)
		if record.Value == nil {
			l.decoded.Value = l.decoded.Value[:0]
		}
		l.decodedJSON(`,"key":`, l.decoded.Key, l.decoded.KeyIsJSON)
		l.decodedJSON(`,"value":`, l.decoded.Value, l.decoded.ValueIsJSON)
	case l.Payloads:
		if err = l.payloadJSON("key", record.Key, l.Keys); err == nil {
			err = l.payloadJSON("value", record.Value, l.Values)
		}
	}
	out.text("}")
	return err
}

func (l *logDump) headersJSON(record *segment.Record) {
	l.out.text(`,"headers":[`)
	opening := `{"key":`
	for key, value := range record.Headers() {
		l.out.quoted(opening, key)
		if l.Payloads {
			_ = l.payloadJSON("value", value, PayloadUTF8) // only integers can fail
		}
		l.out.text("}")
		opening = `,{"key":`
	}
	l.out.text("]")
}

func (l *logDump) controlJSON(record *segment.Record) error {
	if err := l.control.Decode(record.Key, record.Value); err != nil {
		return err
	}
	l.out.quoted(`,"control":{"type":`, []byte(l.control.Name))
	if l.control.Marker {
		l.out.number(`,"coordinator_epoch":`, int64(l.control.CoordinatorEpoch))
	} else {
		l.decodedJSON(`,"data":`, l.control.JSON, true)
	}
	l.out.text("}")
	return nil
}

func (l *logDump) decodedJSON(label string, text []byte, isJSON bool) {
	switch l.out.text(label); {
	case len(text) == 0:
		l.out.text("null")
	case isJSON:
		l.out.buffer = append(l.out.buffer, text...)
	default:
		l.out.quoted("", text)
	}
}

// payloadJSON loses no byte: what is not UTF-8 goes in base64, under another name.
func (l *logDump) payloadJSON(name string, payload []byte, format PayloadFormat) (err error) {
	out := &l.out
	out.text(`,"`)
	out.text(name)
	if format == PayloadUTF8 && !utf8.Valid(payload) {
		out.text("_base64")
		format = PayloadBase64
	}
	switch out.text(`":`); {
	case payload == nil:
		out.text("null")
	case format == PayloadUTF8:
		out.quoted("", payload)
	case format == PayloadInt32, format == PayloadInt64:
		out.buffer, err = format.appendTo(out.buffer, payload)
	default:
		out.buffer, err = format.appendTo(append(out.buffer, '"'), payload)
		out.text(`"`)
	}
	if err != nil {
		return fmt.Errorf("its %s %w", name, err)
	}
	return nil
}
