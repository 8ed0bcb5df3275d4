package notify

import (
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/ledger"
)

// stands is true if the receiver is sure to take the incident for open.
func stands(page *ledger.Page) bool { return page != nil && !page.Closing }

// share adds to the round what this agent knows and the ledger does not, and reports whether an entry changed.
func (h *hook) share(r *round, notices map[string]ledger.Notice) (changed bool) {
	for id, notice := range notices {
		index := slices.IndexFunc(notice.Sightings, r.isOwn)
		switch {
		case index < 0 || h.entries[id] != nil:
		case h.adopted:
			r.changes.Unsight = append(r.changes.Unsight, *notice.Sightings[index])
		default: // state_dir was lost
			h.entries[id], changed = &entry{Incident: notice.Sightings[index].Incident, Open: true, Stage: owed}, true
		}
	}
	h.adopted = true
	changed = h.learn(r, notices) || changed

	for id, e := range h.entries {
		notice := notices[id]
		sighting := ledger.Sighting{Webhook: h.key, By: r.self.BrokerID, At: r.now.UTC(), Incident: e.Incident}
		switch shared := slices.ContainsFunc(notice.Sightings, r.isOwn); {
		case e.isSighted() && !shared:
			r.changes.Sight = append(r.changes.Sight, sighting)
		case !e.isSighted() && shared:
			r.changes.Unsight = append(r.changes.Unsight, sighting)
		}

		h.sharePage(r, e, notice)
	}
	return changed
}

// sharePage brings an incident's page up to what this agent has delivered.
func (h *hook) sharePage(r *round, e *entry, notice ledger.Notice) {
	page := notice.Page
	isNews := (e.Stage == told || e.Stage == closing) && e.PagedIn != r.ledgerName
	switch {
	case isNews && (e.Outdated || !stands(page)):
		r.changes.Page = append(r.changes.Page, ledger.Page{Webhook: h.key, By: r.self.BrokerID, At: r.now.UTC(), Closing: e.Stage == closing, Incident: e.Incident})
	case !e.Outdated || page == nil:
	case e.Stage == resolved && (r.self.owns(e.Incident) || (page.Closing && page.At.Equal(e.EndedPageAt))):
		r.erase(notice)
	case !page.Closing:
		// Nobody knows which came last, its opening or our resolved. So one of them is sent again.
		r.doubt(*page)
	}
	if e.Outdated {
		r.onceWritten = append(r.onceWritten, func() { e.Outdated = false })
	}
	if isNews {
		r.onceWritten = append(r.onceWritten, func() { e.PagedIn, e.cover = r.ledgerName, cover{} })
	}
}

func (r *round) doubt(page ledger.Page) {
	page.Closing = true
	r.changes.Page = append(r.changes.Page, page)
}

// isUncovered is true if a resolved may have followed an opening whose page is still to be written.
func (r *round) isUncovered(e *entry, notice ledger.Notice) bool {
	if e.SightedAt.IsZero() {
		return e.CutOff && len(r.agents) > 1
	}
	return !slices.ContainsFunc(notice.Sightings, func(sighting *ledger.Sighting) bool { return sighting.At.Equal(e.SightedAt) })
}

// learn takes in what other agents have delivered, and reports whether an entry changed.
func (h *hook) learn(r *round, notices map[string]ledger.Notice) (changed bool) {
	for id, e := range h.entries {
		page, before := notices[id].Page, *e
		isShared := e.PagedIn == r.ledgerName
		// Another agent has resolved it, or may have, without knowing of this one.
		isInDoubt := e.Stage == told && (e.Outdated || !stands(page)) && r.isUncovered(e, notices[id])
		switch {
		case e.Open && (isInDoubt || (isShared && !stands(page))):
			e.Stage, e.PagedIn, e.cover = owed, "", cover{}
		case isInDoubt:
			e.Stage = closing // a page that stood would keep others from sending a later opening
		case e.Outdated:
		case e.Stage == owed && stands(page):
			e.Stage, e.PagedIn = told, r.ledgerName
		case e.Stage == resolved, isShared && page == nil && !e.isSighted():
			delete(h.entries, id)
			changed = true
		}
		changed = changed || *e != before
	}
	return changed
}

// dueInTurn returns what it is this agent's turn to send: at once, and when the round's changes are written.
func (h *hook) dueInTurn(r *round, notices map[string]ledger.Notice) (due, unannounced []event) {
	dueSince := map[eventKey]time.Duration{}
	hasWaited := func(key eventKey, turns int) bool {
		since, known := h.dueSince[key]
		if !known {
			since = r.elapsed
		}
		dueSince[key] = since
		return r.elapsed-since >= time.Duration(turns)*r.turn
	}
	for id, notice := range notices {
		e := h.entries[id]
		if e != nil && (e.Outdated || (e.Stage == told && e.PagedIn != r.ledgerName)) {
			continue // delivered a moment ago
		}
		switch isSeen := slices.ContainsFunc(notice.Sightings, r.counts); {
		case notice.Page == nil || (isSeen && notice.Page.Closing):
			sighting := notice.Sightings[max(slices.IndexFunc(notice.Sightings, r.isOwn), 0)]
			opening := event{incident: sighting.Incident, cover: cover{SightedAt: sighting.At}}
			if e != nil && e.isSighted() {
				opening.incident = e.Incident
			}
			if turns, takesPart := r.placeToOpen(notice.Sightings); takesPart && hasWaited(opening.key(), turns) {
				due = append(due, opening)
			}
		case !isSeen && r.settled:
			ending := event{incident: notice.Page.Incident, resolved: true, pageAt: notice.Page.At, abandoned: len(notice.Sightings) > 0}
			if e != nil {
				ending.incident.Message = e.Incident.Message
			}
			switch {
			case !hasWaited(ending.key(), r.placeToResolve(notice.Page)):
			case notice.Page.Closing:
				due = append(due, ending)
			default:
				r.doubt(*notice.Page)
				unannounced = append(unannounced, ending)
			}
		}
	}
	h.dueSince = dueSince
	for _, ending := range slices.Concat(due, unannounced) {
		if e := h.entries[ending.incident.ID]; e != nil && ending.resolved {
			e.Stage = closing
		}
	}
	return due, unannounced
}
