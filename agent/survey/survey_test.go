package survey

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/retaind/retaind/agent/internal/config"
)

func TestSurveyUsesOnlyAnAddressThatWasGiven(t *testing.T) {
	for _, test := range []struct {
		line      string
		bootstrap []string
		want      bool
	}{
		{"", nil, false},
		{"", []string{"broker2.invalid:9092"}, true},
		{"listeners=PLAINTEXT://broker1.invalid:9092", nil, true},
		{"listeners=SSL://broker1.invalid:9093", nil, false},
	} {
		path := filepath.Join(t.TempDir(), "server.properties")
		if err := os.WriteFile(path, []byte("log.dirs="+filepath.ToSlash(t.TempDir())+"\n"+test.line), 0o644); err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(config.Source{ServerProperties: path, Bootstrap: test.bootstrap})
		if err != nil {
			t.Fatal(err)
		}
		if got := namesAddress(cfg); got != test.want {
			t.Errorf("%q with %v: %v is asked: %v", test.line, test.bootstrap, cfg.Bootstrap, got)
		}
	}
}
