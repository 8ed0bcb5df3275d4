package loop

import (
	"context"
	"slices"

	"github.com/retaind/retaind/policy/model"
)

// sharePositions tells the other agents, and this one after a restart, where the sources have put their readers.
func (l *Loop) sharePositions(ctx context.Context, result Result) {
	err := l.ledger.SharePositions(ctx, l.watcher.Observer.OwnPositions(), result.Rules.Interval)
	if err == nil && l.isWriter && len(l.ledger.PositionNames()) > 0 && allAgree(result) {
		err = l.ledger.ForgetOtherPositions(ctx, result.Rules.Sources)
	}
	if err != nil && ctx.Err() == nil {
		l.parts.Log.Warn("the ledger's positions are not up to date; trying again", "error", err)
	}
}

// allAgree is false while a new config goes round, in which the writer may lack a reader that the others have.
func allAgree(result Result) bool {
	own := result.Rules.SharedFingerprint()
	return !slices.ContainsFunc(result.View.Agents, func(agent model.AgentReport) bool { return agent.IsFresh(result.Rules.Interval) && agent.Rules != own })
}
