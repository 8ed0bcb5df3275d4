// Package notify tells webhooks when incidents open, rise to critical and resolve, and when holds are taken.
//
// It keeps no list of events. For each webhook it follows what the receiver has
// been told, and every cycle queues the difference from what is open, so that
// a restart, a reload and another agent's death all take the same path.
// docs/webhooks.md states what is promised.
package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/webclient"
	"github.com/retaind/retaind/policy/report"
)

// Options is all that a notifier touches, but for the network and the ledger.
type Options struct {
	// StateDir is empty to remember nothing across restarts.
	StateDir      string
	Webhooks      []config.Webhook
	Host, Version string
	Clock         clock.Clock
	Log           *slog.Logger
}

// Notifier serves all of an agent's webhooks. Health may be called at any
// time; the other methods belong to the loop's goroutine.
type Notifier struct {
	options Options
	client  *http.Client
	store   store
	senders sync.WaitGroup
	// posting ends the requests under way. It is nil before Start.
	posting     context.Context
	stopPosting context.CancelFunc
	team        teamMemory

	// mutex guards the rest, and every hook. It is never held across a request or a write to disk.
	mutex sync.Mutex
	// configured follows the config, and hooks has a webhook that is named twice only once.
	configured, hooks []*hook
	self              identity
	// cycles counts the calls of Dispatch.
	cycles int
	spells spells
	dirty  bool
}

// identity is the agent as last known, so that ids stay the same while the cluster does not answer.
type identity struct {
	ClusterID string `json:"cluster_id"`
	BrokerID  int32  `json:"broker_id"`
}

// New recalls what state_dir holds. Nothing is sent before Start.
func New(options Options) *Notifier {
	n := &Notifier{options: options, spells: spells{}, client: webclient.New(), store: store{dir: options.StateDir, log: options.Log}}
	n.Reconfigure(options.Webhooks)
	n.recall()
	return n
}

// Reconfigure changes the webhooks. A new one hears of all that is open, and
// one that is taken out hears nothing more.
func (n *Notifier) Reconfigure(webhooks []config.Webhook) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	old := n.hooks
	n.configured, n.hooks = nil, nil
	for index, webhook := range webhooks {
		key := digest(fmt.Sprint(webhook.Slack), webhook.URL)
		h := findHook(n.hooks, key)
		if h == nil {
			if h = findHook(old, key); h == nil {
				h = newHook(key, webhook)
				n.startSender(h)
			}
			h.index, n.hooks = index, append(n.hooks, h)
		}
		n.configured = append(n.configured, h)
	}
	for _, h := range old {
		if !slices.Contains(n.hooks, h) {
			h.retire()
			n.dirty = true
		}
	}
}

func findHook(hooks []*hook, key string) *hook {
	for _, h := range hooks {
		if h.key == key {
			return h
		}
	}
	return nil
}

// Observe takes a report's incidents. If the cluster did not answer, those about topics stay as they were.
func (n *Notifier) Observe(status report.Report, clusterAnswered bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.self = identity{cmp.Or(status.ClusterID, n.self.ClusterID), int32(status.BrokerID.Or(int64(n.self.BrokerID)))}
	if id := status.Plan.Announcement.ID; id.CoversCluster() {
		n.self.BrokerID = int32(id)
	}
	if len(n.hooks) == 0 {
		return
	}
	seen := look{
		self: n.self, host: n.options.Host, at: status.At, room: roomFor(len(status.Agents)),
		elapsed: n.options.Clock.Elapsed(), patience: patienceFor(status.Agent),
		// Paces take a few cycles to measure, and until then a reader may pass for safe.
		closesTopics: clusterAnswered && n.cycles >= settlingCycles,
	}
	if status.Agent != nil {
		seen.bootstrap = status.Agent.Bootstrap
	}
	incidents, superseded := worthTelling(status)
	seen.superseded = seen.idsOf(superseded)
	seen.incidents = n.spells.follow(incidents, seen)
	for _, h := range n.hooks {
		n.dirty = h.observe(seen) || n.dirty
	}
}

// Health has an entry for each webhook, in the config's order.
func (n *Notifier) Health() []report.WebhookHealth {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	all := make([]report.WebhookHealth, len(n.configured))
	for index, h := range n.configured {
		all[index] = h.health
		all[index].Waiting = len(h.queue)
	}
	return all
}

// digest names its parts without giving them away.
func digest(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = fmt.Appendf(text, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:10])
}
