//go:build realkafka

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// agentConfig is the part of a config file that tests vary.
type agentConfig struct {
	// enforce needs a cluster that no other test enforces on: agents finish each other's holds.
	enforce   bool
	noDisk    bool          // the agent then covers the whole cluster
	clusterID string        // default: the broker's
	interval  time.Duration // default 250ms
	actBefore time.Duration // default 1s
	stateDir  string        // default: a new one
	disk      string        // default: a small reserve, which keeps the host's own disk out of the verdicts
	rules     string        // entries of the rules list
	more      string        // lines with further keys
}

// write returns the path of a config file for the agent of a broker.
func (c agentConfig) write(t *testing.T, broker *kafkatest.Broker) string {
	t.Helper()
	dir, mode := t.TempDir(), "observe"
	if c.enforce {
		mode = "enforce"
	}
	server, bootstrap := broker.PropertiesPath, []string{}
	if c.noDisk {
		server, bootstrap = "", broker.Cluster.Bootstrap()
	}
	text := fmt.Sprintf(`server_properties: %q
kafka: {bootstrap: %s, cluster_id: %q}
mode: %s
interval: %s
act_before: %s
state_dir: %q
listen: 127.0.0.1:0
disk: {%s}
`, server, asJSON(bootstrap), cmp.Or(c.clusterID, broker.Cluster.ID), mode, cmp.Or(c.interval, 250*time.Millisecond),
		cmp.Or(c.actBefore, time.Second), cmp.Or(c.stateDir, filepath.Join(dir, "state")), cmp.Or(c.disk, "reserve: 1MiB"))
	if text += c.more; c.rules != "" {
		text += "rules:\n" + c.rules
	}
	path := filepath.Join(dir, "retaind.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// daemon is one `retaind run`.
type daemon struct {
	t          *testing.T
	configPath string
	logPath    string
	address    string
	process    *exec.Cmd
	ended      chan struct{}
}

// startDaemon returns once the daemon has made its first report.
func startDaemon(t *testing.T, broker *kafkatest.Broker, config agentConfig) *daemon {
	t.Helper()
	d := launchDaemon(t, config.write(t, broker))
	d.await(func(report.Report) error { return nil })
	return d
}

var listeningLine = regexp.MustCompile(`msg=listening address=(\S+)\n`)

// launchDaemon returns once the daemon listens. It is killed when the test ends.
func launchDaemon(t *testing.T, configPath string) *daemon {
	t.Helper()
	d := &daemon{t: t, configPath: configPath, logPath: filepath.Join(t.TempDir(), "retaind.log"), ended: make(chan struct{})}
	log, err := os.Create(d.logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	d.process = exec.Command(retaindPath(t), "run", "--config", configPath)
	d.process.Stdout, d.process.Stderr, d.process.SysProcAttr = log, log, dieWithParent()
	if err := d.process.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = d.process.Wait() // ProcessState has the outcome
		close(d.ended)
	}()
	t.Cleanup(func() {
		d.kill()
		if t.Failed() {
			const shownBytes = 8 << 10
			log := d.log()
			t.Logf("the end of the daemon's log:\n%s", log[max(0, len(log)-shownBytes):])
		}
	})
	d.eventually(func() error {
		match := listeningLine.FindStringSubmatch(d.log())
		if match == nil {
			return errors.New("the daemon does not listen")
		}
		d.address = match[1]
		return nil
	})
	return d
}

// in returns the same daemon for use in a subtest.
func (d *daemon) in(t *testing.T) *daemon {
	shared := *d
	shared.t = t
	return &shared
}

func (d *daemon) log() string {
	text, err := os.ReadFile(d.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// kill is kill -9.
func (d *daemon) kill() {
	_ = d.process.Process.Kill() // it may have ended already
	<-d.ended
}

// stop sends SIGTERM, and expects exit status 0.
func (d *daemon) stop() {
	d.t.Helper()
	if err := d.process.Process.Signal(syscall.SIGTERM); err != nil {
		d.t.Fatal(err)
	}
	select {
	case <-d.ended:
	case <-time.After(patience):
		d.t.Fatal("the daemon ignores SIGTERM")
	}
	if !d.process.ProcessState.Success() {
		d.t.Fatalf("after SIGTERM: %s", d.process.ProcessState)
	}
}

// eventually gives up at once if the daemon ends.
func (d *daemon) eventually(check func() error) {
	d.t.Helper()
	kafkatest.Eventually(d.t, patience, func() error {
		select {
		case <-d.ended:
			d.t.Fatalf("the daemon has ended: %s", d.process.ProcessState)
		default:
		}
		return check()
	})
}

var daemonClient = &http.Client{Timeout: patience, Transport: &http.Transport{}}

func (d *daemon) get(route string) (status int, body string) {
	d.t.Helper()
	response, err := daemonClient.Get("http://" + d.address + route)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		d.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// awaitJSON waits for an answer that check accepts.
func awaitJSON[T any](d *daemon, route string, check func(T) error) (accepted T) {
	d.t.Helper()
	d.eventually(func() error {
		status, body := d.get(route)
		if status != http.StatusOK {
			return fmt.Errorf("%s: %d %s", route, status, body)
		}
		var answer T
		if err := json.Unmarshal([]byte(body), &answer); err != nil {
			d.t.Fatalf("%s: %v", route, err)
		}
		accepted = answer
		return check(answer)
	})
	return accepted
}

// await returns the first report that check accepts.
func (d *daemon) await(check func(report.Report) error) report.Report {
	d.t.Helper()
	return awaitJSON(d, "/api/v1/status", check)
}

// afterCycles returns a report that is at least count cycles newer than the present one.
func (d *daemon) afterCycles(count int64) report.Report {
	d.t.Helper()
	first := int64(-1)
	return d.await(func(report report.Report) error {
		if first < 0 {
			first = report.Agent.Cycles
		}
		if report.Agent.Cycles < first+count {
			return fmt.Errorf("the daemon is at cycle %d, not yet %d", report.Agent.Cycles, first+count)
		}
		return nil
	})
}

// fresh returns a report from a cycle that began after the call.
func (d *daemon) fresh() report.Report {
	d.t.Helper()
	return d.afterCycles(2)
}

// awaitReader waits until a group's reader of partition 0 is in a state, at an offset.
func (d *daemon) awaitReader(group, topic string, offset int64, state report.State) (report.Reader, report.Report) {
	d.t.Helper()
	var reader report.Reader
	report := d.await(func(report report.Report) error {
		if reader = readerIn(report, group, topic, 0); reader.State != state || reader.Offset.Or(-1) != offset {
			return fmt.Errorf("want %s %s at offset %d of %s, but it is %s", group, state, offset, topic, asJSON(reader))
		}
		return nil
	})
	return reader, report
}

// awaitIncident returns an incident about a topic once it is open.
func (d *daemon) awaitIncident(kind report.IncidentKind, topic string) (found report.Incident) {
	d.t.Helper()
	d.await(func(report report.Report) error {
		for _, found = range incidentsIn(report, topic) {
			if found.Kind == kind {
				return nil
			}
		}
		return fmt.Errorf("no %s incident among %+v", kind, incidentsIn(report, topic))
	})
	return found
}

// explain answers from the last cycle; set previews settings, each as key=value.
func (d *daemon) explain(topic string, set ...string) report.Explanation {
	d.t.Helper()
	query := url.Values{"topic": {topic}, "set": set}
	return awaitJSON(d, "/api/v1/explain?"+query.Encode(), func(report.Explanation) error { return nil })
}

// metric returns the value of a series, written as /metrics does, or "" if there is none.
func (d *daemon) metric(series string) string {
	d.t.Helper()
	_, body := d.get("/metrics")
	for line := range strings.Lines(body) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// ask runs a command that turns to this daemon first.
func (d *daemon) ask(arguments ...string) outcome {
	d.t.Helper()
	return retaind(d.t, append(arguments, "--config", d.configPath, "--listen", d.address)...)
}

// events returns the history, oldest first.
func (d *daemon) events(arguments ...string) []report.Event {
	d.t.Helper()
	return decode[struct{ Events []report.Event }](retaind(d.t, append([]string{"history", "--config", d.configPath, "-o", "json"}, arguments...)...).exits(0)).Events
}

// history returns a topic's events of one kind.
func (d *daemon) history(kind, topic string) []report.Event {
	d.t.Helper()
	return only(d.events("--topic", topic), func(event report.Event) bool { return event.Kind == kind })
}

// awaitHistory waits until a topic has at least count events of one kind.
func (d *daemon) awaitHistory(kind, topic string, count int) (events []report.Event) {
	d.t.Helper()
	d.eventually(func() error {
		d.afterCycles(1)
		if events = d.history(kind, topic); len(events) < count {
			return fmt.Errorf("want %d of %s in the history of %s: %s", count, kind, topic, asJSON(d.events("--topic", topic)))
		}
		return nil
	})
	return events
}

// awaitWaiting waits until a topic's hold stays for a reason that has the phrase.
func (d *daemon) awaitWaiting(topic, phrase string) {
	d.t.Helper()
	d.await(func(report report.Report) error {
		if holds := holdsIn(report, topic); len(holds) != 1 || !strings.Contains(holds[0].Waiting, phrase) {
			return fmt.Errorf("no hold waits for %q: %s", phrase, asJSON(holds))
		}
		return nil
	})
}

func (d *daemon) awaitPins(topic string, count int) (pins []model.Pin) {
	d.t.Helper()
	d.fresh()
	d.await(func(report report.Report) error {
		if pins = only(report.Pins, func(pin model.Pin) bool { return pin.Topic == topic }); len(pins) != count {
			return fmt.Errorf("want %d pins: %s", count, asJSON(pins))
		}
		return nil
	})
	return pins
}
