package enforce

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
)

const (
	restampEvery = time.Hour
	// restampShowsWithin is short, since a hold may be waiting.
	restampShowsWithin = 2 * time.Second
)

var errUnstamped = errors.New("the broker does not stamp the ledger's records")

// LearnBrokerTime sends nothing once the ledger tells the time. It mends one that was created without the setting for that.
func (e *Enforcer) LearnBrokerTime(ctx context.Context, view observe.View) error {
	if _, isAsked := e.Ledger.BrokerNow(); !isAsked {
		if err := e.Ledger.AskTime(ctx); err != nil {
			return err
		}
	}
	isFrozen := slices.ContainsFunc(e.Ledger.Freezes(), func(freeze model.Freeze) bool { return freeze.Covers(ledger.Topic) })
	if e.checkStamped() == nil || isFrozen || e.Clock.Elapsed() < e.nextRestampAt {
		return nil
	}
	e.nextRestampAt = e.Clock.Elapsed() + restampEvery
	wanted := ledger.StampOnArrival
	if config := e.Kafka.TopicConfigs(ctx, view.Asked, []string{ledger.Topic}, []string{wanted.Key})[ledger.Topic]; config.Values[wanted.Key].Value == wanted.Value {
		return errUnstamped
	}
	if err := e.Kafka.AlterTopic(ctx, ledger.Topic, []kafka.Alteration{wanted}); err != nil {
		return err
	}
	return clock.Poll(ctx, e.Clock, readBackPause, restampShowsWithin, func() error {
		if err := e.Ledger.AskTime(ctx); err != nil {
			return err
		}
		return e.checkStamped()
	})
}

func (e *Enforcer) checkStamped() error {
	if now, _ := e.Ledger.BrokerNow(); now.IsZero() {
		return errUnstamped
	}
	return nil
}
