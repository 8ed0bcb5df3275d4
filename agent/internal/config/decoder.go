package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/retaind/retaind/policy/units"
)

const (
	// maxVisits bounds the work that aliases can multiply a small file into.
	maxVisits = 100_000
	// maxProblems keeps the wrong file from flooding the terminal.
	maxProblems = 25
)

var variable = regexp.MustCompile(`\$\(?[A-Z_][A-Z0-9_]+\b`)

// place is where a value came from: a key in a file, or a flag, which has only a key.
type place struct {
	file string
	line int
	key  string
}

func (p place) errorf(format string, args ...any) error {
	var prefix string
	switch {
	case p.line > 0:
		prefix = units.Text(p.file) + ":" + strconv.Itoa(p.line) + ": "
	case p.file != "":
		prefix = units.Text(p.file) + ": "
	}
	if p.key != "" {
		prefix += p.key + ": "
	}
	return fmt.Errorf("%s%w", prefix, fmt.Errorf(format, args...))
}

// findings collects every problem of a config, so that one run shows them all.
type findings struct {
	problems []problem
	warnings []string
	visits   int
}

type problem struct {
	line int
	err  error
}

func (f *findings) fail(at place, format string, args ...any) {
	f.problems = append(f.problems, problem{at.line, at.errorf(format, args...)})
}

func (f *findings) warn(at place, format string, args ...any) {
	f.warnings = append(f.warnings, at.errorf(format, args...).Error())
}

func (f *findings) err() error {
	slices.SortStableFunc(f.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, problem := range f.problems[:min(len(f.problems), maxProblems)] {
		errs = append(errs, problem.err)
	}
	if more := len(f.problems) - maxProblems; more > 0 {
		errs = append(errs, fmt.Errorf("and %d more problems", more))
	}
	return errors.Join(errs...)
}

// value is a YAML node and the key that leads to it.
type value struct {
	node  *yaml.Node
	at    place
	found *findings
}

// field is a key that a mapping allows, and what to do with its value.
type field struct {
	key  string
	read func(value)
}

func (v value) fail(format string, args ...any) { v.found.fail(v.at, format, args...) }
func (v value) warn(format string, args ...any) { v.found.warn(v.at, format, args...) }

func (v value) child(node *yaml.Node, key string, line int) value {
	v.found.visits++
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{node, place{v.at.file, line, key}, v.found}
}

func (f *findings) exhausted() bool { return f.visits > maxVisits }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// mapping reads the keys of fields, refuses all others, and returns where each one given stands.
func (v value) mapping(fields ...field) map[string]place {
	given := map[string]place{}
	v.merge(fields, given)
	return given
}

// merge skips the keys already given, as YAML's << asks.
func (v value) merge(fields []field, given map[string]place) {
	if isNull(v.node) {
		return
	}
	if v.node.Kind != yaml.MappingNode {
		v.fail("expected `key: value` lines, found %s; allowed keys: %s", describe(v.node), strings.Join(keysOf(fields), ", "))
		return
	}
	var merged []value
	lines := map[string]int{}
	for i := 0; i+1 < len(v.node.Content) && !v.found.exhausted(); i += 2 {
		key := v.node.Content[i]
		entry := v.child(v.node.Content[i+1], strings.TrimPrefix(v.at.key+"."+units.Text(key.Value), "."), key.Line)
		index := slices.Index(keysOf(fields), key.Value)
		_, overridden := given[key.Value]
		switch {
		case lines[key.Value] > 0:
			entry.fail("given twice, first on line %d: keep one", lines[key.Value])
		case key.ShortTag() == "!!merge":
			merged = entry.items()
		case index < 0:
			entry.fail("unknown key%s; allowed here: %s", suggest(key.Value, keysOf(fields)), strings.Join(keysOf(fields), ", "))
		case !overridden:
			given[key.Value] = entry.at
			fields[index].read(entry)
		}
		lines[key.Value] = key.Line
	}
	for _, source := range merged {
		source.at.key = v.at.key
		source.merge(fields, given)
	}
}

// items reads a list. A lone value counts as a list of one.
func (v value) items() []value {
	if isNull(v.node) {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	var items []value
	for i, node := range v.node.Content {
		if v.found.exhausted() {
			break
		}
		items = append(items, v.child(node, fmt.Sprintf("%s[%d]", v.at.key, i), node.Line))
	}
	return items
}

// text returns a scalar as it was typed, so that YAML's guesses at types (010, no, 1e3) play no part.
func (v value) text(expected string) (string, bool) {
	text := strings.TrimSpace(v.node.Value)
	switch {
	case v.node.Kind != yaml.ScalarNode || isNull(v.node) || text == "":
		v.fail("expected %s, found %s", expected, describe(v.node))
	case v.node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(v.node.Tag, "!!"):
		v.fail("%s is a YAML tag, and retaind knows none: write %s", units.Text(v.node.Tag), expected)
	case strings.IndexAny(text, "“”‘’„") == 0:
		v.fail(`%s has typographic quotes: use " or none`, units.Text(text))
	case strings.Contains(text, "${"), strings.Contains(text, "{{"):
		v.fail("%q is an unfilled template, and retaind expands none: write %s", text, expected)
	case variable.MatchString(text):
		// A group's name or a URL may really have one. The value is not shown, as it may be a secret.
		v.warn("this looks like an environment variable, but is read as it stands: retaind expands none")
		return text, true
	default:
		return text, true
	}
	return "", false
}

func describe(node *yaml.Node) string {
	const maxShownBytes = 60
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node) || strings.TrimSpace(node.Value) == "":
		return "no value"
	case len(node.Value) > maxShownBytes:
		return strconv.Quote(node.Value[:maxShownBytes] + "...")
	}
	return strconv.Quote(node.Value)
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.key
	}
	return keys
}
