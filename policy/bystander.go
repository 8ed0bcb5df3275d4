package policy

import (
	"cmp"
	"fmt"
	"slices"
)

// A bystander is an unprotected reader whose data only another's hold keeps.
// It gets an incident before any lowering, and delays a release once.

// noteBystander follows the assessment of a reader that no rule or pin protects.
func (e *evaluation) noteBystander(topic *topicView, reader *readerView, baseline forecast) {
	if len(topic.hold.raised) == 0 || !reader.needsHold || reader.lost || reader.position >= reader.end {
		return
	}
	own := &topic.own
	own.Bystander = cmp.Or(own.Bystander, reader.who())
	owed := reader.owedPosition()
	isOwedLess := owed > reader.position && (owed >= reader.end || baseline.margin(owed).seconds > e.leadSeconds(baseline))
	reader.isBystander = !isOwedLess && e.pinnedSeconds(topic, reader) < e.rules.WarnBefore.Seconds()
	own.Unwarned = own.Unwarned || (reader.isBystander && !e.hasWarned(topic, reader.group))
}

// pinnedSeconds is how long a pin keeps the reader's data for everybody.
func (e *evaluation) pinnedSeconds(topic *topicView, reader *readerView) (seconds float64) {
	for _, pin := range topic.pins {
		from, isNamed := pin.From[reader.partition.ID]
		if pin.UntilGroup == "" && (isNamed || pin.Earliest) && from <= reader.position {
			seconds = max(seconds, pin.Until.Sub(e.now).Seconds())
		}
	}
	return seconds
}

// hasWarned is true once the group's incident has been open since an earlier cycle.
func (e *evaluation) hasWarned(topic *topicView, group *groupView) bool {
	open := e.Memory.remembered.Incidents
	index, found := slices.BinarySearchFunc(open, Incident{Kind: IncidentAtRisk, Topic: topic.name, Group: group.name}, compareIncidents)
	return found && e.now.Sub(open[index].Since).Abs() >= e.rules.Interval/2
}

// needWithBystanders is what a lowering that can wait must leave.
func (t *topicView) needWithBystanders() Need {
	if t.all.Bystander != "" {
		return t.all.All
	}
	return t.all.Protected
}

// whyBystandersDelay says what a release that is due waits for.
func (e *evaluation) whyBystandersDelay(topic *topicView) (waiting string) {
	need, since := topic.all, topic.hold.intent.BystandersSince
	switch {
	case need.Bystander != "":
		waiting = need.Bystander + " is not protected, and would lose data by the release"
	case need.All.Unknown != "":
		waiting = "an unprotected reader may depend on the hold, as " + need.All.Unknown
	default:
		return ""
	}
	leftSeconds := e.rules.WarnBefore.Seconds()
	if !since.IsZero() {
		leftSeconds -= e.now.Sub(since).Seconds()
	}
	if leftSeconds <= 0 && !need.Unwarned {
		return ""
	}
	return fmt.Sprintf("%s; the release comes when that is over, or %s", waiting, inWords(leftSeconds))
}

// planDelay starts the bystanders' time in the ledger, where it outlasts restarts and changes of writer.
func (e *evaluation) planDelay(topic *topicView) {
	intent := e.holdIntent(topic, topic.Settings, "")
	intent.BystandersSince = e.now
	e.plan(Action{Kind: ActionHold, Reason: topic.hold.waiting, Intent: intent})
}
