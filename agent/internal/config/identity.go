package config

import "slices"

// WithIdentityIn returns c with the ids that the meta.properties of some of its log dirs have now.
func (c *Config) WithIdentityIn(logDirs []string) (*Config, error) {
	d := &draft{Config: *c, found: &findings{}}
	d.readIdentity(place{file: c.File}, prober{inspect: inspectDir, timeout: probeTimeout}.all(logDirs))
	if err := d.found.err(); err != nil {
		return nil, err
	}
	return &d.Config, nil
}

// AreSameDirs reports whether two lists name the same directories, in any order and through any links.
func AreSameDirs(some, others []string) bool {
	if slices.Equal(slices.Sorted(slices.Values(some)), slices.Sorted(slices.Values(others))) {
		return true // with no look at a disk, which may hang
	}
	return slices.Equal(realPaths(some), realPaths(others))
}

func realPaths(dirs []string) []string {
	var paths []string
	for _, dir := range (prober{inspect: inspectDir, timeout: probeTimeout}).all(dirs) {
		paths = append(paths, dir.realPath)
	}
	slices.Sort(paths)
	return paths
}
