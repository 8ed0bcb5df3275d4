package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	jvmDefault  = "the JVM's default"
	g1Flag      = "-XX:+UseG1GC"
	inGCOptions = " in KAFKA_JVM_PERFORMANCE_OPTS."
)

var jvmChecks = []Check{{
	ID: "jvm.heap-size", Severities: onlyInfo, Needs: []Need{needProcess, needHeap}, Run: heapSize,
	Summary: "The heap is over 6 GiB.",
	Why:     "A broker keeps records in the page cache, not on the heap. What the heap takes is missing there, and readers go to the disk sooner.",
}, {
	ID: "jvm.collector", Severities: warningOrInfo, Needs: []Need{needProcess, needFlag("-XX:+Use", "GC")}, Run: collector,
	Summary: "The collector is not G1. A warning for the serial or parallel one on a heap over 2 GiB.",
	Why:     "Kafka's scripts choose G1 for its short pauses. In a long pause the broker serves nobody, and can lose its leaderships.",
}, {
	ID: "jvm.pause-target", Severities: onlyInfo, Needs: []Need{needProcess, needFlag("-XX:MaxGCPauseMillis=", "")},
	Run:     g1Above("-XX:MaxGCPauseMillis=", 200, 20, "G1 aims at pauses of up to %d ms"),
	Summary: "G1's pause target is over 20 ms, the usual one for a 5 GiB heap on a 64 GiB host.",
	Why:     "Each pause delays every request in flight. A broker's garbage is short-lived, so frequent short pauses cost little.",
}, {
	ID: "jvm.initiating-occupancy", Severities: onlyInfo, Needs: []Need{needProcess, needFlag("-XX:InitiatingHeapOccupancyPercent=", "")},
	Run:     g1Above("-XX:InitiatingHeapOccupancyPercent=", 45, 35, "G1 first starts to mark when %d%% of the heap is in use"),
	Summary: "G1's initiating occupancy is over 35, the usual one for such a heap.",
	Why:     "Marking that starts late can end in a full collection, which stops the broker.",
}, {
	ID: "jvm.page-cache", Severities: onlyWarning, Needs: []Need{needProcess, needMemory, needHeap, needLimits}, Run: pageCache,
	Summary: "The memory of the host or container, less the heap, is smaller than one segment.",
	Why:     "Followers and consumers that are only a little behind then read from the disk, and compete with the writes.",
}}

// flag returns the last of the flags that have the prefix and the suffix, or "".
func (p *brokerProcess) flag(prefix, suffix string) string {
	for _, flag := range slices.Backward(p.JVMFlags) {
		if strings.HasPrefix(flag, prefix) && strings.HasSuffix(flag, suffix) {
			return flag
		}
	}
	return ""
}

const unseenFlags = "the broker's JVM may have more flags, in a file or in an environment that only its user can read"

// needFlag is met if the flag is there, or is known not to be.
func needFlag(prefix, suffix string) Need {
	return func(f *Facts) string {
		return unless(!f.process.HasUnseenFlags || f.process.flag(prefix, suffix) != "", unseenFlags)
	}
}

func needMemory(f *Facts) string {
	return unless(f.process.memoryBytes > 0, "the host's memory cannot be read")
}

func needHeap(f *Facts) string {
	switch bytes, _ := f.process.heap(); {
	case bytes > 0:
		return ""
	case f.process.HasUnseenFlags:
		return unseenFlags
	}
	return "the broker has no -Xmx, and the host's memory cannot be read"
}

// heap returns the largest heap and what sets it, or 0 if that is unknown.
func (p *brokerProcess) heap() (bytes float64, setBy string) {
	for _, flag := range slices.Backward(p.JVMFlags) {
		for _, prefix := range []string{"-Xmx", "-XX:MaxHeapSize="} {
			if size, ok := strings.CutPrefix(flag, prefix); ok {
				return jvmBytes(size), flag
			}
		}
	}
	const share = "-XX:MaxRAMPercentage="
	if flag := p.flag(share, ""); flag != "" {
		percent, _ := strconv.ParseFloat(flag[len(share):], 64)
		return float64(p.memoryBytes) * percent / 100, flag
	}
	if p.HasUnseenFlags {
		return 0, ""
	}
	return float64(p.memoryBytes) / 4, "no -Xmx, so a quarter of the memory"
}

func jvmBytes(size string) float64 {
	digits := strings.TrimRight(size, "kKmMgGtT")
	bytes, _ := strconv.ParseFloat(digits, 64)
	if unit := strings.ToLower(size[len(digits):]); unit != "" {
		bytes *= float64(int64(1) << (10 * (1 + strings.Index("kmgt", unit))))
	}
	return bytes
}

func (p *brokerProcess) finding(severity Severity, subject, value, message, fix string) []Finding {
	return []Finding{{Severity: severity, Subject: subject, Value: value, Where: p.where(), Message: message, Fix: fix}}
}

func heapSize(f *Facts) []Finding {
	bytes, setBy := f.process.heap()
	if bytes <= 6<<30 {
		return nil
	}
	return f.process.finding(Info, "heap", setBy, "the heap can grow to "+sizeOf(bytes),
		"Try -Xms6g -Xmx6g in KAFKA_HEAP_OPTS, unless the GC log shows that the broker needs more.")
}

// collector returns the flag that chooses one, or "".
func (p *brokerProcess) collector() string {
	chosen := ""
	for _, name := range []string{"G1", "Z", "Shenandoah", "Serial", "Parallel", "ParallelOld", "ConcMarkSweep"} {
		if flag := "-XX:+Use" + name + "GC"; p.flag("-XX:", "Use"+name+"GC") == flag {
			chosen = flag
		}
	}
	return chosen
}

func collector(f *Facts) []Finding {
	const subject = "garbage collector"
	flag := f.process.collector()
	// A JVM that is given two collectors does not start.
	replace := flag + " with " + g1Flag + ", usually" + inGCOptions
	switch {
	case flag == g1Flag:
		return nil
	case flag == "":
		return f.process.finding(Info, subject, jvmDefault, "no collector is chosen, and Java 8 or a JVM with one core or under 2 GiB picks another than G1", "Add "+g1Flag+inGCOptions)
	case strings.Contains(flag, "Serial") || strings.Contains(flag, "Parallel"):
		bytes, _ := f.process.heap()
		return f.process.finding(warningIf(bytes > 2<<30), subject, flag, "this collector stops the broker for the whole of each collection", "Replace "+replace)
	default:
		return f.process.finding(Info, subject, flag, "the collector is not G1", "Keep it if you have measured its pauses. If not, replace "+replace)
	}
}

// g1Above finds a number of G1's that is over the usual one.
func g1Above(prefix string, byDefault, usual int, message string) func(*Facts) []Finding {
	return func(f *Facts) []Finding {
		if chosen := f.process.collector(); chosen != g1Flag && chosen != "" {
			return nil
		}
		value, shown := byDefault, fmt.Sprintf("%s, %d", jvmDefault, byDefault)
		if flag := f.process.flag(prefix, ""); flag != "" {
			value, _ = strconv.Atoi(flag[len(prefix):])
			shown = flag
		}
		if value <= usual {
			return nil
		}
		return f.process.finding(Info, strings.TrimSuffix(prefix, "="), shown, fmt.Sprintf(message, value), "Set "+prefix+strconv.Itoa(usual)+inGCOptions)
	}
}

func pageCache(f *Facts) []Finding {
	scopes := f.scopes()
	if len(scopes) == 0 {
		return nil
	}
	largest := slices.MaxFunc(scopes, func(a, b scope) int { return int(a.Settings.SegmentBytes - b.Settings.SegmentBytes) })
	heap, setBy := f.process.heap()
	memory, segment := float64(f.process.memoryBytes), float64(largest.Settings.SegmentBytes)
	if memory-heap >= segment {
		return nil
	}
	return f.process.finding(Warning, "page cache", setBy+", "+largest.setting(keySegmentBytes).String(),
		fmt.Sprintf("a heap of %s leaves at most %s of %s for the page cache, and a segment takes %s", sizeOf(heap), sizeOf(max(0, memory-heap)), sizeOf(memory), sizeOf(segment)),
		"Give the broker more memory, or a smaller heap in KAFKA_HEAP_OPTS.")
}
