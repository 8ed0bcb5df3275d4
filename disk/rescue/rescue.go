// Package rescue frees space in the log directory of a broker that is down,
// where Kafka's own retention can no longer run.
//
// It only unlinks, and in an order that leaves a log the broker can load after
// every step. So it needs no free space and no journal, and can be killed and
// run again.
package rescue

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"time"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// Request says what to free, and what may go for it.
type Request struct {
	LogDir string
	// FreeBytes is how much must be free afterwards. It is a goal and not an
	// amount, so that a second run takes no more than the first would have.
	FreeBytes int64
	// Topics may lose segments that have not expired.
	Topics []string
	// AcceptLoss allows what is unread, or not known to be read.
	AcceptLoss bool
	// AssumePlain is the operator's word that Topics are neither compacted nor
	// tiered. It counts only where nothing tells.
	AssumePlain bool
	Strays      bool
	// MoveTo is a directory on another filesystem that keeps the segments.
	MoveTo string
	Apply  bool

	// Server is the broker's server.properties, and may be nil.
	Server *properties.Server
	// BrokerDirs are the broker's log directories, as far as they are known.
	BrokerDirs []string
	// Cluster, unless nil, asks the other brokers about topics. A snapshot with
	// nil Topics means no answer; an error ends the rescue.
	Cluster func(ctx context.Context, topics []string) (model.Snapshot, error)
	// Rules say which groups do not count as readers, and which readers a topic must have.
	Rules model.Rules
	// Sources, unless nil, finds the readers that are no groups, given the records of retaind's ledger.
	Sources func(ctx context.Context, records iter.Seq[*segment.Record]) []model.Group
	// DecodePins, unless nil, finds the pins in the records of retaind's ledger.
	DecodePins func(records iter.Seq[*segment.Record]) ([]model.Pin, error)
}

// Run makes a plan, and carries it out if the request says so. A report whose
// LogDir is set is meaningful with an error too.
func Run(ctx context.Context, request Request) (Report, error) {
	return run(ctx, request, system{now: time.Now(), freeBytes: freeBytes, device: deviceOf, settle: 3 * time.Second})
}

// system is what tests replace.
type system struct {
	now       time.Time
	freeBytes func(dir string) (int64, error)
	device    func(path string) (uint64, error)
	// settle is how long a filesystem may take to give the space back.
	settle time.Duration
	// before, unless nil, sees each change to a disk, and fails it by returning an error.
	before func(action, path string) error
}

func run(ctx context.Context, request Request, sys system) (report Report, err error) {
	if request.FreeBytes <= 0 {
		return Report{}, errors.New("the space to leave free must be more than 0")
	}
	if request.LogDir, err = filepath.Abs(request.LogDir); err != nil {
		return Report{}, err
	}
	// Checks and copies must agree on what a ".." after a link means.
	if request.MoveTo != "" {
		request.MoveTo = filepath.Clean(request.MoveTo)
	}
	broker, err := identify(request)
	if err != nil {
		return Report{}, err
	}
	if err := broker.checkStopped(); err != nil {
		return Report{}, err
	}
	lock := &guard{broker: broker, sys: sys}
	if request.Apply {
		defer lock.release()
		if err := lock.hold(); err != nil {
			return Report{}, err
		}
	}
	known, err := gather(ctx, request, broker, sys.now)
	if err != nil {
		return Report{}, err
	}
	free, err := sys.freeBytes(request.LogDir)
	if err != nil {
		return Report{}, fmt.Errorf("measure the free space of %s: %w", request.LogDir, err)
	}
	plan, err := makePlan(ctx, request, known, free)
	if err != nil {
		return Report{}, err
	}
	report = plan.report()
	if request.MoveTo != "" {
		if err := checkDestination(request.MoveTo, broker, plan.steps, sys); err != nil {
			return report, err
		}
	}
	if !request.Apply || len(plan.steps) == 0 {
		return report, nil
	}
	report.Applied = true
	report.FreedBytes, err = (&applier{request: request, sys: sys, lock: lock}).apply(ctx, plan.steps)
	report.FreeAfterBytes = sys.awaitFree(ctx, request.LogDir, min(request.FreeBytes, free+report.FreedBytes), free+report.FreedBytes)
	report.ShortfallBytes = max(0, request.FreeBytes-report.FreeAfterBytes)
	return report, err
}

// awaitFree measures again, since snapshots and open files keep unlinked bytes, and some filesystems free them late.
func (s system) awaitFree(ctx context.Context, dir string, wantBytes, fallbackBytes int64) int64 {
	for deadline := time.Now().Add(s.settle); ; time.Sleep(50 * time.Millisecond) {
		free, err := s.freeBytes(dir)
		if err != nil {
			return fallbackBytes
		}
		if free >= wantBytes || ctx.Err() != nil || !time.Now().Before(deadline) {
			return free
		}
	}
}

func (s system) change(action, path string, do func(path string) error) error {
	if s.before != nil {
		if err := s.before(action, path); err != nil {
			return err
		}
	}
	return do(path)
}
