package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/units"
)

const (
	usualOpenFiles   = 65_536
	usualMapCount    = 655_360
	usualBufferBytes = 128 << 10
	usualMostBytes   = 2 << 20

	keepSysctl = ", and keep it in a file under /etc/sysctl.d."
)

var hostChecks = []Check{{
	ID: "host.filesystem", Severities: warningOrInfo, Needs: []Need{needHost, needMounts}, Run: filesystem,
	Summary: "A log dir is not on XFS or ext4. A warning for memory, a container's own layer, a network share or FUSE.",
	Why:     "Kafka is mostly run and tested on ext4 and XFS. It counts on renaming and deleting files that are open and mapped.",
}, {
	ID: "host.atime", Severities: onlyInfo, Needs: []Need{needHost, needMounts}, Run: accessTimes,
	Summary: "A log dir's filesystem is mounted without `noatime`.",
	Why:     "Reads then cause writes, to record access times that Kafka never uses.",
}, {
	ID: "host.inodes", Severities: criticalOrWarning, Needs: []Need{needHost, needMounts, needInodes}, Run: inodes,
	Summary: "75% of the inodes of a log dir's filesystem are used. Critical from 90%.",
	Why:     "With no inode left the next segment cannot be made, and the log dir goes offline although it has free bytes.",
}, {
	ID: "host.open-files-limit", Severities: onlyWarning, Needs: []Need{needProcess, needFileLimit}, Run: openFilesLimit,
	Summary: "The broker may open fewer than 65,536 files.",
	Why:     "Each segment and each connection takes one. A broker that cannot open a segment takes its log dir offline.",
}, {
	ID: "host.open-files", Severities: criticalOrWarning, Needs: []Need{needProcess, needFileLimit, needFileCount}, Run: openFiles,
	Summary: "The segments, or all the broker's open files, take 75% of its limit. Critical from 90%.",
	Why:     "Longer retention means more segments. A broker that cannot open one takes its log dir offline.",
}, {
	ID: "host.map-count", Severities: severities, Needs: []Need{needHost, needKernel(keyMapCount)}, Run: mapCount,
	Summary: "The index files would take 75% of `vm.max_map_count`; critical from 90%. Advice if it is under 655,360.",
	Why:     "The broker maps each index that it reads, two a segment. At the limit it fails with \"Map failed\".",
}, {
	ID: "host.swappiness", Severities: onlyInfo, Needs: []Need{needHost, needKernel(keySwappiness)}, Run: kernelIsNot(keySwappiness, 1),
	Summary: "`vm.swappiness` is not 1.",
	Why:     "On a host with swap, a higher value lets the kernel swap the heap out in favour of the page cache, and 0 makes it likelier to kill the broker than to swap.",
}, {
	ID: "host.overcommit", Severities: onlyInfo, Needs: []Need{needHost, needKernel(keyOvercommit)}, Run: kernelIsNot(keyOvercommit, 0),
	Summary: "`vm.overcommit_memory` is not 0.",
	Why:     "With 1 the kernel promises any amount and kills a process later. With 2 it can refuse the JVM memory while some is free.",
}, {
	ID: "host.socket-buffers", Severities: onlyInfo, Needs: []Need{needHost, needKernel(socketKeys...)}, Run: socketBuffers,
	Summary: "Socket buffers are under 128 KiB by default, or their maximum is under 2 MiB or under what the broker asks for.",
	Why:     "A connection moves at most one buffer each round trip, and the kernel cuts a larger request to the maximum without a word.",
}, {
	ID: "host.tcp-buffers", Severities: onlyInfo, Needs: []Need{needHost, needKernel(tcpKeys...)}, Run: tcpBuffers,
	Summary: "`tcp_rmem` or `tcp_wmem` is under 4 KiB, 64 KiB and 2 MiB, or ends above the maximum for all sockets.",
	Why:     "These size the connections that leave it to the kernel. One that asks for a size, as the broker's do by default, is held to the maximum for all sockets.",
}}

func (m mount) finding(severity Severity, value, message, fix string) Finding {
	return Finding{Severity: severity, Subject: m.point, Value: value, Where: "the mount at " + m.point, Message: message, Fix: fix}
}

func filesystem(f *Facts) (findings []Finding) {
	for _, mount := range f.host.mounts {
		severity, message := Warning, "a log dir is on "+mount.kind
		switch kind, _, _ := strings.Cut(mount.kind, "."); kind {
		case "xfs", "ext4":
			continue
		case "tmpfs", "ramfs":
			message += ", in memory, and a reboot empties it"
		case "overlay", "aufs":
			message += ", and goes when its container is removed"
		case "nfs", "nfs4", "cifs", "smb3", "9p", "fuse", "fuseblk":
			message += ", where a file that is open may not be renamed or deleted as on a local disk"
		default:
			severity = Info
		}
		findings = append(findings, mount.finding(severity, mount.kind, message, "Put the log dirs on a volume with XFS or ext4."))
	}
	return findings
}

func accessTimes(f *Facts) (findings []Finding) {
	for _, mount := range f.host.mounts {
		if !slices.Contains(mount.options, "noatime") {
			finding := mount.finding(Info, strings.Join(mount.options, ","), "it is mounted without noatime", "Add noatime to its options in /etc/fstab, and mount it again.")
			finding.Command = "mount -o remount,noatime " + units.ShellWord(mount.point)
			findings = append(findings, finding)
		}
	}
	return findings
}

// nearness is the severity of having used so much of a limit, or "" if there is room.
func nearness(used, limit int64) Severity {
	switch share := float64(used) / float64(limit); {
	case limit <= 0 || share < 0.75:
		return ""
	case share < 0.9:
		return Warning
	}
	return Critical
}

func needInodes(f *Facts) string {
	return unless(slices.ContainsFunc(f.host.mounts, func(m mount) bool { return m.inodes > 0 }), "the log dirs' filesystems report no number of inodes")
}

func inodes(f *Facts) (findings []Finding) {
	for _, mount := range f.host.mounts {
		if severity := nearness(mount.inodesUsed, mount.inodes); severity != "" {
			findings = append(findings, mount.finding(severity, fmt.Sprintf("%d of %d inodes used", mount.inodesUsed, mount.inodes),
				"there is room for "+units.Plural(mount.inodes-mount.inodesUsed, "more file")+", and a segment takes three or more",
				"Raise segment.bytes and segment.ms where segments are small, remove other files, or grow the filesystem."))
		}
	}
	return findings
}

func needFileLimit(f *Facts) string {
	return unless(f.process.openFilesLimit > 0, "the limits of the broker's process cannot be read here")
}

func needFileCount(f *Facts) string {
	return unless(f.process.openFiles > 0, needLogDirs(f))
}

func (p *brokerProcess) fileLimitFinding(severity Severity, message string, used int64) []Finding {
	return p.finding(severity, "open files", fmt.Sprintf("a limit of %d", p.openFilesLimit), message,
		fmt.Sprintf("Set LimitNOFILE=%d or more in the broker's systemd unit, or nofile wherever it is started, and restart it.", max(2*usualOpenFiles, 2*used)))
}

func openFilesLimit(f *Facts) []Finding {
	if limit := f.process.openFilesLimit; limit < usualOpenFiles {
		return f.process.fileLimitFinding(Warning, "the broker may open only "+units.Plural(limit, "file"), f.process.openFiles)
	}
	return nil
}

func openFiles(f *Facts) []Finding {
	segments, limit := int64(f.Segments()), f.process.openFilesLimit
	used, message := f.process.openFiles, fmt.Sprintf("the broker has %d of %d files open", f.process.openFiles, limit)
	if segments > used {
		used, message = segments, fmt.Sprintf("its segments alone take %d of the %d files that the broker may open", segments, limit)
	} else if segments > 0 {
		message += fmt.Sprintf(", %d of them for segments", segments)
	}
	if severity := nearness(used, limit); severity != "" {
		return f.process.fileLimitFinding(severity, message, used)
	}
	return nil
}

// sysctl makes a finding whose fix is another value for the kernel's key.
func (h *host) sysctl(severity Severity, key, message string, better ...int64) Finding {
	assignment := key + "=" + strings.Trim(fmt.Sprint(better), "[]")
	finding := h.kernel[key].finding(severity, message, "Set "+assignment+keepSysctl)
	finding.Command = "sysctl -w " + units.ShellWord(assignment)
	return finding
}

func mapCount(f *Facts) []Finding {
	// The broker can map an offset and a time index for each segment.
	limit, indexes := f.host.numbers(keyMapCount)[0], 2*int64(f.Segments())
	better := max(usualMapCount, 2*indexes)
	if severity := nearness(indexes, limit); severity != "" {
		return []Finding{f.host.sysctl(severity, keyMapCount, fmt.Sprintf("the broker has %d indexes, and may map %d areas in all", indexes, limit), better)}
	}
	if limit < usualMapCount {
		return []Finding{f.host.sysctl(Info, keyMapCount, "that is room for the indexes of fewer than "+units.Plural(limit/2, "segment"), better)}
	}
	return nil
}

func kernelIsNot(key string, usual int64) func(*Facts) []Finding {
	return func(f *Facts) []Finding {
		if value := f.host.numbers(key)[0]; value != usual {
			return []Finding{f.host.sysctl(Info, key, fmt.Sprintf("it is %d, where %d is usual for a broker", value, usual), usual)}
		}
		return nil
	}
}

func socketBuffers(f *Facts) (findings []Finding) {
	askedBy := map[string]string{"net.core.rmem_max": "socket.receive.buffer.bytes", "net.core.wmem_max": "socket.send.buffer.bytes"}
	for _, key := range socketKeys {
		value, usual := f.host.numbers(key)[0], int64(usualBufferBytes)
		if askedBy[key] != "" {
			usual = usualMostBytes
		}
		switch asked, setting, ok := f.Broker.Int(askedBy[key], 0); {
		case ok && askedBy[key] != "" && asked > value:
			findings = append(findings, f.host.sysctl(Info, key, fmt.Sprintf("it cuts the broker's %s to %s", setting, sizeOf(float64(value))), max(asked, usual)))
		case value < usual:
			findings = append(findings, f.host.sysctl(Info, key, fmt.Sprintf("it is %s, where %s is usual", sizeOf(float64(value)), sizeOf(float64(usual))), usual))
		}
	}
	return findings
}

func tcpBuffers(f *Facts) (findings []Finding) {
	for _, key := range tcpKeys {
		sizes := f.host.numbers(key)
		if len(sizes) != 3 {
			continue
		}
		if better := []int64{max(sizes[0], 4<<10), max(sizes[1], 64<<10), max(sizes[2], usualMostBytes)}; !slices.Equal(sizes, better) {
			findings = append(findings, f.host.sysctl(Info, key, "the least, first and largest size are usually 4KiB, 64KiB and 2MiB or more", better...))
		}
		mostKey := "net.core." + strings.TrimPrefix(key, "net.ipv4.tcp_") + "_max"
		if most := f.host.numbers(mostKey); len(most) == 1 && most[0] < sizes[2] {
			findings = append(findings, f.host.sysctl(Info, mostKey, fmt.Sprintf("it is under the %s at which %s ends", sizeOf(float64(sizes[2])), key), sizes[2]))
		}
	}
	return findings
}
