package setup

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent/internal/brokerproc"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

var usualPlaces = []string{
	"/etc/kafka/server.properties", "/etc/kafka/kraft/server.properties",
	"/opt/kafka/config/server.properties", "/opt/kafka/config/kraft/server.properties",
	"/usr/local/kafka/config/server.properties",
}

// A candidate may be this host's broker. One that is stopped has PID 0.
type candidate brokerproc.Process

func (c candidate) String() string {
	if c.PID == 0 {
		return units.Text(c.ServerProperties)
	}
	return fmt.Sprintf("%s (process %d)", units.Text(cmp.Or(c.ServerProperties, "an unknown file")), c.PID)
}

// whyUnreachable says why the process's file cannot go into a config, or returns "".
func (c candidate) whyUnreachable() string {
	switch {
	case c.ServerProperties == "":
		return "its file is relative to a working directory that this user may not see"
	case strings.HasPrefix(c.ServerProperties, fmt.Sprintf("/proc/%d/", c.PID)):
		return "it runs in a container, where paths mean other files than here"
	}
	return ""
}

// choose prefers a running broker to a stopped one, and never guesses between two.
func choose(running []brokerproc.Process, places []string) (candidate, error) {
	var brokers []candidate
	for _, process := range running {
		if found := candidate(process); !found.isOnlyController() {
			brokers = append(brokers, found)
		}
	}
	if len(brokers) == 0 {
		for _, path := range places {
			if hasRun(path) {
				brokers = append(brokers, candidate{ServerProperties: path})
			}
		}
	}
	switch {
	case len(brokers) == 0 && len(running) > 0:
		return candidate{}, fmt.Errorf("only a controller runs on this host, with %s, and it holds no topics: run this beside a broker, or give --server-properties FILE", candidate(running[0]))
	case len(brokers) == 0:
		return candidate{}, errors.New("found no Kafka broker on this host, running or in the usual places: give --server-properties FILE, or --bootstrap HOST:PORT to cover a cluster from here")
	case len(brokers) > 1:
		names := make([]string, len(brokers))
		for at, broker := range brokers {
			names[at] = broker.String()
		}
		return candidate{}, fmt.Errorf("found %d brokers on this host, and each needs its own retaind: choose one with --server-properties FILE\n%s", len(brokers), strings.Join(names, "\n"))
	case brokers[0].whyUnreachable() != "":
		return candidate{}, fmt.Errorf("found a broker with %s, but %s: give --server-properties FILE, and --log-dir DIR if that differs too", brokers[0], brokers[0].whyUnreachable())
	}
	return brokers[0], nil
}

func (c candidate) isOnlyController() bool {
	roles, overridden := c.Overrides["process.roles"]
	if !overridden {
		file, _ := properties.Load(c.ServerProperties) // reading the config reports a failure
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
	request.ServerProperties = c.ServerProperties
	for _, key := range []string{"log.dirs", "log.dir"} {
		if value := c.Overrides[key]; value != "" && len(request.LogDirs) == 0 {
			for dir := range strings.SplitSeq(value, ",") {
				if dir = strings.TrimSpace(dir); !filepath.IsAbs(dir) {
					return fmt.Errorf("the broker with %s gets a relative %s from --override: give --log-dir DIR", c, key)
				}
				request.LogDirs = append(request.LogDirs, dir)
			}
		}
	}
	for _, key := range []string{"advertised.listeners", "listeners", "listener.security.protocol.map"} {
		if _, ok := c.Overrides[key]; ok && len(request.Bootstrap) == 0 {
			return fmt.Errorf("the broker with %s gets %s from --override, so the file does not tell its address: give --bootstrap HOST:PORT", c, key)
		}
	}
	return nil
}
