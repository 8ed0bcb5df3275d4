package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// As in a rule's globs, only * and ? are special.
func isGlob(path string) bool { return strings.ContainsAny(path, "*?") }

func patternOf(glob string) string { return strings.ReplaceAll(glob, "[", "[[]") }

// matchLogDirs returns the formatted log dirs that a glob matches. One that
// cannot be looked into counts, since leaving it out would hide its partitions.
func matchLogDirs(glob string) []string {
	if _, err := os.Lstat(glob); err == nil {
		return []string{glob}
	}
	matches, _ := filepath.Glob(patternOf(glob)) // a bad pattern matches nothing, which is told
	return slices.DeleteFunc(matches, func(dir string) bool {
		if info, err := os.Stat(dir); (err == nil && !info.IsDir()) || filepath.Base(dir) == "lost+found" {
			return true
		}
		_, err := os.Stat(filepath.Join(dir, "meta.properties"))
		return errors.Is(err, fs.ErrNotExist)
	})
}

// expandGlobs keeps a glob that matches nothing, as a log dir that cannot be read. The agent is then blind, not without a disk.
func (d *draft) expandGlobs(probe prober) {
	if d.source.Standalone || !slices.ContainsFunc(d.LogDirs, isGlob) {
		return
	}
	d.LogDirGlobs, d.LogDirs = d.LogDirs, nil
	matcher := prober{timeout: probe.timeout, inspect: func(entry string) dirFacts {
		if !isGlob(entry) {
			return dirFacts{path: entry}
		}
		return dirFacts{path: entry, matches: matchLogDirs(entry)}
	}}
	for _, entry := range matcher.all(d.LogDirGlobs) {
		if len(entry.matches) == 0 {
			d.LogDirs = append(d.LogDirs, entry.path)
		}
		d.LogDirs = append(d.LogDirs, entry.matches...)
	}
}

// MatchLogDirs returns what the globs among entries match now. On a hung disk it does not return.
func MatchLogDirs(entries []string) (dirs []string) {
	for _, entry := range entries {
		if isGlob(entry) {
			dirs = append(dirs, matchLogDirs(entry)...)
		}
	}
	return dirs
}

// WithMatches returns c with further log dirs. It drops none that has matched: one that vanishes is a disk that has failed.
func WithMatches(c *Config, matches []string) (*Config, error) {
	d := &draft{Config: *c, found: &findings{}}
	d.LogDirs = slices.DeleteFunc(slices.Clone(c.LogDirs), func(entry string) bool {
		return isGlob(entry) && slices.ContainsFunc(matches, func(dir string) bool { return globMatches(entry, dir) })
	})
	for _, dir := range matches {
		if !slices.Contains(d.LogDirs, dir) {
			d.LogDirs = append(d.LogDirs, dir)
		}
	}
	d.checkLogDirs(prober{inspect: inspectDir, timeout: probeTimeout})
	if err := d.found.err(); err != nil {
		return nil, err
	}
	return &d.Config, nil
}

func globMatches(glob, path string) bool {
	matches, _ := filepath.Match(patternOf(glob), path)
	return matches
}

// wouldBeWithin reports whether path is inside a directory that glob may come to match.
func wouldBeWithin(glob, path string) bool {
	parent := filepath.Dir(path)
	return parent != path && (globMatches(glob, parent) || wouldBeWithin(glob, parent))
}
