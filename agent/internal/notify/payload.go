package notify

import (
	"cmp"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const payloadVersion = 1

// payload is the body of a JSON webhook. Receivers rely on every field; see docs/webhooks.md.
type payload struct {
	Version int       `json:"version"`
	SentAt  time.Time `json:"sent_at"`
	// SentBy is the broker whose agent sends it.
	SentBy *int32         `json:"sent_by"`
	Events []payloadEvent `json:"events"`
}

type payloadEvent struct {
	ID        string       `json:"id"`
	Status    string       `json:"status"`
	Kind      string       `json:"kind"`
	Severity  string       `json:"severity"`
	ClusterID string       `json:"cluster_id"`
	BrokerID  *int32       `json:"broker_id"`
	Host      string       `json:"host"`
	Topic     string       `json:"topic,omitempty"`
	Group     string       `json:"group,omitempty"`
	Path      string       `json:"path,omitempty"`
	Labels    model.Labels `json:"labels,omitempty"`
	Since     time.Time    `json:"since"`
	Message   string       `json:"message"`
	Abandoned bool         `json:"abandoned,omitempty"`
}

func payloadOf(batch []event, self identity, now time.Time) payload {
	body := payload{Version: payloadVersion, SentAt: now.UTC().Truncate(time.Second), SentBy: brokerOrNull(self.BrokerID)}
	for _, e := range batch {
		status, incident := "open", e.incident
		if e.resolved {
			status = "resolved"
		}
		body.Events = append(body.Events, payloadEvent{
			ID: incident.ID, Status: status, Kind: incident.Kind, ClusterID: incident.ClusterID, BrokerID: brokerOrNull(incident.BrokerID), Host: incident.Host,
			Topic: incident.Topic, Group: incident.Group, Path: incident.Path, Since: incident.Since.Truncate(time.Second), Message: incident.Message, Abandoned: e.abandoned,
			Severity: cmp.Or(incident.Severity, string(report.Warning)), Labels: incident.Labels,
		})
	}
	return body
}

func brokerOrNull(id int32) *int32 {
	if id < 0 {
		return nil
	}
	return &id
}
