package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/retaind/retaind/disk/inspect/internal/schema"
	"github.com/retaind/retaind/disk/segment"
)

const (
	defaultMaxMessageBytes = 5 << 20
	// dumpLimitBytes is Kafka's default for the largest request, which no batch can exceed.
	dumpLimitBytes = 100 << 20
)

// DumpOptions say what [Dump] prints. The zero value is kafka-dump-log with no flags.
type DumpOptions struct {
	// Records adds a line for each record. Payloads implies it, and adds keys and values.
	Records, Payloads bool
	// SkipRecordMetadata leaves only key and value on a record's line.
	SkipRecordMetadata bool
	// Topic decodes the payloads of an internal topic, in place of Keys and Values.
	Topic        InternalTopic
	Keys, Values PayloadFormat

	// MaxBytes, if set, ends each log at the last whole batch within that many bytes.
	MaxBytes *int64
	// MaxMessageBytes is the largest batch that an offset index may point at;
	// 0 means 5 MiB. Above 100 MiB it also raises the limit on any batch or record.
	MaxMessageBytes int64
	// IndexSanityCheck checks an index by itself, and VerifyIndexOnly against its log. Neither prints entries.
	IndexSanityCheck, VerifyIndexOnly bool

	// FromOffset, ToOffset and Since select records of logs. ToOffset, if set, is exclusive.
	FromOffset int64
	ToOffset   *int64
	Since      time.Time

	// JSON prints an object for each record or entry, and nothing else.
	JSON bool
	// Kafka27 prints as the tool of Kafka 2.7.1 does, not that of 4.4.0.
	Kafka27 bool
	// EscapeControls makes the output safe for a terminal.
	EscapeControls bool
}

// InternalTopic names a topic whose records Kafka itself writes.
type InternalTopic uint8

// The topics that [Dump] can decode.
const (
	NoInternalTopic InternalTopic = iota
	ConsumerOffsets
	TransactionState
	ClusterMetadata
	RemoteLogMetadata
	ShareGroupState
)

// PayloadFormat is how a key or a value is printed.
type PayloadFormat uint8

// The formats. The integers are big-endian, and ignore any further bytes.
const (
	PayloadUTF8 PayloadFormat = iota
	PayloadInt32
	PayloadInt64
	PayloadHex
	PayloadBase64
)

// dumper is the state of one [Dump].
type dumper struct {
	DumpOptions
	ctx         context.Context
	out         dumpOutput
	notes       dumpNotes
	limitBytes  int64
	decoder     schema.Decoder
	failedFiles []error

	records segment.RecordReader
	decoded schema.Text
	control schema.Control
}

// Dump prints Kafka's files to out as kafka-dump-log does; a directory stands
// for the logs below it. Findings that do not stop the reading, such as a wrong
// checksum or a torn end, go to notes. A file that cannot be read to its end
// does not stop the others: the error has a line for each.
func Dump(ctx context.Context, out, notes io.Writer, paths []string, options DumpOptions) error {
	d := &dumper{DumpOptions: options, ctx: ctx, decoder: options.topicDecoder()}
	d.out = dumpOutput{to: out, escape: options.EscapeControls}
	d.notes = dumpNotes{to: notes, out: &d.out}
	d.Records = d.Records || d.Payloads || d.JSON
	if d.MaxMessageBytes == 0 {
		d.MaxMessageBytes = defaultMaxMessageBytes
	}
	d.limitBytes = max(dumpLimitBytes, d.MaxMessageBytes)

	for _, path := range paths {
		if d.stopped() == nil {
			d.dumpPath(path)
		}
	}
	d.notes.flushFindings()
	return errors.Join(append(d.failedFiles, d.stopped())...)
}

// keep notes why a file could not be read, unless the whole dump has stopped.
func (d *dumper) keep(err error) {
	if err != nil && d.stopped() == nil {
		d.failedFiles = append(d.failedFiles, err)
	}
}

// stopped returns the reason why nothing more should be read.
func (d *dumper) stopped() error {
	if d.out.err != nil {
		return fmt.Errorf("write the output: %w", d.out.err)
	}
	if err := d.ctx.Err(); err != nil {
		return fmt.Errorf("stopped before the end: %w", err)
	}
	return nil
}

func (o DumpOptions) topicDecoder() schema.Decoder {
	decoders := map[InternalTopic]schema.Decoder{
		ConsumerOffsets:   schema.Offsets,
		TransactionState:  schema.Transactions,
		ClusterMetadata:   schema.Metadata,
		RemoteLogMetadata: schema.RemoteMetadata,
		ShareGroupState:   schema.ShareState,
	}
	if o.Kafka27 {
		decoders[ConsumerOffsets], decoders[TransactionState] = schema.Offsets27, schema.Transactions27
	}
	return decoders[o.Topic]
}
