package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/model"
)

// CheckClusterDescribe returns nil only if the broker has shown that the
// principal has Describe on Cluster, or with [Options.NoDisk] on every group, the unlisted ones included.
// Otherwise ListGroups silently leaves out the groups that it may not describe.
func (c *Client) CheckClusterDescribe(ctx context.Context, brokerID int32, unlisted ...string) error {
	// DescribeLogDirs needs the same right, and does refuse. Naming one
	// partition, which need not exist, keeps the answer small.
	_, err := c.LogDirs(ctx, brokerID, []model.TopicPartition{{Topic: offsetsTopic}})
	// Several managed services refuse that request to everybody.
	isRefused := errors.Is(err, ErrDenied) || errors.Is(err, ErrTooOld)
	switch {
	case !isRefused || !c.options.NoDisk:
		return err
	case c.mayDescribeCluster(ctx, brokerID):
		return nil
	}
	// Only a wildcard matches the first name.
	refused, isAnswered := c.refusedGroups(ctx, brokerID, append([]string{"~retaind-" + rand.Text()}, unlisted...))
	switch {
	case !isAnswered || slices.ContainsFunc(refused, func(group string) bool { return !slices.Contains(unlisted, group) }):
		return err
	case len(refused) > 0:
		return denied(c.needs(fmt.Sprintf("Describe on Group %q", refused[0])))
	}
	return nil
}

func (c *Client) mayDescribeCluster(ctx context.Context, brokerID int32) bool {
	withClusterOperations := api{"Metadata", apiMetadata.key, 8, 10, "2.3"}
	response, err := call(ctx, c, brokerID, withClusterOperations, func(broker *sarama.Broker, version int16) (*sarama.MetadataResponse, error) {
		// To name no topic would ask for all.
		return broker.GetMetadata(&sarama.MetadataRequest{Version: version, Topics: []string{model.LedgerTopic}, IncludeClusterAuthorizedOperations: true})
	})
	const notTold = math.MinInt32
	return err == nil && response.ClusterAuthorizedOperations != notTold && response.ClusterAuthorizedOperations&(1<<sarama.AclOperationDescribe) != 0
}

// refusedGroups can ask any broker, as each checks the right before it looks for the group.
func (c *Client) refusedGroups(ctx context.Context, brokerID int32, groups []string) (refused []string, isAnswered bool) {
	response, err := call(ctx, c, brokerID, apiDescribeGroups, func(broker *sarama.Broker, version int16) (*sarama.DescribeGroupsResponse, error) {
		return broker.DescribeGroups(&sarama.DescribeGroupsRequest{Version: version, Groups: groups})
	})
	if err != nil || len(response.Groups) != len(groups) {
		return nil, false
	}
	for _, group := range response.Groups {
		switch group.Err {
		case sarama.ErrGroupAuthorizationFailed:
			refused = append(refused, group.GroupId)
		case sarama.ErrNoError, sarama.ErrGroupIDNotFound, sarama.ErrNotCoordinatorForConsumer,
			sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrOffsetsLoadInProgress:
		default:
			return nil, false
		}
	}
	return refused, true
}
