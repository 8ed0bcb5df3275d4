package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/retention"
)

// FreshIntervals is how long a report counts, in intervals.
const FreshIntervals = 3

// AgentReport is what an enforcing agent tells the others each cycle.
type AgentReport struct {
	ID      AgentID
	Version string
	// Rules is a fingerprint of what all agents must agree on.
	Rules    string
	Interval time.Duration
	At       time.Time
	// Blind is true when a log dir cannot be read, so that no verdict is no assurance.
	Blind bool
	// Stopped marks the last report of an agent that shut down.
	Stopped bool
	// Deadlines are for a command that has no config.
	Deadlines DeadlineRules
	// Verdicts cover only topics that are held, need a hold now or soon, or wait to be lowered.
	Verdicts []Verdict

	// Age counts from the earliest moment the report can have arrived. For one
	// that was there before the ledger was first read, Witnessed is false and
	// Age rests on the other agent's clock, which is not enough to delete on.
	Age       time.Duration
	Witnessed bool
}

// IsFresh reports whether the report counts for an agent that runs at interval.
func (a AgentReport) IsFresh(interval time.Duration) bool {
	return !a.Stopped && a.Age <= FreshIntervals*max(interval, a.Interval)
}

// Verdict is one agent's judgement of one topic, on its own replicas.
type Verdict struct {
	Topic, TopicID string
	// Generation is that of the intent whose baseline it was judged under.
	Generation int64
	// Raised is true if the agent saw the hold in force.
	Raised bool

	// Wants is the reason that a hold is needed, for Claims and under Rule.
	Wants  string
	Claims []Claim
	Rule   HoldRule
	// Nearing is true a few cycles before Wants, so that every disk's room is known by then.
	Nearing bool
	// Lingers says why a hold that is not needed should stay all the same.
	Lingers string
	// BackDated is true while records arrive that the baseline would delete at once.
	BackDated   bool
	LeadSeconds float64
	// Room is what the disks that this agent watches can take.
	Room Room
	// Bystander names an unprotected reader that depends on the hold. Unwarned is true until each has had an incident.
	Bystander string
	Unwarned  bool
	// PinsUsed lists the pins that have kept data for their group.
	PinsUsed []string

	// Protected is what the readers with a claim need, and All what every reader does.
	Protected, All Need
	// Excused are the protected groups that have lost their claim.
	Excused []string
}

// Need is how much of a topic some readers still need.
type Need struct {
	// Unknown says why that cannot be told.
	Unknown string
	// AgeMs is the age of the oldest segment that one is in, and Bytes the most that follows such a segment.
	AgeMs, Bytes   int64
	BytesPerSecond float64
	// Floors holds, for every partition judged, the lowest commit that this rests
	// on, so that the writer can tell from fresh commits whether it still holds.
	Floors map[int32]int64
}

// Room is how far the disks of some brokers let a topic's hold go. A negative limit is one that they do not cut.
type Room struct {
	// Brokers are those whose disks it speaks for.
	Brokers []int32
	// Fit keeps every disk outside its reserve. Most may use part of the
	// reserve for what readers need, and still fills no disk if every agent dies.
	Fit, Most retention.Limits
	// Disk names the one that sets Fit.
	Disk string
	// Unknown names a broker whose capacity cannot be known, so that only the ceiling bounds the hold there.
	Unknown string
	// Pressed is true while Kafka's growth takes one of the disks into its reserve.
	Pressed bool
}

// And returns the room that both leave.
func (r Room) And(other Room) Room {
	if r.Fit.AtMost(other.Fit) != r.Fit {
		r.Disk = other.Disk
	}
	r.Brokers = slices.Concat(r.Brokers, other.Brokers)
	r.Fit, r.Most = r.Fit.AtMost(other.Fit), r.Most.AtMost(other.Most)
	r.Unknown, r.Pressed = cmp.Or(r.Unknown, other.Unknown), r.Pressed || other.Pressed
	return r
}

// AsksForHold is true if the agent has a reader or a pin that needs one.
func (v *Verdict) AsksForHold() bool { return v.Wants != "" }

// Covers reports whether there is a verdict, and it has judged the partition.
func (v *Verdict) Covers(partition int32) bool {
	if v == nil {
		return false
	}
	_, isJudged := v.All.Floors[partition]
	return isJudged
}
