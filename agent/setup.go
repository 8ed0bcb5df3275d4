package agent

import (
	"context"

	"github.com/retaind/retaind/agent/internal/setup"
)

type (
	// SetupRequest says what is already known about this host's broker.
	SetupRequest = setup.Request
	// Setup is a first config, what was checked for it, and the ACLs that it needs.
	Setup = setup.Draft
)

// PrepareSetup finds this host's broker and drafts a config for it. It changes nothing.
func PrepareSetup(ctx context.Context, request SetupRequest) (Setup, error) {
	return setup.Prepare(ctx, request, newObserver)
}
