package config

import "strings"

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
		distance := EditDistance(typed, bare)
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

// EditDistance counts the bytes to insert, remove or replace to turn a into b.
func EditDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
