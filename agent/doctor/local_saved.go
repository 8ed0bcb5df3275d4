package doctor

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/properties"
)

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// savedFile is a properties file both as it was typed and as Java reads it.
type savedFile struct {
	role   role
	path   string
	parsed properties.File
	// refusal is why Java cannot load the file, or empty.
	refusal  string
	entries  []savedEntry
	settings Settings
}

// savedEntry is an entry with the lines that it was read from.
type savedEntry struct {
	Setting
	line  int
	lines []string
	// kind is empty for a key that Kafka does not define.
	kind valueKind
	// expected is what Kafka wants in place of a value that it refuses, or empty.
	expected string
	// replaced is true if a later line sets the same key.
	replaced bool
}

// Format prints no value, whatever the verb: the file may hold passwords.
func (s savedFile) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, s.path) }

func readSavedFile(role role, path string) (savedFile, error) {
	data, err := properties.ReadPast(path, properties.MaxBytes)
	if err != nil {
		return savedFile{}, fmt.Errorf("the %s's properties: %w", role, err)
	}
	if len(data) > properties.MaxBytes {
		return savedFile{}, fmt.Errorf("%s is larger than %s: check that it is the %s's properties", path, sizeOf(properties.MaxBytes), role)
	}
	return parseSavedFile(role, path, data), nil
}

func parseSavedFile(role role, path string, data []byte) savedFile {
	file, err := properties.Parse(data)
	saved := savedFile{role: role, path: path, parsed: file}
	if err != nil {
		saved.refusal = err.Error()
	}
	if err != nil || file.IsWide() {
		return saved
	}
	saved.settings = FileSettings(path, file)
	lines := lineEnd.Split(string(data), -1)
	for _, entry := range file.Entries() {
		last := entry.Line
		for last < len(lines) && continues(lines[last-1]) {
			last++
		}
		setting := settingOf(path, entry)
		saved.entries = append(saved.entries, savedEntry{
			Setting: setting, line: entry.Line, lines: lines[entry.Line-1 : last],
			kind: role.kindOf(entry.Key), expected: role.expects(entry.Key, setting.Value),
			replaced: saved.settings[entry.Key].Where != setting.Where,
		})
	}
	return saved
}

// continues reports whether a line ends in a backslash that is not itself escaped.
func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// client returns the settings in a client's file, or nil if there are none to judge.
func (l Local) client(role role) Settings {
	for _, file := range l.files {
		if file.role == role {
			return file.settings
		}
	}
	return nil
}

func needClient(role role) Need {
	return func(f *Facts) string {
		switch {
		case f.client(role) != nil:
			return ""
		case slices.ContainsFunc(f.files, func(file savedFile) bool { return file.role == role }):
			return "Java cannot read the " + string(role) + "'s properties"
		}
		return fmt.Sprintf("no %s's settings: give --%[1]s-properties FILE", role)
	}
}

func needAnyFile(f *Facts) string {
	return unless(len(f.files) > 0, cmp.Or(needServerFile(f), "the properties files were not read"))
}
