package inspect

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/disk/stored"
)

// verifyCheckpointPause outlasts the 5 s between a running broker's checkpoints of the high watermarks.
const verifyCheckpointPause = 6 * time.Second

// verifyCensus looks for what is missing, once the segments that are there have been read.
type verifyCensus struct {
	// partitions are the directories to look in, by their log dir.
	partitions map[string][]string
	// whole lists the log dirs that were named, and not only some of their partitions.
	whole []string
	// spans is by the path of a .log file.
	spans map[string]verifySpan
}

func (c *verifyCensus) addPartition(dir string) {
	dir = filepath.Clean(dir)
	logDir := filepath.Join(dir, "..")
	c.partitions[logDir] = append(c.partitions[logDir], dir)
}

func (c *verifyCensus) take(ctx context.Context) (found VerifyReport) {
	logDirs := slices.AppendSeq(slices.Clone(c.whole), maps.Keys(c.partitions))
	slices.Sort(logDirs)
	for _, logDir := range slices.Compact(logDirs) {
		isCompacted := compactedTopics(ctx, logDir)
		first := c.look(logDir, isCompacted)
		if !first.isClean() && brokerMayWrite(logDir) {
			// What is missing stays so; a race with the broker does not.
			sleepUnlessDone(ctx, verifyCheckpointPause)
			second := c.look(logDir, isCompacted)
			first.Damage, first.Warnings = inBoth(first.Damage, second.Damage), inBoth(first.Warnings, second.Warnings)
		}
		found.add(first)
	}
	return found
}

func (c *verifyCensus) look(logDir string, isCompacted func(topic string) bool) (found VerifyReport) {
	// Checkpoints come first, so that they are never ahead of the segments.
	records := readLogDirRecords(logDir, isCompacted)
	for _, dir := range c.partitions[logDir] {
		if files, err := listPartitionFiles(dir); err == nil {
			found.add(records.missingIn(files, c.spans))
		}
	}
	if slices.Contains(c.whole, logDir) {
		found.add(records.missingPartitions(logDir))
	}
	return found
}

// compactedTopics reads the metadata log only once it is asked.
func compactedTopics(ctx context.Context, logDir string) func(topic string) bool {
	read := sync.OnceValue(func() *stored.Broker {
		meta, _ := properties.LoadMeta(logDir)
		return stored.Read(ctx, stored.Source{Dirs: []string{logDir}, Meta: meta})
	})
	return func(topic string) bool {
		settings, _ := read().Settings(topic)
		return settings.Compact || strings.HasPrefix(topic, "__")
	}
}

func inBoth(first, second []Finding) []Finding {
	return slices.DeleteFunc(first, func(finding Finding) bool { return !slices.Contains(second, finding) })
}
