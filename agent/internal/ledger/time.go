package ledger

import (
	"context"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
)

// StampOnArrival has the broker put its own time on each record, which no other answer of Kafka's tells.
var StampOnArrival = kafka.Alteration{Key: "message.timestamp.type", Value: "LogAppendTime"}

// promptAppend is the longest append whose time is worth more than an older one's.
const promptAppend = 10 * time.Second

// brokerTime is what the broker has stamped on this process's latest record, at the elapsed time at or before.
type brokerTime struct {
	isAsked bool
	stamp   time.Time
	at      time.Duration
}

func (b *brokerTime) learn(stampMs int64, sentAt, answeredAt time.Duration) {
	switch {
	case stampMs <= 0:
		*b = brokerTime{isAsked: true}
	case b.stamp.IsZero() || answeredAt-sentAt <= promptAppend:
		*b = brokerTime{isAsked: true, stamp: time.UnixMilli(stampMs), at: answeredAt}
	}
}

// BrokerNow is the time by the ledger's leader, or a little less. It is zero until
// this process has appended, which isAsked tells, and if the ledger lacks [StampOnArrival].
func (l *Ledger) BrokerNow() (now time.Time, isAsked bool) {
	if l.broker.stamp.IsZero() {
		return time.Time{}, l.broker.isAsked
	}
	return l.broker.stamp.Add(l.clock.Elapsed() - l.broker.at), true
}

// AskTime appends a tombstone that erases nothing.
func (l *Ledger) AskTime(ctx context.Context) error {
	return l.append(ctx, []kafka.Record{{Key: []byte("clock/")}})
}
