package render

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// JSON is indented, and escapes the control characters that encoding/json lets through to a terminal.
func JSON[T any](p *Page, body T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(body); err != nil {
		return fmt.Errorf("encode JSON: %w", err)
	}
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsPrint(r) {
			p.text.WriteRune(r)
			continue
		}
		for _, word := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&p.text, `\u%04x`, word)
		}
	}
	return nil
}

// NotNull makes an empty list [] in JSON.
func NotNull[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
