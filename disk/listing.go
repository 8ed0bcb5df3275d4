package disk

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/segment"
)

// filesPerSegment counts a log and its two indexes.
const filesPerSegment = 3

// listing sorts the names in a partition directory by what they are.
type listing struct {
	// logs are ascending by base offset.
	logs []listedLog
	// swaps are the base offsets of compaction's finished output.
	swaps []int64
	// deleted and others name all files but the logs and their time indexes.
	deleted, others []string
	// swapping and cleaning say that a file has compaction's suffix.
	swapping, cleaning bool
	hasMetadata        bool
	// snapshot names the newest producer snapshot, if there is one.
	snapshot     string
	hasTierState bool
}

type listedLog struct {
	baseOffset int64
	name       string
	// timeIndex is the name of that file, if there is one.
	timeIndex string
	swap      bool
}

func list(dir directory) (listing, error) {
	names, err := dir.names()
	if err != nil {
		return listing{}, err
	}
	segments := len(names)/filesPerSegment + 1
	found := listing{logs: make([]listedLog, 0, segments), others: make([]string, 0, 2*segments)}
	timeIndexes := make([]listedLog, 0, segments)
	firstCleaned := int64(math.MaxInt64)
	for _, name := range names {
		parsed, _ := segment.ParseName(name)
		switch {
		case strings.HasSuffix(name, segment.DeletedSuffix):
			found.deleted = append(found.deleted, name)
		case parsed.Suffix == "" && parsed.Ext == segment.LogExt:
			found.logs = append(found.logs, listedLog{baseOffset: parsed.BaseOffset, name: name})
		case parsed.Suffix == "" && parsed.Ext == segment.TimeIndexExt:
			timeIndexes = append(timeIndexes, listedLog{baseOffset: parsed.BaseOffset, timeIndex: name})
		default:
			found.others = append(found.others, name)
		}
		switch {
		case parsed.Suffix == segment.CleanedSuffix:
			found.cleaning, firstCleaned = true, min(firstCleaned, parsed.BaseOffset)
		case parsed.Suffix == segment.SwapSuffix:
			found.swapping = true
			if parsed.Ext == segment.LogExt {
				found.swaps = append(found.swaps, parsed.BaseOffset)
			}
		case name == segment.PartitionMetadataFile:
			found.hasMetadata = true
		case parsed.Suffix == "" && parsed.Ext == segment.SnapshotExt:
			found.snapshot = max(found.snapshot, name)
		case segment.IsTierState(name):
			found.hasTierState = true
		}
	}
	// A broker that starts discards the swaps from the first unfinished file on.
	found.swaps = slices.DeleteFunc(found.swaps, func(baseOffset int64) bool { return baseOffset >= firstCleaned })
	slices.SortFunc(found.logs, func(a, b listedLog) int { return cmp.Compare(a.baseOffset, b.baseOffset) })
	// A name that is renamed during the listing can show twice.
	found.logs = slices.Compact(found.logs)
	for _, index := range timeIndexes {
		if at, ok := found.find(index.baseOffset); ok {
			found.logs[at].timeIndex = index.timeIndex
		} else {
			found.others = append(found.others, index.timeIndex)
		}
	}
	return found, nil
}

func (l *listing) find(baseOffset int64) (int, bool) {
	return slices.BinarySearchFunc(l.logs, baseOffset, func(log listedLog, target int64) int { return cmp.Compare(log.baseOffset, target) })
}

// promote puts a .swap file in the place of the segments that it covers, as a broker does when it starts.
func (l *listing) promote(baseOffset, endOffset int64) {
	from, _ := l.find(baseOffset)
	to, _ := l.find(max(endOffset, baseOffset+1))
	for _, covered := range l.logs[from:to] {
		l.others = append(l.others, covered.name)
		if covered.timeIndex != "" {
			l.others = append(l.others, covered.timeIndex)
		}
	}
	name := note{swap: true}.logName(baseOffset)
	l.logs = slices.Replace(l.logs, from, to, listedLog{baseOffset: baseOffset, name: name, swap: true})
	l.others = slices.DeleteFunc(l.others, func(other string) bool { return other == name })
}
