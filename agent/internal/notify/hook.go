package notify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const (
	// settlingCycles pass after a start, or on a new ledger, before an incident's absence means anything.
	settlingCycles = 2
	// kindOverflow stands for the incidents that there is no room to follow.
	kindOverflow report.IncidentKind = "overflow"
)

// roomFor is how many incidents an agent follows. Every agent reads all the others' from the ledger.
func roomFor(agents int) int { return min(max(10_000/max(agents, 1), 100), 5_000) }

// spareRoom keeps a storm of lesser incidents from hiding this one.
func spareRoom(incident ledger.Incident, room int) int {
	switch kind := report.IncidentKind(incident.Kind); {
	case kind == report.IncidentLoss || kind == report.IncidentShed || isLocal(incident):
		return room / 4
	case isCritical(incident):
		return room / 8
	}
	return 0
}

// stage is what a receiver knows of an incident.
type stage string

const (
	owed     stage = "owed"     // nothing yet
	told     stage = "told"     // that it is open
	closing  stage = "closing"  // perhaps that it is resolved
	resolved stage = "resolved" // that it is resolved; the ledger has yet to follow
)

// entry is one incident for one webhook.
type entry struct {
	Incident ledger.Incident `json:"incident"`
	// Open is true while it is in this agent's report.
	Open  bool  `json:"open"`
	Stage stage `json:"stage"`
	// PagedIn names the ledger in which its page has been seen.
	PagedIn string `json:"paged_in,omitempty"`
	// Outdated is true while that page may say more than the receiver knows.
	Outdated bool `json:"outdated,omitempty"`
	// EndedPageAt is the time of the page that a resolved was sent for.
	EndedPageAt time.Time `json:"ended_page_at,omitzero"`
	cover
	// SentCritical is true once the receiver has heard that it is critical. Eased is as in [ledger.Page].
	SentCritical bool `json:"sent_critical,omitempty"`
	Eased        bool `json:"eased,omitempty"`
	// linger is not stored: a restart only makes the waits longer.
	linger linger
}

// cover says what keeps other agents from resolving an opening that has no page yet.
type cover struct {
	// SightedAt is the time of the sighting for which it was sent.
	SightedAt time.Time `json:"sighted_at,omitzero"`
	// CutOff marks one that was sent while the other agents could not know.
	CutOff bool `json:"cut_off,omitempty"`
}

// isSighted is true while nobody may resolve the incident.
func (e *entry) isSighted() bool { return e.Open || e.Stage == owed }

// event is one thing to tell.
type event struct {
	incident ledger.Incident
	resolved bool
	// abandoned marks a resolved for want of an agent that sees the incident.
	abandoned bool
	cover     cover
	// pageAt is the time of the page that a resolved ends.
	pageAt time.Time
}

type eventKey struct {
	id       string
	resolved bool
	// critical keeps the delivery of a warning from passing for that of its rise.
	critical bool
}

func (e event) key() eventKey {
	return eventKey{e.incident.ID, e.resolved, !e.resolved && isCritical(e.incident)}
}

// hook is one webhook.
type hook struct {
	// key stands for the URL wherever one is stored, and index in the log.
	key     string
	index   int
	webhook config.Webhook
	entries map[string]*entry
	// queue is this agent's to send now, oldest first.
	queue []event
	// dueSince holds the elapsed time since which somebody should have sent each event.
	dueSince map[eventKey]time.Duration
	// shares is true in enforce mode, and adopted once the ledger has been searched for an earlier run's sightings.
	shares, adopted bool
	health          report.WebhookHealth

	wake   chan struct{}
	retire context.CancelFunc
	pace   pace
}

func newHook(key string, webhook config.Webhook) *hook {
	return &hook{key: key, webhook: webhook, entries: map[string]*entry{}, wake: make(chan struct{}, 1), retire: func() {}}
}

// observe reports whether there is something new to store.
func (h *hook) observe(seen look) (changed bool) {
	// What the receiver has open needs no waiting for.
	present := slices.DeleteFunc(slices.Clone(seen.incidents), func(found sighted) bool {
		e := h.entries[found.ID]
		return !found.hasLasted && (e == nil || e.Stage == closing || e.Stage == resolved)
	})
	open := make(map[string]bool, len(present))
	newcomers := 0
	for _, found := range present {
		open[found.ID] = true
		if h.entries[found.ID] == nil {
			newcomers++
		}
	}
	overflow := seen.describe(report.Incident{Kind: kindOverflow, Since: seen.at, Severity: report.Warning})
	for id, e := range h.entries {
		if e.Open && !open[id] && id != overflow.ID && (seen.closesTopics || seen.self.owns(e.Incident)) {
			changed = e.miss(seen) || changed
		}
	}
	if newcomers > 0 {
		h.evict(len(h.entries)+newcomers-seen.room, open)
	}

	leftOut := 0
	for _, found := range present {
		if h.entries[found.ID] != nil || len(h.entries) < seen.room+spareRoom(found.Incident, seen.room) {
			changed = h.open(found, seen) || changed
			continue
		}
		leftOut++
		if isCritical(found.Incident) {
			overflow.Severity = found.Severity
		}
	}
	if leftOut > 0 {
		overflow.Message = fmt.Sprintf("%d more incidents are open than this agent sends one by one; `retaind status` has them all", leftOut)
		changed = h.open(sighted{Incident: overflow}, seen) || changed
	} else if e := h.entries[overflow.ID]; e != nil && e.Open {
		changed = e.miss(seen) || changed
	}
	return changed
}

func (h *hook) open(found sighted, seen look) (changed bool) {
	e := h.entries[found.ID]
	switch {
	case e == nil:
		h.entries[found.ID] = &entry{Incident: found.Incident, Open: true, Stage: owed}
		return true
	case e.Stage == closing || e.Stage == resolved:
		*e = entry{Incident: found.Incident, Open: true, Stage: owed, Outdated: h.shares}
		return true
	}
	severity := e.severityAfter(found, seen)
	changed = !e.Open || e.Incident.Severity != severity
	e.Open, e.linger.missing = true, stopwatch{}
	e.Incident.Message, e.Incident.Severity, e.Incident.Labels = found.Message, severity, found.Labels
	return changed
}

// evict gives up the oldest incidents that have closed, to make room for open ones.
func (h *hook) evict(count int, open map[string]bool) {
	if count <= 0 {
		return
	}
	closed := slices.DeleteFunc(slices.Collect(maps.Values(h.entries)), func(e *entry) bool {
		// One that was told costs nobody a page by waiting a cycle or two for its resolved.
		return e.Open || open[e.Incident.ID] || h.health.Problem == ""
	})
	slices.SortFunc(closed, func(a, b *entry) int { return compareIncidents(a.Incident, b.Incident) })
	for _, e := range closed[:min(count, len(closed))] {
		if delete(h.entries, e.Incident.ID); e.Stage != resolved {
			h.health.Dropped++
		}
	}
}

func compareIncidents(a, b ledger.Incident) int {
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Group, b.Group), cmp.Compare(a.ID, b.ID))
}

// dueAlone returns what to send without the ledger. An agent that is merely
// cut off from it resolves nothing that another may still have open.
func (h *hook) dueAlone(self identity) (due []event) {
	for id, e := range h.entries {
		e.Eased = e.SentCritical && (e.Eased || !isCritical(e.Incident))
		switch {
		case e.Stage == owed || e.hasRisen():
			due = append(due, event{incident: e.Incident, cover: cover{CutOff: h.shares && !self.owns(e.Incident)}})
		case e.Stage == resolved && !h.shares:
			delete(h.entries, id)
		case e.Open || e.Stage == resolved:
		case !h.shares || self.owns(e.Incident):
			e.Stage = closing
			due = append(due, event{incident: e.asSent(), resolved: true})
		}
	}
	return due
}

// owns is true for an incident about this agent or its own disk, which it can close with no word from the cluster.
func (i identity) owns(incident ledger.Incident) bool {
	isOfPeer := hasNoDisk(incident.BrokerID) && hasNoDisk(i.BrokerID)
	return isLocal(incident) && (incident.BrokerID == i.BrokerID || incident.BrokerID == int32(model.Nobody) || isOfPeer)
}

// enqueue replaces the queue.
func (h *hook) enqueue(due []event) {
	slices.SortFunc(due, func(a, b event) int { return compareIncidents(a.incident, b.incident) })
	if h.queue = due; len(due) > 0 {
		select {
		case h.wake <- struct{}{}:
		default:
		}
	}
}

// delivered notes what the receiver has taken. The entries may have moved on meanwhile.
func (h *hook) delivered(batch []event) {
	sent := make(map[eventKey]bool, len(batch))
	for _, done := range batch {
		sent[done.key()] = true
		e := h.entries[done.incident.ID]
		if e == nil {
			e = &entry{Incident: done.incident}
			h.entries[done.incident.ID] = e
		}
		switch e.PagedIn, e.cover = "", (cover{}); {
		case !done.resolved:
			e.Stage, e.cover = told, done.cover
			e.SentCritical, e.Eased = isCritical(done.incident), false
		case e.isSighted():
			e.Stage, e.Outdated = owed, h.shares
		default:
			e.Stage, e.Outdated, e.EndedPageAt = resolved, h.shares, done.pageAt
		}
	}
	h.queue = slices.DeleteFunc(h.queue, func(waiting event) bool { return sent[waiting.key()] })
	h.health.Delivered += int64(len(batch))
}
