package rescue

import (
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// addSource gives a source's reader a name of its own if a group has the same.
func (r *readers) addSource(source model.Group) {
	name := source.Name
	for _, ofTopic := range r.offsets {
		if ofTopic[source.Name] != nil {
			name = source.Kind.String() + ":" + source.Name
		}
	}
	for partition, offset := range source.Commits {
		r.add(name, partition, offset)
	}
	if source.Problem != "" && len(source.Commits) == 0 {
		r.neverRead = append(r.neverRead, source.Name)
		r.notes = append(r.notes, fmt.Sprintf("which topics %s reads, so nothing counts as read by all: %s", units.Text(source.Name), source.Problem))
	} else if source.Problem != "" {
		r.failedSources = append(r.failedSources, name)
		r.notes = append(r.notes, fmt.Sprintf("the position of %s, so nothing on its topics counts as read by all: %s", units.Text(source.Name), source.Problem))
	}
}

// mayLackSome is true if the topic may have readers that are not known, or not where they were last seen.
func (r *readers) mayLackSome(topic string) bool {
	rule, _ := r.rules.RuleFor(topic)
	for _, name := range r.failedSources {
		if r.offsets[topic][name] != nil || rule.Names(name) {
			return true
		}
	}
	mayRead := func(name string) bool { return rule.Names(name) || !model.MatchesAny(rule.IgnoreGroups, name) }
	return len(r.gaps) > 0 || slices.ContainsFunc(r.neverRead, mayRead)
}
