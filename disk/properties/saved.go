package properties

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/retaind/retaind/policy/units"
)

// byteOrderMark is UTF-8's as Java reads it, a character for each byte.
const byteOrderMark = "\u00ef\u00bb\u00bf"

var wideStart = regexp.MustCompile("\x00|^\u00ff\u00fe|^\u00fe\u00ff")

// placingKeys say which broker this is and how to reach it.
var placingKeys = []string{"node.id", "broker.id", "process.roles", "listeners", "advertised.listeners", "metadata.log.dir"}

// IsWide reports whether the file is UTF-16 or UTF-32, in which Java finds no setting.
// It goes by zero bytes too, since not every editor writes a byte order mark.
func (f File) IsWide() bool {
	return len(f.entries) > 0 && wideStart.MatchString(f.entries[0].Key)
}

// MarkedKey returns the first key as it was meant, if UTF-8's byte order mark has become part of it.
func (f File) MarkedKey() (key string, marked bool) {
	if len(f.entries) == 0 || !strings.HasPrefix(f.entries[0].Key, byteOrderMark) {
		return "", false
	}
	return strings.ReplaceAll(f.entries[0].Key, byteOrderMark, ""), true
}

func (r *serverReader) checkEncoding() error {
	if r.file.IsWide() {
		return fmt.Errorf("%s is UTF-16, in which the broker finds no setting; save it as ASCII", r.path)
	}
	return nil
}

// warnOfHiddenKeys covers keys that look right and that the broker ignores, as retaind then does too.
func (r *serverReader) warnOfHiddenKeys() {
	for _, entry := range r.file.entries {
		unmarked := strings.ReplaceAll(entry.Key, byteOrderMark, "")
		visible := strings.Map(func(char rune) rune {
			if char > unicode.MaxASCII {
				return -1
			}
			return char
		}, unmarked)
		key, cause, fix := strings.ToLower(visible), "letter case", "write it in lower case"
		switch isUsed := strings.HasPrefix(key, "log.") || slices.Contains(placingKeys, key); {
		case unmarked != entry.Key && key != "" && key[0] != '#' && key[0] != '!':
			cause, fix = "a byte order mark", "save the file without one"
		case key == entry.Key || !isUsed:
			continue
		case visible != unmarked:
			cause, fix = "a character outside ASCII, such as a no-break space,", "type the line again"
		}
		r.warnings = append(r.warnings, fmt.Sprintf("%s: line %d: %s hides %s from the broker; %s", r.path, entry.Line, cause, units.Text(key), fix))
	}
}

// isMisreadUTF8 reports whether text is UTF-8 beyond ASCII that was read a byte at a time.
func isMisreadUTF8(text string) bool {
	var saved []byte
	for _, char := range text {
		if char > unicode.MaxLatin1 {
			return false
		}
		saved = append(saved, byte(char))
	}
	return len(saved) < len(text) && utf8.Valid(saved)
}
