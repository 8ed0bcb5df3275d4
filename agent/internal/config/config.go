// Package config turns retaind's YAML file, its flags and the broker's own
// files into one checked Config. It is strict: a key it does not know, or a
// value with two readings, is an error that names the file, line and key.
package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/login"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const (
	defaultInterval         = 30 * time.Second
	defaultWarnBefore       = 24 * time.Hour
	defaultActBefore        = time.Hour
	defaultLookAhead        = time.Hour
	defaultMaxWritesPerHour = 1000
	defaultReserve          = 0.15
	defaultStateDir         = "/var/lib/retaind"
	defaultListen           = "127.0.0.1:9793"
	defaultIgnored          = "console-consumer-*"
	defaultMaxSeries        = 20_000
)

// Source is the command line. A field replaces the file's key of the same name, unless it says otherwise.
type Source struct {
	// File is empty for no config file.
	File             string
	ServerProperties string
	LogDirs          []string
	Bootstrap        []string
	ClientProperties string
	StateDir         string
	Listen           string
	// ClusterID must agree with the file's, if that has one.
	ClusterID string
	// DefaultStateDir is absolute, and counts if neither StateDir nor the file names one.
	DefaultStateDir string
	// Enforce stands for mode: enforce.
	Enforce bool
	// Standalone says that the cluster is this process's own log. It cannot be the
	// wrong one, so ClusterID may be left out while the log has yet to be made. Nor
	// does server_properties say who or where the broker is.
	Standalone bool
	// WholeCluster adds the other brokers to a look at one.
	WholeCluster bool
	// LogDirsOptional is for a command that works away from any broker's disk.
	LogDirsOptional bool
	// ServerMayBeRefused is for doctor, to which a file that is no broker's is a finding. Server is then nil.
	ServerMayBeRefused bool

	checkNames []string
	fileState  FileState
	// listsRules is true for a file with a list under rules, even an empty one.
	listsRules bool
}

// Config is a checked configuration with every default filled in. Its paths are absolute.
type Config struct {
	// File is the config file as it was named, or empty if there is none.
	File string
	// ServerProperties is the path that Server was read from. Without one, and in standalone, Server is nil.
	ServerProperties string
	Server           *properties.Server
	LogDirs          []string
	// LogDirGlobs is log_dirs as it was written, if it has a glob. LogDirs then has the matches.
	LogDirGlobs []string
	// BrokerID is from server.properties or meta.properties.
	BrokerID units.Quantity[int64]
	// DiskClusterID is from meta.properties, and empty where none could be read.
	DiskClusterID string

	// Bootstrap may be empty; see [Config.CheckLive].
	Bootstrap []string
	// ClientProperties is the path of the file that says how to log in, or empty.
	ClientProperties string
	// ClusterID is the cluster that the operator means. It is set if Enforce is, but see [Source.Standalone].
	ClusterID string
	Enforce   bool

	// MaxWritesPerHour caps this agent's writes to topics' settings.
	MaxWritesPerHour int

	StateDir string
	Listen   string
	// WebConfig is the path of the listener's TLS and basic auth settings, or empty.
	WebConfig string
	Metrics   Metrics
	Notify    []Webhook
	Doctor    Doctor
	Readers   []Reader
	Strimzi   Strimzi
	Rules     model.Rules

	// Warnings name what is allowed but probably not meant.
	Warnings []string

	source   Source
	login    *login.Login
	loginErr error
}

// Metrics says how much /metrics shows.
type Metrics struct {
	PerPartition bool
	MaxSeries    int
}

// draft is a Config while it is being read.
type draft struct {
	Config
	found *findings
	// places and kafkaPlaces say where the top-level keys, and those under kafka, were given.
	places, kafkaPlaces map[string]place
}

// Load reads and checks a configuration. The error lists every problem, one a
// line. A log dir that is missing, unreadable or hung is only a warning.
func Load(source Source) (*Config, error) {
	return load(source, prober{inspect: inspectDir, timeout: probeTimeout})
}

func load(source Source, probe prober) (*Config, error) {
	d := &draft{Config: defaults(), found: &findings{}, places: map[string]place{}}
	d.File, d.source = source.File, source
	d.source.listsRules = false
	d.StateDir = cmp.Or(source.DefaultStateDir, d.StateDir)
	if source.File != "" {
		d.source.fileState = ReadFileState(source.File)
		root, err := readDocument(source.File)
		if err != nil {
			return nil, err
		}
		if root != nil {
			d.readFile(value{root, place{file: source.File, line: root.Line}, d.found})
		}
	}
	d.readFlags(source)
	// A key that was misspelt or misread is not also missing.
	readCleanly := len(d.found.problems) == 0
	if readCleanly && !source.LogDirsOptional && d.ServerProperties == "" && len(d.LogDirs) == 0 && len(d.Bootstrap) == 0 {
		d.found.fail(place{file: d.File}, "nothing says where the cluster or the broker's data is: set kafka.bootstrap, server_properties or log_dirs, or give --bootstrap HOST:PORT, --server-properties FILE or --log-dir DIR")
	}
	d.readLogin()
	d.readServer()
	d.readLogDirs(probe)
	d.checkTogether()
	d.checkStrimzi()
	if err := d.found.err(); err != nil {
		return nil, err
	}
	d.Warnings = d.found.warnings
	return &d.Config, nil
}

// LoadAgain repeats the Load that made c, for a daemon that is running with c.
func (c *Config) LoadAgain() (*Config, error) {
	next, err := Load(c.source)
	if err == nil {
		err = c.checkSameLogin(next)
	}
	if err != nil {
		return nil, err
	}
	return next, nil
}

func defaults() Config {
	return Config{
		MaxWritesPerHour: defaultMaxWritesPerHour,
		StateDir:         defaultStateDir,
		Listen:           defaultListen,
		Metrics:          Metrics{MaxSeries: defaultMaxSeries},
		Doctor:           Doctor{Schedule: defaultDoctorSchedule},
		Rules: model.Rules{
			Interval:     defaultInterval,
			LookAhead:    defaultLookAhead,
			WarnBefore:   defaultWarnBefore,
			ActBefore:    defaultActBefore,
			Reserve:      model.Reserve{Fraction: defaultReserve},
			IgnoreGroups: []string{defaultIgnored},
		},
	}
}

func (d *draft) readFlags(source Source) {
	one := func(key, flag, text string, target *string, parse func(string) (string, error)) {
		if text == "" {
			return
		}
		d.places[key] = place{key: flag}
		parsed, err := parse(text)
		if err != nil {
			d.found.fail(d.places[key], "%w", err)
		}
		*target = cmp.Or(parsed, *target)
	}
	many := func(key, flag string, texts []string, target *[]string, parse func(string) (string, error)) {
		if len(texts) == 0 {
			return
		}
		d.places[key] = place{key: flag}
		var err error
		if *target, err = parseEach(texts, parse); err != nil {
			d.found.fail(d.places[key], "%w", err)
		}
	}
	one("server_properties", "--server-properties", source.ServerProperties, &d.ServerProperties, pathFrom(""))
	one("kafka.client_properties", "--client-properties", source.ClientProperties, &d.ClientProperties, pathFrom(""))
	one("state_dir", "--state-dir", source.StateDir, &d.StateDir, pathFrom(""))
	one("listen", "--listen", source.Listen, &d.Listen, parseListen)
	logDirFlag := "--log-dir"
	if source.Standalone {
		logDirFlag = "--data-dir"
	}
	many("log_dirs", logDirFlag, source.LogDirs, &d.LogDirs, pathFrom(""))
	many("kafka.bootstrap", "--bootstrap", source.Bootstrap, &d.Bootstrap, parseBroker)

	if source.Enforce {
		d.Enforce, d.places["mode"] = true, place{key: "--enforce"}
	}

	// Either id is a guard against the wrong cluster, so neither overrules the other.
	switch id, flag := strings.TrimSpace(source.ClusterID), (place{key: "--cluster-id"}); {
	case id == "" || id == d.ClusterID:
	case d.ClusterID == "":
		d.ClusterID, d.kafkaPlaces = id, map[string]place{"cluster_id": flag}
	case source.Standalone:
		d.found.fail(d.kafkaPlaces["cluster_id"], "%s is not this log's id, which is %s: remove the key, or check --data-dir", units.Text(d.ClusterID), units.Text(id))
	default:
		d.found.fail(flag, "%s differs from %s, the kafka.cluster_id of %s: leave the flag out, or use that cluster's config",
			units.Text(id), units.Text(d.ClusterID), units.Text(d.File))
	}
}

// placeOf falls back to the bare key for one left at its default.
func (d *draft) placeOf(key string) place {
	return cmp.Or(d.places[key], place{file: d.File, key: key})
}

func (d *draft) readServer() {
	if d.ServerProperties == "" || d.source.Standalone {
		return
	}
	server, err := properties.LoadServer(d.ServerProperties)
	needsDirs := len(d.LogDirs) == 0 && !d.source.LogDirsOptional && !d.source.ServerMayBeRefused
	if err != nil && (needsDirs || !errors.Is(err, properties.ErrLogDirsUnknown)) {
		if !d.source.ServerMayBeRefused {
			d.found.fail(d.placeOf("server_properties"), "%w", err)
		}
		return
	}
	d.Server, d.BrokerID = &server, server.BrokerID
	d.found.warnings = append(d.found.warnings, server.Warnings...)
	if len(d.LogDirs) == 0 {
		d.LogDirs = slices.Clone(server.LogDirs)
	}
	if listener, ok := ListenerFor(&server, d.login.Summary()); ok && len(d.Bootstrap) == 0 && d.loginErr == nil {
		d.Bootstrap = []string{listener.Address}
	}
}

// HasNoDisk is true if nothing names a broker of its own.
func (c *Config) HasNoDisk() bool { return len(c.LogDirs) == 0 && c.BrokerID.IsUnknown() }

// CoversCluster is true if every partition and broker is to be looked at.
func (c *Config) CoversCluster() bool { return c.HasNoDisk() || c.source.WholeCluster }
