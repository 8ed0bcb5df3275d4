package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

var (
	brokerClasses = []string{"kafka.Kafka", "io.confluent.support.metrics.SupportedKafka"}

	usualPlaces = []string{
		"/etc/kafka/server.properties", "/etc/kafka/kraft/server.properties",
		"/opt/kafka/config/server.properties", "/opt/kafka/config/kraft/server.properties",
		"/usr/local/kafka/config/server.properties",
	}
)

// A candidate is a server.properties that may be that of this host's broker.
type candidate struct {
	// pid is 0 if no process runs with the file.
	pid  int32
	path string
	// overrides are the command line's, which win over the file. They may hold secrets.
	overrides map[string]string
	// unreachable says why path may not lead to the file that the process read.
	unreachable error
}

func (c candidate) String() string {
	if c.pid == 0 {
		return units.Text(c.path)
	}
	return fmt.Sprintf("%s (process %d)", units.Text(c.path), c.pid)
}

func findBroker(ctx context.Context) (candidate, error) {
	processes, err := process.ProcessesWithContext(ctx)
	if err != nil {
		return candidate{}, fmt.Errorf("list this host's processes: %w; give --server-properties FILE", err)
	}
	var running []candidate
	for _, p := range processes {
		arguments, _ := p.CmdlineSliceWithContext(ctx) // it may have ended, or be hidden from this user
		if found, ok := parseCommandLine(arguments); ok {
			found.pid = p.Pid
			found.path, found.unreachable = locate(ctx, p, found.path)
			running = append(running, found)
		}
	}
	return choose(running, usualPlaces)
}

func parseCommandLine(arguments []string) (candidate, bool) {
	at := slices.IndexFunc(arguments, func(argument string) bool { return slices.Contains(brokerClasses, argument) })
	// kafka-run-class.sh has the class among its arguments too, until it becomes the JVM.
	if at < 1 || at == len(arguments)-1 || !strings.HasPrefix(filepath.Base(arguments[0]), "java") {
		return candidate{}, false
	}
	found := candidate{path: arguments[at+1], overrides: map[string]string{}}
	for _, argument := range arguments[at+2:] {
		if key, value, ok := strings.Cut(strings.TrimPrefix(argument, "--override="), "="); ok {
			found.overrides[key] = value
		}
	}
	return found, true
}

func locate(ctx context.Context, p *process.Process, path string) (string, error) {
	if !filepath.IsAbs(path) {
		dir, err := p.CwdWithContext(ctx)
		if err != nil {
			return path, errors.New("the path is relative to a working directory that this user may not see")
		}
		path = filepath.Join(dir, path)
	}
	if theirs, err := os.Stat(fmt.Sprintf("/proc/%d/root%s", p.Pid, path)); err == nil {
		if ours, err := os.Stat(path); err != nil || !os.SameFile(theirs, ours) {
			return path, errors.New("it runs in a container, where paths mean other files than here")
		}
	}
	return path, nil
}

// choose prefers a running broker to a stopped one, and never guesses between two.
func choose(running []candidate, places []string) (candidate, error) {
	brokers := slices.DeleteFunc(slices.Clone(running), candidate.isOnlyController)
	if len(brokers) == 0 {
		for _, path := range places {
			if hasRun(path) {
				brokers = append(brokers, candidate{path: path})
			}
		}
	}
	switch {
	case len(brokers) == 0 && len(running) > 0:
		return candidate{}, fmt.Errorf("only a controller runs on this host, with %s, and it holds no topics: run this beside a broker, or give --server-properties FILE", running[0])
	case len(brokers) == 0:
		return candidate{}, errors.New("found no Kafka broker on this host, running or in the usual places: give --server-properties FILE")
	case len(brokers) > 1:
		names := make([]string, len(brokers))
		for at, broker := range brokers {
			names[at] = broker.String()
		}
		return candidate{}, fmt.Errorf("found %d brokers on this host, and each needs its own retaind: choose one with --server-properties FILE\n%s", len(brokers), strings.Join(names, "\n"))
	case brokers[0].unreachable != nil:
		return candidate{}, fmt.Errorf("found a broker with %s, but %w: give --server-properties FILE, and --log-dir DIR if that differs too", brokers[0], brokers[0].unreachable)
	}
	return brokers[0], nil
}

func (c candidate) isOnlyController() bool {
	roles, overridden := c.overrides["process.roles"]
	if !overridden && c.unreachable == nil {
		file, _ := properties.Load(c.path) // reading the config reports a failure
		entry, _ := file.Get("process.roles")
		roles = entry.Value
	}
	return strings.TrimSpace(roles) == "controller"
}

// hasRun tells a stopped broker's file from the samples that Kafka comes with.
func hasRun(path string) bool {
	server, err := properties.LoadServer(path)
	return err == nil && slices.ContainsFunc(server.LogDirs, func(dir string) bool {
		_, err := properties.LoadMeta(dir)
		return err == nil
	})
}

// fillIn puts into the request what it leaves open.
func (c candidate) fillIn(request *Request) error {
	request.ServerProperties = c.path
	for _, key := range []string{"log.dirs", "log.dir"} {
		if value := c.overrides[key]; value != "" && len(request.LogDirs) == 0 {
			for dir := range strings.SplitSeq(value, ",") {
				if dir = strings.TrimSpace(dir); !filepath.IsAbs(dir) {
					return fmt.Errorf("the broker with %s gets a relative %s from --override: give --log-dir DIR", c, key)
				}
				request.LogDirs = append(request.LogDirs, dir)
			}
		}
	}
	for _, key := range []string{"advertised.listeners", "listeners", "listener.security.protocol.map"} {
		if _, ok := c.overrides[key]; ok && len(request.Bootstrap) == 0 {
			return fmt.Errorf("the broker with %s gets %s from --override, so the file does not tell its address: give --bootstrap HOST:PORT", c, key)
		}
	}
	return nil
}
