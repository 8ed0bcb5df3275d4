package config

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", ".", "", " ", "")

// suggest returns " (did you mean x?)" for a near miss of an allowed word, and else "".
func suggest(typed string, allowed []string) string {
	const maxWordBytes = 64
	if len(typed) > maxWordBytes {
		return ""
	}
	typed = separators.Replace(strings.ToLower(typed))
	best, least := "", min(len(typed)/2, 3)+1
	for _, word := range allowed {
		bare := separators.Replace(word)
		distance := levenshtein.ComputeDistance(typed, bare)
		if len(typed) >= 4 && (strings.HasPrefix(typed, bare) || strings.HasPrefix(bare, typed)) {
			distance = min(distance, 2)
		}
		if distance < least {
			best, least = word, distance
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + best + "?)"
}
