//go:build realkafka

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/report"
)

// reload edits the config file, and sends SIGHUP.
func (d *daemon) reload(old, replacement string) {
	d.t.Helper()
	text, err := os.ReadFile(d.configPath)
	if err != nil || !strings.Contains(string(text), old) {
		d.t.Fatalf("no %q in %s: %v", old, text, err)
	}
	if err := os.WriteFile(d.configPath, []byte(strings.ReplaceAll(string(text), old, replacement)), 0o600); err != nil {
		d.t.Fatal(err)
	}
	if err := d.process.Process.Signal(syscall.SIGHUP); err != nil {
		d.t.Fatal(err)
	}
}

func (d *daemon) awaitNote(topic, phrase string) {
	d.t.Helper()
	d.await(func(status report.Report) error {
		if !slices.ContainsFunc(status.Plan.Topics, func(planned report.PlannedTopic) bool {
			return planned.Topic == topic && strings.Contains(planned.Note, phrase)
		}) {
			return fmt.Errorf("no %q for %s in %s", phrase, topic, asJSON(status.Plan.Topics))
		}
		return nil
	})
}

func TestDeclaredRetentionAndReload(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	short := newLaggard(t, broker, settings{"retention.ms": millis(day)})
	long, behind := newLaggard(t, broker, settings{"retention.ms": millis(10 * day)}), newLaggard(t, broker, settings{"retention.ms": millis(10 * day)})
	short.fallBehind()
	long.catchUp()
	behind.fallBehind()
	closed, open := fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+12)%24), "* * * * *"
	d := startDaemon(t, broker, agentConfig{enforce: true, rules: fmt.Sprintf(`- topics: ["*-guarded"]
  retention: {time: 3d, lowering_window: {cron: %q, for: 1h, timezone: UTC}}
`, closed)})
	declared := merged(short.baseline, settings{"retention.ms": millis(3 * day)})
	awaitOverrides(t, short.admin, short.name, declared)
	d.awaitNote(long.name, "waits for its window")

	const reloaded = "retaind_config_last_reload_successful"
	before := d.fresh().Agent.RulesFingerprint
	d.reload(closed, "every night")
	d.await(func(report report.Report) error {
		if !strings.Contains(report.Agent.ReloadProblem, "cron") || report.Agent.RulesFingerprint != before {
			return fmt.Errorf("after a bad file: %s", asJSON(report.Agent))
		}
		return nil
	})
	if got := d.metric(reloaded); got != "0" {
		t.Errorf("%s is %q after a bad file", reloaded, got)
	}
	retaind(t, "status", "--config", agentConfig{}.write(t, broker), "--listen", d.address).says("refused its last reload", "cron")
	d.afterCycles(cyclesForRelease)
	d.awaitNote(long.name, "waits for its window")
	wantOverrides(t, long.admin, long.name, long.baseline)

	d.reload("every night", open)
	awaitOverrides(t, long.admin, long.name, declared)
	if got := d.metric(reloaded); got != "1" {
		t.Errorf("%s is %q after a good file", reloaded, got)
	}
	d.afterCycles(cyclesForRelease)
	d.awaitNote(behind.name, "waits for a reader that is 5d behind")
	wantOverrides(t, behind.admin, behind.name, behind.baseline)
	behind.catchUp()
	awaitOverrides(t, behind.admin, behind.name, declared)
}
