package notify

import (
	"context"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
)

const (
	// A turn is time to send, to say so in the next cycle, and for the others to read that.
	turnIntervals = 3
	turnSlack     = 5 * time.Second
	// relays is how many agents stand in for those that see an incident.
	relays = 2
	// silenceCounts is how long a silent agent keeps its incidents open: enough for a restart or a reboot.
	silenceCounts = time.Hour
	// strayFor is how long the writer leaves the records of a webhook that nobody seems to have any more.
	strayFor = 24 * time.Hour
)

// Team is how the agent stands to the others.
type Team struct {
	Enforcing bool
	// Ledger has just been read. It is nil while observing, and while it cannot be used.
	Ledger   *ledger.Ledger
	Interval time.Duration
	Writer   bool
}

// teamMemory lasts from one Dispatch to the next.
type teamMemory struct {
	ledgerName string
	// cycles counts those spent on that ledger.
	cycles     int
	straySince map[string]time.Duration
	failing    bool
}

// round is one exchange with the ledger.
type round struct {
	self       identity
	ledgerName string
	now        time.Time
	elapsed    time.Duration
	turn       time.Duration
	settled    bool
	agents     map[int32]model.AgentReport
	// live are the agents that can be expected to send, in order, this one among them.
	live    []int32
	changes ledger.NoticeChanges
	// onceWritten is what to note when the changes are in the ledger.
	onceWritten []func()
}

// Dispatch queues what is this agent's to send, and ends a cycle. It writes to
// the ledger only if something has changed, and never waits for a webhook.
func (n *Notifier) Dispatch(ctx context.Context, team Team) {
	defer n.save()
	n.locked(func(h *hook) { h.shares = team.Enforcing })
	n.cycles++
	if team.Ledger != nil {
		err := n.exchange(ctx, team)
		if err != nil && !n.team.failing && ctx.Err() == nil {
			n.options.Log.Warn("webhooks may hear of an incident from several agents", "error", err)
		}
		if n.team.failing = err != nil; err == nil {
			return
		}
	}
	n.locked(func(h *hook) {
		due := h.dueAlone(n.self)
		n.dirty = n.dirty || len(due) != len(h.queue)
		h.enqueue(due)
	})
}

func (n *Notifier) locked(do func(*hook)) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, h := range n.hooks {
		do(h)
	}
}

func (n *Notifier) exchange(ctx context.Context, team Team) error {
	r, notices := n.newRound(team), team.Ledger.Notices()
	n.sweep(r, notices, team.Writer)
	n.locked(func(h *hook) { n.dirty = h.share(r, notices[h.key]) || n.dirty })
	if !r.changes.IsEmpty() {
		// This reads the ledger up to these records, so of two agents that race, both know which came first.
		if err := team.Ledger.ChangeNotices(ctx, r.changes); err != nil {
			return err
		}
		r.changes, notices = ledger.NoticeChanges{}, team.Ledger.Notices()
	}
	// A resolved joins the queue only once the ledger says that it is coming.
	unannounced := map[*hook][]event{}
	n.mutex.Lock()
	for _, note := range r.onceWritten {
		note()
		n.dirty = true
	}
	for _, h := range n.hooks {
		n.dirty = h.learn(r, notices[h.key]) || n.dirty
		var due []event
		due, unannounced[h] = h.dueInTurn(r, notices[h.key])
		h.enqueue(due)
	}
	n.mutex.Unlock()
	if r.changes.IsEmpty() {
		return nil
	}
	if err := team.Ledger.ChangeNotices(ctx, r.changes); err != nil {
		return err
	}
	n.locked(func(h *hook) { h.enqueue(append(h.queue, unannounced[h]...)) })
	return nil
}

func (n *Notifier) newRound(team Team) *round {
	name := "ledger " + team.Ledger.TopicID()
	if n.team.ledgerName != name {
		n.team.ledgerName, n.team.cycles = name, 0
	}
	n.team.cycles++
	r := &round{
		self: n.self, ledgerName: name, now: n.options.Clock.Now(), elapsed: n.options.Clock.Elapsed(),
		settled: n.team.cycles > settlingCycles, agents: map[int32]model.AgentReport{}, live: []int32{n.self.BrokerID},
	}
	slowest := team.Interval
	for _, report := range team.Ledger.Reports() {
		r.agents[int32(report.ID)] = report
		// With a short interval, a moment's delay must not cost an agent its turn.
		if report.Age -= turnSlack; int32(report.ID) != r.self.BrokerID && report.IsFresh(team.Interval) {
			r.live, slowest = append(r.live, int32(report.ID)), max(slowest, report.Interval)
		}
	}
	slices.Sort(r.live)
	r.turn = turnIntervals*slowest + turnSlack
	return r
}

// counts is false for the sighting of an agent that has long been silent.
func (r *round) counts(sighting *ledger.Sighting) bool {
	if report, ok := r.agents[sighting.By]; ok {
		return report.Age <= silenceCounts || slices.Contains(r.live, sighting.By)
	}
	return sighting.By == r.self.BrokerID || r.now.Sub(sighting.At) <= silenceCounts
}

func (r *round) isOwn(sighting *ledger.Sighting) bool { return sighting.By == r.self.BrokerID }

// placeToOpen is how many turns this agent waits, or false if it leaves the
// opening to others. Those that see the incident come first.
func (r *round) placeToOpen(sightings []*ledger.Sighting) (int, bool) {
	var order []int32
	for _, sighting := range sightings {
		if slices.Contains(r.live, sighting.By) {
			order = append(order, sighting.By)
		}
	}
	if place := slices.Index(order, r.self.BrokerID); place >= 0 {
		return place, true
	}
	place := slices.Index(slices.DeleteFunc(slices.Clone(r.live), func(id int32) bool { return slices.Contains(order, id) }), r.self.BrokerID)
	return max(len(order), 1) + place, place < relays
}

// placeToResolve puts first the agent that was last able to deliver.
func (r *round) placeToResolve(page *ledger.Page) int {
	place := slices.Index(r.live, r.self.BrokerID)
	switch {
	case page.By == r.self.BrokerID:
		return 0
	case page.By > r.self.BrokerID && slices.Contains(r.live, page.By):
		return place + 1
	}
	return place
}

// sweep erases the records of webhooks that have left the config.
func (n *Notifier) sweep(r *round, notices map[string]map[string]ledger.Notice, isWriter bool) {
	straySince := map[string]time.Duration{}
	for key, byID := range notices {
		if findHook(n.hooks, key) != nil {
			continue
		}
		for id, notice := range byID {
			for _, sighting := range notice.Sightings {
				if r.isOwn(sighting) {
					r.changes.Unsight = append(r.changes.Unsight, *sighting)
				}
			}
			if !isWriter || slices.ContainsFunc(notice.Sightings, r.counts) {
				continue
			}
			since, known := n.team.straySince[key+id]
			if !known {
				since = r.elapsed
			}
			if straySince[key+id] = since; r.elapsed-since > strayFor {
				r.erase(notice)
			}
		}
	}
	n.team.straySince = straySince
}

// erase takes out an incident's page, and the sightings that no longer count.
func (r *round) erase(notice ledger.Notice) {
	for _, sighting := range notice.Sightings {
		if !r.counts(sighting) {
			r.changes.Unsight = append(r.changes.Unsight, *sighting)
		}
	}
	if notice.Page != nil {
		r.changes.Unpage = append(r.changes.Unpage, *notice.Page)
	}
}
