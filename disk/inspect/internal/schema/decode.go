package schema

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/retaind/retaind/disk/inspect/internal/javatext"
)

// mostTags is the most tagged fields that a struct of any layout has.
const mostTags = 9

var txnStates = [...]string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence"}

// reader turns one message into JSON. After a failure the output means nothing.
type reader struct {
	kbin.Reader
	// refusal is a failure other than the end of the data.
	refusal  error
	version  int
	flexible bool
	// tooNew is set for a version past the layout's, at which Kafka reads flat records only.
	tooNew bool
	// consumerGroup is set once a group's protocol type is known to be "consumer".
	consumerGroup bool
}

// appendJSON appends the message at the start of data, and returns what follows it.
func (m *message) appendJSON(to, data []byte, version int) (json, rest []byte, err error) {
	r := reader{Reader: kbin.Reader{Src: data}, version: version, flexible: version >= m.flexibleFrom, tooNew: version > m.lastVersion}
	json = r.appendStruct(to, m.fields())
	if !r.Ok() {
		err = cmp.Or(r.refusal, errShort)
	}
	return json, r.Src, err
}

func (r *reader) fail(err error) {
	if r.Ok() {
		r.refusal = err
		r.Span(-1) // kbin has no other way to stop a reader
	}
}

var errShort = errors.New("it ends inside a field")

// length returns the length of a string, bytes or an array; negative for null.
func (r *reader) length(f *field) (length int) {
	switch {
	case r.flexible:
		length = int(r.Uvarint()) - 1
	case f.kind == kindString || f.kind == kindProtocolType:
		length = int(r.Int16())
	default:
		length = int(r.Int32())
	}
	if length < 0 && !f.nullable {
		r.fail(errors.New("a field is null that cannot be"))
	}
	return length
}

// slot is where in the output a tagged field belongs, and its bytes if it came.
type slot struct {
	field *field
	at    int
	data  []byte
}

func (r *reader) appendStruct(to []byte, fields []field) []byte {
	slots := make([]slot, 0, mostTags)
	to = append(to, '{')
	for i := range fields {
		switch f := &fields[i]; {
		case r.version < f.firstVersion || r.version > f.lastVersion:
		case f.tag != untagged:
			slots = append(slots, slot{field: f, at: len(to)})
		default:
			to = append(r.appendValue(append(to, f.label...), f), ',')
		}
	}
	if r.flexible {
		for left := r.Uvarint(); left > 0 && r.Ok(); left-- {
			tag := int(r.Uvarint())
			data := r.Span(int(r.Uvarint()))
			if i := slices.IndexFunc(slots, func(s slot) bool { return s.field.tag == tag }); i >= 0 {
				slots[i].data = data
			}
		}
	}
	// Tagged fields come last, but print in the layout's order.
	for _, s := range slices.Backward(slots) {
		if s.data != nil {
			to = r.insertTagged(to, s)
		}
	}
	if to[len(to)-1] == ',' {
		to = to[:len(to)-1]
	}
	return append(to, '}')
}

func (r *reader) insertTagged(to []byte, s slot) []byte {
	end, rest := len(to), r.Src
	r.Src = s.data
	to = r.appendValue(append(to, s.field.label...), s.field)
	if r.Src = rest; string(to[end+len(s.field.label):]) == s.field.defaultJSON {
		return to[:end]
	}
	to = append(to, ',')
	slices.Reverse(to[s.at:end])
	slices.Reverse(to[end:])
	slices.Reverse(to[s.at:])
	return to
}

func (r *reader) appendValue(to []byte, f *field) []byte {
	switch f.kind {
	case kindBool:
		return strconv.AppendBool(to, r.Bool())
	case kindInt8:
		return strconv.AppendInt(to, int64(r.Int8()), 10)
	case kindInt16:
		return strconv.AppendInt(to, int64(r.Int16()), 10)
	case kindUint16:
		return strconv.AppendInt(to, int64(r.Uint16()), 10)
	case kindInt32:
		return strconv.AppendInt(to, int64(r.Int32()), 10)
	case kindInt64:
		return strconv.AppendInt(to, r.Int64(), 10)
	case kindFloat64:
		return javatext.AppendJSONDouble(to, r.Float64())
	case kindUUID:
		return append(base64.RawURLEncoding.AppendEncode(append(to, '"'), r.Span(16)), '"')
	case kindTxnState:
		state := int(r.Int8())
		if state < 0 || state >= len(txnStates) {
			return fmt.Appendf(to, `"%d"`, state)
		}
		return strconv.AppendQuote(to, txnStates[state])
	case kindStruct:
		if f.nullable && r.Int8() <= 0 {
			return append(to, "null"...)
		}
		if r.tooNew {
			r.fail(fmt.Errorf("version %d is unknown", r.version))
		}
		return r.appendStruct(to, f.fields)
	}
	length := r.length(f)
	if length < 0 {
		return append(to, "null"...)
	}
	if f.kind != kindArray {
		return r.appendSized(to, f.kind, r.Span(length))
	}
	to = append(to, '[')
	for i := 0; i < length && r.Ok(); i++ {
		if i > 0 {
			to = append(to, ',')
		}
		to = r.appendValue(to, f.element)
	}
	return append(to, ']')
}

func (r *reader) appendSized(to []byte, of kind, data []byte) []byte {
	if of == kindProtocolType {
		r.consumerGroup = string(data) == "consumer"
	}
	if of == kindString || of == kindProtocolType {
		return javatext.AppendJSONString(to, data)
	}
	if of != kindBytes && r.consumerGroup && len(data) >= 2 {
		embedded := consumerAssignment
		if of == kindSubscription {
			embedded = consumerSubscription
		}
		if json, _, err := embedded.appendJSON(to, data[2:], int16At(data)); err == nil {
			return json
		}
	}
	return append(base64.StdEncoding.AppendEncode(append(to, '"'), data), '"')
}
