package properties

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// blanks are the only characters that the format counts as white space.
const blanks = " \t\f"

var errMalformedEscape = errors.New(`\u must be followed by four hex digits; for a backslash write \\`)

// Parse reads data as java.util.Properties.load(InputStream) does. Each byte
// is one ISO-8859-1 character, so a byte order mark becomes part of the first
// key. Half a surrogate pair, which a Go string cannot hold, reads as U+FFFD.
func Parse(data []byte) (File, error) {
	if len(data) > MaxBytes {
		return File{}, fmt.Errorf("larger than the limit of %d bytes; check that this is a properties file", MaxBytes)
	}
	var file File
	lines := lineReader{rest: string(data)}
	for {
		text, line, ok := lines.nextJoined()
		if !ok {
			return file, nil
		}
		entry, err := parseEntry(text)
		if err != nil {
			return File{}, fmt.Errorf("line %d: %w", line, err)
		}
		entry.Line = line
		file.entries = append(file.entries, entry)
	}
}

type lineReader struct {
	rest string
	line int
}

// next returns a physical line and the CR, LF or CRLF that ended it.
func (r *lineReader) next() (text, ending string) {
	r.line++
	end := strings.IndexAny(r.rest, "\r\n")
	switch {
	case end < 0:
		end = len(r.rest)
	case strings.HasPrefix(r.rest[end:], "\r\n"):
		ending = "\r\n"
	default:
		ending = r.rest[end : end+1]
	}
	text, r.rest = r.rest[:end], r.rest[end+len(ending):]
	return text, ending
}

// nextJoined returns the next entry's text, with its continuation lines, and
// the number of its first line.
func (r *lineReader) nextJoined() (text string, line int, ok bool) {
	var joined strings.Builder
	for r.rest != "" {
		part, ending := r.next()
		part = strings.TrimLeft(part, blanks)
		if joined.Len() == 0 {
			if part == "" || part[0] == '#' || part[0] == '!' {
				continue
			}
			line = r.line
		}
		backslashes := len(part) - len(strings.TrimRight(part, `\`))
		if backslashes%2 == 0 {
			return joined.String() + part, line, true
		}
		joined.WriteString(part[:len(part)-1])
		// Java makes an entry even of a lone backslash on the last line, unless CRLF ends it.
		if r.rest == "" && ending != "\r\n" {
			return joined.String(), line, true
		}
	}
	return joined.String(), line, joined.Len() > 0
}

func parseEntry(text string) (Entry, error) {
	keyEnd := 0
	for keyEnd < len(text) && strings.IndexByte("=:"+blanks, text[keyEnd]) < 0 {
		if text[keyEnd] == '\\' {
			keyEnd++
		}
		keyEnd++
	}
	rest := strings.TrimLeft(text[keyEnd:], blanks)
	if rest != "" && (rest[0] == '=' || rest[0] == ':') {
		rest = strings.TrimLeft(rest[1:], blanks)
	}
	key, err := unescape(text[:keyEnd])
	if err != nil {
		return Entry{}, err
	}
	value, err := unescape(rest)
	return Entry{Key: key, Value: value}, err
}

// unescape needs text to end in an even number of backslashes, as joining lines ensures.
func unescape(text string) (string, error) {
	units := make([]uint16, 0, len(text))
	for at := 0; at < len(text); at++ {
		if text[at] != '\\' {
			units = append(units, uint16(text[at]))
			continue
		}
		at++
		unit := uint16(text[at])
		if control := strings.IndexByte("tnrf", text[at]); control >= 0 {
			unit = uint16("\t\n\r\f"[control])
		} else if text[at] == 'u' {
			digits := text[at+1 : min(at+5, len(text))]
			number, err := strconv.ParseUint(digits, 16, 16)
			if err != nil || len(digits) < 4 {
				// The text stays out of the message: it may be a password.
				return "", errMalformedEscape
			}
			unit, at = uint16(number), at+4
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units)), nil
}
