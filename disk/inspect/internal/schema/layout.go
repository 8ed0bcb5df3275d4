// Package schema prints the records of Kafka's internal topics, and control
// records, as Kafka's dump tool does.
//
// A layout lists a record's fields in order, each as name:type, where a type is
// a word of kindNames, [type] for an array or {fields} for a struct. After the
// type may come, in this order:
//
//	?      it can be null
//	@N     it exists from version N on; @N-M, up to version M
//	#N     it is tagged field N
//	=JSON  a tagged field's default, if that is not zero or empty
package schema

import (
	"math"
	"strconv"
	"strings"
	"sync"
)

type kind uint8

const (
	kindBool kind = iota
	kindInt8
	kindInt16
	kindUint16
	kindInt32
	kindInt64
	kindFloat64
	kindUUID
	kindString
	kindBytes
	kindTxnState     // an int8, printed by name
	kindProtocolType // a string that says whether the next two kinds can be decoded
	kindSubscription
	kindAssignment
	kindArray
	kindStruct
)

var kindNames = map[string]kind{
	"bool": kindBool, "i8": kindInt8, "i16": kindInt16, "u16": kindUint16, "i32": kindInt32, "i64": kindInt64,
	"f64": kindFloat64, "uuid": kindUUID, "str": kindString, "bytes": kindBytes, "txnState": kindTxnState,
	"protocolType": kindProtocolType, "subscription": kindSubscription, "assignment": kindAssignment,
}

const (
	untagged = -1
	// never is the first flexible version of a record that has none.
	never = math.MaxInt
)

type field struct {
	label                     string // "name":
	kind                      kind
	element                   *field
	fields                    []field
	nullable                  bool
	firstVersion, lastVersion int
	tag                       int
	// defaultJSON is the value with which a tagged field is not printed.
	defaultJSON string
}

// message is a layout, parsed on first use so that no other command pays for it.
type message struct {
	lastVersion, flexibleFrom int
	fields                    func() []field
}

func versioned(lastVersion, flexibleFrom int, layout string) *message {
	text := layoutText(layout + "}")
	return &message{lastVersion, flexibleFrom, sync.OnceValue(text.fields)}
}

func flexible(layout string) *message { return versioned(0, 0, layout) }
func plain(layout string) *message    { return versioned(0, never, layout) }

// layoutText is the unread part of a layout. Layouts are constants, so a mistake in one panics.
type layoutText string

func (t *layoutText) take(prefix string) bool {
	rest, found := strings.CutPrefix(string(*t), prefix)
	*t = layoutText(rest)
	return found
}

func (t *layoutText) until(ends string) string {
	end := strings.IndexAny(string(*t), ends)
	word := (*t)[:end]
	*t = (*t)[end:]
	return string(word)
}

func (t *layoutText) number() int {
	number, err := strconv.Atoi(t.until("-#= \n}"))
	if err != nil {
		panic(err)
	}
	return number
}

func (t *layoutText) fields() (fields []field) {
	for {
		if *t = layoutText(strings.TrimSpace(string(*t))); t.take("}") {
			return fields
		}
		name := t.until(":")
		t.take(":")
		f := t.fieldType()
		f.label, f.nullable, f.lastVersion, f.tag = `"`+name+`":`, t.take("?"), math.MaxInt, untagged
		if t.take("@") {
			if f.firstVersion = t.number(); t.take("-") {
				f.lastVersion = t.number()
			}
		}
		if t.take("#") {
			f.tag, f.defaultJSON = t.number(), f.zeroJSON()
		}
		if t.take("=") {
			f.defaultJSON = t.until(" \n}")
		}
		fields = append(fields, f)
	}
}

func (t *layoutText) fieldType() field {
	if t.take("{") {
		return field{kind: kindStruct, fields: t.fields()}
	}
	if t.take("[") {
		element := t.fieldType()
		t.take("]")
		return field{kind: kindArray, element: &element}
	}
	name := t.until("?@# \n]}")
	named, ok := kindNames[name]
	if !ok {
		panic("no type is named " + name)
	}
	return field{kind: named}
}

func (f *field) zeroJSON() string {
	switch f.kind {
	case kindBool:
		return "false"
	case kindUUID:
		return `"AAAAAAAAAAAAAAAAAAAAAA"`
	case kindString, kindBytes:
		return `""`
	case kindArray:
		return "[]"
	case kindStruct:
		var members []string
		for _, member := range f.fields {
			members = append(members, member.label+member.zeroJSON())
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	return "0"
}
