package units

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text makes a name that someone else chose, such as a group id or a
// directory, safe for a terminal or a one-line message. Plain printable text
// is unchanged. Anything else is quoted as in Go, also when it is empty or has
// spaces at an end, which would not show.
func Text(text string) string {
	if text == "" || text != strings.TrimSpace(text) || !isPrintable(text) {
		return strconv.Quote(text)
	}
	return text
}

// ShellWord quotes text, if need be, as one argument of a POSIX shell. The
// result is printable, so that it can be copied from a terminal or a page.
// Text that is not takes $'...', which bash, zsh and ksh have, but dash may not.
func ShellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	if isPrintable(text) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	word := []byte("$'")
	for _, char := range []byte(text) {
		// With no quote left inside, a shell that lacks $'...' still sees one word.
		if char < ' ' || char > '~' || char == '\'' || char == '\\' {
			word = fmt.Appendf(word, `\%03o`, char)
		} else {
			word = append(word, char)
		}
	}
	return string(word) + "'"
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}
