// Package deadline keeps a rule's delete_by. It dates each partition's records, and finds the prefix in which every one is due.
package deadline

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Topic is one that has a deadline.
type Topic struct {
	Schedule
	status *hold.Status
	// Bar is why nothing is ever deleted for the deadline.
	Bar      model.Bar
	Obstacle Obstacle
	// Problem says why a partition, the first such, could not be dated.
	Problem string
	// OldestSeconds is the age of the oldest first record of a partition, 0 with none, and unknown if no partition was seen.
	OldestSeconds units.Quantity[float64]
	// Buried is a record that is due and lies behind one that is not, or nil if none was seen.
	Buried *Buried
	// Trims lack their losses. IsMine is true if this agent is to make them now.
	Trims  []model.Trim
	IsMine bool

	memory Memory
}

// Buried is a record that goes by its arrival, although its timestamp is due.
type Buried struct {
	Partition int32
	model.Stamp
}

// Obstacle is why the deadline may not be kept.
type Obstacle uint8

// The obstacles, the most lasting first. Those from Denied on do not keep an agent from trying.
const (
	NoObstacle Obstacle = iota
	Barred
	Frozen
	NobodyEnforces
	Dissent
	CannotAct
	ClockUnchecked
	Denied
	Refused
	ClockJumped
	ClockOffBroker
	ClockAhead
	Undated
)

// Track returns nil for a topic with no deadline.
func Track(status *hold.Status, past Memory) *Topic {
	if status.Deadline.DeleteBy == 0 || status.Internal {
		return nil
	}
	s := status.Scene
	t := &Topic{status: status, Schedule: scheduleOf(&s.Snapshot, status.Deadline.DeleteBy, s.Rules.Interval, &status.Settings, s.NowMs)}
	t.Bar, t.Problem = barOf(status), status.Problem
	t.observeAll(past)
	t.Obstacle = t.findObstacle()
	t.plan(past)
	return t
}

func barOf(status *hold.Status) model.Bar {
	switch {
	case !status.HasSettings():
		return model.NoBar
	case status.Deadline.IsNamed && !status.IsKafkas():
		return status.BarToChange()
	case status.Settings.Compact:
		return cmp.Or(status.BarToChange(), status.BarToCutting(model.BarCompacted))
	}
	return cmp.Or(status.BarToChange(), status.BarToShortening())
}

func (t *Topic) observeAll(past Memory) {
	mayTrail := t.mayTrail(past)
	t.memory = Memory{Logs: make([]log, 0, len(past.Logs)), IsOffClock: t.JumpMs != 0 || mayTrail, isOfThisRun: true, mayTrail: mayTrail}
	if !t.status.HasSettings() {
		t.memory, t.memory.dueSince = past, 0
	}
	for index := range t.status.Partitions {
		partition := &t.status.Partitions[index]
		switch {
		case !t.status.HasSettings():
		case partition.IsJudged() && partition.Problem == "":
			t.memory.Logs = append(t.memory.Logs, t.observe(partition, past))
			if partition.Dates != nil {
				t.Problem = cmp.Or(t.Problem, partition.Dates.Problem)
			}
			t.Buried = cmp.Or(t.Buried, t.findBuried(partition))
		case partition.IsJudged():
			t.Problem = cmp.Or(t.Problem, partition.Problem)
			if remembered, isFound := past.find(partition.ID); isFound && (past.isOfThisRun || !past.IsOffClock) {
				remembered.Leader = -1 // so that its landmark is looked for
				t.memory.Logs = append(t.memory.Logs, remembered)
			}
		}
	}
	slices.SortFunc(t.memory.Logs, func(a, b log) int { return cmp.Compare(a.Partition, b.Partition) })
	for index := range t.memory.Logs {
		seconds := 0.0
		if l := &t.memory.Logs[index]; l.Past != nil {
			if datedMs, hasRecords := l.oldestMs(); hasRecords {
				seconds = units.SecondsBetween(datedMs, t.NowMs)
			}
		}
		t.OldestSeconds = units.Known(max(seconds, t.OldestSeconds.Or(0)))
	}
}

// findBuried needs the files: no request finds a record that is older than one before it.
func (t *Topic) findBuried(partition *model.Partition) *Buried {
	replica := t.status.Replicas[partition.ID]
	if replica == nil {
		return nil
	}
	dueOffset := max(partition.StartOffset, t.memory.Logs[len(t.memory.Logs)-1].Past.DueOffset)
	for _, stamp := range replica.BackDated {
		// One that is only a little older than those before it goes in time.
		if stamp.Offset > dueOffset && stamp.TimestampMs < t.CutMs-t.StepMs {
			return &Buried{partition.ID, stamp}
		}
	}
	return nil
}

func (t *Topic) findObstacle() Obstacle {
	status, s := t.status, t.status.Scene
	switch {
	case t.Bar != model.NoBar:
		return Barred
	case status.Frozen != nil:
		return Frozen
	case !s.HasEnforcer():
		return NobodyEnforces
	case s.Daemon && status.Deadline.Dissenter != nil:
		return Dissent
	case s.CannotAct != "":
		return CannotAct
	case s.ClockUnchecked != "":
		return ClockUnchecked
	case status.TrimRefusal != "":
		return Denied
	case s.Refusals[status.Name] != nil:
		return Refused
	case t.JumpMs != 0:
		return ClockJumped
	case t.BrokerLeadMs != 0:
		return ClockOffBroker
	case t.LeadMs != 0:
		return ClockAhead
	case t.Problem != "":
		return Undated
	}
	return NoObstacle
}

// plan has an agent trim only on look-ups of this very look. It is the turn of the leader's agent, or with none the writer's.
func (t *Topic) plan(past Memory) {
	status, s := t.status, t.status.Scene
	if !status.Deadline.IsOwn || !status.HasSettings() || t.Obstacle == Barred || t.Obstacle == Frozen {
		return
	}
	var all, own []model.Trim
	isDue := false
	for index := range status.Partitions {
		partition := &status.Partitions[index]
		l, isFound := t.memory.find(partition.ID)
		if !isFound || partition.Problem != "" || l.Past.DueOffset <= partition.StartOffset {
			continue
		}
		isDue = true
		if dates := partition.Dates; s.Enforcing && (dates == nil || dates.CutMs == 0 || dates.CutMs > t.CutMs) {
			continue
		}
		all = append(all, t.trim(partition, l.Past.DueOffset))
		if partition.Leads || (s.Peers.Writes && s.Peers.Fresh[model.AgentID(partition.Leader)] == nil) {
			own = append(own, all[len(all)-1])
		}
	}
	waitSeconds := t.secondsToHearClocks()
	t.memory.unheardSince = past.unheardSince.While(waitSeconds > 0 && s.CannotAct == "", t.steadyMs)
	mayAct := s.Enforcing && t.Obstacle != Dissent && s.ClockUnchecked == "" && t.memory.unheardSince.Seconds(t.steadyMs) >= waitSeconds
	t.memory.dueSince = past.dueSince.While(isDue && s.Enforcing, s.NowMs)
	hasWaited := t.memory.dueSince.Seconds(s.NowMs) >= s.CycleSeconds(patienceIntervals-0.5)
	t.Trims, t.IsMine = all, mayAct && hasWaited
	if mayAct && !hasWaited && len(own) > 0 && s.Daemon {
		t.Trims, t.IsMine = own, true
	}
}

// secondsToHearClocks is how long to listen to the ledger for agents whose reports are from before this one read it.
func (t *Topic) secondsToHearClocks() (seconds float64) {
	s := t.status.Scene
	for _, agent := range s.Agents {
		if s.Daemon && agent.ID != s.Peers.Self && !agent.Stopped && !agent.Witnessed {
			seconds = max(seconds, patienceIntervals*max(s.Rules.Interval, agent.Interval).Seconds())
		}
	}
	return seconds
}

func (t *Topic) trim(partition *model.Partition, toOffset int64) model.Trim {
	trim := model.Trim{TopicPartition: model.TopicPartition{Topic: t.status.Name, Partition: partition.ID}, FromOffset: partition.StartOffset, ToOffset: toOffset}
	if replica := t.status.Replicas[partition.ID]; replica != nil {
		last := min(replica.SegmentOf(toOffset), len(replica.Segments)-1)
		trim.Bytes = retention.SumBytes(replica.Segments[min(replica.SegmentOf(partition.StartOffset), last):last])
	}
	return trim
}

// Next is the memory for the next look. The topic may be nil.
func (t *Topic) Next() Memory {
	if t == nil {
		return Memory{}
	}
	return t.memory
}

// Deletes is true if readers must reckon with the deadline. The topic may be nil.
func (t *Topic) Deletes() bool { return t != nil && t.Bar == model.NoBar }

// IsKept is true if nothing hinders the deadline, so that a disk can count on it. The topic may be nil.
func (t *Topic) IsKept() bool { return t != nil && t.Obstacle == NoObstacle }

// HasTaken is true if the deadline is what last moved the partition's log start.
func (t *Topic) HasTaken(partition int32) bool {
	if !t.Deletes() || t.Obstacle == NobodyEnforces {
		return false
	}
	l, isFound := t.memory.find(partition)
	return isFound && l.Past.WasDue
}
