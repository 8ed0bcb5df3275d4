package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/describe"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/pressure"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Control plans what an operator asks for. Unlike an agent it needs no log
// dir, goes ahead on a frozen topic, and takes the topic's settings as it finds them.
type Control struct {
	Snapshot model.Snapshot
	Rules    model.Rules
	Now      time.Time
}

// list returns every topic with its groups, and the one that is named.
func (c Control) list(name string) (all []*readers.Topic, named *readers.Topic, err error) {
	s, topics := scene.Gather(c.Snapshot, c.Rules, c.Now, nil)
	topic := s.Topic(name)
	switch {
	case topic == nil:
		return nil, nil, fmt.Errorf("%w: the cluster has no topic %s, or does not show it to this principal", ErrNoSuchTopic, units.Text(name))
	case !topic.HasSettings():
		return nil, nil, fmt.Errorf("the settings of %s are not known: %s", name, topic.Problem)
	}
	directory := readers.NewDirectory(s)
	for _, each := range topics {
		all = append(all, directory.List(hold.Classify(each), nil))
	}
	return all, all[topic.Index], nil
}

// Hold returns the write that protects a topic for the snapshot's pins, and the limits that follow from it.
func (c Control) Hold(name string) (model.Action, retention.Limits, error) {
	all, named, err := c.list(name)
	if err != nil {
		return model.Action{}, retention.Limits{}, err
	}
	if bar := named.BarToChange(); bar != model.NoBar {
		return model.Action{}, retention.Limits{}, fmt.Errorf("%s cannot be pinned: %s", name, describe.Bar(named.Topic, bar))
	}
	var topics []*demand.Topic
	for _, each := range all {
		topics = append(topics, demand.OfPins(each))
	}
	topic := pressure.WithRoom(named.Scene, topics, named.Index)
	write, target := hold.PinByHand(topic.Inputs)
	return describe.Write(topic, hold.Decision{Write: write}), topic.LeastInherited(target).Limits(), nil
}

// Deadline returns the topic's delete_by, by the rules and by what the agents have told the ledger.
func (c Control) Deadline(name string) model.Deadline {
	return c.Snapshot.DeadlinesUnder(c.Rules).Of(name)
}

// Release returns the write that puts a topic back on its baseline and ends its pins, and the limits that follow from it.
func (c Control) Release(name string) (model.Action, retention.Limits, error) {
	_, topic, err := c.list(name)
	if err != nil {
		return model.Action{}, retention.Limits{}, err
	}
	return describe.WithReason(hold.ReleaseByHand(topic.Status), "released by hand"), topic.Baseline.Limits(), nil
}

// Thaw returns the intent that takes other people's values for the baseline
// and forgets past reverts, or false if there is nothing of the kind.
func (c Control) Thaw(name string) (model.Intent, bool, error) {
	_, topic, err := c.list(name)
	if err != nil {
		return model.Intent{}, false, err
	}
	intent, isNeeded := hold.Thaw(topic.Status)
	return intent, isNeeded, nil
}

// Endangered returns the readers that limits could cost data within the lead,
// from the topic's bounds. Where every replica's agent reports that no reader
// needs more than the limits, that counts instead. The error says why a reader may have been missed.
func (c Control) Endangered(name string, limits retention.Limits) ([]report.Endangered, error) {
	_, listed, err := c.list(name)
	if err != nil {
		return nil, err
	}
	topic := demand.Assess(listed, demand.FailedGroups(listed.Scene), demand.PinMemory{})
	if topic.CanDoWith(limits) {
		return nil, nil
	}
	if evidence := topic.BoundsSeen(); !evidence.IsComplete() {
		err = errors.New(describe.Gap(topic, evidence))
	}
	return listed.Endangered(listed.GroupsWith(topic.All.Claims), limits), err
}

// Reclaim plans DeleteRecords that bring the filesystem of a log dir down to usedShare. The snapshot must have its log dirs.
func (c Control) Reclaim(logDir string, usedShare float64, acceptLoss bool) (report.ReclaimPlan, error) {
	e := evaluate(c.Snapshot, c.Rules, c.Now, Memory{})
	at := slices.IndexFunc(e.disks, func(disk *pressure.Disk) bool { return slices.Contains(disk.LogDirs, logDir) })
	if at < 0 || e.disks[at].TotalBytes.IsUnknown() || c.Snapshot.Topics == nil {
		return report.ReclaimPlan{}, fmt.Errorf("%s cannot be planned for: %s", logDir, strings.Join(e.report.Unknown, "; "))
	}
	plan := e.disks[at].ReclaimByHand(usedShare, acceptLoss)
	plan.Path = logDir
	return describe.ReclaimByHand(plan, e.disks[at], e.topics, usedShare), nil
}
