package rescue

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// companionExts are the files that go with a .log. Snapshots stay: producer
// state may rest on any of them, and the broker erases those it has no use for.
var companionExts = []string{segment.OffsetIndexExt, segment.TimeIndexExt, segment.TxnIndexExt}

// replicaPlan is what could go from one replica.
type replicaPlan struct {
	model.Replica
	named       bool
	hasSettings bool
	// barrier says why no segment may go.
	barrier string
	// positions are the readers' next offsets, by name.
	positions map[string]int64
	// steps are the closed segments, oldest first; the plan has the first taken of them.
	steps []step
	taken int
}

// listing is the regular files of a partition directory, sorted by name.
type listing []file

func list(dir string) (listing, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files listing
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			files = append(files, file{entry.Name(), info.Size(), gainOf(info)})
		}
	}
	return files, nil
}

func (l listing) hasSuffix(suffix string) bool {
	return slices.ContainsFunc(l, func(f file) bool { return strings.HasSuffix(f.name, suffix) })
}

// marked returns what the broker would erase as it starts: .deleted files, and the indexes of a segment that is gone.
func (l listing) marked(firstOffset int64) []file {
	var files []file
	for _, candidate := range l {
		name, ok := segment.ParseName(candidate.name)
		if ok && (name.Suffix == segment.DeletedSuffix || name.Suffix == "" && name.BaseOffset < firstOffset && slices.Contains(companionExts, name.Ext)) {
			files = append(files, candidate)
		}
	}
	return files
}

// segment returns a segment's files with the .log first, or nil if that is not a regular file.
func (l listing) segment(baseOffset int64) (files []file) {
	for _, ext := range append([]string{segment.LogExt}, companionExts...) {
		name := segment.Name{BaseOffset: baseOffset, Ext: ext}.String()
		if at, ok := slices.BinarySearchFunc(l, name, func(f file, name string) int { return cmp.Compare(f.name, name) }); ok {
			files = append(files, l[at])
		} else if ext == segment.LogExt {
			return nil
		}
	}
	return files
}

// orphanReason says why a replica is no longer this broker's, or is empty.
func (e *evidence) orphanReason(replica model.Replica) string {
	topic, exists := e.topics[replica.Topic]
	id, hasID := e.broker.meta.BrokerID.Get()
	replicas := topic.replicas[replica.Partition]
	switch {
	case !e.listsTopics:
		return ""
	case !exists:
		return "no such topic is known"
	case topic.id != "" && replica.TopicID != "" && topic.id != replica.TopicID:
		return "the topic has been deleted and created again"
	case hasID && len(replicas) > 0 && !slices.Contains(replicas, int32(id)):
		return "the partition has moved to other brokers"
	}
	return ""
}

// barrier says why a replica may lose no segment, or is empty.
func (e *evidence) barrier(ctx context.Context, replica model.Replica, files listing, assumePlain bool) string {
	const orAssume = "; if you know that it is neither compacted nor tiered, add --assume-plain"
	topic, tiering := e.topics[replica.Topic], e.tiering(replica.Topic)
	switch {
	case topic.internal || isInternal(replica.Topic):
		return "it is an internal topic"
	case topic.settings.Compact:
		return "it is compacted, so an old segment may hold a key's only value"
	case tiering != "":
		return "it is tiered (" + tiering + "), and nothing here shows which segments were uploaded"
	case topic.hasPolicy && !topic.settings.Delete:
		return "its cleanup.policy does not include delete"
	case topic.hasPolicy:
		return ""
	case e.cleaned[replica.Topic] || files.hasSuffix(segment.CleanedSuffix):
		return "the log cleaner has worked on it, so it is or was compacted"
	case assumePlain:
		return ""
	case e.cleanedErr != nil:
		return "it may be compacted, and the cleaner's checkpoint cannot be read (" + e.cleanedErr.Error() + ")" + orAssume
	case !topic.hasSettings && e.mayBeTiered(replica):
		return "it may be tiered, as its settings are unknown: give --bootstrap" + orAssume
	case !takesKeylessRecords(ctx, filepath.Join(e.broker.dir, replica.String())):
		return "it may be compacted, as its records have keys and its cleanup.policy is unknown: give --server-properties or --bootstrap" + orAssume
	}
	return ""
}

// tiering names what shows that a topic is tiered, or is empty.
func (e *evidence) tiering(name string) string {
	topic, isKnown := e.topics[name]
	settings := topic.settings
	if !isKnown {
		settings, _ = e.disk.Settings(name)
	}
	if e.hasTierState[name] {
		settings.VendorTiering = max(settings.VendorTiering, retention.VendorTieringStateFile)
	}
	return settings.TieringEvidence()
}

// mayBeTiered goes by the broker's switch, which cannot be set dynamically, and else by what tiering leaves on disk.
func (e *evidence) mayBeTiered(replica model.Replica) bool {
	if e.server != nil {
		return slices.ContainsFunc([]string{"remote.log.storage.system.enable", "confluent.tier.feature"}, func(key string) bool {
			enabled, isSet := e.disk.Static(key)
			return isSet && !strings.EqualFold(enabled, "false")
		})
	}
	start, listed := replica.CheckpointedStartOffset.Get()
	return listed && start <= replica.Segments[0].BaseOffset || e.disk.Find("remote-log-index-cache") != ""
}

// classify makes a step of each closed segment.
func (r *replicaPlan) classify(e *evidence, files listing) {
	startOffset := max(r.Segments[0].BaseOffset, r.CheckpointedStartOffset.Or(0))
	r.positions = e.readers.positions(r.Replica, startOffset)
	log := retention.Log{Segments: slices.Clone(r.Segments), StartOffset: startOffset, EndOffset: r.EndOffset,
		HighWatermark: max(startOffset, r.CheckpointedHighWatermark.Or(0))}
	slowest := int64(math.MaxInt64)
	for _, position := range r.positions {
		// Nobody reads past the high watermark, whose checkpoint is a few seconds old.
		slowest, log.HighWatermark = min(slowest, position), max(log.HighWatermark, min(position, r.EndOffset))
	}
	if e.mayBeStale {
		log = writtenBy(log, e.expiryMs)
	}
	topic := e.topics[r.Topic]
	rules := expire(filepath.Join(e.broker.dir, r.String()), log, topic, e.expiryMs)

	for at, closed := range r.Segments[:len(r.Segments)-1] {
		next := step{
			dir: r.String(), files: files.segment(closed.BaseOffset), isSegment: true,
			baseOffset: closed.BaseOffset, endOffset: r.Segments[at+1].BaseOffset, timestampMs: closed.LargestTimestampMs,
		}
		if next.files == nil {
			return
		}
		switch isUnread := slowest < next.endOffset; {
		case at < len(rules) && isUnread:
			next.class, next.reason = ClassExpiredUnread, expiryReason(rules[at], topic.settings)
		case at < len(rules):
			next.class, next.reason = ClassExpired, expiryReason(rules[at], topic.settings)
		case isUnread:
			next.class, next.reason = ClassUnread, "a reader has not read it"
		case len(r.positions) == 0:
			next.class, next.reason = ClassUnproven, "no reader is known"
		case e.readers.mayLackSome(r.Topic):
			next.class, next.reason = ClassUnproven, "the known readers have read it, but there may be others"
		default:
			next.class, next.reason = ClassRead, "every reader has read it"
		}
		r.steps = append(r.steps, next)
	}
}

// writtenBy hides the segments written after a time, which a size limit of that time never met.
func writtenBy(log retention.Log, timeMs int64) retention.Log {
	for at := range log.Segments {
		if later := &log.Segments[at]; later.ModifiedMs > timeMs {
			later.SizeBytes, log.HighWatermark = 0, min(log.HighWatermark, max(log.StartOffset, later.BaseOffset))
		}
	}
	return log
}

// expire replays Kafka's rule until every segment that it takes by time has had its age checked in the log itself.
func expire(dir string, log retention.Log, topic topicFacts, nowMs int64) []retention.DeletionRule {
	kept := retention.Limits{Ms: -1, Bytes: -1}
	if topic.hasSettings {
		kept = retention.Limits{Ms: topic.settings.RetentionMs.Value, Bytes: topic.settings.RetentionBytes.Value}
	}
	for at, rule := range retention.Deletable(log, kept, nowMs) {
		if rule != retention.RuleTime || at == len(log.Segments)-1 {
			continue
		}
		candidate := &log.Segments[at]
		switch greatestMs, err := trueMaxTimestampMs(dir, candidate.BaseOffset); {
		case err != nil:
			candidate.LargestTimestampMs = math.MaxInt64
		case greatestMs < 0:
			candidate.LargestTimestampMs = candidate.ModifiedMs
		default:
			candidate.LargestTimestampMs = max(candidate.LargestTimestampMs, greatestMs)
		}
	}
	return retention.Deletable(log, kept, nowMs)
}

func expiryReason(rule retention.DeletionRule, settings retention.Settings) string {
	switch rule {
	case retention.RuleTime:
		return describeTime(settings.RetentionMs) + ", " + settings.RetentionMs.Origin
	case retention.RuleSize:
		return describeSize(settings.RetentionBytes) + ", " + settings.RetentionBytes.Origin
	}
	return "below the log start offset"
}
