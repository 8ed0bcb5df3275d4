package deadline

import (
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

const (
	steps = model.DeadlineSteps
	// patienceIntervals is how long an agent leaves a trim to the one whose turn it is.
	patienceIntervals = 2
	// spareIntervals are one to see a record, one to see that it is due, and the patience.
	spareIntervals = 2 + patienceIntervals
	// reportLasts is the longest from an agent's reading of its clock to its report's arrival.
	reportLasts = 10 * time.Second
)

// Schedule says what is due. Its times lie on a grid of steps that all agents share, so they trim to the same offset.
type Schedule struct {
	StepMs int64
	// KeptMs is the least age at which a record is deleted: delete_by less the allowance.
	KeptMs int64
	// NowMs is the earliest time that any clock shows. What is stamped before CutMs, or was there by then, is due.
	NowMs, CutMs int64
	// JumpMs is how far this host's clock has been set since the agent started, and LeadMs how far it is ahead of the agent Behind.
	// BrokerLeadMs is how far it is ahead of the ledger's broker, or if negative behind. All are mostly 0.
	JumpMs, LeadMs, BrokerLeadMs int64
	Behind                       model.AgentID
	// steadyMs is the time that arrivals are noted in.
	steadyMs int64
	// hasWitness is true if a broker or another agent tells the time, and trailsWitness if steadyMs is behind one.
	hasWitness, trailsWitness bool
}

func scheduleOf(s *model.Snapshot, deleteBy, interval time.Duration, settings *retention.Settings, nowMs int64) Schedule {
	deleteByMs := deleteBy.Milliseconds()
	p := Schedule{StepMs: max(1, deleteByMs/steps), steadyMs: nowMs}
	unlinkMs := min(s.CheckInterval.Milliseconds(), deleteByMs) + min(max(settings.DeleteDelayMs, 0), deleteByMs)
	p.KeptMs = deleteByMs - min(deleteByMs/2, p.StepMs+spareIntervals*interval.Milliseconds()+unlinkMs)

	toleranceMs := max(min(p.StepMs, model.ClockTolerance.Milliseconds()), interval.Milliseconds())
	if jumpMs := nowMs - s.SteadyNow.UnixMilli(); !s.SteadyNow.IsZero() && max(jumpMs, -jumpMs) > max(p.StepMs, toleranceMs) {
		p.JumpMs, p.steadyMs = jumpMs, s.SteadyNow.UnixMilli()
	}
	p.NowMs = min(nowMs, p.steadyMs)
	if brokerMs := s.BrokerNow.UnixMilli(); !s.BrokerNow.IsZero() {
		p.hasWitness, p.trailsWitness = true, brokerMs-p.steadyMs > toleranceMs
		if leadMs := nowMs - brokerMs; max(leadMs, -leadMs) > toleranceMs {
			p.NowMs, p.BrokerLeadMs = min(p.NowMs, brokerMs), leadMs
		}
	}
	for index := range s.Agents {
		agent := &s.Agents[index]
		theirsMs := agent.At.Add(agent.Age + max(agent.Interval, reportLasts)).UnixMilli()
		if agent.ID == s.Self() || !agent.Witnessed || !agent.IsFresh(interval) {
			continue
		}
		p.hasWitness, p.trailsWitness = true, p.trailsWitness || agent.At.UnixMilli()-p.steadyMs > toleranceMs
		if p.NowMs-theirsMs > toleranceMs {
			p.NowMs, p.LeadMs, p.Behind = theirsMs, nowMs-theirsMs, agent.ID
		}
	}
	p.CutMs = max(1, (p.NowMs-p.KeptMs)/p.StepMs*p.StepMs)
	return p
}

// DoubtSeconds is how much older a record may be by another clock.
func (p *Schedule) DoubtSeconds() float64 {
	return float64(max(p.JumpMs, -p.JumpMs, p.LeadMs, p.BrokerLeadMs, -p.BrokerLeadMs)) / 1000
}

// endOfStep is the first time on the grid that is not before the given one.
func (p *Schedule) endOfStep(timeMs int64) int64 {
	return (timeMs + p.StepMs - 1) / p.StepMs * p.StepMs
}

// secondsLeft is the least time until a record of that date is deleted.
func (p *Schedule) secondsLeft(datedMs int64) float64 {
	return float64(max(0, datedMs+p.KeptMs-p.NowMs)) / 1000
}
