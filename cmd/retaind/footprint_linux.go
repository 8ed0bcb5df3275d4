package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram takes the program's code and constants out of the process. They stay in the page cache, and those that are used come back.
func unmapProgram() {
	path, err := os.Executable()
	if err != nil {
		return
	}
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return
	}
	for _, mapping := range cleanMappings(string(smaps), path) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, mapping.start, mapping.end-mapping.start, unix.MADV_DONTNEED) // if it fails, they stay
	}
}

type addressRange struct{ start, end uintptr }

// cleanMappings returns a file's mappings that cannot be written, and never were. A loader writes to some before it protects them.
func cleanMappings(smaps, path string) (clean []addressRange) {
	var heading string
	for line := range strings.Lines(smaps) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.HasSuffix(key, ":") {
			heading = line
		}
		if key != "Anonymous:" || strings.TrimSpace(value) != "0 kB" || !strings.HasSuffix(heading, " "+path+"\n") {
			continue
		}
		var mapping addressRange
		var permissions string
		if _, err := fmt.Sscanf(heading, "%x-%x %s", &mapping.start, &mapping.end, &permissions); err == nil && !strings.Contains(permissions, "w") {
			clean = append(clean, mapping)
		}
	}
	return clean
}
