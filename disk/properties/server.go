package properties

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/units"
)

const defaultLogDir = "/tmp/kafka-logs"

// ErrLogDirsUnknown matches the error for log directories that only the
// running broker can resolve: relative paths and ${...} placeholders.
var ErrLogDirsUnknown = errors.New("name the directories with log_dirs or --log-dir")

// Server is a broker's server.properties.
type Server struct {
	File    File
	LogDirs []string
	// MetadataLogDir holds the KRaft log. It is empty under ZooKeeper, or if the file does not tell.
	MetadataLogDir string
	// BrokerID is unknown if the broker generates it; meta.properties then has it.
	BrokerID units.Quantity[int64]
	// Listeners are those that clients can use, PLAINTEXT ones first. If there
	// are none, a warning says why.
	Listeners []Listener
	// Refusals are the values that the broker would not start with. Each is a
	// warning too, and an error only to whoever needs that value.
	Refusals []*RefusedError
	// Warnings name what the broker reads differently from how it looks, and what only the broker can resolve.
	Warnings []string
}

// Refused returns why the broker would refuse the value of key, or nil.
func (s Server) Refused(key string) error {
	at := slices.IndexFunc(s.Refusals, func(refusal *RefusedError) bool { return refusal.Key == key })
	if at < 0 {
		return nil
	}
	return s.Refusals[at]
}

// logNumbers are the numeric keys behind retention, with the widest range that any broker version takes.
var logNumbers = []number{
	int64Key("log.retention.ms", math.MinInt64),
	int32Key("log.retention.minutes", math.MinInt32),
	int32Key("log.retention.hours", math.MinInt32),
	int64Key("log.retention.bytes", math.MinInt64),
	int64Key("log.retention.check.interval.ms", 1),
	int64Key("log.local.retention.ms", -2),
	int64Key("log.local.retention.bytes", -2),
	int64Key("log.roll.ms", math.MinInt64),
	int32Key("log.roll.hours", 1),
	int64Key("log.roll.jitter.ms", math.MinInt64),
	int32Key("log.roll.jitter.hours", 0),
	int32Key("log.segment.bytes", 14),
	int64Key("log.segment.delete.delay.ms", 0),
	int32Key("log.index.size.max.bytes", 4),
	int64Key("log.cleaner.backoff.ms", 0),
}

// LoadServer reads a broker's server.properties. It fails for a file that is no
// broker's; a single bad value is one of the Refusals.
//
// With an error that matches [ErrLogDirsUnknown] the Server is complete but for
// LogDirs, so a caller that knows the directories, or needs none, can go on.
func LoadServer(path string) (Server, error) {
	file, err := Load(path)
	if err != nil {
		return Server{}, err
	}
	reader := serverReader{source: source{path: path, file: file}}
	if err := cmp.Or(reader.checkEncoding(), reader.checkRoles()); err != nil {
		return Server{}, err
	}
	reader.checkLogNumbers()
	reader.warnOfHiddenKeys()
	reader.warnOfRepeats()
	server := Server{File: file, BrokerID: reader.brokerID(), Listeners: reader.listeners()}
	server.LogDirs, err = reader.logDirs()
	server.MetadataLogDir = reader.metadataLogDir(server.LogDirs)
	server.Refusals, server.Warnings = reader.refusals, reader.warnings
	return server, err
}

// Lookup returns the value of key, trimmed as the broker trims it. A config
// provider's placeholder comes back as written.
func (s Server) Lookup(key string) (string, bool) { return source{file: s.File}.value(key) }

type serverReader struct {
	source
	refusals []*RefusedError
	warnings []string
}

// keep notes a refusal, and lets the reading go on.
func (r *serverReader) keep(err error) {
	refusal, ok := errors.AsType[*RefusedError](err)
	if ok && !slices.Contains(r.warnings, refusal.message) {
		r.refusals, r.warnings = append(r.refusals, refusal), append(r.warnings, refusal.message)
	}
}

func (r *serverReader) warn(key, problem string) {
	r.warnings = append(r.warnings, r.describe(key, problem))
}

// fromProvider reports whether a config provider fills in key, and warns if so.
func (r *serverReader) fromProvider(key string) bool {
	if !r.hasPlaceholder(key) || !r.has("config.providers") {
		return false
	}
	r.warn(key, "a config provider fills this in, so only the running broker knows the value")
	return true
}

func (r *serverReader) checkRoles() error {
	const key = "process.roles"
	roles := r.list(key)
	if len(roles) == 0 || r.hasPlaceholder(key) {
		return nil
	}
	if slices.ContainsFunc(roles, func(role string) bool { return role != "broker" && role != "controller" }) {
		r.keep(r.refuse(key, "write broker, controller or both, in lower case and with nothing else on the line"))
		return nil
	}
	if !slices.Contains(roles, "broker") {
		return r.refuse(key, "a controller-only node holds no topics; use a broker's server.properties")
	}
	return nil
}

func (r *serverReader) checkLogNumbers() {
	retentionKey := r.firstSet("log.retention.ms", "log.retention.minutes", "log.retention.hours")
	for _, want := range logNumbers {
		if !r.has(want.key) || r.fromProvider(want.key) {
			continue
		}
		value, err := r.integer(want)
		if err == nil && value == 0 && want.key == retentionKey {
			err = r.refuse(want.key, "the broker needs 1 or more, or -1 for no limit")
		}
		r.keep(err)
	}
}

// warnOfRepeats covers the log settings only, whose values are no secret.
func (r *serverReader) warnOfRepeats() {
	last := make(map[string]Entry)
	for _, entry := range r.file.entries {
		last[entry.Key] = entry
	}
	for _, entry := range r.file.entries {
		if winner := last[entry.Key]; strings.HasPrefix(entry.Key, "log.") && winner.Value != entry.Value {
			r.warnings = append(r.warnings, fmt.Sprintf(
				"%s: line %d: %s has no effect, because line %d sets it again", r.path, entry.Line, entry.Key, winner.Line))
		}
	}
}

func (r *serverReader) brokerID() units.Quantity[int64] {
	var id, unknown units.Quantity[int64]
	for _, key := range []string{"node.id", "broker.id"} {
		if !r.has(key) || r.fromProvider(key) {
			continue
		}
		value, err := r.integer(int32Key(key, -1))
		if err != nil {
			r.keep(err)
			return unknown
		}
		if value < 0 {
			continue
		}
		if id.Or(value) != value {
			r.keep(r.refuse(key, "the broker needs it to equal node.id; remove one of the two"))
			return unknown
		}
		id = units.Known(value)
	}
	return id
}

func (r *serverReader) logDirs() ([]string, error) {
	key := r.firstSet("log.dirs", "log.dir")
	if key == "" {
		r.warnings = append(r.warnings, r.path+" sets neither log.dirs nor log.dir, so the broker uses "+defaultLogDir)
		return []string{defaultLogDir}, nil
	}
	if r.hasPlaceholder(key) {
		return nil, fmt.Errorf("%s; %w", r.describe(key, "the placeholder is filled in only when the broker starts"), ErrLogDirsUnknown)
	}
	dirs := r.list(key)
	if len(dirs) == 0 {
		refusal := r.refuse(key, "the broker needs at least one directory")
		r.keep(refusal)
		return nil, fmt.Errorf("%w; %w", refusal, ErrLogDirsUnknown)
	}
	for at, dir := range dirs {
		if strings.IndexAny(dir, `"'`) == 0 {
			return nil, fmt.Errorf("%s; %w", r.describe(key, "the broker takes the quotes for part of a relative path; remove them"), ErrLogDirsUnknown)
		}
		if !isAbsolute(dir) {
			problem := fmt.Sprintf("%q is relative to the broker's working directory, which the file does not tell", dir)
			return nil, fmt.Errorf("%s; %w", r.describe(key, problem), ErrLogDirsUnknown)
		}
		if strings.Contains(dir, " #") {
			r.warn(key, "the broker takes the comment for part of the path; move it to a line of its own")
		}
		if isMisreadUTF8(dir) {
			r.warn(key, "the broker reads this file as ISO 8859-1, not UTF-8, and so uses that path; write an escape such as \\u00e9")
		}
		dirs[at] = filepath.Clean(dir)
	}
	return dirs, nil
}

func (r *serverReader) metadataLogDir(logDirs []string) string {
	const key = "metadata.log.dir"
	dir, set := r.value(key)
	switch {
	case len(r.list("process.roles")) == 0:
		return ""
	case set && isAbsolute(dir) && !r.hasPlaceholder(key):
		return filepath.Clean(dir)
	case set:
		r.warn(key, "only the running broker knows where that is; write an absolute path")
	case len(logDirs) > 0:
		return logDirs[0]
	}
	return ""
}

// isAbsolute also accepts a Linux broker's path when the file is read on Windows.
func isAbsolute(path string) bool { return strings.HasPrefix(path, "/") || filepath.IsAbs(path) }
