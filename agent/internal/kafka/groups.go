package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/IBM/sarama"
)

const (
	offsetsTopic       = "__consumer_offsets"
	aclClusterDescribe = "Describe on Cluster"
)

// Group is a group of any kind, as its coordinator lists it.
type Group struct {
	Name        string
	State       string // such as "Stable" or "Empty"; "" before Kafka 2.6
	Type        string // "classic", "consumer", "share" or "streams"; "" before Kafka 3.8
	Coordinator int32
	// OnlyCommits is true for a classic group that no member has joined, as when consumers assign partitions themselves.
	OnlyCommits bool
}

// ListGroups returns every broker's groups, sorted by name. With an error, the
// list is partial. Groups hidden by ACLs are missing without an error: see
// CheckClusterDescribe.
//
// It refreshes the metadata first, since a broker that has just joined may
// already coordinate groups.
func (c *Client) ListGroups(ctx context.Context) ([]Group, error) {
	cluster, err := c.coordinators(ctx)
	if err != nil {
		return nil, fmt.Errorf("list groups: %w", err)
	}
	lists := make([][]Group, len(cluster.Brokers))
	failures := make([]error, len(cluster.Brokers))
	var wg sync.WaitGroup
	for i, brokerID := range cluster.Brokers {
		wg.Go(func() { lists[i], failures[i] = c.brokerGroups(ctx, brokerID) })
	}
	wg.Wait()

	// A group that is moving can be listed by two brokers.
	groups := slices.Concat(lists...)
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	groups = slices.CompactFunc(groups, func(a, b Group) bool { return a.Name == b.Name })

	return groups, during("the list of groups is incomplete", joinErrors(append(failures, checkCoordinators(cluster))))
}

// coordinators returns the brokers and the offsets topic, which costs both sides
// far less than all topics. It falls back on those if anything is unusual.
func (c *Client) coordinators(ctx context.Context) (Cluster, error) {
	known := c.lastRoutes()
	if known == nil || len(known.leaders[offsetsTopic]) == 0 {
		return c.Metadata(ctx)
	}
	response, _, err := c.fetchMetadata(ctx, []string{offsetsTopic})
	if err != nil {
		return Cluster{}, err
	}
	if !maps.Equal(brokerAddresses(response), known.addresses) || len(response.Topics) != 1 || response.Topics[0].Err != sarama.ErrNoError {
		return c.Metadata(ctx)
	}
	return Cluster{Brokers: slices.Sorted(maps.Keys(known.addresses)), Topics: []Topic{c.newTopic(response.Topics[0])}}, nil
}

func (c *Client) brokerGroups(ctx context.Context, brokerID int32) ([]Group, error) {
	response, err := call(ctx, c, brokerID, apiListGroups, func(broker *sarama.Broker, version int16) (*sarama.ListGroupsResponse, error) {
		return broker.ListGroups(&sarama.ListGroupsRequest{Version: version})
	})
	if err != nil {
		return nil, err
	}
	groups := make([]Group, 0, len(response.Groups))
	for name, protocol := range response.Groups {
		data := response.GroupsData[name]
		groups = append(groups, Group{
			Name: name, State: data.GroupState, Type: strings.ToLower(data.GroupType), Coordinator: brokerID, OnlyCommits: protocol == "",
		})
	}
	// A coordinator that is loading gives an error and the groups it has so far.
	return groups, during(fmt.Sprintf("broker %d", brokerID), refusal(response.Err, "", c.needs(aclClusterDescribe)))
}

// checkCoordinators fails if some groups may have no live broker to list them.
func checkCoordinators(cluster Cluster) error {
	isDown := func(brokerID int32) bool { return !slices.Contains(cluster.Brokers, brokerID) }
	if i := slices.IndexFunc(cluster.Topics, func(t Topic) bool { return t.Name == offsetsTopic }); i >= 0 {
		topic := cluster.Topics[i]
		if topic.Err != nil {
			return fmt.Errorf("%s: %w", offsetsTopic, topic.Err)
		}
		for _, partition := range topic.Partitions {
			if isDown(partition.Leader) {
				return fmt.Errorf("%s-%d: %w", offsetsTopic, partition.ID, errNoLeader)
			}
		}
		return nil
	}
	// The topic does not exist yet, or an ACL hides it. If it is hidden, any
	// broker that is down may have been a coordinator.
	for _, topic := range cluster.Topics {
		for _, partition := range topic.Partitions {
			if i := slices.IndexFunc(partition.Replicas, isDown); i >= 0 {
				return fmt.Errorf("broker %d is down, and to tell whether it had groups retaind's principal needs %s",
					partition.Replicas[i], onTopic("Describe", offsetsTopic))
			}
		}
	}
	return nil
}
