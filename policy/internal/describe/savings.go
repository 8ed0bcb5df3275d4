package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/savings"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Savings words the answer to `retaind savings`.
func Savings(s *scene.Scene, topics []*savings.Topic) report.Savings {
	answer := report.Savings{At: s.Now, Disks: []report.DiskSaving{}, Topics: make([]report.TopicSaving, len(topics)), Unknown: []string{}}
	for index, t := range topics {
		row := topicSaving(t)
		answer.Topics[index] = row
		answer.SavesBytes += row.SavesBytes
		answer.Disks = report.AddDiskSavings(answer.Disks, row.Disks...)
	}
	slices.SortFunc(answer.Topics, report.CompareSavings)
	answer.Notes = savingsNotes(s, answer)
	if slices.ContainsFunc(topics, func(t *savings.Topic) bool { return t.IsEstimate }) {
		answer.Notes = append(answer.Notes, "Where no disk is read, bytes are estimated from offsets, at the mean size of a record.")
	}
	return answer
}

func topicSaving(t *savings.Topic) report.TopicSaving {
	row := report.TopicSaving{
		Topic: t.Name, State: report.SavingKeep, NeedsSeconds: t.NeedsSeconds, WatchedSeconds: t.Watched.Seconds(), Provisional: t.IsProvisional(),
		Partitions: len(t.Partitions), SeenPartitions: t.SeenPartitions, Reason: savingReason(t), Disks: []report.DiskSaving{}, Caveats: []string{},
	}
	if t.HasSettings() {
		row.KeepsSeconds = units.TimeUntil(t.Keeps.Seconds)
	}
	if t.Verdict == savings.NoReader {
		row.State = report.SavingNoReader
	}
	if t.Verdict != savings.Shorter {
		return row
	}
	row.State, row.SuggestedSeconds = report.SavingShorter, units.Known(t.Suggested.Seconds())
	row.Disks, row.Caveats, row.RuleYAML = append(row.Disks, t.Disks...), append(row.Caveats, savingCaveats(t)...), hiding(t)+RuleYAML(t.NewRule)
	for _, disk := range t.Disks {
		row.SavesBytes += disk.Bytes
	}
	return row
}

func savingReason(t *savings.Topic) string {
	switch t.Verdict {
	case savings.SettingsUnknown:
		return "its settings are not known: " + t.Problem
	case savings.Barred:
		reason, _, _ := strings.Cut(Bar(t.Topic, t.Bar), howToAllowCutting)
		return reason
	case savings.Unlimited:
		return "its time is not limited, so no hold's ceiling could match what it keeps today"
	case savings.ReaderInDoubt:
		return "it is not known how far behind " + units.Text(t.Group) + " is; see `retaind status`"
	case savings.NoReader:
		return "no reader is known" + onSeenPartitions(t) + ", and one that keeps its offsets elsewhere may need it all"
	case savings.ReaderLost:
		return fmt.Sprintf("%s has lost or skipped records within %d days, so it may need more than is kept; if it is gone for good, put it in ignore_groups",
			units.Text(t.Group), savings.RememberedDays)
	case savings.AlreadyDeclared:
		return fmt.Sprintf("rules[%d] already declares %s; `retaind plan` says what that waits for", t.RuleIndex, units.ExactDuration(t.TopicRule.Retention.Time))
	case savings.Needed:
		if t.NeedsSeconds.Or(0) < t.WarnBefore().Seconds()/2 {
			return fmt.Sprintf("it keeps little more than warn_before (%s), if that: %s", units.ExactDuration(t.WarnBefore()), byRule(t.Keeps.Rule, t.Baseline))
		}
		return needed(t) + ", and with headroom that leaves little to save"
	case savings.Shorter:
	}
	if t.IsProvisional() {
		return needed(t) + "; provisional"
	}
	return needed(t)
}

func needed(t *savings.Topic) string {
	seconds := t.NeedsSeconds.Or(0)
	switch {
	case seconds == 0:
		return "no reader has been seen behind" + onSeenPartitions(t)
	case t.Group == "":
		return "a reader has needed records " + units.FormatSeconds(seconds) + " old" + onSeenPartitions(t)
	}
	return units.Text(t.Group) + " has needed records " + units.FormatSeconds(seconds) + " old" + onSeenPartitions(t)
}

func onSeenPartitions(t *savings.Topic) string {
	if t.SeenPartitions >= len(t.Partitions) {
		return ""
	}
	return fmt.Sprintf(" on the %d of %d partitions that are seen here", t.SeenPartitions, len(t.Partitions))
}

func savingCaveats(t *savings.Topic) (caveats []string) {
	if !t.Lacking.IsComplete() {
		caveats = append(caveats, "readers may be missing: "+Gap(&demand.Topic{Inputs: hold.Inputs{Status: t.Status}}, t.Lacking))
	}
	if t.UnsizedPartitions > 0 {
		caveats = append(caveats, "the saving leaves out "+units.Plural(t.UnsizedPartitions, "partition")+" of unknown size")
	}
	if t.SegmentSeconds > 0 {
		caveats = append(caveats, slowSegments(t))
	} else if len(t.Disks) == 0 && t.UnsizedPartitions == 0 {
		caveats = append(caveats, "no segment is that old yet, so nothing would go now")
	}
	return caveats
}

func slowSegments(t *savings.Topic) string {
	const segmentsPerRetention = 4
	cause := "segment.bytes=" + units.ExactBytes(t.Settings.SegmentBytes)
	if t.SegmentSeconds >= float64(t.Settings.SegmentMs)/1000 {
		cause = "segment.ms=" + retention.Format(retention.KeyMs, t.Settings.SegmentMs)
	}
	return fmt.Sprintf("%s keeps a segment open for up to %s, and its records stay that much longer; set segment.ms=%d on the topic to save the rest",
		cause, units.FormatSeconds(t.SegmentSeconds), (t.Suggested / segmentsPerRetention).Milliseconds())
}

// hiding is a comment on the rule that the new one takes the topic from.
func hiding(t *savings.Topic) string {
	switch {
	case t.RuleIndex < 0:
		return ""
	case slices.Contains(t.TopicRule.Topics, t.Name):
		return fmt.Sprintf("# With the keys of rules[%d]. Take the topic out of that rule.\n", t.RuleIndex)
	}
	return fmt.Sprintf("# With the keys of rules[%d], which it hides for this topic.\n", t.RuleIndex)
}

func savingsNotes(s *scene.Scene, answer report.Savings) []string {
	notes := []string{}
	switch {
	case !s.Daemon:
		notes = append(notes, "Provisional: no daemon answered, so this rests on one look and on whatever state_dir remembers.")
	case answer.IsProvisional():
		notes = append(notes, "Provisional: a topic must be watched for "+units.ExactDuration(savings.SoundAfter)+
			" with all its readers in sight, or a weekly job may be missed.")
	}
	isPartial := slices.ContainsFunc(answer.Topics, func(topic report.TopicSaving) bool { return topic.SeenPartitions < topic.Partitions })
	if !s.WholeCluster && (isPartial || len(s.Brokers) > 1) {
		notes = append(notes, "This agent sees only the partitions on its own broker, though a rule applies to the others too. "+
			"An agent with --bootstrap alone counts them all, and their readers.")
	}
	if len(answer.Topics) > 0 && answer.Topics[0].State == report.SavingShorter {
		notes = append(notes,
			"A stalled group keeps today's retention only while an agent enforces the rule and the disks have room for its hold.",
			"No hold brings data back: a new group, a rewind and a reader that retaind cannot see will find only the shorter retention.")
	}
	return notes
}
