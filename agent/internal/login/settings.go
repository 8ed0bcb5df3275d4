package login

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

// maxFileBytes is many times the size of a store with every public CA.
const maxFileBytes = 4 << 20

// settings are the keys of a file, or the options of a JAAS entry. Readers
// note their problems here and go on, so that one run shows them all.
type settings struct {
	*findings
	path    string
	entries map[string]setting
	// within is the key whose value holds these settings, if any.
	within string
}

type setting struct {
	value secret
	line  int
}

type findings struct {
	problems []error
	// failed holds the keys with a problem. A second one would only follow from the first.
	failed   []string
	warnings []string
	// lapsed says that a ticket or token which another program renews is not there now. A daemon can wait for it.
	lapsed error
}

func readSettings(path string) (*settings, error) {
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist: correct kafka.client_properties or --client-properties", units.Text(path))
	} else if err != nil {
		return nil, err
	}
	file, err := properties.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", units.Text(path), err)
	}
	if file.IsWide() {
		return nil, fmt.Errorf("%s is UTF-16, in which Kafka's tools find no setting either: save it as ASCII", units.Text(path))
	}
	if _, marked := file.MarkedKey(); marked {
		return nil, fmt.Errorf("%s starts with a byte order mark, which hides settings from Kafka's tools too: save it as ASCII", units.Text(path))
	}
	s := &settings{findings: &findings{}, path: units.Text(path), entries: map[string]setting{}}
	for _, entry := range file.Entries() {
		// Passing over this one key would mean no login at all.
		if key := "security.protocol"; entry.Key != key && strings.EqualFold(strings.Trim(entry.Key, "\u00c2\u00a0"), key) {
			return nil, fmt.Errorf("%s:%d: letter case or a no-break space hides %s: type it again in lower case", s.path, entry.Line, key)
		}
		s.entries[entry.Key] = setting{hide(entry.Value), entry.Line}
	}
	return s, nil
}

// readFile names the path in an error only if it exists: anything else may be a misplaced password.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w on a directory above the file: let retaind's user enter it", fs.ErrPermission)
	case err != nil && !filepath.IsAbs(path):
		return nil, fmt.Errorf("%w in the working directory: write the full path", fs.ErrNotExist)
	case err != nil:
		return nil, fmt.Errorf("%w: check the path", fs.ErrNotExist)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", units.Text(path))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s (%w): let retaind's user read it", units.Text(path), errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %s: check the path", units.Text(path), units.ExactBytes(maxFileBytes))
	}
	return data, err
}

func (s *settings) place(key string) string {
	place := s.path
	if line := s.entries[key].line; line > 0 {
		place += fmt.Sprintf(":%d", line)
	}
	if s.within != "" {
		place += ": " + s.within
	}
	return place + ": " + key
}

func (s *settings) fail(key, format string, args ...any) {
	if !slices.Contains(s.failed, key) {
		s.failed = append(s.failed, key)
		s.problems = append(s.problems, fmt.Errorf("%s: %w", s.place(key), fmt.Errorf(format, args...)))
	}
}

func (s *settings) lapse(key, format string, args ...any) {
	s.lapsed = fmt.Errorf("%s: %w", s.place(key), fmt.Errorf(format, args...))
}

func (s *settings) warn(key, problem string) {
	s.warnings = append(s.warnings, s.place(key)+": "+problem)
}

func (s *settings) err() error { return errors.Join(s.problems...) }

func (s *settings) has(key string) bool {
	_, ok := s.entries[key]
	return ok
}

// raw is a value with its placeholders, trimmed as Kafka trims it.
func (s *settings) raw(key string) string {
	if !s.has(key) {
		return ""
	}
	return trim(s.entries[key].value())
}

func trim(text string) string { return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }) }

// get returns a value, or "" if there is none.
func (s *settings) get(key string) string {
	if s.within != "" && s.has(key) {
		return s.entries[key].value() // filled in already, and its quotes keep spaces
	}
	return trim(s.fillIn(key, s.raw(key)))
}

func (s *settings) require(key, why string) string {
	value := s.get(key)
	if value == "" {
		s.fail(key, "is missing or empty: %s", why)
	}
	return value
}

func (s *settings) isTrue(key string) bool { return s.oneOf(key, "false", "true", "false") == "true" }

func (s *settings) oneOf(key, fallback string, allowed ...string) string {
	if !s.has(key) {
		return fallback
	}
	value := s.get(key)
	if at := slices.IndexFunc(allowed, func(word string) bool { return strings.EqualFold(word, value) }); at >= 0 {
		return allowed[at]
	}
	s.fail(key, "the value is not supported: write one of %s, with nothing else on the line", strings.Join(allowed, ", "))
	return fallback
}

func splitList(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r <= ' ' })
}

// file returns the content of the file that key names.
func (s *settings) file(key string) ([]byte, bool) {
	data, err := readFile(s.get(key))
	if err != nil {
		s.fail(key, "%w", err)
	}
	return data, err == nil
}
