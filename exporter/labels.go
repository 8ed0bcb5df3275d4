package exporter

import (
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// topicLabels are the rules' labels. They go on series of their own, since on
// the others they would break joins, and restart a counter at each edit.
type topicLabels struct {
	byTopic map[string]model.Labels
	taken   map[string]bool
}

func labelsByTopic(status report.Report) topicLabels {
	all := topicLabels{byTopic: map[string]model.Labels{}, taken: map[string]bool{}}
	for _, topic := range status.Topics {
		if len(topic.Labels) > 0 {
			all.byTopic[topic.Topic] = topic.Labels
		}
	}
	for _, hold := range status.Holds {
		if len(hold.Labels) > 0 {
			all.byTopic[hold.Topic] = hold.Labels
		}
	}
	return all
}

// takeInfo returns a topic's info series only once, so that the cap keeps it with the most important run that needs it.
func (t topicLabels) takeInfo(topic string) samples {
	if len(t.byTopic[topic]) == 0 || t.taken[topic] {
		return nil
	}
	t.taken[topic] = true
	var s samples
	s.add(topicInfo, 1, withRuleLabels(t.byTopic[topic], label{"topic", topic})...)
	return s
}

// withRuleLabels leaves out a name that the series has already, which would fail the whole scrape.
func withRuleLabels(ofRule model.Labels, own ...label) []label {
	all := slices.Clip(own)
	for name, value := range ofRule {
		if !slices.ContainsFunc(own, func(taken label) bool { return taken.name == name }) {
			all = append(all, label{name, value})
		}
	}
	return all
}
