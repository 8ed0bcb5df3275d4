//go:build realkafka

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// patience bounds every wait. Only a failing test ever spends it.
const patience = 90 * time.Second

// buildRetaind builds beside the test binary, which go test removes when it ends.
var buildRetaind = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "retaind-under-test")
	// A retaind that is installed on this host must not lend the tests its config.
	noConfig := "-ldflags=-X 'main.defaultConfigFile=" + path + ".yaml'"
	output, err := exec.Command("go", "build", "-buildvcs=false", noConfig, "-o", path, "github.com/retaind/retaind/cmd/retaind").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build retaind: %w\n%s", err, output)
	}
	return path, nil
})

func retaindPath(t *testing.T) string {
	t.Helper()
	kafkatest.AwaitTurn(t)
	path, err := buildRetaind()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// outcome is what a command left behind.
type outcome struct {
	t              *testing.T
	arguments      []string
	status         int
	stdout, stderr string
}

// retaind runs a command to its end.
func retaind(t *testing.T, arguments ...string) outcome {
	t.Helper()
	path := retaindPath(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, path, arguments...)
	command.Stdout, command.Stderr, command.SysProcAttr = &stdout, &stderr, dieWithParent()
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("retaind %v did not run to its end: %v\n%s", arguments, err, &stderr)
	}
	return outcome{t, arguments, command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (o outcome) String() string {
	return fmt.Sprintf("retaind %s: exit status %d\n%s%s", strings.Join(o.arguments, " "), o.status, o.stdout, o.stderr)
}

func (o outcome) exits(status int) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("want exit status %d from %s", status, o)
	}
	return o
}

// says looks in both outputs, wherever their lines were broken.
func (o outcome) says(phrases ...string) outcome {
	o.t.Helper()
	wantPhrases(o.t, strings.Join(strings.Fields(o.stdout+" "+o.stderr), " "), phrases...)
	return o
}

func decode[T any](o outcome) (body T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &body); err != nil {
		o.t.Fatalf("%v, from %s", err, o)
	}
	return body
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in: %s", phrase, text)
		}
	}
}
