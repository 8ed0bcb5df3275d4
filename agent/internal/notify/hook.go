package notify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/report"
)

const (
	// settlingCycles pass after a start, or on a new ledger, before an incident's absence means anything.
	settlingCycles = 2
	// kindOverflow stands for the incidents that there is no room to follow.
	kindOverflow report.IncidentKind = "overflow"

	maxMessageBytes = 700
	maxNameBytes    = 255
)

// roomFor is how many incidents an agent follows. Every agent reads all the others' from the ledger.
func roomFor(agents int) int { return min(max(10_000/max(agents, 1), 100), 5_000) }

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
}

func (e event) key() eventKey { return eventKey{e.incident.ID, e.resolved} }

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

// look is a report, as far as webhooks go.
type look struct {
	self         identity
	host         string
	at           time.Time
	incidents    []ledger.Incident
	room         int
	closesTopics bool
	opensBlind   bool
}

// isLocal is true for an incident about a disk or an agent, which no other agent can have.
func isLocal(incident ledger.Incident) bool { return incident.Topic == "" }

func (l look) describe(open report.Incident) ledger.Incident {
	incident := ledger.Incident{
		Kind: string(open.Kind), ClusterID: l.self.ClusterID, BrokerID: l.self.BrokerID, Host: l.host, Topic: open.Topic,
		Group: clip(open.Group, maxNameBytes), Path: clip(open.Path, maxNameBytes), Since: open.Since.UTC(), Message: clip(open.Message, maxMessageBytes),
	}
	agent := ""
	if isLocal(incident) {
		if agent = strconv.Itoa(int(l.self.BrokerID)); l.self.BrokerID < 0 {
			agent = "host " + l.host
		}
	}
	incident.ID = digest(l.self.ClusterID, agent, incident.Kind, open.Topic, open.Group, open.Path)
	return incident
}

func clip(text string, maxBytes int) string {
	const mark = "…"
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes-len(mark)], "") + mark
}

// observe reports whether there is something new to store.
func (h *hook) observe(seen look) (changed bool) {
	open := make(map[string]bool, len(seen.incidents))
	newcomers := 0
	for _, incident := range seen.incidents {
		if open[incident.ID] = true; h.entries[incident.ID] == nil {
			newcomers++
		}
	}
	overflow := seen.describe(report.Incident{Kind: kindOverflow, Since: seen.at})
	for id, e := range h.entries {
		if e.Open && !open[id] && id != overflow.ID && (seen.closesTopics || isLocal(e.Incident)) {
			e.Open, changed = false, true
		}
	}
	if newcomers > 0 {
		h.evict(len(h.entries)+newcomers-seen.room, open)
	}

	leftOut := 0
	for _, incident := range seen.incidents {
		room := seen.room
		if kind := report.IncidentKind(incident.Kind); kind == report.IncidentLoss || kind == report.IncidentShed || isLocal(incident) {
			room += room / 4 // a storm of warnings must not hide these
		}
		switch e := h.entries[incident.ID]; {
		case incident.Kind == string(report.IncidentBlind) && !seen.opensBlind && (e == nil || !e.Open):
		case e == nil && len(h.entries) >= room:
			leftOut++
		default:
			changed = h.open(incident) || changed
		}
	}
	if leftOut > 0 {
		overflow.Message = fmt.Sprintf("%d more incidents are open than this agent sends one by one; `retaind status` has them all", leftOut)
		changed = h.open(overflow) || changed
	} else if e := h.entries[overflow.ID]; e != nil && e.Open {
		e.Open, changed = false, true
	}
	return changed
}

func (h *hook) open(incident ledger.Incident) (changed bool) {
	e := h.entries[incident.ID]
	switch {
	case e == nil:
		h.entries[incident.ID] = &entry{Incident: incident, Open: true, Stage: owed}
		return true
	case e.Stage == closing || e.Stage == resolved:
		*e = entry{Incident: incident, Open: true, Stage: owed, Outdated: h.shares}
		return true
	}
	changed = !e.Open
	e.Open, e.Incident.Message = true, incident.Message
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
		switch {
		case e.Stage == owed:
			due = append(due, event{incident: e.Incident, cover: cover{CutOff: h.shares && !isLocal(e.Incident)}})
		case e.Stage == resolved && !h.shares:
			delete(h.entries, id)
		case e.Open || e.Stage == resolved:
		case !h.shares || self.owns(e.Incident):
			e.Stage = closing
			due = append(due, event{incident: e.Incident, resolved: true})
		}
	}
	return due
}

func (i identity) owns(incident ledger.Incident) bool {
	return isLocal(incident) && (incident.BrokerID == i.BrokerID || incident.BrokerID < 0)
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
		case e.isSighted():
			e.Stage, e.Outdated = owed, h.shares
		default:
			e.Stage, e.Outdated, e.EndedPageAt = resolved, h.shares, done.pageAt
		}
	}
	h.queue = slices.DeleteFunc(h.queue, func(waiting event) bool { return sent[waiting.key()] })
	h.health.Delivered += int64(len(batch))
}
