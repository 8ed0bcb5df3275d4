package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/retaind/retaind/agent/internal/config"
)

func TestAUTF16FileIsNotJudgedByKafkasDefaults(t *testing.T) {
	data, path := []byte{0xff, 0xfe}, filepath.Join(t.TempDir(), "server.properties")
	for _, char := range []byte("log.dirs=/data/kafka\r\n") {
		data = append(data, char, 0)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	facts, err := ReadServer(&config.Config{ServerProperties: path})
	if err != nil {
		t.Fatal(err)
	}
	if findings := Run(Checks(), facts).Findings; len(findings) != 1 || findings[0].Check != "broker.refused-setting" {
		t.Errorf("got %+v", findings)
	}
}
