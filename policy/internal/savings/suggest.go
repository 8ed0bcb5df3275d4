package savings

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	// headroom is the factor between a need and its suggestion.
	headroom = 2
	// worthwhileShare is the most of today's retention that is worth suggesting.
	worthwhileShare = 0.75
	// SoundAfter has a weekend in it.
	SoundAfter = 7 * day
	// longest is what a config takes for a limit, with room to add to it.
	longest = units.HorizonSeconds * time.Second
)

// Verdict is what becomes of a topic.
type Verdict uint8

// A topic's verdict is the first of these that fits.
const (
	SettingsUnknown Verdict = iota
	Barred
	Unlimited
	ReaderInDoubt
	NoReader
	ReaderLost
	Needed
	AlreadyDeclared
	Shorter
)

// Topic is the answer for one topic.
type Topic struct {
	*hold.Status
	Verdict Verdict
	Bar     model.Bar
	// Group is the one that the verdict is about, or else the neediest, if that is still known.
	Group string
	// Lacking says why readers may have gone unseen at the last look.
	Lacking hold.Evidence

	// Keeps is under the baseline, in the busiest partition.
	Keeps          forecast.Fate
	NeedsSeconds   units.Quantity[float64]
	Watched        time.Duration
	SeenPartitions int

	// The rest is set for [Shorter]. NewRule declares Suggested, and holds up to today's retention.
	Suggested time.Duration
	NewRule   model.TopicRule
	Disks     []report.DiskSaving
	// IsEstimate is true if some segments are not seen. UnsizedPartitions are left out of Disks.
	IsEstimate        bool
	UnsizedPartitions int
	// SegmentSeconds is the longest that a segment stays open, if that defeats much of the saving.
	SegmentSeconds float64
}

// Suggest answers from a memory that has observed this very look.
func Suggest(status *hold.Status, m Memory, cuts Cuts) *Topic {
	t := &Topic{Status: status, Group: m.Neediest.Group, Lacking: hold.Complete(), Keeps: forecast.NeverGoes, Watched: m.watched()}
	if m.lacking != nil {
		t.Lacking = *m.lacking
	}
	if m.hasReader && m.inDoubt == "" && m.Loser.Group == "" {
		t.NeedsSeconds = units.Known(float64(m.needSeconds()))
	}
	for _, timeline := range t.Timelines {
		if timeline != nil {
			t.SeenPartitions++
			t.Keeps = forecast.Sooner(t.Keeps, timeline.Likely(t.Baseline.Limits()).Keeps())
		}
	}
	if limit := t.Deadline.Least; limit > 0 {
		t.Keeps = forecast.Sooner(t.Keeps, forecast.Fate{Seconds: limit.Seconds(), Rule: retention.RuleDeadline})
	}
	enough := t.enoughFor(t.NeedsSeconds.Or(0))
	if t.Verdict = t.judge(m, enough); t.Verdict == Shorter {
		t.Suggested, t.NewRule = enough, t.ruleFor(enough)
		t.measure(cuts)
	}
	return t
}

// IsProvisional is true while the evidence is thin.
func (t *Topic) IsProvisional() bool {
	return t.Watched < SoundAfter || !t.Scene.Daemon || !t.Lacking.IsComplete()
}

// Today is the most that any replica's broker keeps by time without a hold.
func (t *Topic) Today() time.Duration {
	return time.Duration(min(t.MostKeptBy(retention.KeyMs, t.Baseline.RetentionMs), longest.Milliseconds())) * time.Millisecond
}

// enoughFor leaves people warn_before should no hold come, and a hold's lead several cycles.
func (t *Topic) enoughFor(needSeconds float64) time.Duration {
	seconds := max(headroom*needSeconds, t.WarnBefore().Seconds(), headroom*t.Scene.FreshSeconds()/model.LeadShare)
	seconds = min(seconds, longest.Seconds())
	unit := time.Second
	for _, larger := range []time.Duration{time.Minute, time.Hour, day} {
		if seconds >= larger.Seconds() {
			unit = larger
		}
	}
	return time.Duration(math.Ceil(seconds/unit.Seconds())) * unit
}

func (t *Topic) judge(m Memory, enough time.Duration) Verdict {
	declared := t.TopicRule.Retention
	switch t.Bar = t.bar(); {
	case !t.HasSettings():
		return SettingsUnknown
	case t.Bar != model.NoBar:
		return Barred
	case t.Today() == longest:
		return Unlimited
	case m.inDoubt != "":
		t.Group = m.inDoubt
		return ReaderInDoubt
	case !m.hasReader:
		return NoReader
	case m.Loser.Group != "":
		t.Group = m.Loser.Group
		return ReaderLost
	case enough.Seconds() > worthwhileShare*t.Keeps.Seconds:
		return Needed
	case declared != nil && declared.Time > 0 && enough.Seconds() > worthwhileShare*declared.Time.Seconds():
		return AlreadyDeclared
	}
	return Shorter
}

// bar heeds no rule that names the topic in full: the new rule would do that too, and so lift every bar.
func (t *Topic) bar() model.Bar {
	switch {
	case t.Settings.Compact:
		return model.BarCompacted
	case t.IsReplayed():
		return model.BarReplayed
	}
	return t.BarToAllButHolds()
}

// ruleFor starts from the rule that it will hide. It leaves the size limit as it is, with or without a hold.
func (t *Topic) ruleFor(suggested time.Duration) model.TopicRule {
	rule := t.TopicRule
	declared, held := *cmp.Or(rule.Retention, &model.DeclaredRetention{}), *cmp.Or(rule.Hold, &model.HoldRule{})
	held.MaxTime = max(held.MaxTime, t.Today(), declared.Time)
	if t.Deadline.Least > 0 {
		held.MaxTime = min(held.MaxTime, t.Deadline.Least)
	}
	declared.Time = suggested
	// Today every group has the old retention, also one that comes later. Names stay, as they overrule ignore_groups.
	if !slices.Contains(held.Groups, "*") {
		held.Groups = append(slices.Clone(held.Groups), "*")
	}
	if held.GiveUpAfter > 0 {
		// Today a stalled reader's next record lasts that long from the end of its segment.
		segment := time.Duration(min(t.Settings.SegmentMs, longest.Milliseconds())) * time.Millisecond
		held.GiveUpAfter = max(held.GiveUpAfter, t.Today()+segment)
	}
	rule.Topics, rule.Retention, rule.Hold = []string{t.Name}, &declared, &held
	return rule
}
