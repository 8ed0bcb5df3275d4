package describe

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// addGroup adds a row for each of the group's readers, and opens each kind of incident once for them all.
func (d *Draft) addGroup(t *demand.Topic, group *readers.Group, outlooks []readers.Outlook) {
	for index := range outlooks {
		o := &outlooks[index]
		o.Row.Reason = d.reasons.of(t, o)
		d.report.Readers = append(d.report.Readers, o.Row)
	}
	page := func(incident report.Incident) {
		incident.Topic, incident.Group, incident.Message = t.Name, group.Name, units.Text(group.Name)+incident.Message
		d.page(incident)
	}
	mayWake := group.IsProtected || !group.IsDormant
	if group.HasLeft && !group.IsProtected {
		d.left[groupOnTopic{group.Name, t.Name}] = true
	}

	atRisk := where(outlooks, func(o *readers.Outlook) bool {
		return o.Row.State == report.StateAtRisk && !t.Scene.Peers.KnowBetter(o.Partition)
	})
	if len(atRisk) > 0 {
		worst := atRisk[0]
		isUrgent := slices.ContainsFunc(atRisk, func(o *readers.Outlook) bool { return o.IsUrgent })
		page(report.Incident{
			Kind: report.IncidentAtRisk, Severity: criticalIf(mayWake && isUrgent), LossInSeconds: worst.Row.LossInSeconds,
			Message: fmt.Sprintf(" is at risk on %s of %s; on partition %d%s: %s",
				units.Plural(len(atRisk), "partition"), t.Name, worst.Partition.ID, member(t, worst.Reader), worst.Row.Reason),
		})
		// A bystander's incident is what lets a lowering go ahead.
		if !worst.IsImminent && !isUrgent && !slices.ContainsFunc(atRisk, func(o *readers.Outlook) bool { return o.IsBystander }) {
			d.mayPass[report.Subject{Kind: report.IncidentAtRisk, Topic: t.Name, Group: group.Name}] = true
		}
		d.isLossImminent = d.isLossImminent || (worst.IsImminent && mayWake)
	}
	if t.Readers.IsGivingUp(group) {
		page(report.Incident{Kind: report.IncidentGiveUp, Message: givingUp(t, group)})
	}
	if all := where(outlooks, func(o *readers.Outlook) bool { return o.Progress.IsExpiring && o.Doubt == readers.NoDoubt }); len(all) > 0 {
		isGone := slices.ContainsFunc(all, func(o *readers.Outlook) bool { return o.HasVanished })
		page(report.Incident{Kind: report.IncidentCommitExpiring, Severity: criticalIf(mayWake && isGone), Message: expiring(t, all)})
	}
	if all := where(outlooks, func(o *readers.Outlook) bool { return o.Progress.Skip != nil }); len(all) > 0 {
		page(report.Incident{Kind: report.IncidentSkip, Message: skipped(t, all)})
	}
}

func skipped(t *demand.Topic, all []*readers.Outlook) string {
	first := all[max(0, slices.IndexFunc(all, func(o *readers.Outlook) bool { return o.CanUndoSkip() }))]
	skip, id := first.Progress.Skip, first.Partition.ID
	message := fmt.Sprintf(" may have skipped records on %s of %s, such as offsets %s of partition %d",
		units.Plural(len(all), "partition"), t.Name, units.Offsets(skip.FromOffset, skip.ToOffset), id)
	switch {
	case first.CanUndoSkip():
		return message + ". " + rewind(t.Name, first.Group.Name, first.Group.Kind, id, first.BeforeSkip().Position)
	case first.Doubt == readers.NoDoubt:
		return message + ", which are gone now"
	}
	return message
}

// where returns the outlooks that match, worst first.
func where(outlooks []readers.Outlook, matches func(*readers.Outlook) bool) (found []*readers.Outlook) {
	for index := range outlooks {
		if matches(&outlooks[index]) {
			found = append(found, &outlooks[index])
		}
	}
	slices.SortFunc(found, func(a, b *readers.Outlook) int { return report.CompareReaders(&a.Row, &b.Row) })
	return found
}

func criticalIf(isCritical bool) report.Severity {
	if isCritical {
		return report.Critical
	}
	return report.Warning
}

func member(t *demand.Topic, reader *readers.Reader) string {
	if member, isAssigned := reader.Member(t.Name); isAssigned {
		return fmt.Sprintf(", which %s at %s has", units.Text(member.ClientID), units.Text(member.Host))
	}
	return ""
}

func givingUp(t *demand.Topic, group *readers.Group) string {
	outcome := "is no longer protected"
	if group.HasClaim() {
		outcome = "stops being protected " + inWords(group.GiveUpSeconds)
	}
	stillFor := units.FormatSeconds(t.Scene.SecondsSince(group.StillSinceMs))
	return fmt.Sprintf(" has made no progress on %s for %s and %s (%s)", t.Name, stillFor, outcome, giveUpAfter(t))
}

func expiring(t *demand.Topic, all []*readers.Outlook) string {
	first := slices.MinFunc(all, func(a, b *readers.Outlook) int {
		return cmp.Compare(a.Row.CommitExpiresInSeconds.Or(-1), b.Row.CommitExpiresInSeconds.Or(-1))
	})
	when := fmt.Sprintf("%s (offsets.retention.minutes=%d)", inWords(first.Row.CommitExpiresInSeconds.Or(0)), int64(t.Scene.OffsetsRetention.Minutes()))
	switch {
	case first.HasVanished:
		return fmt.Sprintf(" has unread data in %s, and Kafka has forgotten its commits on %s, so it would restart at auto.offset.reset. %s. "+
			"If it is gone for good, put it in ignore_groups", t.Name, units.Plural(len(all), "partition"),
			rewind(t.Name, first.Group.Name, first.Group.Kind, first.Partition.ID, first.Position))
	case first.Group.Members.Or(0) > 0:
		return fmt.Sprintf(" is stalled with unread data in %s. If its members leave, Kafka may forget its commits %s; get it moving", t.Name, when)
	}
	return fmt.Sprintf(" has no members and unread data in %s, and Kafka may forget its commits %s; start it, or commit its offsets again", t.Name, when)
}

func rewind(topic, group string, kind model.ReaderKind, partition int32, offset int64) string {
	if kind != model.KindGroup {
		return fmt.Sprintf("To read them, start it again from offset %d", offset)
	}
	return fmt.Sprintf("With the group stopped, this puts it back: kafka-consumer-groups.sh --bootstrap-server HOST:PORT "+
		"--group %s --topic %s:%d --reset-offsets --to-offset %d --execute", units.ShellWord(group), topic, partition, offset)
}
