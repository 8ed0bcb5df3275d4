package policy

import (
	"fmt"
	"math"
	"slices"
)

// A hold follows its room only past these factors, so that it is rewritten rarely.
const (
	growthBand    = 1.25
	shrinkageBand = 0.9
)

// pulseSeconds is how long a setting must stand for every broker's check to have seen it.
func (e *evaluation) pulseSeconds() float64 {
	return 2*e.CheckInterval.Seconds() + e.rules.Interval.Seconds()
}

// slackSeconds is the margin that a hold with no room leaves its readers. It is renewed when the lead is left.
func (e *evaluation) slackSeconds(topic *topicView) float64 {
	lead := topic.all.LeadSeconds
	return lead + max(lead, e.pulseSeconds()+freshIntervals*e.rules.Interval.Seconds())
}

// heldLimits are the values in force of the raised keys, and 0 for the others.
func (t *topicView) heldLimits() (limits Retention) {
	for _, key := range t.hold.raised {
		*limits.of(key) = t.Settings.limit(key).Value
	}
	return limits
}

// neededLimits are those that the protected readers need if they stand still for some seconds, within the ceiling.
func (e *evaluation) neededLimits(topic *topicView, seconds float64) (limits Retention) {
	for _, key := range heldKeys {
		*limits.of(key) = topic.enoughFor(topic.all.Protected, key, seconds+e.slackSeconds(topic))
	}
	return limits.atMost(topic.hold.ceiling.retention())
}

// enoughFor adds room for a batch to a need, as a quiet topic's is otherwise met by a single byte.
func (t *topicView) enoughFor(need Need, key string, seconds float64) int64 {
	amount := need.least(key, seconds) + 1
	if key == keyRetentionBytes {
		amount += min(t.Settings.SegmentBytes, t.quarterOfBaselineBytes())
	}
	return roundLimit(key, amount, math.Ceil)
}

func (t *topicView) quarterOfBaselineBytes() int64 {
	return int64(leadShare * float64(max(0, t.hold.baseline.RetentionBytes.Value)))
}

// sizing is what decides the value of one of a hold's keys. All are amounts; see amountOf.
type sizing struct {
	key      string
	isRaised bool
	// current is the least in force on any broker, and baseline the most that any keeps without the hold.
	current, baseline  int64
	ceiling, fit, most int64
	// step is the least change that is worth a write when one is needed: what half the lead takes.
	step int64
}

func (t *topicView) sizingOf(key string) sizing {
	need, room, settings := t.all.Protected, t.all.Room, t.leastInherited(t.Settings)
	return sizing{
		key: key, isRaised: slices.Contains(t.hold.raised, key),
		current:  amountOf(settings.limit(key).Value),
		baseline: t.mostKeptBy(key, *t.hold.baseline.limit(key)),
		ceiling:  amountOf(t.hold.ceiling.limit(key).Value),
		fit:      roundLimit(key, amountOf(*room.Fit.of(key)), math.Floor),
		most:     roundLimit(key, amountOf(*room.Most.of(key)), math.Floor),
		step:     max(1, need.least(key, t.all.LeadSeconds/2)-need.least(key, 0)),
	}
}

// raisedSettings returns the topic's settings with every raise that is due. Without
// mayGrow it only keeps the hold from falling below an inherited value that has risen.
func (e *evaluation) raisedSettings(topic *topicView, mayGrow bool) Settings {
	target := topic.Settings
	mayGrow = mayGrow && !e.awaitsRoom(topic)
	for _, key := range heldKeys {
		size := topic.sizingOf(key)
		amount := size.current
		if mayGrow && topic.hold.ceiling.limit(key).Override {
			amount = e.grownAmount(topic, size)
		}
		if size.isRaised {
			amount = max(amount, size.baseline)
		}
		if amount > size.current {
			*target.limit(key) = Limit{Value: limitOf(amount), Override: true, Origin: topic.originOf(size, amount)}
		}
	}
	return target
}

// awaitsRoom puts off a renewal for the one look that measuring the agent's own disk takes. A
// hold is never lowered below what its readers need, so a blind raise would stay.
func (e *evaluation) awaitsRoom(topic *topicView) bool {
	if topic.hold.awaitsDisk == "" || !topic.next.awaitedDisk || len(topic.hold.raised) == 0 || topic.hold.reverted || topic.isTimeUncut() {
		return false
	}
	return !topic.past.awaitedDisk
}

func (e *evaluation) grownAmount(topic *topicView, size sizing) int64 {
	need := topic.all.Protected
	aim := min(size.most, topic.enoughFor(need, size.key, e.slackSeconds(topic)))
	if topic.hold.awaitsDisk == "" || (size.key == keyRetentionMs && topic.isTimeUncut()) {
		aim = max(aim, size.fit)
	}
	isDue := size.current <= need.least(size.key, topic.all.LeadSeconds)
	if isDue && aim <= size.baseline && size.baseline < size.most {
		aim = size.baseline + 1 // an override must not undercut any broker's default
	}
	aim = min(aim, size.ceiling)
	switch {
	case aim <= size.current || (aim <= size.baseline && aim < size.ceiling):
	case isDue && (!size.isRaised || aim == size.ceiling || aim-size.current >= size.step):
		return aim
	case e.wasJustLowered(topic):
	case !size.isRaised || aim == size.ceiling || float64(aim) > growthBand*float64(size.current):
		return aim
	}
	return size.current
}

// wasJustLowered keeps a hold from going up and down with every burst.
func (e *evaluation) wasJustLowered(topic *topicView) bool {
	intent := topic.hold.intent
	restSeconds := max(topic.all.LeadSeconds, e.pulseSeconds())
	return intent.Tight && (intent.ConfirmedAt.IsZero() || e.now.Sub(intent.ConfirmedAt).Abs().Seconds() < restSeconds)
}

func (t *topicView) originOf(size sizing, amount int64) string {
	switch {
	case amount == size.baseline:
		return "what the topic would inherit"
	case amount == size.ceiling:
		return originCeiling
	case amount == size.fit:
		return t.diskOrigin()
	}
	return "what the hold's readers need"
}

func (t *topicView) diskOrigin() string { return "as much as " + t.all.Room.Disk + " can take" }

// loweredSettings returns the topic's settings with the hold brought down to its room, or
// to its ceiling once a pin or a rule with a higher one is gone. No protected reader loses by it.
func (e *evaluation) loweredSettings(topic *topicView) Settings {
	target, hold := topic.Settings, topic.hold
	if topic.all.Protected.Unknown != "" || hold.reverted {
		return target
	}
	for _, key := range hold.raised {
		size := topic.sizingOf(key)
		amount := size.current
		if key != keyRetentionMs || !topic.isTimeUncut() {
			amount = e.shrunkAmount(topic, size)
		}
		allowed := *hold.allowed.of(key)
		if allowed > size.baseline && allowed < amount && topic.all.Wants != "" && topic.needWithBystanders().metBy(key, allowed, e.rules.ActBefore) {
			amount, size.ceiling = allowed, allowed
		}
		if amount < size.current {
			*target.limit(key) = Limit{Value: amount, Override: true, Origin: topic.originOf(size, amount)}
		}
	}
	return target
}

func (e *evaluation) shrunkAmount(topic *topicView, size sizing) int64 {
	if size.baseline == math.MaxInt64 {
		return size.current
	}
	// A value of its own keeps the hold apart from its baseline.
	least := max(size.fit, size.baseline+1)
	if topic.all.Room.Pressed {
		least = size.baseline + 1 // what fits only stops the growth, and gives nothing back
	}
	if topic.all.Room.Pressed || size.current > size.most {
		need := topic.all.Protected
		bareSeconds := topic.all.LeadSeconds + freshIntervals*e.rules.Interval.Seconds()
		enough := min(size.most, topic.enoughFor(need, size.key, e.slackSeconds(topic)))
		if aim := max(least, enough, topic.enoughFor(need, size.key, bareSeconds)); size.current-aim >= size.step {
			return aim
		}
		return size.current
	}
	enough := topic.enoughFor(topic.needWithBystanders(), size.key, e.slackSeconds(topic))
	if size.key == keyRetentionBytes {
		enough += topic.quarterOfBaselineBytes()
	}
	if aim := max(least, enough); float64(aim) < shrinkageBand*float64(size.current) {
		return aim
	}
	return size.current
}

// planLowering reports whether it planned one. Lowering is a deletion, so bystanders hear of it first.
func (e *evaluation) planLowering(topic *topicView) bool {
	target := e.loweredSettings(topic)
	changes := changesBetween(topic.Settings, target)
	if len(changes) == 0 || topic.all.Unwarned {
		return false
	}
	action := Action{Kind: ActionTighten, Changes: changes, Intent: e.holdIntent(topic, target, ""), Deletes: true}
	action.Reason = "the hold is above its ceiling, which is enough for its readers"
	if slices.ContainsFunc(changes, func(change Change) bool { return change.To.Origin != originCeiling }) {
		action.Reason = fmt.Sprintf("%s cannot take the hold as it is, and its readers need no more than this", topic.all.Room.Disk)
		action.Intent.Tight, action.SavesDisk = true, true
	}
	e.plan(action)
	return true
}

// whatSizesHold says what, besides the ceiling, bears on the limits of a hold with these settings.
func (t *topicView) whatSizesHold(settings Settings) string {
	room := t.all.Room
	isCut := func(key string) bool {
		return compareLimits(settings.limit(key).Value, t.hold.ceiling.limit(key).Value) < 0
	}
	switch isBelowCeiling := slices.ContainsFunc(heldKeys, isCut); {
	case isBelowCeiling && t.hold.awaitsDisk != "":
		return "it keeps only what its readers need, as " + t.hold.awaitsDisk
	case isBelowCeiling && room.Disk != "":
		return "it stays below its ceiling, which " + room.Disk + " has no room for"
	}
	return room.Unknown
}

// reach is the most that the hold can come to keep, as renewals take it towards the end of its room.
func (t *topicView) reach() Settings {
	settings := t.hold.inForce(t.hold.ceiling)
	for _, key := range heldKeys {
		size := t.sizingOf(key)
		if t.all.Room.Pressed {
			size.most = size.fit // a shed may come before any renewal
		}
		if amount := max(size.most, amountOf(t.Settings.limit(key).Value)); amount < size.ceiling {
			*settings.limit(key) = Limit{Value: amount, Override: true, Origin: t.diskOrigin()}
		}
	}
	return settings
}
