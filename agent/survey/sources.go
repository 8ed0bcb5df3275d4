package survey

import (
	"context"
	"iter"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// Sources returns the readers that are no groups: those of the config, and those in the records of the cluster's ledger.
func Sources(ctx context.Context, cfg *config.Config, records iter.Seq[*segment.Record]) []model.Group {
	hostClock := clock.System()
	observer := observe.Observer{Config: cfg, Ledger: ledger.New(storedLedger{records: records}, hostClock), Clock: hostClock}
	defer observer.CloseSources()
	_ = observer.Ledger.Sync(ctx, cfg.DiskClusterID, "") // a storedLedger cannot fail
	return observer.Sources(ctx)
}
