package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// longestMove bounds the doubt about a group whose last coordinator cannot say that it is gone.
const longestMove = 20 * time.Second

// knownGroup is a group as it was last listed.
type knownGroup struct {
	kafka.Group
	// missedAt is the elapsed time of the first whole list without it.
	missedAt units.Quantity[int64]
}

// listGroups fails while a group may be between two coordinators. For about a second of a broker's
// shutdown neither lists it and neither gives an error, which would pass for the expiry of its commits.
func (o *Observer) listGroups(ctx context.Context) ([]kafka.Group, error) {
	listed, err := o.Kafka.ListGroups(ctx)
	known := make(map[string]knownGroup, len(listed))
	for _, group := range listed {
		known[group.Name] = knownGroup{Group: group}
	}
	now := o.Clock.Elapsed()
	var missing []kafka.Group
	for name, past := range o.knownGroups {
		_, isListed := known[name]
		missedAt := time.Duration(past.missedAt.Or(int64(now)))
		switch {
		case isListed || o.Config.Rules.Ignores(name) || now-missedAt > longestMove:
		case err != nil:
			known[name] = past
		default:
			past.missedAt = units.Known(int64(missedAt))
			known[name], missing = past, append(missing, past.Group)
		}
	}
	o.knownGroups = known
	if len(missing) == 0 {
		return listed, err
	}

	slices.SortFunc(missing, func(a, b kafka.Group) int { return cmp.Compare(a.Name, b.Name) })
	answers := o.Kafka.Commits(ctx, missing)
	for _, group := range missing {
		answer := answers[group.Name]
		if answer.Err == nil && len(answer.Offsets)+len(answer.Shares) == 0 {
			delete(known, group.Name)
		} else if err == nil {
			err = fmt.Errorf("the list of groups is incomplete: %s may be moving to another coordinator", units.Text(group.Name))
		}
	}
	return listed, err
}

// expectGroups stands in for the earlier list that a daemon's first look lacks. It cannot
// ask a missing group's coordinator, so its doubt lasts only as long as a move usually does.
func (o *Observer) expectGroups(view *View, past policy.Memory) {
	const usualMove = 3 * time.Second
	if o.knownGroups != nil || !o.Daemon {
		return
	}
	names := past.LiveGroups()
	for _, intent := range view.Intents {
		for _, claim := range intent.Claims {
			if claim.Kind == model.KindGroup {
				names = append(names, claim.Group)
			}
		}
	}
	o.knownGroups = map[string]knownGroup{}
	for _, name := range names {
		missedAt := o.Clock.Elapsed() + usualMove - longestMove
		o.knownGroups[name] = knownGroup{Group: kafka.Group{Name: name, Coordinator: -1}, missedAt: units.Known(int64(missedAt))}
	}
}
