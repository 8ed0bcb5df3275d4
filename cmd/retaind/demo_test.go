package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/retaind/retaind/cmd/retaind/internal/demo"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

// demoScreen collects the demo's output. The demo waits while onCue runs.
type demoScreen struct {
	text  strings.Builder
	cue   string
	onCue func(textSoFar string) error
}

func (s *demoScreen) Write(piece []byte) (int, error) {
	s.text.Write(piece)
	if s.onCue != nil && strings.Contains(string(piece), s.cue) {
		return len(piece), s.onCue(s.text.String())
	}
	return len(piece), nil
}

func findInDemo(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %q in:\n%s", pattern, text)
	}
	return match[len(match)-1]
}

func demoRow(t *testing.T, text, topic string) (side render.DemoSide) {
	t.Helper()
	row := findInDemo(t, text, `(?m)^  `+topic+` .*`)
	if _, err := fmt.Sscan(row, &side.Topic, &side.Group, &side.Written, &side.Read, &side.Lost, &side.ReportedLost); err != nil {
		t.Fatalf("%q: %v", row, err)
	}
	return side
}

func TestDemo(t *testing.T) {
	tempDir := t.TempDir()
	t.Setenv("TMPDIR", tempDir)
	// They mostly wait, so they run at once; Setenv rules out t.Parallel.
	var runs sync.WaitGroup
	for name, run := range map[string]func(*testing.T){
		"only the unguarded twin loses": testDemoFigures,
		"it fails without its rule":     testDemoWithoutItsRule,
		"staying until Ctrl-C":          testDemoStays,
		"interrupted":                   testDemoInterrupted,
		"into a closed pipe":            testDemoIntoAClosedPipe,
	} {
		runs.Go(func() { t.Run(name, run) })
	}
	runs.Wait()
	if left, err := os.ReadDir(tempDir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func testDemoFigures(t *testing.T) {
	var metrics []byte
	screen := &demoScreen{cue: " RESUME ", onCue: func(text string) error {
		response, err := http.Get(findInDemo(t, text, `http://127\.0\.0\.1:\d+/metrics`))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		metrics, err = io.ReadAll(response.Body)
		return err
	}}
	var stderr strings.Builder
	status := execute(t.Context(), []string{"demo"}, screen, &stderr)
	text := screen.text.String()
	if status != exitOK || stderr.Len() > 0 {
		t.Fatalf("exit status %d:\n%s%s", status, text, stderr.String())
	}

	guarded, unguarded := demoRow(t, text, "guarded"), demoRow(t, text, "unguarded")
	const stalledRecords, keptRecords = demo.StallBatches * demo.BatchRecords, demo.RetentionBytes / demo.RecordBytes
	if guarded.Written < stalledRecords || guarded.Read != guarded.Written || guarded.Lost != 0 || guarded.ReportedLost != 0 {
		t.Errorf("the guarded topic: %+v", guarded)
	}
	if unguarded.Written != guarded.Written || unguarded.Read+unguarded.Lost != unguarded.Written || unguarded.ReportedLost != unguarded.Lost {
		t.Errorf("the unguarded topic: %+v", unguarded)
	}
	// Whole segments go, and records have headers.
	if excess := unguarded.Lost - (stalledRecords - keptRecords); max(excess, -excess) > keptRecords/8 {
		t.Errorf("%d of %d records were lost from a topic that keeps %d", unguarded.Lost, stalledRecords, keptRecords)
	}
	findInDemo(t, text, `(?s)STALL .*FORECAST [^\n]*shipping.*LOSS [^\n]*shipping.*RESUME `)
	findInDemo(t, text, `(?s)STALL .*HOLD [^\n]*1MiB -> 512MiB\s+billing on partition 0 could lose.*RESUME .*RELEASE [^\n]*512MiB -> 1MiB`)
	findInDemo(t, string(metrics), `retaind_\w+\{consumergroup="shipping"`)
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) > 80 || strings.Contains(line, "\x1b") {
			t.Errorf("too wide, or not plain: %q", line)
		}
	}
}

func testDemoWithoutItsRule(t *testing.T) {
	var screen demoScreen
	err := runDemo(t.Context(), &screen, strings.Replace(demoRules, "billing", "nobody", 1), true)
	text := screen.text.String()
	if !errors.Is(err, errUnhealthy) || strings.Contains(text, "HOLD") {
		t.Fatalf("got %v after:\n%s", err, text)
	}
	findInDemo(t, text, fmt.Sprintf("FAILED: billing .* lost %d ", demoRow(t, text, "guarded").Lost))
}

func testDemoStays(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var page []byte
	screen := &demoScreen{cue: "Ctrl-C ends it", onCue: func(text string) error {
		defer interrupt()
		response, err := http.Get(findInDemo(t, text, `status page: (http://127\.0\.0\.1:\d+/)`))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, err = io.ReadAll(response.Body)
		return err
	}}
	var stderr strings.Builder
	if status := execute(ctx, []string{"demo", "--stay"}, screen, &stderr); status != exitOK || stderr.Len() > 0 {
		t.Fatalf("exit status %d:\n%s%s", status, screen.text.String(), stderr.String())
	}
	findInDemo(t, string(page), fmt.Sprintf(`(?s)Lost %d offsets.*id="history".*512MiB → 1MiB.*1MiB → 512MiB`, demoRow(t, screen.text.String(), "unguarded").Lost))
}

func testDemoInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	screen := &demoScreen{cue: " START ", onCue: func(string) error { interrupt(); return nil }}
	var stderr strings.Builder
	result{execute(ctx, []string{"demo"}, screen, &stderr), "", stderr.String()}.want(t, exitFailed, "interrupted")
}

func testDemoIntoAClosedPipe(t *testing.T) {
	screen := &demoScreen{cue: " START ", onCue: func(text string) error {
		connection, err := net.Dial("tcp", findInDemo(t, text, `Kafka listener +(127\.0\.0\.1:\d+)`))
		if err != nil {
			return err
		}
		connection.Close()
		return syscall.EPIPE
	}}
	if err := runDemo(t.Context(), screen, demoRules, false); err != nil {
		t.Error(err)
	}
}

func TestDemoNamesABadTempDir(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	retaind(t, "demo").want(t, exitFailed, "TMPDIR")
}
