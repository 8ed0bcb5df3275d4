package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"math"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/model"
)

// CheckClusterDescribe returns nil only if the broker has shown that the
// principal has Describe on Cluster, or with [Options.NoDisk] on every group.
// Otherwise ListGroups silently leaves out the groups that it may not describe.
func (c *Client) CheckClusterDescribe(ctx context.Context, brokerID int32) error {
	// DescribeLogDirs needs the same right, and does refuse. Naming one
	// partition, which need not exist, keeps the answer small.
	_, err := c.LogDirs(ctx, brokerID, []model.TopicPartition{{Topic: offsetsTopic}})
	// Several managed services refuse that request to everybody.
	isRefused := errors.Is(err, ErrDenied) || errors.Is(err, ErrTooOld)
	if isRefused && c.options.NoDisk && (c.mayDescribeCluster(ctx, brokerID) || c.mayDescribeAnyGroup(ctx, brokerID)) {
		return nil
	}
	return err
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

// mayDescribeAnyGroup asks for a name that only a wildcard matches. Brokers check the right before they look for the group.
func (c *Client) mayDescribeAnyGroup(ctx context.Context, brokerID int32) bool {
	response, err := call(ctx, c, brokerID, apiDescribeGroups, func(broker *sarama.Broker, version int16) (*sarama.DescribeGroupsResponse, error) {
		return broker.DescribeGroups(&sarama.DescribeGroupsRequest{Version: version, Groups: []string{"~retaind-" + rand.Text()}})
	})
	if err != nil || len(response.Groups) != 1 {
		return false
	}
	switch response.Groups[0].Err {
	case sarama.ErrNoError, sarama.ErrGroupIDNotFound, sarama.ErrNotCoordinatorForConsumer,
		sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrOffsetsLoadInProgress:
		return true
	default:
		return false
	}
}
