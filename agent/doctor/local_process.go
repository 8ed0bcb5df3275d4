package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/process"

	"github.com/retaind/retaind/agent/internal/brokerproc"
	"github.com/retaind/retaind/disk/properties"
)

// brokerProcess is the running broker. A number is 0 if it could not be read.
type brokerProcess struct {
	brokerproc.Process
	openFiles, openFilesLimit int64
	// memoryBytes is the host's memory, or the limit of the broker's cgroup if that is less.
	memoryBytes int64
}

func (p *brokerProcess) where() string { return fmt.Sprintf("the broker's process, %d", p.PID) }

func needProcess(f *Facts) string {
	return unless(f.process != nil, cmp.Or(f.noProcess, "the broker's process was not looked for"))
}

// findProcess takes a broker only on evidence: another one on this host may be another cluster's.
func findProcess(ctx context.Context, source LocalSource) (found *brokerProcess, reason string) {
	if source.ServerProperties == "" && len(source.LogDirs) == 0 {
		return nil, "nothing tells which process is the broker's: give --server-properties FILE"
	}
	brokers, err := brokerproc.Find(ctx)
	if err != nil {
		return nil, err.Error()
	}
	for _, broker := range brokers {
		if serves(broker, source) {
			return readProcess(ctx, broker), ""
		}
	}
	if len(brokers) > 0 {
		return nil, "no broker's process here is known to use this file or these log dirs: run doctor beside that broker, as its user"
	}
	return nil, "no broker's process is in sight: run doctor on its host while it runs, or share its container's process namespace"
}

// serves goes by the log dirs, since brokers can share a file and differ in their overrides.
func serves(broker brokerproc.Process, source LocalSource) bool {
	if slices.ContainsFunc(source.LogDirs, broker.Locks) {
		return true
	}
	file, _ := properties.Load(broker.ServerProperties)
	settings := FileSettings("", file)
	for key, value := range broker.Overrides {
		settings[key] = Setting{Key: key, Value: value}
	}
	dirs := settings["log.dirs"].members()
	if len(dirs) == 0 {
		dirs = settings["log.dir"].members()
	}
	if len(dirs) == 0 || len(source.LogDirs) == 0 || !filepath.IsAbs(dirs[0]) {
		return sameFile(broker.ServerProperties, source.ServerProperties)
	}
	return slices.ContainsFunc(dirs, func(theirs string) bool {
		return slices.ContainsFunc(source.LogDirs, func(ours string) bool { return sameFile(broker.Reach(theirs), ours) })
	})
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func readProcess(ctx context.Context, broker brokerproc.Process) *brokerProcess {
	found, running := &brokerProcess{Process: broker}, &process.Process{Pid: broker.PID}
	limits, _ := running.RlimitWithContext(ctx)
	for _, limit := range limits {
		if limit.Resource == process.RLIMIT_NOFILE {
			found.openFilesLimit = int64(min(limit.Soft, 1<<62))
		}
	}
	// Only the broker's user may count them.
	if count, err := running.NumFDsWithContext(ctx); err == nil {
		found.openFiles = int64(count)
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		membership, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", broker.PID))
		found.memoryBytes = withinCgroup(int64(memory.Total), broker.Reach("/sys/fs/cgroup"), string(membership))
	}
	return found
}

// withinCgroup lowers bytes to the memory limit of the cgroup, or of any above it.
func withinCgroup(bytes int64, root, membership string) int64 {
	for line := range strings.Lines(membership) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 || parts[1] != "" && parts[1] != "memory" {
			continue
		}
		name := "memory.max"
		if parts[1] == "memory" {
			name = "memory.limit_in_bytes"
		}
		// A container has its own group at the root, whatever the path says.
		for group := filepath.Join("/", parts[2]); ; group = filepath.Dir(group) {
			text, _ := os.ReadFile(filepath.Join(root, parts[1], group, name))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				bytes = min(bytes, limit)
			}
			if group == filepath.Dir(group) {
				break
			}
		}
	}
	return bytes
}
