package units

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text makes a name that someone else chose, such as a group id or a
// directory, safe for a terminal or a one-line message. Plain printable text
// is unchanged. Anything else is quoted as in Go, also when it is empty or has
// spaces at an end, which would not show.
func Text(text string) string {
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	if text == "" || text != strings.TrimSpace(text) || !utf8.ValidString(text) || strings.ContainsFunc(text, unprintable) {
		return strconv.Quote(text)
	}
	return text
}

// ShellWord quotes text, if need be, as one argument of a POSIX shell.
func ShellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
