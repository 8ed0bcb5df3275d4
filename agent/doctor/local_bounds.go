package doctor

import (
	"strconv"
	"strings"
)

// bounds are the ends of a number's range, as Kafka writes them. An empty one is open.
type bounds struct{ least, most string }

func parseBounds(text string) bounds {
	least, most, _ := strings.Cut(text, "..")
	return bounds{least, most}
}

// expects says what Kafka wants in place of a number out of bounds, and else "".
func (b bounds) expects(value string) string {
	switch {
	case !isBelow(value, b.least) && !isBelow(b.most, value):
		return ""
	case b.most == "":
		return b.least + " or more"
	case b.least == "":
		return b.most + " or less"
	}
	return "a number from " + b.least + " to " + b.most
}

// isBelow is false unless both are numbers.
func isBelow(a, b string) bool {
	left, leftErr := parseJavaNumber(a)
	right, rightErr := parseJavaNumber(b)
	return leftErr == nil && rightErr == nil && left < right
}

func parseJavaNumber(text string) (float64, error) {
	return strconv.ParseFloat(strings.TrimRight(text, "dDfF"), 64)
}
