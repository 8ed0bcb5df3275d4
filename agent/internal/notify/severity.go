package notify

import (
	"slices"

	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/report"
)

// A rise to critical is sent as one more opening. A fall is not sent: it only makes the next rise news again.

func isCritical(incident ledger.Incident) bool { return incident.Severity == string(report.Critical) }

func standsAsCritical(page *ledger.Page) bool { return isCritical(page.Incident) && !page.Eased }

func (e *entry) standsAsCritical() bool { return e.SentCritical && !e.Eased }

// hasRisen is true while the receiver has yet to hear that an open incident is critical.
func (e *entry) hasRisen() bool {
	return e.Open && e.Stage == told && isCritical(e.Incident) && !e.standsAsCritical()
}

// asSent is the incident with the severity that the receiver knows.
func (e *entry) asSent() ledger.Incident {
	incident := e.Incident
	switch {
	case e.SentCritical:
		incident.Severity = string(report.Critical)
	case isCritical(incident):
		incident.Severity = string(report.Warning)
	}
	return incident
}

// correctsSeverityOf is true if this agent's delivery is newer than a page that stands. One that
// was cut off cannot know, so it only ever lowers the page, and the rise is sent again.
func (e *entry) correctsSeverityOf(page *ledger.Page) bool {
	if e.standsAsCritical() {
		return !standsAsCritical(page) && !e.CutOff
	}
	return standsAsCritical(page)
}

func (r *round) criticalSightings(notice ledger.Notice) []*ledger.Sighting {
	return slices.DeleteFunc(slices.Clone(notice.Sightings), func(sighting *ledger.Sighting) bool {
		return !isCritical(sighting.Incident) || !r.counts(sighting)
	})
}

// ease is for an agent that sees the incident, since nobody resolves it under that agent's hands.
func (r *round) ease(notice ledger.Notice) {
	if slices.ContainsFunc(notice.Sightings, r.isOwn) {
		page := *notice.Page
		page.Eased = true
		r.changes.Page = append(r.changes.Page, page)
	}
}
