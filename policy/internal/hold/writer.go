package hold

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// Having one writer only avoids contention; the ledger is what keeps writes apart. So an agent may write out of turn.

const (
	// WriterPatience is how many intervals an agent leaves a raise to the writer.
	WriterPatience = 2
	// writeLasts is how long a live writer may take from its intent to its confirmation.
	writeLasts = 15 * time.Second
)

// cannotWaitForWriter lets any agent raise for its own readers.
func (c cycle) cannotWaitForWriter() bool {
	hasWaited := c.timers.wanted.Seconds(c.Scene.NowMs) >= c.Scene.CycleSeconds(WriterPatience)
	return c.Own.Wants != nil && (hasWaited || c.isUrgent())
}

// isUrgent is true when a reader here could lose data while the agent waits for another.
func (in *Inputs) isUrgent() bool {
	patienceSeconds := in.Scene.CycleSeconds(WriterPatience + 1)
	switch {
	case in.IsBelowBaseline():
		return true
	case in.Own.Wants == nil || in.Own.Margin.Seconds > patienceSeconds:
		return false
	}
	inForce := in.LeastInherited(in.Settings)
	return !in.IsRaised() || slices.ContainsFunc(retention.Keys, func(key string) bool {
		return retention.AmountOf(inForce.Limit(key).Value) <= in.Own.Protected.least(key, patienceSeconds)
	})
}

// mayHaveBeenShed waits, for at most the lead, until each replica's agent has
// reported since the hold vanished: one cut off from the ledger may have shed it.
func (c cycle) mayHaveBeenShed() bool {
	if c.timers.reverted.Seconds(c.Scene.NowMs) >= max(c.All.LeadSeconds, c.Scene.PulseSeconds()) {
		return false
	}
	return slices.ContainsFunc(c.Verdicts(), func(verdict scene.Verdict) bool {
		return verdict.Raised && verdict.Generation == c.Intent.Generation && len(verdict.All.Floors) > 0 && !verdict.From.Stopped
	})
}

func (s *Status) isAnothersWriteUnderWay() bool {
	return !s.isConfirmed() && s.Intent.Writer != "" && s.Intent.Writer != s.Scene.Peers.Self.String()
}

// leavesToWriterUnderWay keeps this agent from taking another's write for an
// interrupted one at first sight. Two that did so would outbid each other's
// confirmations without end. A shed and a raise that is due now do not wait.
func (c cycle) leavesToWriterUnderWay(write *Write) bool {
	if !c.isAnothersWriteUnderWay() || write.Intent.Generation == 0 || write.Kind == model.ActionShed {
		return false
	}
	patienceSeconds := writeLasts.Seconds()
	if write.Bound != 0 {
		if c.isUrgent() {
			return false
		}
		patienceSeconds = min(patienceSeconds, c.Scene.CycleSeconds(WriterPatience))
	}
	return c.timers.unconfirmed.Seconds(c.Scene.NowMs) < patienceSeconds
}
