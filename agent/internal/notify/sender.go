package notify

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	firstBackOff = time.Second
	maxBackOff   = 2 * time.Minute
	// maxRetryAfter keeps a mistaken header from silencing a webhook for good.
	maxRetryAfter = time.Hour
	// slackPause is the rate that Slack allows a webhook.
	slackPause = time.Second
	jsonBatch  = 100
	// stopGrace lets a request finish, which would otherwise be repeated after the restart.
	stopGrace = time.Second
)

// pace belongs to a hook's sender.
type pace struct {
	backOff time.Duration
	// batch is the most events in a JSON request, once the receiver has found one too large.
	batch int
}

// Start starts a sender for each webhook.
func (n *Notifier) Start() {
	n.posting, n.stopPosting = context.WithCancel(context.Background())
	n.locked(n.startSender)
}

// Stop returns once the senders have ended. What they have not sent is in state_dir.
func (n *Notifier) Stop() {
	n.locked(func(h *hook) { h.retire() })
	grace := time.AfterFunc(stopGrace, n.stopPosting)
	n.senders.Wait()
	grace.Stop()
	n.stopPosting()
	n.client.CloseIdleConnections()
	n.save()
}

func (n *Notifier) startSender(h *hook) {
	if n.posting == nil {
		return
	}
	ctx, retire := context.WithCancel(n.posting)
	h.retire = retire
	n.senders.Go(func() {
		for ctx.Err() == nil {
			if pause, tried := n.sendNext(n.posting, h); tried {
				_ = n.options.Clock.Sleep(ctx, pause) // the loop's condition sees to its error
				continue
			}
			select {
			case <-h.wake:
			case <-ctx.Done():
			}
		}
	})
}

// sendNext tries the head of the queue once, and returns how long to wait before the next request.
func (n *Notifier) sendNext(ctx context.Context, h *hook) (pause time.Duration, tried bool) {
	n.mutex.Lock()
	size := len(h.queue) // Slack gets it all in one message
	if !h.webhook.Slack {
		if size = min(size, jsonBatch); h.pace.batch > 0 {
			size = min(size, h.pace.batch)
		}
	}
	batch, self := slices.Clone(h.queue[:size]), n.self
	n.mutex.Unlock()
	if size == 0 {
		return 0, false
	}

	var failed *failure
	if h.webhook.Slack {
		failed, pause = post(ctx, n, h.webhook.URL, slackMessageOf(batch)), slackPause
	} else {
		failed = post(ctx, n, h.webhook.URL, payloadOf(batch, self, n.options.Clock.Now()))
	}
	if failed != nil && ctx.Err() != nil {
		return 0, true
	}
	n.noteAttempt(h, batch, failed)
	if failed == nil {
		h.pace.backOff = 0
		n.save()
		return pause, true
	}
	if failed.tooLarge {
		h.pace.batch = max(size/2, 1)
	}
	h.pace.backOff = min(max(2*h.pace.backOff, firstBackOff), maxBackOff)
	// Agents that retry out of step hear of each other's success in time.
	jitter := rand.N(h.pace.backOff / 4) //nolint:gosec // no secret
	return max(h.pace.backOff+jitter, min(failed.retryAfter, maxRetryAfter)), true
}

func (n *Notifier) noteAttempt(h *hook, batch []event, failed *failure) {
	n.mutex.Lock()
	before, index := h.health.Problem, h.index
	if failed == nil {
		h.delivered(batch)
		h.health.Problem, n.dirty = "", true
	} else {
		h.health.FailedAttempts++
		h.health.Problem = failed.reason
	}
	n.mutex.Unlock()
	switch {
	case failed != nil && failed.reason != before:
		n.options.Log.Warn("a webhook fails; trying again", "webhook", index, "error", failed.reason)
	case failed == nil && before != "":
		n.options.Log.Info("a webhook works again", "webhook", index)
	}
}
