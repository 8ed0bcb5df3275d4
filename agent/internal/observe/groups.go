package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const (
	// sweepCycles is the most cycles between two looks at a group that reads only other brokers' topics.
	sweepCycles = 10
	// sweepAtLeast such groups are fetched in every cycle, so a small cluster is always seen whole.
	sweepAtLeast = 100
)

// groupSchedule spreads the fetching of other brokers' groups over several cycles.
type groupSchedule struct {
	cycle int64
	// elsewhere holds, for each group that read no topic of ours, the cycle in which that was seen.
	elsewhere map[string]int64
	shares    shareMarks
}

// due returns the groups to fetch now.
func (s *groupSchedule) due(listed []kafka.Group, always func(group string) bool) []kafka.Group {
	s.cycle++
	var due, waiting []kafka.Group
	elsewhere := make(map[string]int64, len(s.elsewhere))
	for _, group := range listed {
		if cycle, ok := s.elsewhere[group.Name]; ok && !always(group.Name) {
			elsewhere[group.Name] = cycle
			waiting = append(waiting, group)
		} else {
			due = append(due, group)
		}
	}
	s.elsewhere = elsewhere
	slices.SortStableFunc(waiting, func(a, b kafka.Group) int { return cmp.Compare(elsewhere[a.Name], elsewhere[b.Name]) })
	share := max(sweepAtLeast, (len(waiting)+sweepCycles-1)/sweepCycles)
	return append(due, waiting[:min(share, len(waiting))]...)
}

func (s *groupSchedule) saw(group string, readsOnlyElsewhere bool) {
	if readsOnlyElsewhere {
		s.elsewhere[group] = s.cycle
	} else {
		delete(s.elsewhere, group)
	}
}

func (o *Observer) readGroups(ctx context.Context, view *View, request Request) {
	o.sources.Refresh(o.Config.Readers, o.Clock)
	listed, err := o.listGroups(ctx)
	if view.GroupsListed = err == nil; err != nil {
		view.Problems = append(view.Problems, err.Error())
	}
	unlisted := slices.DeleteFunc(o.Config.Rules.NamedGroups(), func(name string) bool {
		return slices.ContainsFunc(listed, func(group kafka.Group) bool { return group.Name == name })
	})
	if err := o.Kafka.CheckClusterDescribe(ctx, view.Asked, unlisted...); err != nil {
		hidden := "groups may be hidden: " + err.Error()
		view.noteUnseen(hidden, err)
		view.NoRelease = cmp.Or(view.NoRelease, hidden)
	}

	awaited := func(group string) bool {
		return slices.ContainsFunc(view.Pins, func(pin model.Pin) bool { return pin.UntilGroup == group })
	}
	listed = slices.DeleteFunc(listed, func(group kafka.Group) bool { return o.Config.Rules.Ignores(group.Name) && !awaited(group.Name) })

	due := o.groups.due(listed, func(group string) bool { return request.AllGroups || o.Config.Rules.Protects(group) || awaited(group) })
	view.CommitsAt = o.Clock.Elapsed()
	// Members come first: one that commits and leaves in between is then still seen.
	members := o.Kafka.Members(ctx, slices.DeleteFunc(slices.Clone(due), isEmpty))
	commits := o.Kafka.Commits(ctx, due)
	for _, group := range due {
		membership := members[group.Name]
		if isEmpty(group) {
			membership = kafka.Membership{Count: units.Known[int64](0), Settled: true}
		}
		observed := newGroup(group.Name, commits[group.Name], membership)
		if group.IsShareGroup() {
			observed = o.groups.shareGroup(group.Name, commits[group.Name], membership)
		}
		observed.ExpiresByCommit = group.OnlyCommits || group.Type == "consumer"
		o.groups.saw(group.Name, readsOnlyElsewhere(observed, view.Topics))
		view.Groups = append(view.Groups, observed)
	}
	maps.DeleteFunc(o.groups.shares, func(name string, _ map[model.TopicPartition]shareMark) bool { return o.knownGroups[name].Name == "" })
	o.addSources(ctx, view, request)
}

// shareGroup needs no assignments, since Kafka lists a partition's offsets before it assigns that.
func (s *groupSchedule) shareGroup(name string, commits kafka.Commits, membership kafka.Membership) model.Group {
	group := model.Group{Name: name, Kind: model.KindShareGroup, Members: membership.Count}
	if commits.Err != nil {
		group.Problem = commits.Err.Error()
		return group
	}
	if s.shares == nil {
		s.shares = shareMarks{}
	}
	group.Commits = s.shares.follow(name, commits.Shares)
	return group
}

// newGroup counts a partition that a member is assigned as read, with no commit yet.
func newGroup(name string, commits kafka.Commits, membership kafka.Membership) model.Group {
	group := model.Group{Name: name, Members: membership.Count, Commits: commits.Offsets, Roster: membership.Roster}
	group.HasWholeRoster = membership.Settled && len(membership.Roster) > 0
	switch {
	case commits.Err != nil:
		group.Problem, group.Commits = commits.Err.Error(), nil
		return group
	case membership.Err != nil:
		group.AssignmentProblem = membership.Err.Error()
	case !membership.Settled && len(commits.Offsets) == 0:
		// Some group is always rebalancing, so only one that has shown no topic yet holds everything up.
		group.AssignmentProblem = "it has neither commits nor a settled assignment yet"
	}
	for _, member := range membership.Roster {
		if group.Commits == nil {
			group.Commits = map[model.TopicPartition]int64{}
		}
		for _, partition := range member.Assigned {
			if _, hasCommit := group.Commits[partition]; !hasCommit {
				group.Commits[partition] = -1
			}
		}
	}
	return group
}

func isEmpty(group kafka.Group) bool { return group.State == "Empty" }

// readsOnlyElsewhere is false for a group with no commits: its first may be for a topic of ours.
func readsOnlyElsewhere(group model.Group, topics map[string]model.Topic) bool {
	for partition := range group.Commits {
		if _, ours := topics[partition.Topic]; ours {
			return false
		}
	}
	return len(group.Commits) > 0
}
