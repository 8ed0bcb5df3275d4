package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/pressure"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

func (d *Draft) addDisks(result pressure.Result) {
	for _, disk := range result.Disks {
		row := disk.Disk
		row.Reason = diskReason(disk)
		for _, replica := range disk.Replicas {
			for _, stuck := range replica.Stuck {
				row.Stuck = withStuck(row.Stuck, replica, stuck)
			}
		}
		d.report.Disks = append(d.report.Disks, row)
		if disk.Blind == pressure.NoCapacity && disk.Exact {
			d.missing("log dir " + row.Path + ": " + row.Reason)
		}
		if row.InReserve && !disk.HasAgent {
			d.page(row.Incident(report.IncidentDiskReserve, fmt.Sprintf(
				"%s has %s free, inside its reserve of %s: %s", row.Name(), report.FormatSize(row.FreeBytes), report.FormatSize(row.ReserveBytes), row.Reason)))
		}
	}
	slices.SortStableFunc(d.report.Disks, report.CompareDisks)
	for _, filling := range result.Fillings {
		d.page(filling.Disk.Incident(report.IncidentDiskFilling, filling.Disk.Name()+whatComesNext(filling)))
	}
	for _, reclaim := range result.Reclaims {
		reason := fmt.Sprintf("Kafka's growth takes %s into its reserve within %s, and every reader has passed this data",
			reclaim.Path, units.FormatSeconds(reclaim.HorizonSeconds))
		if reclaim.IsLastResort {
			reason = reclaim.Path + " would fill, and the rule says delete_unread"
		}
		d.plan(WithReason(reclaim.Action, reason))
	}
}

func diskReason(disk *pressure.Disk) string {
	switch disk.Blind {
	case pressure.DirUnread:
		return disk.FirstDir.Problem
	case pressure.NoCapacity:
		if !disk.Exact {
			return "the broker does not tell its capacity, as none before Kafka 3.3 does"
		}
		return "the filesystem did not report its capacity"
	case pressure.ClusterSilent:
		return "its growth is not known, because " + model.ClusterSilent
	case pressure.InflowUnmeasured:
		return "the inflow takes a second look to measure"
	case pressure.SettingsUnknown:
		return "the settings of " + disk.BlindTopic + " are not known"
	case pressure.NotBlind:
	}
	atInflow := "at " + byteRate(disk.InflowBytesPerSecond.Or(0))
	switch {
	case disk.FullSeconds < units.Forever:
		return atInflow + ", net of coming deletions, it is full " + inWords(disk.FullSeconds)
	case disk.PeakBytes < 1:
		return atInflow + " Kafka's data does not grow"
	}
	return atInflow + ", net of coming deletions, Kafka's data grows by at most " + units.FormatBytes(int64(disk.PeakBytes)) + " within a year"
}

func whatComesNext(filling pressure.Filling) string {
	const shown = 3
	if minor := filling.Minor; minor != nil {
		return fmt.Sprintf(" has no more room for the hold on %s; enforce mode will shed the hold on %s (%s)", filling.Vital.Name, minor.Name, costOfShedding(minor))
	}
	var steps, frozen []string
	for _, t := range filling.Holds {
		switch {
		case t.StandsStill && len(frozen) < shown:
			frozen = append(frozen, fmt.Sprintf("the hold on %s is frozen and cannot be shed: `retaind release %[1]s` ends it", t.Name))
		case t.MayGiveWay() && len(steps) < shown:
			steps = append(steps, fmt.Sprintf("shed the hold on %s (%s)", t.Name, costOfShedding(t)))
		}
	}
	if filling.MayDeleteUnread {
		steps = append(steps, "delete unread data where rules say delete_unread")
	}
	next := "the rules allow nothing more, so free space by hand: `retaind reclaim` shows how"
	if !filling.Disk.Exact {
		next += ", on that broker"
	}
	if len(steps) > 0 {
		next = "at its reserve, enforce mode will " + strings.Join(steps, ", then ") + "; see first what `retaind reclaim` can free on the broker"
	}
	when := inWords(filling.FullSeconds)
	if filling.IsBursty {
		when += " if its bursts of inflow go on"
	}
	return " is full " + when + ", even with all the harmless steps that the rules allow; " + strings.Join(append(frozen, next), "; ")
}

// withStuck sums stuck data by topic and cause.
func withStuck(rows []report.Stuck, replica *scene.Replica, stuck scene.Stuck) []report.Stuck {
	cause, reason := obstacle(replica, stuck)
	if cause.IsOfCompaction() {
		reason = fmt.Sprintf("%s has %s to compact: %s", replica.TopicPartition, units.Plural(len(stuck.Segments), "segment"), reason)
	}
	at := slices.IndexFunc(rows, func(row report.Stuck) bool { return row.Topic == replica.Topic && row.Cause == cause })
	if at < 0 {
		at, rows = len(rows), append(rows, report.Stuck{Topic: replica.Topic, Cause: cause, Reason: reason})
	}
	rows[at].Replicas++
	rows[at].Bytes += retention.SumBytes(stuck.Segments)
	return rows
}

func obstacle(replica *scene.Replica, stuck scene.Stuck) (report.StuckCause, string) {
	span := units.FormatSeconds(stuck.Seconds)
	switch stuck.Obstacle {
	case scene.FutureTimestamp:
		return report.StuckFutureTimestamp, "a timestamp " + span + " in the future keeps its segment and all later ones; " +
			"fix the producer, and use DeleteRecords or retention.bytes"
	case scene.CompactOnly:
		return report.StuckCompactOnly, whyNothingGoes(replica.Owner.Settings, retention.Unlimited) + "; use compact,delete"
	case scene.NoUpload:
		return report.StuckUpload, "segments past local retention are not being uploaded; see the broker's remote log manager"
	case scene.NoCleaning:
		return report.StuckCleaner, "the log cleaner, which deletes for compacted topics, is not doing so; see log-cleaner.log"
	case scene.CleanerOff:
		return report.StuckCompaction, "the broker runs no cleaner: remove " + replica.Owner.Scene.Cleaner.SwitchedOffBy
	case scene.RatioOfOne:
		return report.StuckCompaction, "min.cleanable.dirty.ratio=1 is never passed: lower it, or set max.compaction.lag.ms"
	case scene.OpenTransaction:
		open := replica.OldestTransaction
		return report.StuckTransaction, fmt.Sprintf("producer id %d has had a transaction open since offset %d, and the cleaner stops there; "+
			"end it, or abort it with kafka-transactions.sh if it hangs", open.ProducerID, open.FirstOffset)
	case scene.FutureUnderLag:
		return report.StuckCompaction, "a timestamp " + span + " in the future keeps the cleaner from its segment and all later ones; " +
			"fix the producer, and set min.compaction.lag.ms=0"
	case scene.LowWatermark:
		return report.StuckCompaction, fmt.Sprintf(
			"the high watermark stays at %d, and the cleaner stops there; bring the partition's replicas back in sync", replica.Log.HighWatermark)
	case scene.PassedOver:
		return report.StuckCompaction, "the cleaner works on other partitions and passes this one over, as it does after an error; " +
			"see log-cleaner.log for an uncleanable partition"
	case scene.CleanerIdle:
		return report.StuckCompaction, "the cleaner has finished nothing in this log dir for " + span +
			"; see log-cleaner.log for a dead thread or an uncleanable partition"
	case scene.NoCheck:
	}
	return report.StuckCheck, "the broker's retention check is not deleting them; see whether the log dir is offline"
}

// ReclaimByHand words a plan, and lists the disk's topics that are never trimmed or count as unread.
func ReclaimByHand(plan report.ReclaimPlan, disk *pressure.Disk, topics []*demand.Topic, usedShare float64) report.ReclaimPlan {
	reason := fmt.Sprintf("reclaimed by hand, to bring %s down to %.4g%%", plan.Path, 100*usedShare)
	for _, actions := range [][]model.Action{plan.Actions, plan.Withheld} {
		for index, action := range actions {
			actions[index] = WithReason(action, reason)
		}
	}
	plan.Skipped = []string{}
	for _, replica := range disk.Replicas {
		if replica.Owner == nil || replica.Owner.Internal {
			continue
		}
		t := topics[replica.Owner.Index]
		note := prefixed(t.Name+": ", cmp.Or(Bar(t.Topic, t.BarToTrimming()), Gap(t, t.Proof())))
		if note != "" && !slices.Contains(plan.Skipped, note) {
			plan.Skipped = append(plan.Skipped, note)
		}
	}
	return plan
}
