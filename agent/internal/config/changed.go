package config

import (
	"os"
	"path/filepath"
	"strings"
)

// FileState is a config file at one moment.
type FileState struct {
	text string
	// realPath changes when a link is swapped, as Kubernetes does once a ConfigMap's new files are complete.
	realPath string
	// problem is why it could not be read.
	problem string
}

// ReadFileState does not open a pipe, which can be read only once.
func ReadFileState(path string) FileState {
	realPath, err := filepath.EvalSymlinks(path)
	if err != nil {
		return FileState{problem: err.Error()}
	}
	if info, err := os.Stat(realPath); err != nil || !info.Mode().IsRegular() {
		return FileState{problem: "not a regular file"}
	}
	data, err := readLimited(realPath)
	if err != nil {
		return FileState{problem: err.Error()}
	}
	return FileState{text: string(data), realPath: realPath}
}

// FileStateOf returns the file as it was just before c was read from it.
func FileStateOf(c *Config) FileState { return c.source.fileState }

// LoadChanged is LoadAgain for a file that has changed to settled, with nobody
// asking for a reload. Half a file can be valid YAML, so it refuses what looks like one.
func LoadChanged(c *Config, settled FileState) (*Config, error) {
	next, err := c.LoadAgain()
	if err != nil {
		return nil, err
	}
	at := place{file: c.File}
	switch {
	case FileStateOf(next) != settled || ReadFileState(c.File) != settled:
		return nil, at.errorf("it is still being written")
	case len(c.Rules.Topics) > 0 && len(next.Rules.Topics) == 0 && !next.source.listsRules:
		return nil, at.errorf("it has lost all its rules, like a file that is half written. If that is meant, write `rules: []`")
	case settled.looksCutShort(FileStateOf(c)):
		return nil, at.errorf("it has lost its end, like a file that is half written. If that is meant, send SIGHUP or restart")
	}
	return next, nil
}

func (s FileState) looksCutShort(before FileState) bool {
	if s.realPath != before.realPath {
		return false
	}
	lost, isPrefix := strings.CutPrefix(before.text, s.text)
	if isPrefix {
		return strings.TrimSpace(lost) != ""
	}
	return strings.HasSuffix(before.text, "\n") && !strings.HasSuffix(s.text, "\n")
}
