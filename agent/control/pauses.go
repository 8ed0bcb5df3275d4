package control

import (
	"context"

	"github.com/retaind/retaind/agent/internal/observe"
)

// tendPauses follows a pin or a release. What it cannot do is left to the agents.
func (o *Operator) tendPauses(ctx context.Context, view observe.View) {
	if problem := o.enforcer.TendPauses(ctx, view).Problem; problem != "" {
		o.warn("pausing and resuming is left to an enforcing agent with `strimzi` in its config: " + problem)
	}
}
