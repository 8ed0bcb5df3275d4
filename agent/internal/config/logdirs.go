package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

const probeTimeout = 2 * time.Second

// dirFacts is what one look at a directory found.
type dirFacts struct {
	path string
	// realPath has no symbolic links, as far as they could be followed.
	realPath string
	meta     properties.Meta
	problem  error
	// matches are those of a path that is a glob.
	matches []string
}

type prober struct {
	inspect func(dir string) dirFacts
	timeout time.Duration
}

// all looks at the directories at once. Nothing interrupts a call on a hung
// disk, so its goroutine is left behind.
func (p prober) all(dirs []string) []dirFacts {
	type answer struct {
		index int
		facts dirFacts
	}
	answers := make(chan answer, len(dirs))
	facts := make([]dirFacts, len(dirs))
	for i, dir := range dirs {
		facts[i] = dirFacts{path: dir, realPath: dir, problem: fmt.Errorf("no answer within %s", units.FormatDuration(p.timeout))}
		go func() { answers <- answer{i, p.inspect(dir)} }()
	}
	deadline := time.After(p.timeout)
	for range dirs {
		select {
		case answer := <-answers:
			facts[answer.index] = answer.facts
		case <-deadline:
			return facts
		}
	}
	return facts
}

func inspectDir(dir string) dirFacts {
	facts := dirFacts{path: dir, realPath: resolveLinks(dir)}
	if _, facts.problem = os.Stat(dir); facts.problem != nil {
		return facts
	}
	// A directory copied from a broker need not have the file.
	if facts.meta, facts.problem = properties.LoadMeta(dir); errors.Is(facts.problem, fs.ErrNotExist) {
		facts.problem = nil
	}
	return facts
}

// resolveLinks is filepath.EvalSymlinks for a path whose end, or a link's target, may not exist yet.
func resolveLinks(path string) string {
	const maxSteps = 256
	var rest string
	for range maxSteps {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest)
		}
		target, err := os.Readlink(path)
		switch parent := filepath.Dir(path); {
		case err != nil:
			path, rest = parent, filepath.Join(filepath.Base(path), rest)
		case filepath.IsAbs(target):
			path = filepath.Clean(target)
		default:
			path = filepath.Join(resolveLinks(parent), target)
		}
	}
	return filepath.Join(path, rest)
}

func (d *draft) readLogDirs(probe prober) {
	d.expandGlobs(probe)
	d.checkLogDirs(probe)
}

func (d *draft) checkLogDirs(probe prober) {
	// The broker's own list counts for state_dir even where log_dirs replaces it.
	dirs := slices.Clone(d.LogDirs)
	if d.Server != nil {
		dirs = append(dirs, d.Server.LogDirs...)
		if d.Server.MetadataLogDir != "" {
			dirs = append(dirs, d.Server.MetadataLogDir)
		}
	}
	facts := probe.all(append(dirs, d.StateDir))
	d.checkStateDir(facts[len(dirs)], facts[:len(dirs)])

	at := d.placeOf("log_dirs")
	if _, given := d.places["log_dirs"]; !given {
		at = place{file: d.ServerProperties}
	}
	var distinct []dirFacts
	for _, dir := range facts[:len(d.LogDirs)] {
		if i := slices.IndexFunc(distinct, func(seen dirFacts) bool { return seen.realPath == dir.realPath }); i >= 0 {
			d.found.warn(at, "log dir %s is the same as %s, and counts once", units.Text(dir.path), units.Text(distinct[i].path))
			continue
		}
		if isGlob(dir.path) && errors.Is(dir.problem, fs.ErrNotExist) {
			d.found.warn(at, "%s matches no directory with a meta.properties: check the glob, unless the broker has yet to format its volume", units.Text(dir.path))
		} else if dir.problem != nil {
			d.found.warn(at, "cannot read log dir %s (%s): check the path and its permissions", units.Text(dir.path), units.Text(dir.problem.Error()))
		}
		distinct = append(distinct, dir)
	}
	d.LogDirs = nil
	for _, dir := range distinct {
		d.LogDirs = append(d.LogDirs, dir.path)
	}
	d.readIdentity(at, distinct)
}

// readIdentity makes sure that the directories are one broker's: its settings decide what they lose.
func (d *draft) readIdentity(at place, dirs []dirFacts) {
	brokerFrom, clusterFrom := d.ServerProperties, ""
	for _, dir := range dirs {
		file := filepath.Join(dir.path, "meta.properties")
		if id, ok := dir.meta.BrokerID.Get(); ok {
			if d.BrokerID.IsUnknown() {
				d.BrokerID, brokerFrom = dir.meta.BrokerID, file
			} else if d.BrokerID != dir.meta.BrokerID {
				d.found.fail(at, "%s says broker %d, but %s says broker %d: name the files and log dirs of one broker only",
					units.Text(file), id, units.Text(brokerFrom), d.BrokerID.Or(0))
			}
		}
		if id := dir.meta.ClusterID; id != "" {
			if d.DiskClusterID == "" {
				d.DiskClusterID, clusterFrom = id, file
			} else if d.DiskClusterID != id {
				d.found.fail(at, "%s says cluster %s, but %s says cluster %s: name the log dirs of one broker only",
					units.Text(file), units.Text(id), units.Text(clusterFrom), units.Text(d.DiskClusterID))
			}
		}
	}
}

func (d *draft) checkStateDir(state dirFacts, brokerDirs []dirFacts) {
	// A link in a log dir that leads out of it is as foreign to the broker as a directory.
	for _, dir := range brokerDirs {
		if within(dir.realPath, state.realPath) || within(dir.path, state.path) || within(dir.realPath, state.path) || wouldBeWithin(dir.path, state.path) {
			d.found.fail(d.placeOf("state_dir"), "%s is inside the broker's log dir %s, and Kafka refuses to start with a foreign directory there: choose a place outside it",
				units.Text(state.path), units.Text(dir.path))
			return
		}
	}
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
