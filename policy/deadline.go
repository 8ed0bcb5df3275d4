package policy

import (
	"time"

	"github.com/retaind/retaind/policy/internal/deadline"
	"github.com/retaind/retaind/policy/model"
)

// Inquiry is a series of look-ups by time, whose answers end up in a partition's Dates.
type Inquiry = deadline.Inquiry

// Inquiries returns those that a snapshot needs for its deadlines, once it has its offsets.
func (m Memory) Inquiries(snapshot *model.Snapshot, rules model.Rules, now time.Time) (all []*Inquiry) {
	deadlines := snapshot.DeadlinesUnder(rules)
	for name := range snapshot.Topics {
		due := deadlines.Of(name)
		if due.DeleteBy == 0 {
			continue
		}
		topic, past := snapshot.Topics[name], m.topics[name]
		if !model.SameTopic(past.ID, topic.ID) {
			past = topicMemory{}
		}
		if topic.HasSettings() && !topic.Internal {
			all = append(all, deadline.Inquiries(snapshot, name, due, rules.Interval, now, past.Expiry)...)
		}
	}
	return all
}
