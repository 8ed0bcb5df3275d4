package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/retaind/retaind/disk/segment"
)

func TestDumpFlags(t *testing.T) {
	var builder segment.Builder
	builder.Start(segment.CodecNone, 1000)
	builder.Add(&segment.Record{TimestampMs: 1772334000000, Key: []byte("\x00\x00\x01\x00"), Value: []byte("hi\n")})
	batch, err := builder.Finish()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	log := writeFile(t, filepath.Join(dir, "00000000000000000000.log"), string(batch))
	for _, test := range []struct {
		flags  string
		status int
		want   string
	}{
		{"DIR", exitOK, "Log starting offset: 0\nbaseOffset: 0 "},
		{"--files LOG,LOG --compat 2.7", exitOK, "isvalid: true\nDumping " + log + "\nStarting offset: 0\n"},
		{"LOG --key-decoder-class kafka.serializer.IntegerDecoder", exitOK, "key: 256 payload: hi\n\n"},
		{"LOG --key-decoder-class hex --value-decoder-class base64", exitOK, "key: 00000100 payload: aGkK\n"},
		{"LOG --print-data-log --since 2026-03-01 -o json", exitOK, `"value":"hi\n"}`},
		{"--version", exitOK, "retaind "},
		{"", exitFailed, "name files or directories"},
		{"LOG.gone.log", exitFailed, log + ".gone.log: "},
		{"LOG --value-decoder-class com.example.Avro", exitFailed, `cannot run the Java class "com.example.Avro"`},
		{"LOG --value-decoder-class LongDecoder", exitFailed, "offset 0, in the batch at byte 0: its value has 3 bytes"},
		{"LOG --from-offset 5 --to-offset 5", exitFailed, "exclusive"},
		{"LOG --max-bytes -1", exitFailed, "0 or more"},
		{"LOG --since soon", exitFailed, "--since"},
		{"LOG --compat 2.7 -o json", exitFailed, "leave them out"},
	} {
		args := []string{"dump"}
		for _, arg := range strings.Fields(test.flags) {
			args = append(args, strings.NewReplacer("LOG", log, "DIR", dir).Replace(arg))
		}
		retaind(t, args...).want(t, test.status, test.want)
	}
	if got := retaind(t, "dump", "--offsets-decoder", "decoder", "--files", log); got.status != exitOK || !strings.Contains(got.stderr, `ignoring "decoder"`) {
		t.Errorf("a stray argument: got %+v", got)
	}
}
