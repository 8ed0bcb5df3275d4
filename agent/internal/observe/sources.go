package observe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/source"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// How long a look waits for a source. A daemon does so only for the first answer and before a deletion, and within the cycle's idle time.
const (
	commandPatience = 5 * time.Second
	daemonPatience  = time.Second
)

// addSources follows a Refresh. What a slow source says counts from the next look on.
func (o *Observer) addSources(ctx context.Context, view *View, request Request) {
	for _, reader := range o.sourceGroups(ctx, request.AllGroups || !o.Daemon) {
		if reader.Problem == "" && !readsAnyOf(reader, view.Cluster.Topics) {
			view.Notes = append(view.Notes, fmt.Sprintf("what %s reads here: this cluster has none of the topics that its source names", units.Text(reader.Name)))
		}
		addSource(&view.Snapshot, reader)
	}
}

// Sources returns the readers that are no groups, with no look at the cluster.
func (o *Observer) Sources(ctx context.Context) []model.Group {
	o.sources.Refresh(o.Config.Readers, o.Clock)
	return o.sourceGroups(ctx, true)
}

// CloseSources ends the reads of sources.
func (o *Observer) CloseSources() { o.sources.Close() }

// OwnPositions returns what this process has read itself, as the ledger takes it.
func (o *Observer) OwnPositions() (positions []ledger.Position) {
	for _, name := range o.sources.Names() {
		if position := o.ownPosition(name, source.ReadTimeout); position.Offsets != nil {
			positions = append(positions, position)
		}
	}
	return positions
}

func (o *Observer) sourceGroups(ctx context.Context, mayDelete bool) (groups []model.Group) {
	patience, names := commandPatience, o.sources.Names()
	if o.Daemon {
		patience = min(daemonPatience, o.Config.Rules.Interval/4)
	} else {
		// A command may have been given no config, and must heed the agents' readers all the same.
		names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, o.Ledger.PositionNames()))))
	}
	o.sources.Await(ctx, patience, !mayDelete)
	if !mayDelete {
		patience = source.ReadTimeout
	}
	for _, name := range slices.DeleteFunc(names, o.Config.Rules.Ignores) {
		position := o.bestPosition(o.ownPosition(name, patience), mayDelete)
		groups = append(groups, model.Group{
			Name: name, Kind: position.Kind, Commits: position.Offsets, Problem: position.Problem, AsOf: o.Clock.Now().Add(-position.Age - position.Trails),
		})
	}
	return groups
}

func (o *Observer) ownPosition(name string, patience time.Duration) ledger.Position {
	state, isConfigured := o.sources.State(name, patience)
	position := ledger.Position{Source: model.Source{Name: name, Kind: state.Kind}, Offsets: state.Offsets, Age: state.Age, Trails: state.Trails}
	switch {
	case !isConfigured:
		position.Problem = "no agent keeps it up to date, and this command's config does not have it under readers"
	case state.Err != nil:
		position.Problem = state.Err.Error()
	case state.Age > model.FreshIntervals*o.Config.Rules.Interval+2*source.ReadTimeout:
		position.Problem = "its source has not been read for a while" // as after an outage of the cluster
	}
	return position
}

// bestPosition falls back on another agent's, and then on the last that anybody knew.
func (o *Observer) bestPosition(own ledger.Position, mayDelete bool) ledger.Position {
	if own.Problem == "" {
		return own
	}
	shared, isShared := o.Ledger.Position(own.Name, o.Config.Rules.Interval)
	if !isShared {
		return own
	}
	shared.Kind = cmp.Or(own.Kind, shared.Kind)
	if shared.IsFresh && (shared.IsWitnessed || !mayDelete || !o.Daemon) {
		return shared.Position
	}
	if shared.Problem != "" && shared.Problem != own.Problem && own.Offsets == nil {
		own.Problem += "; the agent that last read it says: " + shared.Problem
	}
	if own.Offsets == nil || shared.Age < own.Age {
		own.Kind, own.Offsets, own.Age = shared.Kind, shared.Offsets, shared.Age
	}
	return own
}

func readsAnyOf(reader model.Group, sorted []kafka.Topic) bool {
	for partition := range reader.Commits {
		if _, isThere := slices.BinarySearchFunc(sorted, partition.Topic, func(t kafka.Topic, name string) int { return cmp.Compare(t.Name, name) }); isThere {
			return true
		}
	}
	return false
}

// addSource makes one reader of a source and a group of the same name, as a Flink job and its savepoint may be.
func addSource(snapshot *model.Snapshot, reader model.Group) {
	index := slices.IndexFunc(snapshot.Groups, func(group model.Group) bool { return group.Name == reader.Name })
	if index < 0 {
		snapshot.Groups = append(snapshot.Groups, reader)
		return
	}
	group := snapshot.Groups[index]
	snapshot.Notes = append(snapshot.Notes, fmt.Sprintf(
		"how %s and the group of that name differ: the lower position counts for both, so rename the reader if they are two", units.Text(reader.Name)))
	if group.Problem == "" { // or else it blocks every topic, and stays as it is
		reader.Commits, reader.AssignmentProblem = lowerOf(reader.Commits, group.Commits), group.AssignmentProblem
		snapshot.Groups[index] = reader
	}
}

// lowerOf gives no offset to a partition that one lacks although it reads the topic.
func lowerOf(a, b source.Offsets) source.Offsets {
	lower := source.Offsets{}
	maps.Copy(lower, a)
	maps.Copy(lower, b)
	for _, offsets := range []source.Offsets{a, b} {
		reads := map[string]bool{}
		for partition := range offsets {
			reads[partition.Topic] = true
		}
		for partition, lowest := range lower {
			if offset, isThere := offsets[partition]; isThere {
				lower[partition] = min(lowest, offset)
			} else if reads[partition.Topic] {
				lower[partition] = -1
			}
		}
	}
	return lower
}

// addLocalSources is for a look at files alone, which asks nothing over the network.
func addLocalSources(ctx context.Context, snapshot *model.Snapshot, cfg *config.Config) {
	local := *cfg
	local.Readers = nil
	for _, reader := range cfg.Readers {
		if reader.Path != "" {
			local.Readers = append(local.Readers, reader)
			continue
		}
		gap := "the position of " + reader.Name + ", whose source is not asked offline"
		snapshot.Notes, snapshot.NoRelease = append(snapshot.Notes, gap), cmp.Or(snapshot.NoRelease, gap)
	}
	hostClock := clock.System()
	o := Observer{Config: &local, Ledger: ledger.New(nil, hostClock), Clock: hostClock}
	defer o.CloseSources()
	for _, reader := range o.Sources(ctx) {
		addSource(snapshot, reader)
	}
}
