package doctor

import (
	"regexp"
	"strconv"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes text as one argument of a POSIX shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// counted reads like "1 broker" or "3 brokers".
func counted[T int | int64](count T, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(count), 10) + " " + noun
}
