package scene

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/model"
)

// Peers are the other agents.
type Peers struct {
	Self model.AgentID
	// Fingerprint is that of the rules that all agents must share.
	Fingerprint string
	// Reports are all in the ledger, the writer's first. Fresh holds the others' that count.
	Reports []model.AgentReport
	Fresh   map[model.AgentID]*model.AgentReport
	// Writes is true if this agent is the cluster's writer.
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
		Self: s.Self(), Fingerprint: s.Rules.SharedFingerprint(), Writes: s.Enforcing && s.CannotAct == "",
		Reports: slices.Clone(s.Agents), Fresh: map[model.AgentID]*model.AgentReport{}, verdicts: map[string][]Verdict{},
	}
	slices.SortFunc(p.Reports, func(a, b model.AgentReport) int { return model.CompareAgents(a.ID, b.ID) })
	agreed := ""
	if s.Enforcing {
		agreed = p.Fingerprint
	}
	for index := range p.Reports {
		from := &p.Reports[index]
		if from.ID == p.Self {
			continue
		}
		for index := range from.Verdicts {
			verdict := &from.Verdicts[index]
			p.verdicts[verdict.Topic] = append(p.verdicts[verdict.Topic], Verdict{verdict, from})
		}
		if !from.IsFresh(s.Rules.Interval) {
			continue
		}
		p.Fresh[from.ID] = from
		p.Writes = p.Writes && model.CompareAgents(p.Self, from.ID) < 0
		agreed = cmp.Or(agreed, from.Rules)
		if from.Rules != agreed {
			p.Dissenter = cmp.Or(p.Dissenter, from)
		}
	}
	return p
}

// HasUnseenReplica is true when a copy of the partition may have boundaries that nobody knows.
func (p *Peers) HasUnseenReplica(partition *model.Partition) bool {
	return slices.ContainsFunc(partition.Replicas, func(id int32) bool { return model.AgentID(id) != p.Self && !p.sees(id) })
}

func (p *Peers) sees(brokerID int32) bool {
	sidecar := p.Fresh[model.AgentID(brokerID)]
	return sidecar != nil && !sidecar.Blind
}

// KnowBetter is true for a partition that this agent only has bounds for, and whose segments a sidecar reads.
func (p *Peers) KnowBetter(partition *model.Partition) bool {
	return !partition.Local && slices.ContainsFunc(partition.Replicas, p.sees)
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
		return t.Scene.Peers.Fresh[verdict.From.ID] == nil || !model.SameTopic(verdict.TopicID, t.ID)
	})
}

// Announcement is this agent's report, still without verdicts.
func (s *Scene) Announcement() model.AgentReport {
	isBlind := slices.ContainsFunc(s.LogDirs, func(dir model.LogDir) bool { return dir.Problem != "" })
	return model.AgentReport{ID: s.Peers.Self, Rules: s.Peers.Fingerprint, Interval: s.Rules.Interval, At: s.Now, Blind: isBlind, Deadlines: s.Rules.Deadlines(), Witnessed: true}
}
