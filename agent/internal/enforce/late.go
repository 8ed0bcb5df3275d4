package enforce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
)

// A request that was held up can land after other agents have finished its hold
// and released it. Only its sender can tell that value from an operator's.

// promptly is how long a request may take before the ledger may have moved on meanwhile.
const promptly = time.Second

// checkStillWins is for an order that has waited since its intent won.
func (e *Enforcer) checkStillWins(ctx context.Context, intent model.Intent, wonAt time.Duration) error {
	if e.Clock.Elapsed()-wonAt <= promptly {
		return nil
	}
	// If the ledger cannot be read the order goes ahead, and is reported as a late write.
	_ = e.Ledger.Refresh(ctx)
	if e.Ledger.Latest(intent).Generation > intent.Generation {
		return fmt.Errorf("%w: %w", ErrOvertaken, ledger.ErrOutbid)
	}
	return nil
}

// noteIfLate follows a write of a hold's values that may have landed, and that took so long.
func (e *Enforcer) noteIfLate(ctx context.Context, intent model.Intent, took time.Duration) {
	landedAt := e.Clock.Elapsed()
	err := e.Ledger.Refresh(ctx)
	// After a prompt write and a long pause, a newer intent says nothing about the write.
	isOvertaken := err == nil && e.Ledger.Latest(intent).Generation > intent.Generation && e.Clock.Elapsed()-landedAt <= evidenceLasts
	if isOvertaken || took > promptly {
		e.late = append(e.late, intent)
		_ = e.reportLate(ctx) // Check tries again
	}
}

// reportLate puts late writes into the ledger, so that any agent takes their values back.
func (e *Enforcer) reportLate(ctx context.Context) error {
	for len(e.late) > 0 {
		if err := e.Ledger.Refresh(ctx); err != nil {
			return err
		}
		intent, isNews := e.Ledger.Latest(e.late[0]).WithLateWrite(e.late[0])
		if isNews {
			err := e.Ledger.Correct(ctx, intent)
			if errors.Is(err, ledger.ErrOutbid) {
				continue
			}
			if err != nil {
				return err
			}
		}
		e.late = slices.Delete(e.late, 0, 1)
	}
	return nil
}
