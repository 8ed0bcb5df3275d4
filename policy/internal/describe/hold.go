package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// protection is how long a hold keeps its readers' data, and what ends that.
type protection struct {
	seconds   float64
	limitedBy string
	// hasUnknownReader means that it may end sooner.
	hasUnknownReader bool
}

func (p *protection) limit(seconds float64, limitedBy func() string) {
	if seconds < p.seconds {
		p.seconds, p.limitedBy = seconds, limitedBy()
	}
}

func (d *Draft) addHold(t *demand.Topic, decision hold.Decision, until protection) {
	if !t.IsRaised() && (!t.IsOpen() || t.HasSettings()) {
		return
	}
	row := report.Hold{
		Topic: t.Name, State: t.State, Since: t.Intent.HeldSince, Owner: t.Intent.Writer, Reason: t.Intent.Reason, Waiting: waiting(t, decision),
	}
	row.Groups, row.Labels = []string{}, t.TopicRule.Labels
	for _, claim := range t.Intent.Claims {
		row.Groups = append(row.Groups, claim.Group)
	}
	slices.Sort(row.Groups)
	row.Groups = slices.Compact(row.Groups)
	if !t.Scene.HasEnforcer() {
		row.Waiting = nobodyReleases(t)
	}
	if t.HasSettings() {
		row.SizedBy = sizedBy(t, t.BoundOf(t.Settings))
		row.Changes = append([]model.Change{}, model.ChangesBetween(t.Baseline, t.Labelled(t.Settings))...)
	} else {
		for _, held := range t.Intent.Written() {
			row.Changes = append(row.Changes, model.Change{Key: held.Key, From: held.Baseline, To: held.Limit()})
		}
	}
	for _, pin := range t.Pins {
		until.limit(pin.Until.Sub(t.Scene.Now).Seconds(), func() string { return "the end of " + pin.ReaderName() })
	}
	for _, disk := range d.disks {
		if disk.Share(t.Name) != nil {
			until.limit(disk.FullInSeconds.Or(units.Forever), func() string { return "the space on " + disk.Name() })
		}
	}
	if until.seconds <= units.HorizonSeconds {
		row.ProtectedUntil = new(t.Scene.Now.Add(time.Duration(until.seconds * float64(time.Second))).Round(time.Second))
		row.LimitedBy = until.limitedBy
	} else {
		row.EndUnknown = until.hasUnknownReader || !t.HasSettings()
	}
	d.report.Holds = append(d.report.Holds, row)
}

func nobodyReleases(t *demand.Topic) string {
	text := fmt.Sprintf("no agent enforces, so nobody will release it: start one, or run `retaind release %s`", t.Name)
	if pinned := t.Pinned(); pinned != nil {
		return cause(pinned) + "; " + text
	}
	return text
}

// addRule says which rule matched the topic, and what its hold could cost each disk.
func (d *Draft) addRule(t *demand.Topic, decision hold.Decision) {
	rule := t.TopicRule
	if t.RuleIndex < 0 || t.Scene.IsSilent() || t.Internal {
		return
	}
	row := report.PlannedTopic{Topic: t.Name, Rule: t.RuleIndex, Globs: rule.Topics, Priority: rule.Priority, WorstCase: []report.DiskBytes{}}
	row.Note = cmp.Or(t.Problem, Bar(t.Topic, t.BarToChange()), prefixed("Kafka would refuse its hold: ", t.Refusal))
	if len(t.ToLower) > 0 || t.Frozen != nil {
		row.Note = cmp.Or(row.Note, waiting(t, decision))
	}
	if rule.Retention != nil {
		row.Note = cmp.Or(row.Note, prefixed("its declared retention is not applied: ", Bar(t.Topic, t.BarToAllButHolds())))
	}
	if rule.Reclaim != nil {
		row.Note = cmp.Or(row.Note, prefixed("it is never reclaimed: ", Bar(t.Topic, t.BarToTrimming())))
		if len(t.Scene.LogDirs) == 0 {
			row.Note = cmp.Or(row.Note, "only an agent on a broker reclaims")
		}
	}
	if rule.Hold != nil {
		row.Note = cmp.Or(row.Note, missingCeiling(t), unbounded(t.Unbounded))
	}
	if note := deadlineNote(t); note != "" {
		row.Note = note + prefixed("; ", row.Note)
	}
	for _, disk := range d.disks {
		if rule.Hold != nil && t.MayChange() && disk.Share(t.Name) != nil {
			worst := disk.WorstCase(t.Status)
			// The room also allows for what the other topics will add.
			worst.Fits = worst.Fits && t.Room.Disk != disk.Place
			row.WorstCase = append(row.WorstCase, worst)
		}
	}
	d.report.Plan.Topics = append(d.report.Plan.Topics, row)
}

// missingCeiling is for a limit that goes on deleting during a hold.
func missingCeiling(t *demand.Topic) string {
	const words = "the rule has no %s, so no hold protects against %s"
	switch limits := t.Baseline.Limits(); {
	case limits.Ms >= 0 && t.TopicRule.Hold.MaxTime == 0:
		return fmt.Sprintf(words, "max_time", byRule(retention.RuleTime, t.Baseline))
	case limits.Bytes >= 0 && t.TopicRule.Hold.MaxPartitionBytes == 0:
		return fmt.Sprintf(words, "max_partition_bytes", byRule(retention.RuleSize, t.Baseline))
	}
	return ""
}

func (d *Draft) pageForHold(t *demand.Topic, decision hold.Decision, timers hold.Timers) {
	page := func(kind report.IncidentKind, message string) {
		d.page(report.Incident{Kind: kind, Topic: t.Name, Message: message})
	}
	if change := outsideChange(t); change != "" {
		page(report.IncidentOutsideChange, change)
	}
	if t.LacksCeiling() && !decision.IsStopped {
		key := "max_time"
		if t.Own.Margin.Rule == retention.RuleSize {
			key = "max_partition_bytes"
		}
		page(report.IncidentNoCeiling, fmt.Sprintf("%s, and the rule for %s has no %s above what its brokers keep", cause(t.Own.Wants), t.Name, key))
	}
	isFought := len(t.RecentReverts()) > 0 || (len(t.Reverted) > 0 && (t.IsWanted() || len(t.Readers.Losses) > 0))
	if isFought && t.IsOpen() && t.Frozen == nil {
		page(report.IncidentReverted, reverted(t, decision))
	}
	if t.WasJustShed() {
		page(report.IncidentShed, fmt.Sprintf("the hold on %s was shed: %s", t.Name, t.Intent.ShedReason))
	}
	if timers.Blocked.Seconds(t.Scene.NowMs) > t.WarnBefore().Seconds() {
		remedy := "Mend that, or run `retaind release " + t.Name + "`"
		if decision.Wait == hold.WaitLocalLimit {
			remedy = "Lower the local limit, or set the total that the topic is to keep"
		}
		page(report.IncidentReleaseBlocked, fmt.Sprintf(
			"no reader is known to need the hold on %s, but it stays: %s. %s", t.Name, waiting(t, decision), remedy))
	}
	if t.IsRaised() && len(t.Pins) == 0 && !t.Scene.HasEnforcer() {
		page(report.IncidentReleaseBlocked, t.Name+" is still held, and "+nobodyReleases(t))
	}
	hasPinExpired := len(t.Pins) == 0 && slices.ContainsFunc(t.Scene.Pins, func(pin model.Pin) bool { return pin.Topic == t.Name })
	if t.IsRaised() && t.Frozen != nil && hasPinExpired {
		page(report.IncidentReleaseBlocked, fmt.Sprintf("the pin on %s has expired, but a freeze keeps its hold: run `retaind thaw %[1]s`", t.Name))
	}
	if t.IsBelowBaseline() && !t.MayGiveWay() {
		page(report.IncidentCannotAct, fmt.Sprintf("%s would now inherit more than its hold keeps, and the hold cannot follow (%s): run `retaind release %[1]s`",
			t.Name, waiting(t, decision)))
	}
	if refusal := t.Scene.Refusals[t.Name]; refusal != nil {
		page(report.IncidentCannotAct, fmt.Sprintf("%s cannot be changed: %v", t.Name, refusal))
		if !t.IsBelowBaseline() {
			d.unwritten = append(d.unwritten, t.Name)
		}
	}
}

func outsideChange(t *demand.Topic) string {
	const leftAlone = "on %s, %s. retaind leaves the topic alone until `retaind thaw %[1]s`"
	switch {
	case t.Frozen != nil && t.Frozen.Outside:
		return fmt.Sprintf(leftAlone, t.Name, t.Frozen.Reason)
	case t.Frozen == nil && t.Foreign != nil && t.Rule != nil:
		return fmt.Sprintf(leftAlone, t.Name, somebodySet(t))
	case len(t.CameBack) > 0:
		return fmt.Sprintf("%s has %s again since its hold was released. It stays: remove it, or accept it with `retaind thaw %[1]s`",
			t.Name, Setting(t.Settings, t.CameBack[len(t.CameBack)-1]))
	}
	return ""
}

func reverted(t *demand.Topic, decision hold.Decision) string {
	var values []string
	for _, held := range t.Intent.Settings {
		values = append(values, fmt.Sprintf("%s=%d", held.Key, held.Latest()))
	}
	remedy := "Put " + strings.Join(values, " and ") + " in the system that manages the topic, or keep that off it"
	isCut := slices.ContainsFunc(retention.Keys, func(key string) bool {
		held, isHeld := t.Intent.Setting(key)
		return isHeld && retention.Compare(held.Latest(), t.Ceiling.Limit(key).Value) < 0
	})
	if isCut {
		remedy = "Keep the system that manages the topic off it, as the hold's values change with the room on the disks"
	}
	response := "retaind takes it again"
	if decision.IsStopped {
		response = fmt.Sprintf("after %s within an hour retaind has stopped", units.Plural(len(t.RecentReverts()), "retake"))
	}
	alsoLocal := ""
	if t.Settings.IsKafkaTiered() {
		alsoLocal = ". As the topic is tiered, do the same for local.retention.ms and local.retention.bytes"
	}
	return fmt.Sprintf("something reverts the hold on %s, and %s. %s. "+
		"Strimzi: set strimzi.namespace in retaind's config, which pauses the KafkaTopic. "+
		`Terraform: lifecycle { ignore_changes = [config["retention.ms"], config["retention.bytes"]] }. `+
		"MirrorMaker 2: add retention.ms and retention.bytes to config.properties.exclude, beside its defaults, and from then on set each target topic's retention yourself%s",
		t.Name, response, remedy, alsoLocal)
}
