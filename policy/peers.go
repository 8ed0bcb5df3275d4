package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// freshIntervals is how long a report counts, in intervals.
const freshIntervals = 3

// AgentReport is what an enforcing agent tells the others each cycle.
type AgentReport struct {
	BrokerID int32
	Version  string
	// Rules is a fingerprint of what all agents must agree on.
	Rules    string
	Interval time.Duration
	At       time.Time
	// Blind is true when a log dir cannot be read, so that no verdict is no assurance.
	Blind bool
	// Stopped marks the last report of an agent that shut down.
	Stopped bool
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
	return !a.Stopped && a.Age <= freshIntervals*max(interval, a.Interval)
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

// peers are the other agents.
type peers struct {
	self int32
	// fresh holds, by broker, the reports that count.
	fresh map[int32]*AgentReport
	// verdicts holds every report's verdicts by topic, stale ones too, in broker order.
	verdicts map[string][]peerVerdict
	writes   bool
	// discord says why the agents may not agree on who is a reader.
	discord string
}

type peerVerdict struct {
	*Verdict
	from *AgentReport
}

func (e *evaluation) gatherPeers() {
	p := peers{self: int32(e.BrokerID.Or(-1)), fresh: map[int32]*AgentReport{}, verdicts: map[string][]peerVerdict{}}
	own := AgentReport{BrokerID: p.self, Rules: e.rules.sharedFingerprint(), Interval: e.rules.Interval, At: e.now, Witnessed: true}
	own.Blind = slices.ContainsFunc(e.LogDirs, func(dir LogDir) bool { return dir.Problem != "" })
	e.report.Plan.Announcement = own

	reports := slices.Clone(e.Agents)
	slices.SortFunc(reports, func(a, b AgentReport) int { return cmp.Compare(a.BrokerID, b.BrokerID) })
	agreed := ""
	if p.writes = e.Enforcing && e.CannotAct == ""; e.Enforcing {
		agreed = own.Rules
	}
	for index := range reports {
		report := &reports[index]
		if report.BrokerID == p.self {
			continue
		}
		for index := range report.Verdicts {
			verdict := &report.Verdicts[index]
			p.verdicts[verdict.Topic] = append(p.verdicts[verdict.Topic], peerVerdict{verdict, report})
		}
		if !report.IsFresh(e.rules.Interval) {
			continue
		}
		p.fresh[report.BrokerID] = report
		p.writes = p.writes && p.self < report.BrokerID
		if agreed = cmp.Or(agreed, report.Rules); report.Rules != agreed {
			p.discord = cmp.Or(p.discord, fmt.Sprintf("the agent of broker %d runs with other rules", report.BrokerID))
		}
	}
	e.peers, e.report.Plan.Writer = p, p.writes
	e.reportAgents(reports)
}

func (e *evaluation) reportAgents(reports []AgentReport) {
	e.report.Agents = []AgentStatus{}
	writerFound := false
	for _, report := range reports {
		status := AgentStatus{
			BrokerID: report.BrokerID, State: AgentStale, Version: report.Version,
			RulesFingerprint: report.Rules, ReportAgeSeconds: timeUntil(report.Age.Seconds()),
		}
		switch {
		case report.Stopped:
			status.State = AgentStopped
		case report.IsFresh(e.rules.Interval):
			status.State, status.Writer, writerFound = AgentFresh, !writerFound, true
			if report.Blind {
				status.State = AgentBlind
			}
		}
		e.report.Agents = append(e.report.Agents, status)
	}
	for _, id := range e.Brokers {
		if len(reports) > 0 && !slices.ContainsFunc(reports, func(report AgentReport) bool { return report.BrokerID == id }) {
			e.report.Agents = append(e.report.Agents, AgentStatus{BrokerID: id, State: AgentNone})
		}
	}
	slices.SortFunc(e.report.Agents, func(a, b AgentStatus) int { return cmp.Compare(a.BrokerID, b.BrokerID) })
}

// sees reports whether another agent answers for a broker's replicas.
func (p peers) sees(brokerID int32) bool { return p.fresh[brokerID] != nil && !p.fresh[brokerID].Blind }

// hasUnseenReplica is true when a copy of the partition may have boundaries that nobody knows.
func (p peers) hasUnseenReplica(partition Partition) bool {
	return slices.ContainsFunc(partition.Replicas, func(id int32) bool { return id != p.self && !p.sees(id) })
}

// freshVerdicts returns what the agents that count say of this very topic.
func (p peers) freshVerdicts(topic *topicView) []peerVerdict {
	return slices.DeleteFunc(slices.Clone(p.verdicts[topic.name]), func(verdict peerVerdict) bool {
		return p.fresh[verdict.from.BrokerID] == nil || !sameTopic(verdict.TopicID, topic.ID)
	})
}

// announce adds the topic to this agent's report if another agent may have to act on it.
func (e *evaluation) announce(topic *topicView) {
	hold, verdict := topic.hold, topic.own.Verdict
	waitsToLower := len(hold.toLower) > 0 && topic.whyNeverShortened() == ""
	hasReplica := len(verdict.All.Floors) > 0 || len(topic.remoteTenants) > 0 || verdict.Room.Unknown != ""
	involved := hasReplica && (hold.open || topic.isInPlay() || waitsToLower)
	if hold.open && !hold.reverted {
		verdict.Claims = nil // the intent has its claims, and reports must stay small
	}
	if verdict.Wants != "" || involved {
		e.report.Plan.Announcement.Verdicts = append(e.report.Plan.Announcement.Verdicts, verdict)
	}
}
