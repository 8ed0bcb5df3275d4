package javatext

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestUTF8(t *testing.T) {
	for data, want := range map[string]string{
		"é😀":               "é😀",
		"é\xffé":           "é?é",
		"\xf0\x9f\x98a":    "?a",
		"\xe2\x82":         "?",
		"\xed\xa0\x80":     "?",
		"\xc0\x80":         "??",
		"\xe0\x80\x80":     "???",
		"\xf4\x90\x80\x80": "????",
	} {
		if got := strings.ReplaceAll(string(AppendUTF8(nil, []byte(data))), replacement, "?"); got != want {
			t.Errorf("%q: got %q, want %q", data, got, want)
		}
	}
}

func TestJSONStringsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		data := make([]byte, random.IntN(20))
		for i := range data {
			data[i] = byte(random.Int())
		}
		var got string
		if err := json.Unmarshal(AppendJSONString(nil, data), &got); err != nil || got != string(AppendUTF8(nil, data)) {
			t.Fatalf("%q: got %q, %v", data, got, err)
		}
	}
}

func TestDoubles(t *testing.T) {
	for value, want := range map[float64]string{0: "0.0", 1048576: "1048576.0", 1e7: "1.0E7", -1.25e-4: "-1.25E-4", 0.001: "0.001", math.Inf(-1): `"-Infinity"`} {
		if got := string(AppendJSONDouble(nil, value)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
