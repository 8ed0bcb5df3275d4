package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// Control plans what an operator asks for. Unlike an agent it needs no log
// dir, goes ahead on a frozen topic, and takes the topic's settings as it finds them.
type Control struct {
	Snapshot Snapshot
	Rules    Rules
	Now      time.Time
}

func (c Control) topic(name string) (*evaluation, *topicView, error) {
	e := gather(c.Snapshot, c.Rules, c.Now)
	topic := e.topics[name]
	switch {
	case topic == nil:
		return nil, nil, fmt.Errorf("%w: the cluster has no topic %s, or does not show it to this principal", ErrNoSuchTopic, units.Text(name))
	case topic.Problem != "":
		return nil, nil, fmt.Errorf("the settings of %s are not known: %s", name, topic.Problem)
	}
	return e, topic, nil
}

// Hold returns the write that protects a topic for the snapshot's pins, and the limits that follow from it.
func (c Control) Hold(name string) (Action, Retention, error) {
	e, topic, err := c.topic(name)
	if err != nil {
		return Action{}, Retention{}, err
	}
	if barred := topic.whyNeverChanged(); barred != "" {
		return Action{}, Retention{}, fmt.Errorf("%s cannot be pinned: %s", name, barred)
	}
	target := e.pinnedSettings(topic)
	reason := topic.whyPinned()
	action := Action{Kind: ActionHold, Reason: reason, Changes: changesBetween(topic.Settings, target), ForPin: true}
	action.Intent = e.holdIntent(topic, target, reason)
	action.Intent.BystandersSince = time.Time{}
	action.SizedBy = topic.whatSizesHold(target)
	action.Intent.Reverts = nil
	if topic.hold.foreign != "" {
		action.Intent.Declared = nil
	}
	return action.complete(), topic.leastInherited(target).retention(), nil
}

// pinnedSettings sizes a pin's hold from one look at the brokers' log dirs. The pin may need all that is there.
func (e *evaluation) pinnedSettings(topic *topicView) Settings {
	topic.hold.intent.Tight = false
	topic.all.Wants, topic.all.LeadSeconds = topic.whyPinned(), e.rules.ActBefore.Seconds()
	for _, t := range topic.remoteTenants {
		topic.all.Protected.Bytes = max(topic.all.Protected.Bytes, t.sizeBytes)
	}
	e.findRoom([]*topicView{topic})
	return e.raisedSettings(topic, true)
}

// Release returns the write that puts a topic back on its baseline and ends its pins, and the limits that follow from it.
func (c Control) Release(name string) (Action, Retention, error) {
	e, topic, err := c.topic(name)
	if err != nil {
		return Action{}, Retention{}, err
	}
	action := e.releaseAction(topic, "released by hand")
	action.EndsPins = slices.DeleteFunc(slices.Clone(e.Pins), func(pin Pin) bool { return pin.Topic != name })
	if !topic.hold.open && len(action.Changes) == 0 {
		action.Intent = Intent{Topic: name}
	}
	return action.complete(), topic.hold.baseline.retention(), nil
}

// Thaw returns the intent that takes other people's values for the baseline
// and forgets past reverts, or false if there is nothing of the kind.
func (c Control) Thaw(name string) (Intent, bool, error) {
	e, topic, err := c.topic(name)
	if err != nil {
		return Intent{}, false, err
	}
	hold := topic.hold
	intent := e.nextIntent(topic, cmp.Or(hold.intent.Kind, ActionRelease))
	if intent.Settings = nil; hold.open || len(hold.raised) > 0 {
		intent = e.holdIntent(topic, topic.Settings, "")
	}
	intent.Reverts, intent.Declared = nil, nil
	// Without the agents' rules, a declared value that was changed shows only in the intent.
	changed := slices.ContainsFunc(hold.intent.Declared, func(written DeclaredSetting) bool {
		return !slices.Contains(hold.raised, written.Key) && !(Limit{Value: written.Value, Override: true}).standsIn(*topic.Settings.limit(written.Key))
	})
	return intent, changed || hold.foreign != "" || hold.cameBack != "" || hold.reverted || len(hold.intent.Reverts) > 0, nil
}

// Endangered returns the readers that limits could cost data within the lead,
// from the topic's probes. Where every replica's agent reports that no reader
// needs more than the limits, that counts instead. The error says why a reader may have been missed.
func (c Control) Endangered(name string, limits Retention) ([]Endangered, error) {
	e, topic, err := c.topic(name)
	if err != nil {
		return nil, err
	}
	e.assessDemand(topic)
	if need := topic.all.All; topic.hold.rule != nil && cmp.Or(need.Unknown, topic.all.Wants, topic.all.Lingers) == "" && len(topic.pins) == 0 &&
		need.metBy(keyRetentionMs, limits.Ms, c.Rules.ActBefore) && need.metBy(keyRetentionBytes, limits.Bytes, c.Rules.ActBefore) {
		return nil, nil
	}
	e.peers.discord = "" // every group counts here, whatever the agents' rules say
	unseen := e.emptyNeed(topic, e.whyReadersUnseen(topic)).Unknown
	for _, partition := range topic.Partitions {
		if partition.Probe == nil || partition.Problem != "" {
			unseen = cmp.Or(unseen, fmt.Sprintf("partition %d: %s", partition.ID, cmp.Or(partition.Problem, "its leader did not answer")))
		}
	}
	if unseen != "" {
		err = errors.New(unseen)
	}
	topic.adoptClaims()
	return topic.endangered(limits, func(*groupView) bool { return true }), err
}

// adoptClaims adds the commits that Kafka has forgotten and an agent still reports, which the latest intent may lack.
func (t *topicView) adoptClaims() {
	for _, claim := range t.all.Claims {
		index := slices.IndexFunc(t.groups, func(group *groupView) bool { return group.pin == nil && group.name == claim.Group })
		if index < 0 {
			index, t.groups = len(t.groups), append(t.groups, &groupView{name: claim.Group, commits: map[int32]int64{}})
		}
		if commit, _ := t.groups[index].commitIn(claim.Partition); commit == noCommit {
			t.groups[index].commits[claim.Partition] = claim.Offset
		}
	}
}

// ReclaimPlan is the least harmful way to bring a filesystem down to a share of its size.
type ReclaimPlan struct {
	Path       string `json:"path"`
	TotalBytes int64  `json:"total_bytes"`
	UsedBytes  int64  `json:"used_bytes"`
	// PendingBytes are on their way out already, and NeededBytes must go besides.
	PendingBytes int64 `json:"pending_bytes"`
	NeededBytes  int64 `json:"needed_bytes"`
	// Actions free FreedBytes, which leaves ShortfallBytes.
	Actions        []Action `json:"actions"`
	FreedBytes     int64    `json:"freed_bytes"`
	ShortfallBytes int64    `json:"shortfall_bytes"`
	// Withheld is what accepting loss would add: data that is unread, has no known reader, or is younger than min_age.
	Withheld []Action `json:"withheld"`
	// ReturnsInSeconds is the longest the brokers take to give the space back.
	ReturnsInSeconds float64 `json:"returns_in_seconds"`
	// Skipped says which topics are never changed, or have readers that may not be known and so count as unread.
	Skipped []string `json:"skipped"`
}

// Reclaim plans DeleteRecords that bring the filesystem of a log dir down to usedShare. The snapshot must have its log dirs.
func (c Control) Reclaim(logDir string, usedShare float64, acceptLoss bool) (ReclaimPlan, error) {
	e := evaluate(c.Snapshot, c.Rules, c.Now)
	at := slices.IndexFunc(e.disks, func(disk *diskView) bool { return slices.Contains(disk.LogDirs, logDir) })
	if at < 0 || e.disks[at].TotalBytes.IsUnknown() || e.Topics == nil {
		return ReclaimPlan{}, fmt.Errorf("%s cannot be planned for: %s", logDir, strings.Join(e.report.Unknown, "; "))
	}
	disk := e.disks[at]
	plan := ReclaimPlan{Path: logDir, TotalBytes: disk.TotalBytes.Or(0), PendingBytes: disk.PendingBytes + disk.DeletableBytes, Skipped: []string{}}
	plan.UsedBytes = plan.TotalBytes - disk.FreeBytes.Or(0)
	plan.NeededBytes = max(0, plan.UsedBytes-plan.PendingBytes-int64(usedShare*float64(plan.TotalBytes)))

	var candidates []candidate
	for _, replica := range disk.replicas {
		if replica.topic == nil || replica.topic.Internal {
			continue
		}
		reason := cmp.Or(replica.topic.whyNeverTrimmed(), e.whyReadersUnproven(replica.topic))
		if note := replica.Topic + ": " + reason; reason != "" && !slices.Contains(plan.Skipped, note) {
			plan.Skipped = append(plan.Skipped, note)
		}
		if replica.settings == nil || replica.topic.whyNeverTrimmed() != "" {
			continue
		}
		for _, candidate := range e.candidates(replica) {
			if reason != "" {
				candidate.harm = harmUnread
			}
			candidates = append(candidates, candidate)
		}
	}
	sortCandidates(candidates)
	var chosen, withheld []candidate
	for leftBytes := plan.NeededBytes; leftBytes > 0 && len(candidates) > 0; candidates = candidates[1:] {
		next := candidates[0]
		if leftBytes -= next.bytes(); next.harm > harmRead && !acceptLoss {
			withheld = append(withheld, next)
			continue
		}
		chosen = append(chosen, next)
		plan.FreedBytes += next.bytes()
		plan.ReturnsInSeconds = max(plan.ReturnsInSeconds, e.unlinkSeconds(*next.replica.settings))
	}
	reason := fmt.Sprintf("reclaimed by hand, to bring %s down to %.4g%%", logDir, 100*usedShare)
	plan.Actions, plan.Withheld = append([]Action{}, reclaimActions(chosen, reason)...), append([]Action{}, reclaimActions(withheld, reason)...)
	plan.ShortfallBytes = max(0, plan.NeededBytes-plan.FreedBytes)
	return plan, nil
}
