package model

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// DeadlineSteps is how often within delete_by a log is sampled and trimmed.
const DeadlineSteps = 50

// DeadlineRule is all of a rule that tells a topic's delete_by. It is 0 for one that only hides later rules.
type DeadlineRule struct {
	Topics   []string
	DeleteBy time.Duration
}

// DeadlineRules are tried in order, and the first match wins.
type DeadlineRules []DeadlineRule

// Deadlines end with the last rule that has a delete_by.
func (r Rules) Deadlines() (all DeadlineRules) {
	count := len(r.Topics)
	for count > 0 && r.Topics[count-1].DeleteBy == 0 {
		count--
	}
	for _, rule := range r.Topics[:count] {
		all = append(all, DeadlineRule{rule.Topics, rule.DeleteBy})
	}
	return all
}

func (all DeadlineRules) ruleFor(topic string) DeadlineRule {
	for _, rule := range all {
		if MatchesAny(rule.Topics, topic) {
			return rule
		}
	}
	return DeadlineRule{}
}

func (all DeadlineRules) equal(other DeadlineRules) bool {
	return slices.EqualFunc(all, other, func(a, b DeadlineRule) bool { return a.DeleteBy == b.DeleteBy && slices.Equal(a.Topics, b.Topics) })
}

// Deadline is a topic's delete_by, by these rules and the agents'. It is zero if none gives one.
type Deadline struct {
	// DeleteBy is that of these rules if IsOwn, and else the agents' least. IsNamed is true if its rule has the topic's full name.
	DeleteBy       time.Duration
	IsOwn, IsNamed bool
	// Least is the least of all, which no hold or pin may pass.
	Least time.Duration
	// Dissenter is an agent whose rules keep the topic's records for longer.
	Dissenter *AgentReport
}

// Deadlines are those of some rules, and of the agents that have others.
type Deadlines struct {
	own    DeadlineRules
	others []*AgentReport
}

// DeadlinesUnder heeds the agents that report. A command heeds the silent ones if there are no others, since they may be restarting.
func (s *Snapshot) DeadlinesUnder(rules Rules) Deadlines {
	d := Deadlines{own: rules.Deadlines()}
	isFresh := func(agent AgentReport) bool { return agent.IsFresh(rules.Interval) }
	heedsAll := !s.Daemon && !slices.ContainsFunc(s.Agents, isFresh)
	for index := range s.Agents {
		agent := &s.Agents[index]
		isSelf := s.Daemon && agent.ID == s.Self()
		if !isSelf && (heedsAll || isFresh(*agent)) && !agent.Deadlines.equal(d.own) {
			d.others = append(d.others, agent)
		}
	}
	return d
}

// Of returns the topic's deadline.
func (d Deadlines) Of(topic string) Deadline {
	rule := d.own.ruleFor(topic)
	found := Deadline{IsOwn: rule.DeleteBy > 0, Least: rule.DeleteBy}
	for _, agent := range d.others {
		other := agent.Deadlines.ruleFor(topic)
		if found.IsOwn && (other.DeleteBy == 0 || other.DeleteBy > rule.DeleteBy) {
			found.Dissenter = agent
		}
		if other.DeleteBy == 0 || (found.Least > 0 && found.Least <= other.DeleteBy) {
			continue
		}
		found.Least = other.DeleteBy
		if !found.IsOwn {
			rule = other
		}
	}
	found.DeleteBy, found.IsNamed = rule.DeleteBy, rule.DeleteBy > 0 && slices.Contains(rule.Topics, topic)
	return found
}

// CapMs returns a value of retention.ms, or the deadline if that is less.
func (d Deadline) CapMs(valueMs int64) int64 {
	if d.Least > 0 && (valueMs < 0 || valueMs > d.Least.Milliseconds()) {
		return d.Least.Milliseconds()
	}
	return valueMs
}

// Stamp is a record's offset and timestamp.
type Stamp struct {
	Offset      int64 `json:"offset"`
	TimestampMs int64 `json:"timestamp_ms"`
}

// Dates are what look-ups by time have told of a partition with a deadline.
type Dates struct {
	// FirstMs is the timestamp of the first record.
	FirstMs units.Quantity[int64]
	// CutMs is 0 unless every look-up was made. Every record before DueOffset is then stamped before it.
	CutMs, DueOffset int64
	// Landmark is a recent record, by which a later look can tell that the log is still the same. IsReplaced says that it is not.
	Landmark   Stamp
	IsReplaced bool
	// Problem says why a look-up failed.
	Problem string
}
