package policy

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

const (
	// advisedExtraSeconds is how much more time a suggested rule tries to buy.
	advisedExtraSeconds = 7 * 24 * 3600
	// advisedDiskShare is how much of the space above the reserve one suggested rule may use.
	advisedDiskShare = 0.5
)

// advise says what to do for each group that is at risk or has just lost data, worst first.
func (e *evaluation) advise() {
	type ranked struct {
		Advice
		worst *Reader
	}
	var all []ranked
	for _, topic := range e.topics {
		for _, group := range topic.groups {
			troubled := slices.DeleteFunc(slices.Clone(group.readers), func(reader *readerView) bool {
				return reader.report.State != StateAtRisk && (reader.report.State != StateLost || reader.oldLoss)
			})
			if len(troubled) == 0 || group.pin != nil {
				continue
			}
			worst := slices.MinFunc(troubled, func(a, b *readerView) int { return worseReaderFirst(a.report, b.report) })
			advice := Advice{Name: group.name, Topic: topic.name, Steps: []string{paceStep(worst), consumersStep(topic, group)}}
			step, ruleYAML := e.holdStep(topic, group)
			advice.Steps, advice.RuleYAML = append(advice.Steps, step), ruleYAML
			all = append(all, ranked{advice, worst.report})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return worseReaderFirst(a.worst, b.worst) })
	for _, advice := range all {
		e.report.Advice = append(e.report.Advice, advice.Advice)
	}
}

func paceStep(reader *readerView) string {
	report := reader.report
	needed, possible := report.NeededOffsetsPerSecond.Get()
	switch {
	case report.State == StateLost:
		return fmt.Sprintf("What partition %d lost cannot come back. Resume the group from the log start (auto.offset.reset=earliest), or it skips the rest too.", report.Partition)
	case !possible:
		return fmt.Sprintf("No pace is sure to be enough on partition %d: its next record can go at the broker's next check.", report.Partition)
	}
	return fmt.Sprintf("To lose nothing it must read partition %d at %s or more, from now on; it reads %s.",
		report.Partition, offsetRate(needed), offsetRate(report.OffsetsPerSecond.Or(0)))
}

func consumersStep(topic *topicView, group *groupView) string {
	partitions := int64(len(topic.Partitions))
	members, known := group.members.Get()
	switch {
	case !known:
		return fmt.Sprintf("More consumers can help only up to one per partition, and the topic has %s.", plural(partitions, "partition"))
	case members == 0:
		return fmt.Sprintf("The group has no members: start it, or check the job if it assigns partitions itself, as Flink does. Up to %s can share the topic.", plural(partitions, "consumer"))
	case members < partitions:
		return fmt.Sprintf("It has %s for %s, so up to %d more could help.", plural(members, "consumer"), plural(partitions, "partition"), partitions-members)
	}
	return fmt.Sprintf("More consumers will not help: it has %d for %s. Each must get faster.", members, plural(partitions, "partition"))
}

func (e *evaluation) holdStep(topic *topicView, group *groupView) (step, ruleYAML string) {
	if barred := topic.whyNeverChanged(); barred != "" {
		return "retaind cannot hold this data, as " + barred + ". Raise the topic's retention yourself.", ""
	}
	if group.protected && !e.willHold(topic) && len(changesBetween(topic.Settings, topic.hold.ceiling)) > 0 {
		return "A rule covers this group, but nothing is enforcing it: that takes `retaind run` with mode: enforce, no freeze, and no open incident that stops it.", ""
	}

	current := topic.Settings
	if group.protected {
		current = topic.hold.ceiling
	}
	rule := e.affordableRule(topic, current.retention())
	if rule.MaxTime == 0 && rule.MaxPartitionBytes == 0 {
		return "The disk has no room above its reserve to keep more of this topic. Free some, or speed the group up.", ""
	}
	rule.Groups = []string{globFor(group.name)}
	step = "Or let retaind hold the data. Put this first under rules, with mode: enforce; this broker's disk can take its ceilings."
	if covering := topic.hold.rule; covering != nil {
		// The first match wins, so the new rule must not take anything from the one it hides.
		rule.MaxTime, rule.MaxPartitionBytes = max(rule.MaxTime, covering.MaxTime), max(rule.MaxPartitionBytes, covering.MaxPartitionBytes)
		rule.Groups, rule.GiveUpAfter = covering.Groups, covering.GiveUpAfter
		if group.protected {
			step = "Its rule does not keep the data long enough. Put this first under rules; this broker's disk can take the higher ceilings."
			if rule.GiveUpAfter > 0 {
				rule.GiveUpAfter = max(rule.GiveUpAfter, rule.MaxTime)
			}
		} else {
			rule.Groups = append(slices.Clone(rule.Groups), globFor(group.name))
		}
	}
	if topic.rule.Reclaim != nil || topic.rule.Retention != nil || topic.rule.Priority != 0 {
		step += fmt.Sprintf(" It hides rules[%d] for this topic, so copy that rule's other keys into it.", topic.ruleIndex)
	}
	return step, rule.yaml(topic.name)
}

// affordableRule returns ceilings above the limits that the topic's fullest disk can take; 0 where there is none.
func (e *evaluation) affordableRule(topic *topicView, limits Retention) HoldRule {
	sizeBytes, seconds, inflow, ageSeconds := forever, forever, 0.0, 0.0
	for _, replica := range topic.replicas {
		mayUseBytes := float64(replica.log.sizeBytes()) + e.roomPerReplica(topic.name, replica.dir.Path)
		// A replica overshoots its limit by a segment, and by the inflow until the unlink.
		limitBytes := mayUseBytes - float64(topic.Settings.SegmentBytes) - replica.flow.steady.Bytes*e.unlinkSeconds(topic.Settings)
		sizeBytes = min(sizeBytes, limitBytes)
		if replica.flow.steady.Bytes > 0 {
			seconds = min(seconds, limitBytes/replica.flow.steady.Bytes)
		}
		inflow = max(inflow, replica.flow.steady.Bytes)
		ageSeconds = max(ageSeconds, secondsBetween(replica.Segments[0].LargestTimestampMs, e.nowMs))
	}

	var rule HoldRule
	if limits.Bytes >= 0 {
		wanted := max(2*float64(limits.Bytes), float64(limits.Bytes)+inflow*advisedExtraSeconds, 1<<20)
		if ceiling := roundDown(min(wanted, sizeBytes), 1<<30, 1<<20, 1<<10); ceiling > limits.Bytes {
			rule.MaxPartitionBytes = ceiling
		}
		seconds = forever // the size limit already guards the disk
	}
	if limits.Ms >= 0 {
		wanted := min(max(float64(limits.Ms)/1000, ageSeconds)+advisedExtraSeconds, horizonSeconds)
		if ceiling := time.Duration(roundDown(min(wanted, seconds), 24*3600, 3600, 60, 1)) * time.Second; ceiling.Milliseconds() > limits.Ms {
			rule.MaxTime = ceiling
		}
	}
	return rule
}

func (e *evaluation) roomPerReplica(topic, logDir string) float64 {
	for _, disk := range e.report.Disks {
		index := slices.IndexFunc(disk.Topics, func(share DiskTopic) bool { return share.Topic == topic })
		if index >= 0 && slices.Contains(disk.LogDirs, logDir) {
			return advisedDiskShare * float64(max(0, disk.FreeBytes.Or(0)-disk.ReserveBytes.Or(0))) / float64(disk.Topics[index].Replicas)
		}
	}
	return 0
}

// roundDown rounds to the largest of the steps that costs less than a fifth of the value.
func roundDown(value float64, steps ...float64) int64 {
	for _, step := range steps {
		if value >= 5*step {
			return int64(math.Floor(value/step) * step)
		}
	}
	return 0
}

func (r HoldRule) yaml(topic string) string {
	groups := make([]string, len(r.Groups))
	for index, group := range r.Groups {
		groups[index] = strconv.Quote(group)
	}
	text := fmt.Sprintf("- topics: [%q]\n  hold:\n    groups: [%s]\n", topic, strings.Join(groups, ", "))
	if r.MaxTime > 0 {
		text += "    max_time: " + units.ExactDuration(r.MaxTime) + "\n"
	}
	if r.MaxPartitionBytes > 0 {
		text += "    max_partition_bytes: " + units.ExactBytes(r.MaxPartitionBytes) + "\n"
	}
	if r.GiveUpAfter > 0 {
		text += "    give_up_after: " + units.ExactDuration(r.GiveUpAfter) + "\n"
	}
	return text
}
