package policy

import "encoding/json"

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
}

type topicMemory struct {
	ID            string                 `json:"id"`
	Inflows       map[int32]inflow       `json:"inflows,omitempty"`
	FutureInflows map[int32]inflow       `json:"future_inflows,omitempty"`
	Groups        map[string]groupMemory `json:"groups,omitempty"`
	// clearSinceMs is not stored: what happened while nobody looked is unknown.
	clearSinceMs int64
}

type groupMemory struct {
	// IdleSinceMs is about when the group last had a member or committed.
	IdleSinceMs int64              `json:"idle_since_ms"`
	Partitions  map[int32]progress `json:"partitions"`
}

// OpenIncidents returns the incidents of the evaluation that made the memory.
func (m Memory) OpenIncidents() []Incident { return m.remembered.Incidents }

// MarshalJSON writes everything but the losses.
func (m Memory) MarshalJSON() ([]byte, error) { return json.Marshal(m.remembered) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (m *Memory) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &m.remembered) }

// put stores into a map that may not exist yet; most topics need few of theirs.
func put[K comparable, V inflow | progress | groupMemory](target *map[K]V, key K, value V) {
	if *target == nil {
		*target = map[K]V{}
	}
	(*target)[key] = value
}
