package report

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Scope is one topic, one group or both. An empty name stands for all.
type Scope struct{ Topic, Group string }

// Apply returns the report without what concerns other topics and groups. A group's topics are those that it reads.
func (s Scope) Apply(r Report) Report {
	hasReader := func(topic, group string) bool {
		return (s.Topic == "" || topic == s.Topic) && (s.Group == "" || group == s.Group)
	}
	r.Readers = only(r.Readers, func(x Reader) bool { return hasReader(x.Topic, x.Name) })
	r.Losses = only(r.Losses, func(x model.Loss) bool { return hasReader(x.Topic, x.Name) })
	r.Skips = only(r.Skips, func(x model.Loss) bool { return hasReader(x.Topic, x.Name) })
	r.Advice = only(r.Advice, func(x Advice) bool { return hasReader(x.Topic, x.Name) })

	// What names no topic, or the ledger's, concerns them all.
	topics := map[string]bool{"": true, model.LedgerTopic: true, s.Topic: true}
	for index := range r.Readers {
		topics[r.Readers[index].Topic] = true
	}
	hasTopic := func(topic string) bool { return s == Scope{} || topics[topic] }
	r.Incidents = only(r.Incidents, func(x Incident) bool {
		if x.Group != "" {
			return hasReader(x.Topic, x.Group)
		}
		return hasTopic(x.Topic)
	})
	r.Holds = only(r.Holds, func(x Hold) bool { return hasTopic(x.Topic) })
	r.Topics = only(r.Topics, func(x TopicReport) bool { return hasTopic(x.Topic) })
	r.Plan.Actions = only(r.Plan.Actions, func(x model.Action) bool { return hasTopic(x.Topic) })
	r.Plan.Topics = only(r.Plan.Topics, func(x PlannedTopic) bool { return hasTopic(x.Topic) })
	r.Pins = only(r.Pins, func(x model.Pin) bool { return hasTopic(x.Topic) })
	r.Freezes = only(r.Freezes, func(x model.Freeze) bool { return hasTopic(x.Topic) })
	return r
}

// Headline is the worst that a whole report has to tell about the scope. Missing evidence counts for every scope,
// since it is not known whom it hides. A name that matches nothing is unknown, so that a typo is never OK.
func (s Scope) Headline(whole Report, now time.Time) Headline {
	if s == (Scope{}) {
		return whole.Headline(now)
	}
	r := s.Apply(whole)
	isHeld, isProtected := len(r.Holds) > 0, slices.ContainsFunc(r.Readers, func(x Reader) bool { return x.Protected })
	r.Disks = nil
	r.Incidents = only(r.Incidents, func(x Incident) bool {
		switch {
		case x.Kind == IncidentDiskFilling:
			return isHeld // the hold may be shed
		case x.Kind == IncidentCannotAct && x.Topic == "":
			return isProtected
		}
		return x.Topic != "" && x.Topic != model.LedgerTopic
	})
	headline := r.headline(now, s.calm())
	isFound := len(r.Readers) > 0 || (s.Group == "" && len(r.Topics) > 0)
	if headline.IsOK() && !isFound {
		return Headline{Level: LevelUnknown, Word: "Unknown", Text: s.notFound(whole.Scope())}
	}
	return headline
}

func (s Scope) calm() string {
	switch {
	case s.Group == "":
		return "no reader of " + units.Text(s.Topic) + " is about to lose data"
	case s.Topic == "":
		return units.Text(s.Group) + " is not about to lose data"
	}
	return units.Text(s.Group) + " is not about to lose data in " + units.Text(s.Topic)
}

func (s Scope) notFound(where string) string {
	switch {
	case s.Group == "":
		return where + " has no topic " + units.Text(s.Topic)
	case s.Topic == "":
		return units.Text(s.Group) + " is not seen to read anything on " + where
	}
	return units.Text(s.Group) + " is not seen to read " + units.Text(s.Topic) + " on " + where
}
