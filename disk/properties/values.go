package properties

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// source is a file whose values are read as Kafka's ConfigDef reads them.
type source struct {
	path string
	file File
}

// value trims as Java's String.trim does.
func (s source) value(key string) (string, bool) {
	entry, ok := s.file.Get(key)
	return strings.TrimFunc(entry.Value, func(r rune) bool { return r <= ' ' }), ok
}

func (s source) has(key string) bool {
	_, ok := s.file.Get(key)
	return ok
}

// firstSet returns the first of keys that the file has, or "".
func (s source) firstSet(keys ...string) string {
	if at := slices.IndexFunc(keys, s.has); at >= 0 {
		return keys[at]
	}
	return ""
}

func (s source) list(key string) []string {
	value, _ := s.value(key)
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// describe says what is wrong with the value of key, and where it stands.
func (s source) describe(key, problem string) string {
	entry, _ := s.file.Get(key)
	return fmt.Sprintf("%s: line %d: %s is %q: %s", s.path, entry.Line, key, entry.Value, problem)
}

// refuse names an invisible character in place of the problem, since the line looks right.
func (s source) refuse(key, problem string) error {
	if value, _ := s.value(key); strings.ContainsRune(value, '\u00a0') || isMisreadUTF8(value) {
		problem = "the broker cannot read a character outside ASCII, such as a pasted no-break space; type the line again"
	}
	entry, _ := s.file.Get(key)
	return &RefusedError{Key: key, Line: entry.Line, message: s.describe(key, problem)}
}

// RefusedError is a value with which the broker does not start.
type RefusedError struct {
	Key     string
	Line    int
	message string
}

func (e *RefusedError) Error() string { return e.message }

// hasPlaceholder reports whether something else fills in the value of key: a
// config provider, or a script that treats the file as a template.
func (s source) hasPlaceholder(key string) bool {
	value, _ := s.value(key)
	_, rest, opened := strings.Cut(value, "${")
	return opened && strings.Contains(rest, "}")
}

// number describes a key that holds a whole number.
type number struct {
	key         string
	least, most int64
}

func int32Key(key string, least int64) number { return number{key, least, math.MaxInt32} }
func int64Key(key string, least int64) number { return number{key, least, math.MaxInt64} }

// integer reads a key that the file has.
func (s source) integer(want number) (int64, error) {
	text, _ := s.value(want.key)
	value, err := strconv.ParseInt(text, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, s.refuse(want.key, "the broker needs a whole number; "+numberFix(text))
	case value < want.least || (err != nil && value < 0):
		return 0, s.refuse(want.key, fmt.Sprintf("the broker needs %d or more", want.least))
	case value > want.most || err != nil:
		return 0, s.refuse(want.key, fmt.Sprintf("the broker needs %d or less", want.most))
	}
	return value, nil
}

func numberFix(text string) string {
	switch {
	case text == "":
		return "give one or remove the line"
	case strings.Contains(text, "#"):
		return "move the comment to a line of its own"
	case strings.ContainsAny(text, `"'`):
		return "remove the quotes"
	case strings.Contains(text, "${"):
		return "fill in the placeholder, or name the file that the broker really starts with"
	}
	thousands := strings.HasSuffix(text, ".000")
	if value, err := strconv.ParseFloat(text, 64); err == nil && value == math.Trunc(value) && math.Abs(value) < 1<<53 && !thousands {
		return "write " + strconv.FormatFloat(value, 'f', 0, 64)
	}
	return "write digits only, with no unit or separator"
}
