package control

import (
	"context"
	"errors"
	"fmt"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// ReclaimRequest asks to free a filesystem by DeleteRecords.
type ReclaimRequest struct {
	// LogDir is one of the config's log dirs.
	LogDir string
	// UsedShare is the share of the filesystem that may stay in use, from 0 to 1.
	UsedShare  float64
	AcceptLoss bool
	// Apply is false to only show the plan.
	Apply bool
}

// ReclaimOutcome is the plan, and whether it was carried out.
type ReclaimOutcome struct {
	report.ReclaimPlan
	Applied  bool     `json:"applied"`
	Warnings []string `json:"warnings"`
}

// Reclaim needs no rule. Without AcceptLoss it takes only what every reader has passed.
func (o *Operator) Reclaim(ctx context.Context, request ReclaimRequest) (ReclaimOutcome, error) {
	// The ledger is for the pins and the history. Without it, all data counts as unread.
	if request.Apply && o.config.ClusterID != "" {
		if _, err := o.look(ctx, true); err != nil {
			o.warn("the ledger cannot be used: " + err.Error())
		}
	}
	view, err := o.observer.Look(ctx, observe.Request{AllGroups: true})
	if err != nil {
		return ReclaimOutcome{}, err
	}
	plan, err := o.control(view).Reclaim(request.LogDir, request.UsedShare, request.AcceptLoss)
	if err == nil && request.Apply {
		if err = o.checkClusterID(view); err == nil {
			err = o.applyAll(ctx, view, plan.Actions)
		}
	}
	return ReclaimOutcome{ReclaimPlan: plan, Applied: o.outcome.Applied, Warnings: o.outcome.Warnings}, err
}

func (o *Operator) applyAll(ctx context.Context, view observe.View, actions []model.Action) error {
	var failures []error
	for _, action := range actions {
		if err := o.apply(ctx, view, action); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", action.Topic, err))
		}
	}
	return errors.Join(failures...)
}
