package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

func (e *evaluation) reportHold(topic *topicView) {
	view := &topic.hold
	if len(view.raised) == 0 && (!view.open || topic.Problem == "") {
		return
	}
	hold := Hold{Topic: topic.name, Since: view.intent.HeldSince, Owner: view.intent.Writer, Reason: view.intent.Reason, Waiting: view.waiting}
	if !e.hasEnforcer() {
		hold.Waiting = topic.whoReleases()
	}
	if topic.Problem == "" {
		hold.SizedBy = topic.whatSizesHold(topic.Settings)
		hold.Changes = append([]Change{}, changesBetween(view.baseline, view.inForce(topic.Settings))...)
	} else {
		for _, held := range view.intent.Settings {
			if !held.Superseded {
				hold.Changes = append(hold.Changes, Change{Key: held.Key, From: held.Baseline, To: Limit{Value: held.latest(), Override: true}})
			}
		}
	}

	for _, pin := range topic.pins {
		view.limitProtection(pin.Until.Sub(e.now).Seconds(), "the end of "+pin.readerName())
	}
	for _, disk := range e.disks {
		if disk.topics[topic.name] != nil {
			view.limitProtection(disk.FullInSeconds.Or(forever), "the space on "+disk.Path)
		}
	}
	if view.protectedSeconds <= horizonSeconds {
		hold.ProtectedUntil = new(e.now.Add(time.Duration(view.protectedSeconds * float64(time.Second))).Round(time.Second))
		hold.LimitedBy = view.limitedBy
	}
	e.report.Holds = append(e.report.Holds, hold)
}

func (e *evaluation) hasEnforcer() bool {
	return e.Enforcing || slices.ContainsFunc(e.Agents, func(agent AgentReport) bool { return agent.IsFresh(e.rules.Interval) })
}

// whoReleases replaces what a hold waits for where no agent enforces.
func (t *topicView) whoReleases() string {
	text := fmt.Sprintf("no agent enforces, so nobody will release it: start one, or run `retaind release %s`", t.name)
	if pinned := t.whyPinned(); pinned != "" {
		return pinned + "; " + text
	}
	return text
}

// reportRule says which rule matched the topic, and what its hold could cost each disk.
func (e *evaluation) reportRule(topic *topicView) {
	if topic.ruleIndex < 0 || !topic.seen || topic.Internal {
		return
	}
	planned := PlannedTopic{Topic: topic.name, Rule: topic.ruleIndex, Globs: topic.rule.Topics, Priority: topic.rule.Priority, WorstCase: []DiskBytes{}}
	planned.Note = cmp.Or(topic.Problem, topic.whyNeverChanged())
	if topic.Refusal != "" {
		planned.Note = cmp.Or(planned.Note, "Kafka would refuse its hold: "+topic.Refusal)
	}
	if len(topic.hold.toLower) > 0 || topic.frozen != nil {
		planned.Note = cmp.Or(planned.Note, topic.hold.waiting)
	}
	if topic.rule.Reclaim != nil {
		planned.Note = cmp.Or(planned.Note, prefixed("it is never reclaimed: ", topic.whyNeverTrimmed()))
	}
	if topic.rule.Hold != nil {
		planned.Note = cmp.Or(planned.Note, e.whyUnbounded(topic))
	}
	for _, disk := range e.disks {
		if share := disk.topics[topic.name]; share != nil && topic.rule.Hold != nil && topic.hold.rule != nil && topic.Problem == "" {
			worst := DiskBytes{Path: disk.Path, Bytes: e.worstCaseBytes(topic, disk)}
			if bytes, ok := worst.Bytes.Get(); ok {
				worst.Fits = bytes-share.Bytes <= disk.FreeBytes.Or(0)-disk.ReserveBytes.Or(0)
			}
			planned.WorstCase = append(planned.WorstCase, worst)
		}
	}
	e.report.Plan.Topics = append(e.report.Plan.Topics, planned)
}

func prefixed(prefix, reason string) string {
	if reason == "" {
		return ""
	}
	return prefix + reason
}

// worstCaseBytes fills each replica to the ceilings at its present inflow, with a segment and the wait for the unlink on top.
func (e *evaluation) worstCaseBytes(topic *topicView, disk *diskView) Quantity[int64] {
	limits, total := topic.hold.ceiling.retention(), 0.0
	for _, replica := range disk.replicas {
		if replica.topic != topic {
			continue
		}
		bytes, inflow := forever, replica.flow.steady.Bytes
		if limits.Bytes >= 0 {
			bytes = float64(limits.Bytes)
		} else if limits.Ms >= 0 && replica.flow.measured {
			bytes = max(inflow*float64(limits.Ms)/1000, float64(replica.log.sizeBytes()))
		}
		total += bytes + float64(topic.Settings.SegmentBytes) + inflow*e.unlinkSeconds(topic.Settings)
	}
	if total > 1<<62 {
		return Quantity[int64]{}
	}
	return Known(int64(total))
}

func (e *evaluation) pageForHold(topic *topicView) {
	hold, own := topic.hold, topic.own
	page := func(kind IncidentKind, message string) {
		e.page(Incident{Kind: kind, Topic: topic.name, Message: message})
	}
	outside := ""
	if topic.frozen != nil && topic.frozen.Outside {
		outside = topic.frozen.Reason
	} else if topic.frozen == nil && hold.foreign != "" && hold.rule != nil {
		outside = "somebody set " + hold.foreign
	}
	if outside == "" && hold.cameBack != "" {
		page(IncidentOutsideChange, fmt.Sprintf("%s has %s again since its hold was released. It stays: remove it, or accept it with `retaind thaw %[1]s`",
			topic.name, hold.cameBack))
	}
	if outside != "" {
		page(IncidentOutsideChange, fmt.Sprintf("on %s, %s. retaind leaves the topic alone until `retaind thaw %[1]s`", topic.name, outside))
	}
	if key := own.margin.rule.settingKey(); slices.Contains([]DeletionRule{RuleTime, RuleSize}, own.margin.rule) && !hold.stopped &&
		hold.ceiling.limit(key).Value == hold.baseline.limit(key).Value {
		page(IncidentNoCeiling, fmt.Sprintf("%s, and the rule for %s has no %s above what its brokers keep", own.Wants, topic.name, ceilingKey(key)))
	}
	if reverts := len(e.recentReverts(hold.intent)); hold.open && topic.frozen == nil && (reverts > 0 || (hold.reverted && topic.all.Wants != "")) {
		var values []string
		for _, held := range hold.intent.Settings {
			if !held.Superseded {
				values = append(values, fmt.Sprintf("%s=%d", held.Key, held.latest()))
			}
		}
		response := "retaind takes it again"
		if hold.stopped {
			response = fmt.Sprintf("after %s within an hour retaind has stopped", plural(reverts, "retake"))
		}
		page(IncidentReverted, fmt.Sprintf("something reverts the hold on %s, and %s. Put %s in the system that manages the topic",
			topic.name, response, strings.Join(values, " and ")))
	}
	if e.now.Sub(hold.intent.ShedAt) < shedPagesFor {
		page(IncidentShed, fmt.Sprintf("the hold on %s was shed: %s", topic.name, hold.intent.ShedReason))
	}
	if len(hold.raised) > 0 && !hold.stopped && topic.all.Wants == "" && cmp.Or(hold.barred, topic.all.Protected.Unknown) != "" {
		topic.next.BlockedSinceMs = cmp.Or(topic.past.BlockedSinceMs, e.nowMs)
		if secondsBetween(topic.next.BlockedSinceMs, e.nowMs) > e.rules.WarnBefore.Seconds() {
			page(IncidentReleaseBlocked, fmt.Sprintf("no reader is known to need the hold on %s, but it stays: %s. Mend that, or run `retaind release %[1]s`", topic.name, hold.waiting))
		}
	}
	if len(hold.raised) > 0 && len(topic.pins) == 0 && !e.hasEnforcer() {
		page(IncidentReleaseBlocked, fmt.Sprintf("%s is still held, and %s", topic.name, topic.whoReleases()))
	}
	if refusal := e.Refusals[topic.name]; refusal != nil {
		page(IncidentCannotAct, fmt.Sprintf("%s cannot be changed: %v", topic.name, refusal))
	}
}

// pageForRefusals opens one incident for all topics, as one missing ACL can refuse thousands.
func (e *evaluation) pageForRefusals() {
	var refused []string
	for name, topic := range e.topics {
		if topic.Refusal != "" {
			refused = append(refused, name)
		}
	}
	if e.Enforcing && len(refused) > 0 {
		first := slices.Min(refused)
		e.page(Incident{Kind: IncidentCannotAct, Message: fmt.Sprintf(
			"Kafka would refuse a hold on %s, first %s: %s", plural(len(refused), "topic"), first, e.topics[first].Refusal)})
	}
}

func ceilingKey(settingKey string) string {
	if settingKey == keyRetentionBytes {
		return "max_partition_bytes"
	}
	return "max_time"
}
