package demo

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

// StartConsumer joins the group, and reads from its last commit until [stream.StopConsumer].
func (s *stream) StartConsumer() error {
	group, err := sarama.NewConsumerGroup([]string{s.bootstrap}, s.group, clientConfig())
	if err != nil {
		return fmt.Errorf("connect the consumer %s: %w", s.group, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		var err error
		// Consume returns at every rebalance.
		for err == nil && ctx.Err() == nil {
			err = group.Consume(ctx, []string{s.topic}, &s.counter)
		}
		ended <- err
	}()
	s.leave = func() error {
		stop()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			return errors.Join(err, group.Close())
		}
		return group.Close()
	}
	return nil
}

// StopConsumer commits and leaves the group. Leaving drops what the client has
// fetched ahead, which would otherwise hide part of a loss.
func (s *stream) StopConsumer() error {
	leave := s.leave
	if leave == nil {
		return nil
	}
	s.leave = nil
	if err := leave(); err != nil {
		return fmt.Errorf("the consumer %s: %w", s.group, err)
	}
	return nil
}

func (*counter) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*counter) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (c *counter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		// The listener is open to anybody, who may write anything.
		if len(message.Value) >= numberBytes && message.Value[0] == 0 {
			c.saw(int64(binary.BigEndian.Uint64(message.Value)))
		}
		session.MarkMessage(message, "")
	}
	return nil
}
