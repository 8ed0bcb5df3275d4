package report

import (
	"time"

	"github.com/retaind/retaind/policy/model"
)

// Event is one entry of an agent's history: a change, a loss, or an incident
// that opened or closed. The journal stores it in this form.
type Event struct {
	// ID is set for a change, which every agent's journal gets through the ledger.
	ID        string    `json:"id,omitempty"`
	At        time.Time `json:"at"`
	Kind      string    `json:"kind"`
	ClusterID string    `json:"cluster_id,omitempty"`
	Topic     string    `json:"topic,omitempty"`
	Group     string    `json:"group,omitempty"`
	// Who is the agent or the person that made a change.
	Who     string         `json:"who,omitempty"`
	Reason  string         `json:"reason"`
	Changes []model.Change `json:"changes,omitempty"`
	Trims   []model.Trim   `json:"trims,omitempty"`
	// Undo is the command that reverses the change: kafka-configs.sh for a declared value, else retaind's own.
	Undo     string       `json:"undo,omitempty"`
	Loss     *model.Loss  `json:"loss,omitempty"`
	Incident IncidentKind `json:"incident,omitempty"`
}
