package describe

import (
	"cmp"
	"fmt"
	"maps"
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

// Write gives an action its reason, and the intent those that the ledger keeps.
func Write(t *demand.Topic, decision hold.Decision) model.Action {
	write := decision.Write
	action, reason := write.Action, why(t, decision)
	action.Topic = t.Name
	if write.OpensHold {
		action.Intent.Reason = reason
	}
	if write.Why == hold.WhyShed {
		action.Intent.ShedReason = reason
	}
	if write.Bound != 0 {
		action.SizedBy = sizedBy(t, write.Bound)
	}
	return WithReason(action, reason+prefixed("; ", action.SizedBy))
}

// WithReason finishes an action.
func WithReason(action model.Action, reason string) model.Action {
	action.Reason, action.Changes = reason, append([]model.Change{}, action.Changes...)
	return action
}

func why(t *demand.Topic, decision hold.Decision) string {
	declares := fmt.Sprintf("rules[%d] declares the topic's retention", t.RuleIndex)
	switch decision.Write.Why {
	case hold.WhyBelowBaseline:
		return "the topic would now inherit more than its hold keeps"
	case hold.WhyReverted:
		return "somebody reverted the hold, and " + wanted(t)
	case hold.WhyReleaseOff:
		return "the release is off, as " + wanted(t)
	case hold.WhyNewClaim:
		return "the hold now protects one more group"
	case hold.WhyDisowned:
		return "somebody else sets this limit, so whatever it is from now on is theirs"
	case hold.WhyLocalLimit:
		return "the topic is tiered, so its disks are to keep what they would without the hold"
	case hold.WhyUnconfirmedHold:
		return "finishing an interrupted hold: " + t.Intent.Reason
	case hold.WhyAboveCeiling:
		return "the hold is above its ceiling, which is enough for its readers"
	case hold.WhyNoRoom:
		return cmp.Or(t.Room.Disk, "a disk") + " cannot take the hold as it is, and its readers need no more than this"
	case hold.WhyShed:
		if t.ShedInFavourOf != "" {
			return t.ShedFor + " would fill if it kept all that " + t.ShedInFavourOf + " needs; " + costOfShedding(t)
		}
		return t.ShedFor + " would fill; " + costOfShedding(t)
	case hold.WhyBystanders:
		return waiting(t, decision)
	case hold.WhyClear:
		reason := "no protected reader has needed more than the baseline for " + units.FormatSeconds(t.All.LeadSeconds)
		for _, group := range t.All.Excused {
			reason += fmt.Sprintf(", except %s, which made no progress for %s", units.Text(group), giveUpAfter(t))
		}
		return reason
	case hold.WhyUnneeded:
		if t.State == report.HoldReverted {
			return "somebody has put the topic back on its baseline, and what is left needs no hold"
		}
		return "the topic is on its baseline, and no reader needs a hold any more"
	case hold.WhyUnconfirmedRelease:
		return "finishing an interrupted release"
	case hold.WhyForeign:
		return somebodySet(t)
	case hold.WhyDeclared:
		return declares
	case hold.WhyDeclaredLower:
		return declares + ", and no reader loses data by it"
	case hold.WhyWanted:
	}
	return cmp.Or(wanted(t), t.Intent.Reason)
}

func waiting(t *demand.Topic, decision hold.Decision) string {
	lowering := func() string { return "lowering " + decision.WaitChange.String() + " waits" }
	switch decision.Wait {
	case hold.WaitSettings:
		return "its settings are not known: " + t.Problem
	case hold.WaitBarred:
		return Bar(t.Topic, t.Barred)
	case hold.WaitShedding:
		return "it is being shed"
	case hold.WaitFrozen:
		return "frozen by " + units.Text(t.Frozen.Who)
	case hold.WaitForeign:
		return "somebody else changed the topic"
	case hold.WaitBroker:
		return "this broker may not have its latest change yet"
	case hold.WaitShed:
		return "it was shed"
	case hold.WaitWanted:
		return wanted(t)
	case hold.WaitEvidence:
		return Gap(t, t.All.Protected.Evidence)
	case hold.WaitLingers:
		return withBroker(t.All.Lingers)
	case hold.WaitClear:
		return "the baseline is enough for its readers; the release comes " + inWords(decision.WaitSeconds) + " if that stays so"
	case hold.WaitBystanders:
		return bystanders(t) + "; the release comes when that is over, or " + inWords(decision.WaitSeconds)
	case hold.WaitLocalLimit:
		return "Kafka would refuse the release, as " + localAboveTotal(t.Baseline)
	case hold.WaitDue:
		return "the release is due"
	case hold.WaitNeverShortened:
		return "its declared retention is not applied: " + Bar(t.Topic, t.BarToShortening())
	case hold.WaitLowerEvidence:
		return lowering() + ": " + Gap(t, t.All.Everyone.Evidence)
	case hold.WaitLowerInherited:
		return lowering() + ": what the topic inherits is not known from every replica's broker"
	case hold.WaitLowerReader:
		behind := units.FormatBytes(t.All.Everyone.Bytes)
		if decision.WaitChange.Key == retention.KeyMs {
			behind = units.FormatSeconds(float64(t.All.Everyone.AgeMs) / 1000)
		}
		return lowering() + " for a reader that is " + behind + " behind"
	case hold.WaitWindow:
		window := t.TopicRule.Retention.Window
		return fmt.Sprintf("lowering waits for its window, %s, which opens at %s", window.Schedule, window.Next(t.Scene.Now).UTC().Format(time.RFC3339))
	case hold.NoWait:
	}
	return ""
}

func bystanders(t *demand.Topic) string {
	if t.All.Bystander != nil {
		return cause(t.All.Bystander) + " is not protected, and would lose data by the release"
	}
	return "an unprotected reader may depend on the hold, as " + Gap(t, t.All.Everyone.Evidence)
}

func giveUpAfter(t *demand.Topic) string {
	return "give_up_after=" + units.ExactDuration(t.Rule.Patience())
}

func somebodySet(t *demand.Topic) string {
	key, expected := t.Foreign.Key, retention.Format(t.Foreign.Key, t.Foreign.Expected)
	instead := "it was " + expected + " when the hold was taken"
	if t.Foreign.Declared {
		instead = fmt.Sprintf("rules[%d] declares %s", t.RuleIndex, expected)
	}
	if held, ok := t.Foreign.Held.Get(); ok {
		instead = fmt.Sprintf("the hold set %s; the baseline was %s", retention.Format(key, held), expected)
	}
	return fmt.Sprintf("somebody set %s (%s)", Setting(t.Settings, key), instead)
}

// costOfShedding names the offsets that the baseline takes at once from the readers that this agent follows.
func costOfShedding(t *demand.Topic) string {
	offsets, isJudged, loses := map[string]int64{}, false, " loses "
	for partition, timeline := range t.Timelines {
		var keptFrom int64
		switch replica := t.Replicas[partition.ID]; {
		case timeline == nil:
			continue
		case replica == nil:
			keptFrom, loses = timeline.Cautious(t.Baseline.Limits()).KeptFrom(), " loses up to "
		case len(replica.TakenBy(t.Baseline.DiskRetention())) > 0:
			keptFrom = replica.Log.EndOf(len(replica.TakenBy(t.Baseline.DiskRetention())) - 1)
		}
		isJudged = true
		for _, loss := range t.Readers.LossesIn(partition.ID, keptFrom) {
			offsets[loss.Name] += loss.ToOffset - loss.FromOffset
		}
	}
	if !isJudged || t.Settings.MayHaveRemoteData() {
		return "the readers of " + t.Name + " lose what only the hold keeps"
	}
	var costs []string
	for _, name := range slices.Sorted(maps.Keys(offsets)) {
		costs = append(costs, units.Text(name)+loses+units.Plural(offsets[name], "offset"))
	}
	cost := "nobody loses data of " + t.Name + " at once"
	if len(costs) > 0 {
		cost = strings.Join(costs, ", ") + " of " + t.Name
	}
	if t.Scene.WholeCluster {
		return cost
	}
	return cost + " here"
}
