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
	changed = h.inherit(r, notices) || changed
	changed = h.learn(r, notices) || changed

	for id, e := range h.entries {
		notice := notices[id]
		sighting := ledger.Sighting{Webhook: h.key, By: r.self.BrokerID, At: r.now.UTC(), Incident: e.Incident}
		switch own := slices.IndexFunc(notice.Sightings, r.isOwn); {
		case e.isSighted() && own < 0:
			r.changes.Sight = append(r.changes.Sight, sighting)
		case !e.isSighted() && own >= 0:
			r.changes.Unsight = append(r.changes.Unsight, sighting)
		case own >= 0 && notice.Sightings[own].Incident.Severity != e.Incident.Severity:
			sighting.At = notice.Sightings[own].At // an opening's cover names it by this
			r.changes.Sight = append(r.changes.Sight, sighting)
		}

		h.sharePage(r, e, notice)
	}
	return changed
}

// inherit lets an agent with no disk take over from another that has gone, as a pod does from the one that it replaces.
// It sees all that the other saw, so each incident then stays or closes like one of its own.
func (h *hook) inherit(r *round, notices map[string]ledger.Notice) (changed bool) {
	if !hasNoDisk(r.self.BrokerID) {
		return false
	}
	for id, notice := range notices {
		for _, sighting := range notice.Sightings {
			if !hasNoDisk(sighting.By) || slices.Contains(r.live, sighting.By) {
				continue
			}
			r.changes.Unsight = append(r.changes.Unsight, *sighting)
			if h.entries[id] == nil {
				h.entries[id], changed = &entry{Incident: sighting.Incident, Open: true, Stage: owed}, true
			}
		}
	}
	return changed
}

// sharePage brings an incident's page up to what this agent has delivered.
func (h *hook) sharePage(r *round, e *entry, notice ledger.Notice) {
	page := notice.Page
	isNews := (e.Stage == told || e.Stage == closing) && e.PagedIn != r.ledgerName
	switch {
	case isNews && (e.Outdated || !stands(page) || e.correctsSeverityOf(page)):
		r.changes.Page = append(r.changes.Page, ledger.Page{
			Webhook: h.key, By: r.self.BrokerID, At: r.now.UTC(), Closing: e.Stage == closing, Eased: e.Eased, Incident: e.asSent(),
		})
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

// progress is the part of an entry that the ledger can change.
type progress struct {
	stage               stage
	pagedIn             string
	sentCritical, eased bool
}

func (e *entry) progress() progress { return progress{e.Stage, e.PagedIn, e.SentCritical, e.Eased} }

// learn takes in what other agents have delivered, and reports whether an entry changed.
func (h *hook) learn(r *round, notices map[string]ledger.Notice) (changed bool) {
	for id, e := range h.entries {
		page, before := notices[id].Page, e.progress()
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
		if e.PagedIn == r.ledgerName && stands(page) {
			e.SentCritical, e.Eased = isCritical(page.Incident), page.Eased
		}
		changed = changed || e.progress() != before
	}
	return changed
}

// opening tells of an incident in this agent's own words, unless only another finds it critical. The entry may be nil.
func (r *round) opening(notice ledger.Notice, e *entry) event {
	sighting := notice.Sightings[max(slices.IndexFunc(notice.Sightings, r.isOwn), 0)]
	opening := event{incident: sighting.Incident, cover: cover{SightedAt: sighting.At}}
	if e != nil && e.isSighted() {
		opening.incident = e.Incident
	}
	if critical := r.criticalSightings(notice); len(critical) > 0 && !isCritical(opening.incident) {
		opening.incident = critical[0].Incident
	}
	return opening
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
		open := func(sightings []*ledger.Sighting) {
			opening := r.opening(notice, e)
			if turns, takesPart := r.placeToOpen(sightings); takesPart && hasWaited(opening.key(), turns) {
				due = append(due, opening)
			}
		}
		switch isSeen, critical := slices.ContainsFunc(notice.Sightings, r.counts), r.criticalSightings(notice); {
		case notice.Page == nil || (isSeen && notice.Page.Closing):
			open(notice.Sightings)
		case len(critical) > 0 && !standsAsCritical(notice.Page):
			open(critical)
		case isSeen && len(critical) == 0 && standsAsCritical(notice.Page):
			r.ease(notice)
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
