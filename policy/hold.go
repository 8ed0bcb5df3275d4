package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

const (
	// leadShare caps the lead at this share of the time the baseline keeps.
	leadShare = 0.25
	// maxRetakes within revertWindow; after that the agent stops fighting whoever reverts the hold.
	maxRetakes   = 3
	revertWindow = time.Hour
	// maxClaims and maxRaisedValues bound the size of an intent.
	maxClaims       = 256
	maxRaisedValues = 8
)

// demand sums up what a topic's protected readers need of its baseline.
type demand struct {
	// reason is set when a hold is needed, for the reader with the least margin.
	reason string
	margin fate
	claims []Claim
	// blocker says why a hold that is not needed must stay all the same.
	blocker string
	// leadSeconds is the longest lead among the readers' partitions.
	leadSeconds float64
}

func (e *evaluation) assessDemand(topic *topicView) demand {
	need := demand{margin: neverGoes, blocker: e.whyNoRelease(topic)}
	limits := topic.hold.baseline.retention()
	for _, replica := range topic.replicas {
		need.leadSeconds = max(need.leadSeconds, e.leadSeconds(replica.cautious(limits)))
	}
	for _, group := range topic.groups {
		claiming := group.protected && e.giveUpSeconds(topic, group) > 0
		for _, reader := range group.readers {
			who := fmt.Sprintf("%s on partition %d", units.Text(group.name), reader.partition.ID)
			if reader.problem != "" {
				if claiming {
					need.blocker = cmp.Or(need.blocker, who+" is unknown: "+reader.problem)
				}
				continue
			}
			margin, leadSeconds := e.baselineMargin(reader, limits)
			reader.needsHold = margin.seconds <= leadSeconds
			switch {
			case !claiming:
			case reader.needsHold:
				if reader.progress.Commit != noCommit && len(need.claims) < maxClaims {
					need.claims = append(need.claims, Claim{Group: group.name, Partition: reader.partition.ID, Offset: reader.progress.Commit})
				}
				if margin.seconds < need.margin.seconds {
					need.margin = margin
					need.reason = fmt.Sprintf("%s could lose data %s by %s", who, inWords(margin.seconds), topic.hold.baseline.readerPhrase(margin.rule))
				}
			case limits.Bytes > 0 && float64(reader.followingBytes()) > (1-leadShare)*float64(limits.Bytes):
				// A lull in the inflow makes any margin by size look long.
				need.blocker = cmp.Or(need.blocker, fmt.Sprintf("%s is within a quarter of %s", who, topic.hold.baseline.phrase(keyRetentionBytes)))
			}
		}
	}
	return need
}

// leadSeconds is the margin at which a hold is taken.
func (e *evaluation) leadSeconds(baseline forecast) float64 {
	return min(e.rules.ActBefore.Seconds(), leadShare*baseline.keeps().seconds)
}

func (e *evaluation) baselineMargin(reader *readerView, limits Retention) (margin fate, leadSeconds float64) {
	baseline := reader.replica.cautious(limits)
	margin = baseline.margin(reader.position)
	if reader.partition.Uncovered {
		margin = sooner(margin, baseline.worstMargin(reader.place))
	}
	return margin, e.leadSeconds(baseline)
}

func (r *readerView) followingBytes() int64 {
	if r.partition.Uncovered {
		return r.place.UnreadBytes
	}
	return r.replica.followingBytes(r.position)
}

// whyNoRelease names missing evidence: what cannot be seen may still need the data.
func (e *evaluation) whyNoRelease(topic *topicView) string {
	switch {
	case !e.GroupsListed:
		return "not every consumer group could be listed"
	case e.NoRelease != "":
		return e.NoRelease
	case topic.hold.baselineUnsure:
		return "what the topic would inherit is not known from every replica's broker"
	}
	for _, group := range e.Groups {
		if group.Problem != "" && topic.hold.protects(group.Name) && !e.rules.Ignores(group.Name) {
			return fmt.Sprintf("the commits of %s are not known: %s", units.Text(group.Name), group.Problem)
		}
	}
	for _, partition := range topic.Partitions {
		switch replica := topic.replicas[partition.ID]; {
		case replica == nil || !partition.Local:
			return fmt.Sprintf("no agent sees partition %d", partition.ID)
		case !replica.flow.measured:
			return "the inflow has not been measured yet"
		}
	}
	return ""
}

// decideHold plans at most one write for the topic, from its settings as they
// are. So a crash, a late write or a revert is repaired by the next cycle.
func (e *evaluation) decideHold(topic *topicView) {
	hold := &topic.hold
	if topic.Problem != "" || hold.rule == nil {
		if hold.open || len(hold.raised) > 0 {
			e.reportHold(topic, cmp.Or(hold.barred, "its settings are not known: "+topic.Problem))
		}
		return
	}
	need := e.assessDemand(topic)
	var waiting string
	switch {
	case hold.foreign != "":
		hold.stopped, waiting = true, "somebody else changed the topic"
		e.page(Incident{Kind: IncidentOutsideChange, Topic: topic.name, Message: fmt.Sprintf(
			"somebody changed %s during a hold: %s. retaind leaves the topic alone until one of those two values is back", topic.name, hold.foreign)})
	case need.reason != "":
		waiting = need.reason
		e.planRaise(topic, need)
	case need.blocker != "":
		waiting = need.blocker
		e.planConfirmation(topic)
	default:
		waiting = e.planRelease(topic, need)
	}
	if len(hold.raised) > 0 {
		e.reportHold(topic, waiting)
	}
	e.pageForHold(topic, need)
}

func (e *evaluation) planRaise(topic *topicView, need demand) {
	hold := &topic.hold
	changes := changesBetween(topic.Settings, hold.ceiling)
	if len(changes) == 0 && hold.open {
		e.planConfirmation(topic)
		return
	}
	if len(changes) == 0 && len(hold.raised) == 0 {
		return
	}
	intent := e.nextIntent(topic, ActionHold)
	intent.Claims = need.claims
	if !hold.open {
		intent.HeldSince, intent.Reason = e.now, need.reason
	}
	reason := need.reason
	if hold.reverted {
		if hold.stopped = len(intent.Reverts) >= maxRetakes; hold.stopped {
			return
		}
		intent.Reverts = append(intent.Reverts, e.now)
		reason = "somebody reverted the hold, and " + reason
	}

	intent.Settings = nil
	for _, key := range heldKeys {
		ceiling, baseline := *hold.ceiling.limit(key), *hold.baseline.limit(key)
		if ceiling.Origin != originCeiling && !slices.Contains(hold.raised, key) {
			continue
		}
		earlier, _ := hold.intent.setting(key)
		raised := slices.DeleteFunc(slices.Clone(earlier.Raised), func(value int64) bool { return value == ceiling.Value || value == baseline.Value })
		raised = append(raised[max(0, len(raised)-maxRaisedValues+1):], ceiling.Value)
		intent.Settings = append(intent.Settings, HeldSetting{Key: key, Baseline: baseline, Raised: raised})
	}
	e.plan(Action{Kind: ActionHold, Reason: reason, Changes: changes, Intent: intent})
}

// planConfirmation finishes a hold whose write landed but was never read back.
func (e *evaluation) planConfirmation(topic *topicView) {
	hold := topic.hold
	if hold.open && hold.intent.ConfirmedAt.IsZero() && len(hold.raised) == len(hold.intent.Settings) {
		e.plan(Action{
			Kind: ActionHold, Reason: "finishing an interrupted hold: " + hold.intent.Reason,
			Changes: changesBetween(hold.baseline, topic.Settings), Intent: e.nextIntent(topic, ActionHold),
		})
	}
}

// planRelease is for a topic that no reader needs held. It returns what the release waits for.
func (e *evaluation) planRelease(topic *topicView, need demand) (waiting string) {
	hold := topic.hold
	if len(hold.raised) == 0 {
		e.planClosing(topic)
		return ""
	}
	topic.next.clearSinceMs = min(cmp.Or(topic.past.clearSinceMs, e.nowMs), e.nowMs)
	if left := need.leadSeconds - secondsBetween(topic.next.clearSinceMs, e.nowMs); left > 0 {
		e.planConfirmation(topic)
		return "its readers are clear of the baseline; the release comes " + inWords(left) + " if they stay so"
	}
	reason := fmt.Sprintf("every protected reader has been clear of the baseline for %s", units.FormatSeconds(need.leadSeconds))
	for _, group := range topic.groups {
		if e.giveUpSeconds(topic, group) <= 0 {
			reason += fmt.Sprintf(", except %s, which made no progress for give_up_after=%s", units.Text(group.name), units.ExactDuration(hold.rule.GiveUpAfter))
		}
	}
	e.plan(Action{Kind: ActionRelease, Reason: reason, Changes: changesBetween(topic.Settings, hold.baseline), Intent: e.nextIntent(topic, ActionRelease)})
	return "the release is due"
}

// planClosing brings the ledger up to date for a topic that is on its baseline.
func (e *evaluation) planClosing(topic *topicView) {
	intent := topic.hold.intent
	action := Action{Kind: ActionRelease, Intent: e.nextIntent(topic, ActionRelease)}
	switch {
	case topic.hold.open:
		action.Reason = "the topic is on its baseline, and no reader needs the hold any more"
	case intent.Generation > 0 && intent.ConfirmedAt.IsZero():
		action.Reason = "finishing an interrupted release"
		for _, held := range intent.Settings {
			if current := topic.Settings.limit(held.Key); current != nil && held.Baseline.standsIn(*current) {
				action.Changes = append(action.Changes, Change{Key: held.Key, From: Limit{Value: held.latest(), Override: true}, To: *current})
			}
		}
	default:
		return
	}
	e.plan(action)
}

func (e *evaluation) nextIntent(topic *topicView, kind ActionKind) Intent {
	intent := topic.hold.intent
	intent.Kind, intent.Topic, intent.TopicID, intent.Rule = kind, topic.name, topic.ID, *topic.hold.rule
	intent.Generation++
	intent.Writer, intent.ConfirmedAt = "", time.Time{}
	intent.Reverts = e.recentReverts(intent)
	if kind == ActionRelease {
		intent.Claims = nil
	}
	return intent
}

func (e *evaluation) recentReverts(intent Intent) []time.Time {
	return slices.DeleteFunc(slices.Clone(intent.Reverts), func(at time.Time) bool { return e.now.Sub(at) > revertWindow })
}

func (e *evaluation) plan(action Action) {
	action.Topic = action.Intent.Topic
	if action.Changes == nil {
		action.Changes = []Change{}
	}
	e.report.Plan.Actions = append(e.report.Plan.Actions, action)
}

func changesBetween(from, to Settings) []Change {
	var changes []Change
	for _, key := range heldKeys {
		if before, after := *from.limit(key), *to.limit(key); before.Value != after.Value || before.Override != after.Override {
			changes = append(changes, Change{Key: key, From: before, To: after})
		}
	}
	return changes
}

func (e *evaluation) reportHold(topic *topicView, waiting string) {
	intent := topic.hold.intent
	hold := Hold{Topic: topic.name, Since: intent.HeldSince, Owner: intent.Writer, Reason: intent.Reason, Waiting: waiting}
	if topic.Problem == "" {
		hold.Changes = changesBetween(topic.hold.baseline, topic.hold.inForce(topic.Settings))
	}
	if hold.Changes == nil {
		for _, held := range intent.Settings {
			hold.Changes = append(hold.Changes, Change{Key: held.Key, From: held.Baseline, To: Limit{Value: held.latest(), Override: true}})
		}
	}
	e.report.Holds = append(e.report.Holds, hold)
}

func (e *evaluation) pageForHold(topic *topicView, need demand) {
	hold := topic.hold
	if key := need.margin.rule.settingKey(); need.reason != "" && need.margin.rule != RuleLogStart && !hold.stopped &&
		hold.ceiling.limit(key).Value == hold.baseline.limit(key).Value {
		e.page(Incident{Kind: IncidentNoCeiling, Topic: topic.name, Message: fmt.Sprintf(
			"%s, and the rule for %s has no %s above what its brokers keep", need.reason, topic.name, ceilingKey(key))})
	}
	if reverts := len(e.recentReverts(hold.intent)); hold.open && (reverts > 0 || hold.reverted && need.reason != "") {
		var values []string
		for _, held := range hold.intent.Settings {
			values = append(values, fmt.Sprintf("%s=%d", held.Key, held.latest()))
		}
		response := "retaind takes it again"
		if hold.stopped {
			response = fmt.Sprintf("after %s within an hour retaind has stopped", plural(reverts, "retake"))
		}
		e.page(Incident{Kind: IncidentReverted, Topic: topic.name, Message: fmt.Sprintf(
			"something reverts the hold on %s, and %s. Put %s in the system that manages the topic", topic.name, response, strings.Join(values, " and "))})
	}
	if refusal := e.Refusals[topic.name]; refusal != nil {
		e.page(Incident{Kind: IncidentCannotAct, Topic: topic.name, Message: fmt.Sprintf("%s cannot be changed: %v", topic.name, refusal)})
	}
}

func ceilingKey(settingKey string) string {
	if settingKey == keyRetentionBytes {
		return "max_partition_bytes"
	}
	return "max_time"
}
