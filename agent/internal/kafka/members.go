package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

var (
	apiDescribeGroups        = api{"DescribeGroups", 15, 0, 5, "0.9"}
	apiConsumerGroupDescribe = api{"ConsumerGroupDescribe", 69, 0, 1, "3.7"}
)

// Membership is who is in a group, or why that is not known.
type Membership struct {
	Count units.Quantity[int64]
	// Roster has each consumer with its partitions, and is empty for a group of another kind. Settled is false if those may not be all.
	Roster  []model.Member
	Settled bool
	Err     error
}

// Members describes groups. Every group asked for is in the result.
func (c *Client) Members(ctx context.Context, groups []Group) map[string]Membership {
	shares := map[int32][]Group{}
	for _, group := range groups {
		shares[group.Coordinator] = append(shares[group.Coordinator], group)
	}
	all := map[string]Membership{}
	perBroker(shares, all, func(brokerID int32, share []Group) map[string]Membership {
		described := map[string]Membership{}
		// DescribeGroups calls every group of a newer kind dead, without an error.
		var classic, consumer []string
		for _, group := range share {
			switch group.Type {
			case "", "classic":
				classic = append(classic, group.Name)
			case "consumer":
				consumer = append(consumer, group.Name)
			default:
				described[group.Name] = Membership{}
			}
		}
		err := c.ask(ctx, brokerID, func(conn *connection) error {
			return errors.Join(c.describeClassic(conn, classic, described), c.describeConsumer(conn, consumer, described))
		})
		if err == nil {
			err = errOmitted
		}
		for _, group := range share {
			if _, answered := described[group.Name]; !answered {
				described[group.Name] = Membership{Err: err}
			}
		}
		return described
	})
	return all
}

func (c *Client) describeClassic(conn *connection, groups []string, described map[string]Membership) error {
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
		described[group.GroupId] = c.classicMembership(group)
	}
	return nil
}

func (c *Client) classicMembership(group *sarama.GroupDescription) Membership {
	if err := refusal(group.Err, "", c.needsToDescribe(group.GroupId)); err != nil {
		return Membership{Err: err}
	}
	if group.State == "Dead" {
		return Membership{} // deleted since the list, or now of the newer kind
	}
	membership := Membership{Count: units.Known(int64(len(group.Members))), Settled: true}
	if group.ProtocolType != "consumer" {
		return membership // Connect's workers and the like share out other things
	}
	// Kafka shows no assignment during a rebalance.
	membership.Settled = group.State == "Stable" || len(group.Members) == 0
	for _, member := range group.Members {
		var assignment kmsg.ConsumerMemberAssignment
		if len(member.MemberAssignment) > 0 && assignment.ReadFrom(member.MemberAssignment) != nil {
			membership.Settled = false
		}
		consumer := newMember(member.ClientId, member.ClientHost)
		for _, topic := range assignment.Topics {
			assign(&consumer, topic.Topic, topic.Partitions)
		}
		membership.Roster = append(membership.Roster, consumer)
	}
	return membership
}

func (c *Client) describeConsumer(conn *connection, groups []string, described map[string]Membership) error {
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
		if err := refusal(group.ErrorCode, "", c.needsToDescribe(group.GroupID)+", and on its topics"); err != nil {
			described[group.GroupID] = Membership{Err: err}
			continue
		}
		membership := Membership{Count: units.Known(int64(len(group.Members))), Settled: group.GroupState != "Assigning"}
		for _, member := range group.Members {
			consumer := newMember(member.ClientID, member.ClientHost)
			for _, topic := range append(member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions...) {
				assign(&consumer, topic.TopicName, topic.Partitions)
			}
			membership.Roster = append(membership.Roster, consumer)
		}
		described[group.GroupID] = membership
	}
	return nil
}

// newMember drops the slash with which Java prints an address.
func newMember(clientID, host string) model.Member {
	return model.Member{ClientID: clientID, Host: strings.TrimPrefix(host, "/")}
}

func assign(member *model.Member, topic string, partitions []int32) {
	for _, id := range partitions {
		member.Assigned = append(member.Assigned, model.TopicPartition{Topic: topic, Partition: id})
	}
}

func (c *Client) needsToDescribe(group string) string {
	return c.needs(fmt.Sprintf("Describe on Group %q", group))
}
