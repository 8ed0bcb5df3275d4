package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/internal/deadline"
	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/describe"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/pressure"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/savings"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Memory is what lasts between evaluations: rates, each reader's progress,
// open incidents and past losses. The zero value remembers nothing. An
// evaluation never changes the memory it is given.
type Memory struct {
	// Losses are oldest first, and include the skips. They are left out of the JSON form, since the journal keeps them.
	Losses []model.Loss

	topics    map[string]topicMemory
	incidents []report.Incident
	pending   describe.Pending
	filling   pressure.Timers
}

// topicMemory has a part for each stage.
type topicMemory struct {
	scene.Memory
	hold.Timers
	demand.PinMemory
	Groups readers.Memory  `json:"groups,omitempty"`
	Needs  savings.Memory  `json:"needs,omitzero"`
	Expiry deadline.Memory `json:"delete_by,omitzero"`
}

// of remembers nothing of a topic that was deleted and created again.
func (m Memory) of(topic *scene.Topic) topicMemory {
	if past := m.topics[topic.Name]; model.SameTopic(past.ID, topic.ID) {
		return past
	}
	return topicMemory{}
}

func (m Memory) measurements() map[string]scene.Memory {
	measurements := make(map[string]scene.Memory, len(m.topics))
	for name, topic := range m.topics {
		measurements[name] = topic.Memory
	}
	return measurements
}

// OpenIncidents returns the incidents of the evaluation that made the memory.
func (m Memory) OpenIncidents() []report.Incident { return m.incidents }

// MarshalJSON writes everything but the losses.
func (m Memory) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	err := m.WriteJSON(&text)
	return text.Bytes(), err
}

// WriteJSON writes what MarshalJSON returns, a topic at a time: the whole can be megabytes.
func (m Memory) WriteJSON(out io.Writer) error {
	var failure error
	write := func(text []byte, err error) {
		failure = cmp.Or(failure, err)
		if failure == nil {
			_, failure = out.Write(text)
		}
	}
	write([]byte(`{"topics":{`), nil)
	for index, name := range slices.Sorted(maps.Keys(m.topics)) {
		if index > 0 {
			write([]byte(","), nil)
		}
		write(json.Marshal(name))
		write([]byte(":"), nil)
		write(json.Marshal(m.topics[name]))
	}
	write([]byte(`},"incidents":`), nil)
	write(json.Marshal(m.incidents))
	write([]byte("}"), nil)
	return failure
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (m *Memory) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &struct {
		Topics    *map[string]topicMemory `json:"topics"`
		Incidents *[]report.Incident      `json:"incidents"`
	}{&m.topics, &m.incidents})
}
