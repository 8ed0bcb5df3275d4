//go:build realkafka

package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

const (
	manualRoot      = "../../.."
	manualConfig    = "/etc/retaind/retaind.yaml"
	manualBootstrap = "broker1:9092"
)

// A guideStep is a command with the output that its page shows, or a file under a comment that names it.
type guideStep struct {
	// title is the command, or that comment.
	title, body string
}

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(console|sh|yaml)\n(.*?)^```$")
	// A figure is a number with its units, a time or an id that starts with a digit.
	figure = regexp.MustCompile(`\b\d[\w.:-]*\w|\b\d`)
	author = regexp.MustCompile(`[\w.-]+@[\w.-]+\w`)
)

// guideSteps returns a page's steps, but for those that are left to other tests.
func guideSteps(t *testing.T, page string) (steps []guideStep) {
	text, err := os.ReadFile(filepath.Join(manualRoot, page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		language, lines := block[1], block[2]
		var parts []string
		switch language {
		case "console":
			parts = strings.Split("\n"+lines, "\n$ ")[1:]
		case "sh":
			parts = slices.Collect(strings.Lines(lines))
		default:
			parts = []string{lines}
		}
		for _, part := range parts {
			title, body, _ := strings.Cut(part, "\n")
			if !slices.ContainsFunc(leftToOtherTests, func(prefix string) bool { return strings.HasPrefix(title, prefix) }) {
				steps = append(steps, guideStep{title, body})
			}
		}
	}
	return steps
}

// guideHost is the host that the guides describe, with its paths and addresses moved to the test's own.
type guideHost struct {
	t *testing.T
	// ours maps what the guides write to what stands for it.
	ours map[string]string
	// ownKeys go over every config, so that the agent is quick and keeps to the test's port.
	ownKeys map[string]any
	page    string
	steps   []guideStep
}

func (h *guideHost) toOurs(text string) string {
	for written, ours := range h.ours {
		text = strings.ReplaceAll(text, written, ours)
	}
	return text
}

func (h *guideHost) asWritten(text string) string {
	// The order is that of the names, so the broker's address comes back as broker1.
	for _, written := range slices.Sorted(maps.Keys(h.ours)) {
		text = strings.ReplaceAll(text, h.ours[written], written)
	}
	return author.ReplaceAllString(text, "root@broker1")
}

// follow fails unless the function takes every step of the page, in order.
func (h *guideHost) follow(page string, take func()) {
	h.t.Helper()
	h.page, h.steps = page, guideSteps(h.t, page)
	take()
	if len(h.steps) > 0 {
		h.t.Fatalf("%s: nothing tests %q", page, h.steps[0].title)
	}
}

func (h *guideHost) next(prefix string) guideStep {
	h.t.Helper()
	if len(h.steps) == 0 || !strings.HasPrefix(h.steps[0].title, prefix) {
		h.t.Fatalf("%s: want the step %q next, of %q", h.page, prefix, h.steps)
	}
	step := h.steps[0]
	h.steps = h.steps[1:]
	return step
}

// change runs the next command once.
func (h *guideHost) change(prefix string, status int) {
	h.t.Helper()
	if err := h.try(h.next(prefix), status); err != nil {
		h.t.Error(err)
	}
}

// look repeats the next command until it shows what the page does.
func (h *guideHost) look(prefix string, status int) {
	h.t.Helper()
	step := h.next(prefix)
	kafkatest.Eventually(h.t, patience, func() error { return h.try(step, status) })
}

var shellWord = regexp.MustCompile(`"[^"]*"|\S+`)

func (h *guideHost) try(step guideStep, status int) error {
	var arguments []string
	for _, word := range shellWord.FindAllString(step.title, -1)[1:] {
		arguments = append(arguments, h.toOurs(strings.Trim(word, `"`)))
	}
	switch isPlaced := slices.Contains(arguments, "--bootstrap") || slices.Contains(arguments, "--server-properties"); {
	case slices.Contains(arguments, "--config") || arguments[0] == "rescue":
	case isPlaced && arguments[0] != "init":
		arguments = append(arguments, "--no-daemon", "--state-dir", h.t.TempDir())
	default:
		arguments = append(arguments, "--config", h.ours[manualConfig])
	}
	result := retaind(h.t, arguments...)
	output := h.asWritten(result.stdout + result.stderr)
	if missing := firstMissing(step.body, output); missing != "" || result.status != status {
		return fmt.Errorf("%s: %s: want exit status %d and\n%s\ngot %d and\n%s", h.page, step.title, status, missing, result.status, output)
	}
	h.t.Logf("%s\n$ %s\n%s", h.page, step.title, output)
	return nil
}

// firstMissing compares words, and takes all figures for equal. A line "..." stands for any lines.
func firstMissing(shown, output string) string {
	stable := func(text string) string { return strings.Join(strings.Fields(figure.ReplaceAllString(text, "#")), " ") }
	rest := stable(output)
	for passage := range strings.SplitSeq(shown+"\n", "...\n") {
		var isFound bool
		if _, rest, isFound = strings.Cut(rest, stable(passage)); !isFound {
			return passage
		}
	}
	return ""
}

// configure takes the next block as a config. "# in FILE" means its keys over those of the host's config.
func (h *guideHost) configure(title string) (path string) {
	h.t.Helper()
	step := h.next(title)
	name, isEdit := strings.CutPrefix(step.title, "# in ")
	path = h.ours[strings.TrimPrefix(name, "# ")]
	var base []byte
	if isEdit {
		base = h.read(h.ours[manualConfig])
	}
	h.writeConfig(path, base, []byte(h.toOurs(step.body)))
	if checked := retaind(h.t, "check-config", path).exits(0); strings.Contains(checked.stderr, "warning") {
		h.t.Errorf("%s: %s", h.page, checked)
	}
	return path
}

func stateDirOf(configPath string) string { return configPath + ".state" }

// writeConfig lets the keys of each layer replace those before it.
func (h *guideHost) writeConfig(path string, layers ...[]byte) {
	h.t.Helper()
	all := map[string]any{}
	for _, layer := range layers {
		var keys map[string]any
		h.check(yaml.Unmarshal(layer, &keys))
		maps.Copy(all, keys)
	}
	maps.Copy(all, h.ownKeys)
	all["state_dir"] = stateDirOf(path)
	text, err := yaml.Marshal(all)
	h.check(err)
	h.write(path+".new", string(text))
	h.check(os.Rename(path+".new", path))
}

// checkWith saves the next block in a directory, and has another program check it.
func (h *guideHost) checkWith(name, dir string, program ...string) string {
	h.t.Helper()
	h.write(filepath.Join(dir, name), h.next("# "+name).body)
	command := exec.CommandContext(h.t.Context(), program[0], program[1:]...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %s: %v\n%s", h.page, name, err, output)
	}
	return string(output)
}

func (h *guideHost) read(path string) []byte {
	h.t.Helper()
	text, err := os.ReadFile(path)
	h.check(err)
	return text
}

func (h *guideHost) write(path, text string) {
	h.t.Helper()
	h.check(os.MkdirAll(filepath.Dir(path), 0o700))
	h.check(os.WriteFile(path, []byte(text), 0o600))
}

func (h *guideHost) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%s: %v", h.page, err)
	}
}
