package policy

import (
	"time"

	"github.com/retaind/retaind/policy/internal/deadline"
	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/describe"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/pressure"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Evaluate forecasts every deletion on the snapshot's replicas, judges each reader
// and disk, and plans holds and releases. The memory that it returns is for the next call.
func Evaluate(snapshot model.Snapshot, rules model.Rules, now time.Time, past Memory) (report.Report, Memory) {
	e := evaluate(snapshot, rules, now, past)
	return e.report, e.memory
}

// evaluation is the outcome, with what lies behind it.
type evaluation struct {
	topics []*demand.Topic
	disks  []*pressure.Disk
	report report.Report
	memory Memory
}

func evaluate(snapshot model.Snapshot, rules model.Rules, now time.Time, past Memory) evaluation {
	s, gathered := scene.Gather(snapshot, rules, now, past.measurements())
	directory, failedGroups := readers.NewDirectory(s), demand.FailedGroups(s)
	record := readers.Record{Losses: readers.OpenLossBook(s, past.Losses), Incidents: past.incidents}

	topics, timers := make([]*demand.Topic, len(gathered)), make([]hold.Timers, len(gathered))
	for index, topic := range gathered {
		before := past.of(topic)
		status := hold.Classify(topic)
		tracked := directory.Track(status, deadline.Track(status, before.Expiry), before.Groups, record)
		topics[index] = demand.Assess(tracked, failedGroups, before.PinMemory)
		timers[index] = before.Timers
	}

	disks := pressure.Weigh(s, topics, timers, past.filling)

	draft := describe.NewDraft(s, topics, disks)
	memory := Memory{topics: make(map[string]topicMemory, len(topics)), filling: disks.Timers}
	for index, topic := range disks.Topics {
		decision, next := hold.Decide(&topic.Inputs, timers[index])
		draft.AddTopic(topic, decision, next)
		before := past.of(topic.Topic)
		memory.topics[topic.Name] = topicMemory{topic.Measured, next, topic.PinMemory, topic.Readers.Memory, before.Needs.Observe(topic, before.Groups), topic.Readers.Expiry.Next()}
	}
	result, losses, pending := draft.Finish(record, past.pending)
	memory.Losses, memory.incidents, memory.pending = losses, result.Incidents, pending
	return evaluation{disks.Topics, disks.Disks, result, memory}
}
