package loop

import (
	"context"

	"github.com/retaind/retaind/agent/internal/enforce"
)

// tendPauses keeps Strimzi's topic operator away from held topics, and from no others. The next report has the outcome.
func (l *Loop) tendPauses(ctx context.Context, result Result) {
	if !l.reachesLedger() {
		return
	}
	pauses := l.enforcer.TendPauses(ctx, result.View)
	if ctx.Err() != nil {
		return
	}
	if pauses.Problem != "" && l.health.Strimzi.Problem == "" {
		l.parts.Log.Error("KafkaTopics cannot be paused or resumed; trying again every cycle", "error", pauses.Problem)
	}
	l.health.Strimzi = pauses.StrimziHealth
	// An edit is a person's wish, so no freeze stops it.
	l.carryOutAs(ctx, enforce.Order{View: result.View, ByHand: true}, pauses.Edits)
}
