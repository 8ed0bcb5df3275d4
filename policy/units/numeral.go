package units

import (
	"errors"
	"regexp"
	"strings"
)

var (
	leadingZero = regexp.MustCompile(`^0\d`)
	// "1.500GiB" is fifteen hundred in much of Europe. "0.125GiB" is not ambiguous.
	dottedThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d00(\D|$)`)
)

// normalize turns the no-break and thin spaces of pasted text into plain ones.
func normalize(text string) string { return strings.Join(strings.Fields(text), " ") }

// checkNumerals refuses numbers with two readings. Its errors continue the phrase `size "010" ...`.
func checkNumerals(text string) error {
	switch {
	case text == "":
		return errors.New("is empty: write a number and a unit")
	case strings.HasPrefix(text, "-"):
		return errors.New("is negative: write a positive number and a unit")
	case strings.Contains(text, ","):
		return errors.New("has a comma: write decimals with a point (1.5) and leave out thousands separators")
	case leadingZero.MatchString(text):
		return errors.New("has a leading zero, which some tools read as octal: leave it out")
	case dottedThousands.MatchString(text):
		return errors.New("could hold a thousands separator: leave out the point, or the zeros after it")
	}
	return nil
}
