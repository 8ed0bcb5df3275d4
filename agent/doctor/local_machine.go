package doctor

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/common"
	psdisk "github.com/shirou/gopsutil/v3/disk"
)

const (
	keyMapCount   = "vm.max_map_count"
	keySwappiness = "vm.swappiness"
	keyOvercommit = "vm.overcommit_memory"
)

var (
	socketKeys = []string{"net.core.rmem_default", "net.core.wmem_default", "net.core.rmem_max", "net.core.wmem_max"}
	tcpKeys    = []string{"net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem"}
)

// host is the broker's Linux host.
type host struct {
	// kernel has the sysctls that could be read.
	kernel Settings
	mounts []mount
}

// mount is a filesystem with a log dir on it.
type mount struct {
	point, kind string
	options     []string
	// inodes is 0 where the filesystem has no fixed number.
	inodes, inodesUsed int64
}

func readHost(ctx context.Context, logDirs []string, hasProcess bool) (found *host, reason string) {
	switch {
	case len(logDirs) == 0 && !hasProcess:
		return nil, "neither the broker's log dirs nor its process are here, so this may not be its host"
	case runtime.GOOS != "linux":
		return nil, "the host is checked only on Linux"
	}
	return &host{kernel: readKernel("/proc/sys"), mounts: readMounts(ctx, logDirs)}, ""
}

// readKernel reads the files itself: gopsutil has no sysctls.
func readKernel(root string) Settings {
	kernel := Settings{}
	for _, key := range slices.Concat([]string{keyMapCount, keySwappiness, keyOvercommit}, socketKeys, tcpKeys) {
		path := filepath.Join(root, strings.ReplaceAll(key, ".", "/"))
		if text, err := os.ReadFile(path); err == nil {
			kernel[key] = Setting{Key: key, Value: strings.Join(strings.Fields(string(text)), " "), Where: path, Set: true}
		}
	}
	return kernel
}

func readMounts(ctx context.Context, logDirs []string) (mounts []mount) {
	// The default is the table of process 1, which may see other mounts.
	ownTable := context.WithValue(ctx, common.EnvKey, common.EnvMap{"HOST_PROC_MOUNTINFO": "/proc/self/mountinfo"})
	table, _ := psdisk.PartitionsWithContext(ownTable, true)
	listed := map[string]bool{}
	for _, dir := range logDirs {
		path, err := filepath.EvalSymlinks(dir)
		// Under /proc/PID/root a path leads into another table.
		if err != nil || !sameFile(path, dir) {
			continue
		}
		found := mountOf(path, table)
		if found.point == "" || listed[found.point] {
			continue
		}
		if usage, err := psdisk.UsageWithContext(ctx, path); err == nil {
			found.inodes, found.inodesUsed = int64(usage.InodesTotal), int64(usage.InodesUsed)
		}
		mounts, listed[found.point] = append(mounts, found), true
	}
	return mounts
}

// mountOf returns the deepest mount above path. Of two at one point, the later hides the earlier.
func mountOf(path string, table []psdisk.PartitionStat) (found mount) {
	for _, entry := range table {
		if strings.HasPrefix(path+"/", strings.TrimSuffix(entry.Mountpoint, "/")+"/") && len(entry.Mountpoint) >= len(found.point) {
			found = mount{point: entry.Mountpoint, kind: entry.Fstype, options: entry.Opts}
		}
	}
	return found
}

func needHost(f *Facts) string {
	return unless(f.host != nil, cmp.Or(f.noHost, "the host was not read"))
}

func needMounts(f *Facts) string {
	return unless(len(f.host.mounts) > 0, cmp.Or(needLogDirs(f), "the log dirs are not in this process's mount table"))
}

func needKernel(keys ...string) Need {
	return func(f *Facts) string {
		for _, key := range keys {
			if len(f.host.numbers(key)) == 0 {
				return "this kernel or container does not show " + key
			}
		}
		return ""
	}
}

// numbers returns a sysctl's values, or none unless all are numbers.
func (h *host) numbers(key string) (numbers []int64) {
	for field := range strings.FieldsSeq(h.kernel[key].Value) {
		number, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return nil
		}
		numbers = append(numbers, number)
	}
	return numbers
}
