package scene

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/model"
)

// Peers are the other agents.
type Peers struct {
	Self int32
	// Fingerprint is that of the rules that all agents must share.
	Fingerprint string
	// Reports are all in the ledger, by broker. Fresh holds the others' that count.
	Reports []model.AgentReport
	Fresh   map[int32]*model.AgentReport
	// Writes is true if this agent is the cluster's writer: the one with the lowest broker id.
	Writes bool
	// Dissenter is the first that runs with other rules, and so may not agree on who is a reader.
	Dissenter *model.AgentReport

	verdicts map[string][]Verdict
}

// Verdict is what another agent says of a topic.
type Verdict struct {
	*model.Verdict
	From *model.AgentReport
}

func (s *Scene) findPeers() Peers {
	p := Peers{
		Self: int32(s.BrokerID.Or(-1)), Fingerprint: s.Rules.SharedFingerprint(), Writes: s.Enforcing && s.CannotAct == "",
		Reports: slices.Clone(s.Agents), Fresh: map[int32]*model.AgentReport{}, verdicts: map[string][]Verdict{},
	}
	slices.SortFunc(p.Reports, func(a, b model.AgentReport) int { return cmp.Compare(a.BrokerID, b.BrokerID) })
	agreed := ""
	if s.Enforcing {
		agreed = p.Fingerprint
	}
	for index := range p.Reports {
		from := &p.Reports[index]
		if from.BrokerID == p.Self {
			continue
		}
		for index := range from.Verdicts {
			verdict := &from.Verdicts[index]
			p.verdicts[verdict.Topic] = append(p.verdicts[verdict.Topic], Verdict{verdict, from})
		}
		if !from.IsFresh(s.Rules.Interval) {
			continue
		}
		p.Fresh[from.BrokerID] = from
		p.Writes = p.Writes && p.Self < from.BrokerID
		agreed = cmp.Or(agreed, from.Rules)
		if from.Rules != agreed {
			p.Dissenter = cmp.Or(p.Dissenter, from)
		}
	}
	return p
}

// HasUnseenReplica is true when a copy of the partition may have boundaries that nobody knows.
func (p *Peers) HasUnseenReplica(partition *model.Partition) bool {
	return slices.ContainsFunc(partition.Replicas, func(id int32) bool {
		return id != p.Self && (p.Fresh[id] == nil || p.Fresh[id].Blind)
	})
}

// HasEnforcer is true if this agent or another carries out plans.
func (s *Scene) HasEnforcer() bool {
	return s.Enforcing || slices.ContainsFunc(s.Agents, func(agent model.AgentReport) bool { return agent.IsFresh(s.Rules.Interval) })
}

// Verdicts are all that other agents have given under the topic's name, stale ones too.
func (t *Topic) Verdicts() []Verdict { return t.Scene.Peers.verdicts[t.Name] }

// FreshVerdicts are what the agents that count say of this very topic.
func (t *Topic) FreshVerdicts() []Verdict {
	return slices.DeleteFunc(slices.Clone(t.Verdicts()), func(verdict Verdict) bool {
		return t.Scene.Peers.Fresh[verdict.From.BrokerID] == nil || !model.SameTopic(verdict.TopicID, t.ID)
	})
}

// Announcement is this agent's report, still without verdicts.
func (s *Scene) Announcement() model.AgentReport {
	isBlind := slices.ContainsFunc(s.LogDirs, func(dir model.LogDir) bool { return dir.Problem != "" })
	return model.AgentReport{BrokerID: s.Peers.Self, Rules: s.Peers.Fingerprint, Interval: s.Rules.Interval, At: s.Now, Blind: isBlind, Witnessed: true}
}
