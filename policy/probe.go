package policy

import (
	"fmt"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// ProbeTime returns the timestamp before which records are within the lead of
// a time limit. Without a limit it is the start of 1970.
func (r Rules) ProbeTime(retentionMs int64, now time.Time) time.Time {
	if retentionMs < 0 {
		return time.UnixMilli(0)
	}
	leadMs := min(r.ActBefore.Milliseconds(), int64(leadShare*float64(retentionMs)))
	return time.UnixMilli(max(0, now.UnixMilli()-(retentionMs-leadMs)))
}

// Endangered is a reader that limits could cost data soon, if segment boundaries are at their worst.
type Endangered struct {
	Name string `json:"name"`
	TopicPartition
	Offset        int64        `json:"offset"`
	UnreadOffsets int64        `json:"unread_offsets"`
	Rule          DeletionRule `json:"rule"`
}

// endangered judges the topic's probed partitions, for the groups that count.
func (t *topicView) endangered(limits Retention, counts func(*groupView) bool) []Endangered {
	var found []Endangered
	for _, partition := range t.Partitions {
		if partition.Probe == nil || partition.Problem != "" {
			continue
		}
		for _, group := range t.groups {
			commit, isReader := group.commitIn(partition.ID)
			if claim := t.hold.claimOf(group.name, partition.ID); commit == noCommit && claim != noCommit {
				commit, isReader = claim, true
			}
			position := max(commit, partition.StartOffset)
			if rule := partition.threatens(position, limits); isReader && counts(group) && rule != RuleNone {
				found = append(found, Endangered{
					Name: group.name, TopicPartition: TopicPartition{t.name, partition.ID},
					Offset: position, UnreadOffsets: partition.HighWatermark - position, Rule: rule,
				})
			}
		}
	}
	return found
}

// threatens takes records to be of the average size, and allows a quarter of the limit for that.
func (p Partition) threatens(position int64, limits Retention) DeletionRule {
	if position >= p.HighWatermark {
		return RuleNone
	}
	sizeBytes, sized := p.Probe.SizeBytes.Get()
	unreadBytes := float64(sizeBytes) * float64(p.HighWatermark-position) / float64(p.HighWatermark-p.StartOffset)
	switch {
	case limits.Ms >= 0 && position < p.Probe.YoungFrom:
		return RuleTime
	case limits.Bytes >= 0 && (!sized || nearSizeLimit(int64(unreadBytes), limits.Bytes)):
		return RuleSize
	}
	return RuleNone
}

// assessUnseen speaks for the partitions that no agent sees, and returns why they need a hold or a higher one.
func (e *evaluation) assessUnseen(topic *topicView) (wants string) {
	settings := topic.leastInherited(topic.Settings)
	found := topic.endangered(settings.retention(), func(group *groupView) bool { return group.protected })
	if len(found) == 0 {
		return ""
	}
	own, need := &topic.own, &topic.own.Protected
	for _, t := range topic.remoteTenants {
		need.BytesPerSecond = max(need.BytesPerSecond, t.flow.peak.Bytes)
	}
	baseline := topic.leastInherited(topic.hold.baseline)
	kept := forecast{limits: baseline.retention(), inflow: rate{Bytes: need.BytesPerSecond}}
	own.LeadSeconds = max(own.LeadSeconds, e.leadSeconds(kept))
	for _, reader := range found {
		// All that is known is that the reader is near a limit, so it needs whatever that keeps.
		partition, _ := topic.partition(reader.Partition)
		if reader.Rule == RuleTime {
			need.AgeMs = max(need.AgeMs, settings.RetentionMs.Value)
		}
		need.Bytes = max(need.Bytes, partition.Probe.SizeBytes.Or(settings.RetentionBytes.Value))
	}
	return fmt.Sprintf("%s on partition %d, which no agent sees, could soon lose data by %s",
		units.Text(found[0].Name), found[0].Partition, settings.readerPhrase(found[0].Rule))
}
