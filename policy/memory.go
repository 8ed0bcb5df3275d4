package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
)

// Memory is what lasts between evaluations: rates, each reader's progress,
// open incidents and past losses. The zero value remembers nothing. An
// evaluation never changes the memory it is given.
type Memory struct {
	// Losses are oldest first. They are left out of the JSON form, since the journal keeps them.
	Losses []Loss

	remembered remembered
}

type remembered struct {
	Topics    map[string]topicMemory `json:"topics"`
	Incidents []Incident             `json:"incidents"`
	// fillingSinceMs is, by disk, since when it has been about to fill. It is not stored.
	fillingSinceMs map[string]int64
}

type topicMemory struct {
	ID            string                 `json:"id"`
	Inflows       byPartition[inflow]    `json:"inflows,omitempty"`
	FutureInflows byPartition[inflow]    `json:"future_inflows,omitempty"`
	RemoteInflows byPartition[inflow]    `json:"remote_inflows,omitempty"`
	Groups        map[string]groupMemory `json:"groups,omitempty"`
	// PinsUsed lists the pins that have kept data for their group.
	PinsUsed []string `json:"pins_used,omitempty"`
	// PinsMoved lists the pins whose group has been seen away from where it was.
	PinsMoved []string `json:"pins_moved,omitempty"`
	// BlockedSinceMs is since when a hold that nobody wants could not be released.
	BlockedSinceMs int64 `json:"blocked_since_ms,omitempty"`
	// Overdue follows, by partition, a first segment that the broker should have deleted.
	Overdue byPartition[overdue] `json:"overdue,omitempty"`

	// These are not stored: what happened while nobody looked is unknown.
	clearSinceMs, wantedSinceMs, revertedSinceMs, tightenAskedMs int64
	// tightenAskedOf is the hold that was to come down at tightenAskedMs.
	tightenAskedOf Retention
	// awaitedDisk is true if the room on this broker was not known.
	awaitedDisk bool
	// underWay is the generation of an intent that awaits its confirmation.
	underWay, underWaySinceMs int64
	// shedAtMs is the intent's ShedAt at the look at lookedMs, and shedSeenMs about the same time by this host's clock.
	lookedMs, shedAtMs, shedSeenMs int64
}

type overdue struct {
	BaseOffset int64 `json:"base_offset"`
	SinceMs    int64 `json:"since_ms"`
}

type groupMemory struct {
	// IdleSinceMs is about when the group last had a member or committed.
	IdleSinceMs int64 `json:"idle_since_ms"`
	// AbsentSinceMs is set while the group's commits are gone.
	AbsentSinceMs int64 `json:"absent_since_ms,omitempty"`
	// CommitSum changes, and MovedMs with it, when the group commits in any partition of the topic, on any broker.
	CommitSum  int64                 `json:"commit_sum,omitempty"`
	MovedMs    int64                 `json:"moved_ms,omitempty"`
	Pin        bool                  `json:"pin,omitempty"`
	Partitions byPartition[progress] `json:"partitions"`
}

// OpenIncidents returns the incidents of the evaluation that made the memory.
func (m Memory) OpenIncidents() []Incident { return m.remembered.Incidents }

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
		if failure = cmp.Or(failure, err); failure == nil {
			_, failure = out.Write(text)
		}
	}
	write([]byte(`{"topics":{`), nil)
	for index, name := range slices.Sorted(maps.Keys(m.remembered.Topics)) {
		if index > 0 {
			write([]byte(","), nil)
		}
		write(json.Marshal(name))
		write([]byte(":"), nil)
		write(json.Marshal(m.remembered.Topics[name]))
	}
	write([]byte(`},"incidents":`), nil)
	write(json.Marshal(m.remembered.Incidents))
	write([]byte("}"), nil)
	return failure
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (m *Memory) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &m.remembered) }

func (t *topicMemory) putGroup(name string, group groupMemory) {
	if t.Groups == nil {
		t.Groups = map[string]groupMemory{}
	}
	t.Groups[name] = group
}
