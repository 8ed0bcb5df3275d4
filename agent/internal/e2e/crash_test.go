//go:build realkafka

package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// crash is one moment at which to kill the daemon.
type crash struct {
	name string
	// during is the write that is under way, if any, and landed whether the broker has it.
	during model.ActionKind
	landed bool
	// caughtUp is true when the reader needs no hold by the time of the restart.
	caughtUp bool
}

var crashes = []crash{
	{name: "between intent and hold", during: model.ActionHold},
	{name: "between intent and hold, reader catches up", during: model.ActionHold, caughtUp: true},
	{name: "between hold and read-back", during: model.ActionHold, landed: true},
	{name: "between hold and read-back, reader catches up", during: model.ActionHold, landed: true, caughtUp: true},
	{name: "during a hold"},
	{name: "during a hold, reader catches up", caughtUp: true},
	{name: "between intent and release", during: model.ActionRelease, caughtUp: true},
	{name: "between intent and release, reader rewinds", during: model.ActionRelease},
	{name: "between release and read-back", during: model.ActionRelease, landed: true, caughtUp: true},
	{name: "between release and read-back, reader rewinds", during: model.ActionRelease, landed: true},
}

// The cases take turns, since a second daemon would finish the dead one's work.
func TestBaselineSurvivesKill(t *testing.T) {
	t.Parallel()
	for name, overrides := range map[string]settings{
		"inherited":  {"max.message.bytes": "2000000"},
		"overridden": {"retention.ms": millis(day), "retention.bytes": "500000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate := newProxy(t)
			broker := startLazyBroker(t, settings{"advertised.listeners": "PLAINTEXT://" + gate.address()})
			gate.forwardTo(broker.Address)
			for _, crash := range crashes {
				t.Run(crash.name+", state_dir kept", func(t *testing.T) { crash.run(t, broker, gate, overrides, true) })
				t.Run(crash.name+", state_dir empty", func(t *testing.T) { crash.run(t, broker, gate, overrides, false) })
			}
		})
	}
}

func (c crash) run(t *testing.T, broker *kafkatest.Broker, gate *proxy, overrides settings, keepState bool) {
	l := newLaggard(t, broker, overrides)
	config := agentConfig{
		enforce: true, interval: 100 * time.Millisecond, actBefore: 300 * time.Millisecond,
		stateDir: filepath.Join(t.TempDir(), "state"), rules: guardRule,
	}
	c.kill(l, startDaemon(t, broker, config), gate)

	if c.caughtUp {
		l.catchUp()
	} else {
		l.fallBehind()
	}
	if !keepState {
		config.stateDir = ""
	}
	d := startDaemon(t, broker, config)
	if !c.caughtUp {
		wantBaseline(t, l.awaitHold(d, l.held()), overrides)
		l.catchUp()
	}
	l.awaitRelease(d)
	if incidents := incidentsIn(d.fresh(), l.name); len(incidents) > 0 {
		t.Errorf("the crash left the incidents %+v", incidents)
	}
	if everHeld := c.during != model.ActionHold || c.landed || !c.caughtUp; keepState && everHeld {
		holds, releases := d.history("hold", l.name), d.history("release", l.name)
		if len(holds) == 0 || len(releases) == 0 {
			t.Errorf("the journal has the holds %+v and the releases %+v, want both", holds, releases)
		}
	}
}

// kill brings the daemon to the moment, and checks what it leaves on the topic.
func (c crash) kill(l laggard, d *daemon, gate *proxy) {
	step := l.fallBehind
	if c.during != model.ActionHold {
		l.fallBehind()
		l.awaitHold(d, l.held())
		step = l.catchUp
	}
	if c.during != "" {
		trap := gate.setTrap(c.landed)
		step()
		trap.await(l.t)
	}
	d.kill()
	left := l.held()
	if (c.during == model.ActionHold && !c.landed) || (c.during == model.ActionRelease && c.landed) {
		left = l.baseline
	}
	awaitOverrides(l.t, l.admin, l.name, left)
}

func wantBaseline(t *testing.T, hold report.Hold, overrides settings) {
	t.Helper()
	inherited := settings{"retention.ms": millis(2 * day), "retention.bytes": "1048576"}
	if len(hold.Changes) != len(inherited) {
		t.Fatalf("the hold has the changes %v, want both limits", hold.Changes)
	}
	for _, change := range hold.Changes {
		_, override := overrides[change.Key]
		if want := merged(inherited, overrides)[change.Key]; strconv.FormatInt(change.From.Value, 10) != want || change.From.Override != override {
			t.Errorf("the baseline of %s is %+v, want %s (override: %t)", change.Key, change.From, want, override)
		}
	}
}

// The ledger alone remembers where a deleted group was.
func TestHoldOutlivesDaemonAndGroup(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	config := agentConfig{enforce: true, rules: guardRule}
	l, d := newLaggard(t, broker, nil), startDaemon(t, broker, config)
	l.fallBehind()
	l.awaitHold(d, l.held())
	d.stop()
	wantOverrides(t, l.admin, l.name, l.held())
	deleteGroup(t, l.admin, l.name)

	d = startDaemon(t, broker, config)
	d.afterCycles(cyclesForRelease)
	d.awaitReader(l.name, l.name, laggardCommit, report.StateHeld)
	wantOverrides(t, l.admin, l.name, l.held())
	if series := fmt.Sprintf("retaind_hold_start_timestamp_seconds{topic=%q}", l.name); d.metric(series) == "" {
		t.Errorf("no %s", series)
	}
	l.putBack(d)
	l.catchUp()
	l.awaitRelease(d)
}
