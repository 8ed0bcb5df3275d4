package describe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/pressure"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// leastPace is the fewest offsets a second that are worth naming as a rate.
const leastPace = 0.01

type rankedAdvice struct {
	report.Advice
	worst report.Reader
}

// advise says what to do for a group that is at risk or has just lost data.
func (d *Draft) advise(t *demand.Topic, group *readers.Group, outlooks []readers.Outlook, willHold bool) {
	troubled := where(outlooks, func(o *readers.Outlook) bool {
		return o.Row.State == report.StateAtRisk || (o.Row.State == report.StateLost && !o.IsOldLoss)
	})
	if len(troubled) == 0 || group.Pin != nil {
		return
	}
	worst := troubled[0]
	advice := report.Advice{Name: group.Name, Topic: t.Name, Steps: []string{paceStep(&worst.Row), readerStep(group, int64(len(t.Partitions)))}}
	switch {
	case group.HasLeft:
		advice.Steps = []string{fmt.Sprintf("None of its members reads %s any more. If that is meant, delete its commits there: "+
			"kafka-consumer-groups.sh --bootstrap-server HOST:PORT --group %s --topic %[1]s --delete-offsets", t.Name, units.ShellWord(group.Name))}
	case worst.Loss.Rule == retention.RuleDeadline || t.Readers.Expiry.HasTaken(worst.Partition.ID):
		advice.Steps = append(advice.Steps, "No hold or pin keeps a record past "+deleteBy(t.Deadline.DeleteBy)+".")
	case worst.Loss.ShedFor != "":
		advice.Steps = append(advice.Steps, "Or add space to "+worst.Loss.ShedFor+", so that the hold can stay: `retaind disk` shows what grows.")
	case worst.Loss.Rule == retention.RuleCompaction:
		advice.Steps = append(advice.Steps, "No hold keeps tombstones. Raise the topic's delete.retention.ms, or rebuild the group's state from the log start.")
	default:
		step, ruleYAML := d.holdStep(t, worst, willHold)
		advice.Steps, advice.RuleYAML = append(advice.Steps, step), ruleYAML
	}
	d.advice = append(d.advice, rankedAdvice{advice, worst.Row})
}

func paceStep(reader *report.Reader) string {
	needed, isPossible := reader.NeededOffsetsPerSecond.Get()
	switch {
	case reader.State == report.StateLost && reader.Kind != model.KindGroup:
		return fmt.Sprintf("What partition %d lost cannot come back.", reader.Partition)
	case reader.State == report.StateLost:
		return fmt.Sprintf("What partition %d lost cannot come back. "+
			"Resume the group from the log start (auto.offset.reset=earliest), or it skips the rest too.", reader.Partition)
	case !isPossible:
		return fmt.Sprintf("No pace is sure to be enough on partition %d: its next record can go at the broker's next check.", reader.Partition)
	case needed < leastPace:
		return fmt.Sprintf("To lose nothing it must read the %s that wait on partition %d %s.",
			units.Plural(reader.UnreadOffsets.Or(0), "offset"), reader.Partition, inWords(reader.LossInSeconds.Or(0)))
	}
	return fmt.Sprintf("To lose nothing it must read partition %d at %s or more, from now on; it reads %s.",
		reader.Partition, offsetRate(needed), offsetRate(reader.OffsetsPerSecond.Or(0)))
}

func readerStep(group *readers.Group, partitions int64) string {
	switch group.Kind {
	case model.KindShareGroup:
		return "Start its members, or add more: they can share a partition. One record that is never acknowledged keeps its position where it is."
	case model.KindMirrorMaker, model.KindConnect:
		return "Check that the mirror's tasks run, or raise tasks.max. Once overtaken, it goes on from the log start without an error."
	case model.KindSpark:
		return "Start the query, or raise maxOffsetsPerTrigger. Once overtaken, it fails unless failOnDataLoss is false."
	case model.KindPositions:
		return "Check the job, and whatever writes its positions."
	case model.KindGroup, model.KindPin:
	}
	return consumersStep(group.Members, partitions)
}

func consumersStep(members units.Quantity[int64], partitions int64) string {
	count, ofTopic := members.Or(0), units.Plural(partitions, "partition")
	switch {
	case members.IsUnknown():
		return fmt.Sprintf("More consumers can help only up to one per partition, and the topic has %s.", ofTopic)
	case count == 0:
		return "The group has no members: start it, or check the job if it assigns partitions itself, as Flink does. " +
			"Up to " + units.Plural(partitions, "consumer") + " can share the topic."
	case count < partitions:
		return fmt.Sprintf("It has %s for %s, so up to %d more could help.", units.Plural(count, "consumer"), ofTopic, partitions-count)
	}
	return fmt.Sprintf("More consumers will not help: it has %d for %s. Each must get faster.", count, ofTopic)
}

// whyBelowCeiling is empty unless something other than the rule has left a protected group exposed.
func whyBelowCeiling(t *demand.Topic, worst *readers.Outlook, willHold bool) string {
	switch {
	case !worst.Group.IsProtected || t.Ceiling == t.Settings:
	case t.Frozen != nil:
		return "A rule covers this group, but retaind is frozen for the topic: `" + strings.TrimSpace("retaind thaw "+t.Frozen.Topic) + "` ends that."
	case len(t.RecentReverts()) > 0 || t.State == report.HoldReverted:
		return "Something reverts its hold. Keep that off the topic, and then run `retaind thaw " + t.Name + "`."
	case t.WasJustShed():
		return "Its hold was shed to save a disk. Add space: `retaind disk` shows what grows."
	case !willHold:
		return "A rule covers this group, but nothing is enforcing it: that takes `retaind run` with mode: enforce, and no open incident that stops it."
	case worst.IsLost && !t.IsRaised():
		return "A rule covers this group, but no hold was in force: `retaind history --topic " + t.Name + "` shows what happened."
	}
	return ""
}

func (d *Draft) holdStep(t *demand.Topic, worst *readers.Outlook, willHold bool) (step, ruleYAML string) {
	group := worst.Group
	if bar := t.BarToChange(); bar != model.NoBar {
		return "retaind cannot hold this data, as " + Bar(t.Topic, bar) + ". Raise the topic's retention yourself.", ""
	}
	if step := whyBelowCeiling(t, worst, willHold); step != "" {
		return step, ""
	}
	limits := t.Settings.Limits()
	if group.IsProtected {
		limits = t.Ceiling.Limits()
	}
	rule := pressure.AffordableRule(d.disks, t.Topic, limits)
	if rule.MaxTime == 0 && rule.MaxPartitionBytes == 0 {
		return "The disk has no room above its reserve to keep more of this topic. Free some, or speed the group up.", ""
	}
	if hidden := t.Rule; hidden != nil {
		// The first match wins, so the new rule must not take anything from the one it hides.
		rule.MaxTime, rule.MaxPartitionBytes = max(rule.MaxTime, hidden.MaxTime), max(rule.MaxPartitionBytes, hidden.MaxPartitionBytes)
		rule.Groups, rule.GiveUpAfter = slices.Clone(hidden.Groups), hidden.GiveUpAfter
	}
	if t.Deadline.Least > 0 {
		rule.MaxTime = min(rule.MaxTime, t.Deadline.Least)
	}
	fit := "this broker's disk can take"
	switch {
	case !t.Scene.WholeCluster:
	case len(d.disks) == 0 || slices.ContainsFunc(d.disks, func(disk *pressure.Disk) bool { return disk.FreeBytes.IsUnknown() }):
		fit = "first make sure that the disks can take"
	default:
		fit = "the disks can take"
	}
	step = "Its rule does not keep the data long enough. Put this first under rules; " + fit + " the higher ceilings."
	if !group.IsProtected {
		step = "Or let retaind hold the data. Put this first under rules, with mode: enforce; " + fit + " its ceilings."
		rule.Groups = append(rule.Groups, globFor(group.Name))
	} else if rule.GiveUpAfter > 0 {
		rule.GiveUpAfter = max(rule.GiveUpAfter, rule.MaxTime)
	}
	if hidden := t.TopicRule; hidden.HasMoreThanHold() {
		step += fmt.Sprintf(" It hides rules[%d] for this topic, so copy that rule's other keys into it.", t.RuleIndex)
	}
	return step, yamlOf(rule, t.Name)
}

// globFor is the narrowest glob for a name. Globs have no escapes, and a config holds only UTF-8.
func globFor(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '*' || r == utf8.RuneError {
			return '?'
		}
		return r
	}, name)
}

func yamlOf(rule model.HoldRule, topic string) string {
	groups := make([]string, len(rule.Groups))
	for index, group := range rule.Groups {
		groups[index] = strconv.Quote(group)
	}
	text := fmt.Sprintf("- topics: [%q]\n  hold:\n    groups: [%s]\n", topic, strings.Join(groups, ", "))
	if rule.MaxTime > 0 {
		text += "    max_time: " + units.ExactDuration(rule.MaxTime) + "\n"
	}
	if rule.MaxPartitionBytes > 0 {
		text += "    max_partition_bytes: " + units.ExactBytes(rule.MaxPartitionBytes) + "\n"
	}
	if rule.GiveUpAfter > 0 {
		text += "    give_up_after: " + units.ExactDuration(rule.GiveUpAfter) + "\n"
	}
	return text
}
