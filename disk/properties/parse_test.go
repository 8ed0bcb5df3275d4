package properties

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// trickyFiles are also put to Java itself, under the build tag realkafka.
var trickyFiles = map[string][]Entry{
	"a=1\rb:2\r\n\n c 3\n":            {{"a", "1", 1}, {"b", "2", 2}, {"c", "3", 4}},
	"a \t= = 1 \nb\n=c":               {{"a", "= 1 ", 1}, {"b", "", 2}, {"", "c", 3}},
	"#a=1\\\n ! b\nc=168 # a week":    {{"c", "168 # a week", 3}},
	"a=1,\\\r\n  2,\\\n  #3\nb=4":     {{"a", "1,2,#3", 1}, {"b", "4", 4}},
	"a=1\\\n\nb=2\\\\\nc=3\\ \nd=4\\": {{"a", "1", 1}, {"b", `2\`, 3}, {"c", "3 ", 4}, {"d", "4", 5}},
	`a\=b\ c=C:\kafka\new\table`:      {{"a=b c", "C:kafka\new\table", 1}},
	`a=\u00e9\uD83D\ude00\ud83d`:      {{"a", "é😀\ufffd", 1}},
	"a=\\u00\\\n 41":                  {{"a", "A", 1}},
	"\xef\xbb\xbfa=\xc3\xa9":          {{"ï»¿a", "Ã©", 1}},
	"\\\n#a\n\\\n":                    {{"", "", 3}},
	"\\\r\n":                          nil,
}

func TestParse(t *testing.T) {
	for text, want := range trickyFiles {
		if file, err := Parse([]byte(text)); err != nil || !slices.Equal(file.Entries(), want) {
			t.Errorf("%q: got %+v, %v", text, file.Entries(), err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"a=1\nb=C:\\users\\kafka":       `line 2: \u must`,
		`a=\u12`:                        "line 1",
		`\u+123=a`:                      "line 1",
		strings.Repeat("#", MaxBytes+1): "limit",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v", text, err)
		}
	}
}

// escape writes every character as \uXXXX.
func escape(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&escaped, `\u%04x`, unit)
	}
	return escaped.String()
}

func FuzzParse(f *testing.F) {
	for text := range trickyFiles {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil || len(data) > MaxBytes/8 {
			return
		}
		for _, entry := range file.Entries() {
			again, err := Parse([]byte(escape(entry.Key) + "=" + escape(entry.Value)))
			if got, _ := again.Get(entry.Key); err != nil || got.Line != 1 || got.Value != entry.Value {
				t.Fatalf("%+v read back as %+v, %v", entry, got, err)
			}
		}
	})
}
