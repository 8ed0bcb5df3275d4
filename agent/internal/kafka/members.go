package kafka

import (
	"context"
	"errors"

	"github.com/IBM/sarama"
)

var (
	apiDescribeGroups        = api{"DescribeGroups", 15, 0, 5, "0.9"}
	apiConsumerGroupDescribe = api{"ConsumerGroupDescribe", 69, 0, 1, "3.7"}
)

// Members counts each group's members. The count only serves advice, so a
// group that cannot be described is left out without an error.
func (c *Client) Members(ctx context.Context, groups []Group) map[string]int {
	shares := map[int32][]Group{}
	for _, group := range groups {
		shares[group.Coordinator] = append(shares[group.Coordinator], group)
	}
	counts := map[string]int{}
	perBroker(shares, counts, func(brokerID int32, share []Group) map[string]int {
		// DescribeGroups calls every group of a newer kind dead, without an error.
		var classic, consumer []string
		for _, group := range share {
			switch group.Type {
			case "", "classic":
				classic = append(classic, group.Name)
			case "consumer":
				consumer = append(consumer, group.Name)
			}
		}
		counts := map[string]int{}
		_ = c.ask(ctx, brokerID, func(conn *connection) error {
			return errors.Join(countClassic(conn, classic, counts), countConsumer(conn, consumer, counts))
		})
		return counts
	})
	return counts
}

func countClassic(conn *connection, groups []string, counts map[string]int) error {
	if len(groups) == 0 {
		return nil
	}
	version, err := conn.version(apiDescribeGroups)
	if err != nil {
		return err
	}
	response, err := conn.broker.DescribeGroups(&sarama.DescribeGroupsRequest{Version: version, Groups: groups})
	if err != nil {
		return err
	}
	for _, group := range response.Groups {
		if errors.Is(group.Err, sarama.ErrNoError) && group.State != "Dead" {
			counts[group.GroupId] = len(group.Members)
		}
	}
	return nil
}

func countConsumer(conn *connection, groups []string, counts map[string]int) error {
	if len(groups) == 0 {
		return nil
	}
	version, err := conn.version(apiConsumerGroupDescribe)
	if err != nil {
		return err
	}
	response, err := conn.broker.ConsumerGroupDescribe(&sarama.ConsumerGroupDescribeRequest{Version: version, GroupIDs: groups})
	if err != nil {
		return err
	}
	for _, group := range response.Groups {
		if errors.Is(group.ErrorCode, sarama.ErrNoError) {
			counts[group.GroupID] = len(group.Members)
		}
	}
	return nil
}
