//go:build realkafka

package properties

import (
	"context"
	"encoding/hex"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseAgreesWithJava(t *testing.T) {
	pieces := []string{
		"a", "t", "n", "u", "0", "=", ":", " ", "\t", "\f", "\v", "#", "!", `\`, `\`, `\`, "\n", "\n", "\r", "\r\n",
		`\u0041`, `\ud83d`, `\uDE00`, `\u00`, "\x00", "\x85", "\xa0", "\xef\xbb\xbf",
	}
	files := slices.Collect(maps.Keys(trickyFiles))
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var file strings.Builder
		for range random.IntN(16) {
			file.WriteString(pieces[random.IntN(len(pieces))])
		}
		files = append(files, file.String())
	}
	var input strings.Builder
	for _, file := range files {
		input.WriteString(hex.EncodeToString([]byte(file)) + "\n")
	}

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	java := exec.CommandContext(ctx, "java", "-XX:TieredStopAtLevel=1", "testdata/Load.java")
	java.Stdin, java.Stderr = strings.NewReader(input.String()), os.Stderr
	output, err := java.Output()
	if err != nil {
		t.Fatalf("this test needs a JDK, 17 or later: %v", err)
	}
	answers := strings.Split(string(output), "\n")
	if len(answers) != len(files)+1 {
		t.Fatalf("%d answers for %d files", len(answers)-1, len(files))
	}
	for at, text := range files {
		file, err := Parse([]byte(text))
		got := ""
		if err != nil {
			got = "refused"
		}
		for _, entry := range file.Entries() {
			got += escape(entry.Key) + "=" + escape(entry.Value) + ";"
		}
		if got != answers[at] {
			t.Fatalf("%q: got %s, Java gives %s", text, got, answers[at])
		}
	}
}
