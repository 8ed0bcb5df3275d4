package demo

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

// consumer is a group's only member.
type consumer struct {
	group sarama.ConsumerGroup
	stop  context.CancelFunc
	ended chan error
}

// StartConsumer joins the group, and reads from its last commit until [stream.StopConsumer].
func (s *stream) StartConsumer() error {
	group, err := sarama.NewConsumerGroup([]string{s.options.Bootstrap}, s.options.Group, clientConfig())
	if err != nil {
		return fmt.Errorf("connect the consumer %s: %w", s.options.Group, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	s.consumer = &consumer{group: group, stop: stop, ended: ended}
	go func() {
		var err error
		// Consume returns at every rebalance.
		for err == nil && ctx.Err() == nil {
			err = group.Consume(ctx, []string{s.options.Topic}, handler{&s.counter})
		}
		ended <- err
	}()
	return nil
}

// StopConsumer commits and leaves the group. Leaving drops what the client has
// fetched ahead, which would otherwise hide part of a loss.
func (s *stream) StopConsumer() error {
	running := s.consumer
	if running == nil {
		return nil
	}
	s.consumer = nil
	running.stop()
	err := <-running.ended
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	err = errors.Join(err, running.group.Close())
	if err != nil {
		return fmt.Errorf("the consumer %s: %w", s.options.Group, err)
	}
	return nil
}

type handler struct{ counter *counter }

func (handler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		// The listener is open to anybody, who may write anything.
		if len(message.Value) >= numberBytes && message.Value[0] == 0 {
			h.counter.saw(int64(binary.BigEndian.Uint64(message.Value)))
		}
		session.MarkMessage(message, "")
	}
	return nil
}
