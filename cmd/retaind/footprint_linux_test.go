package main

import (
	"os"
	"slices"
	"testing"
)

func TestOnlyMappingsThatWereNeverWrittenAreLetGo(t *testing.T) {
	const smaps = `00400000-0109d000 r-xp 00000000 fe:00 99      /opt/my tools/retaind
Rss:               12724 kB
Anonymous:             0 kB
0109d000-01e5f000 r--p 00c9d000 fe:00 99      /opt/my tools/retaind
Anonymous:           120 kB
01e5f000-01ee0000 rw-p 01a5f000 fe:00 99      /opt/my tools/retaind
Anonymous:             0 kB
01ee0000-03f39000 r--p 00000000 00:00 0
Anonymous:             0 kB
03f39000-03f3a000 r--p 00000000 fe:00 98      /lib/libc.so.6
Anonymous:             0 kB
`
	if got := cleanMappings(smaps, "/opt/my tools/retaind"); !slices.Equal(got, []addressRange{{0x400000, 0x109d000}}) {
		t.Errorf("it would unmap %x", got)
	}
}

func TestTheProgramsOwnCodeIsFound(t *testing.T) {
	path, _ := os.Executable()
	smaps, err := os.ReadFile("/proc/self/smaps")
	if len(cleanMappings(string(smaps), path)) == 0 {
		t.Fatalf("no clean mapping of %s: %v", path, err)
	}
	unmapProgram()
}
