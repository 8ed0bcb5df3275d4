package broker

import (
	"errors"
	"log/slog"

	gopsutil "github.com/shirou/gopsutil/v3/disk"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

const (
	firstMetadataWithCreateFlag = 4
	firstMetadataByID           = 12
	firstBatchedFindCoordinator = 4
	brokerEndpoints             = 1
	groupCoordinator            = 0
	transactionCoordinator      = 1
)

var onlyThisNode = []int32{engine.BrokerID}

func (b *Broker) metadata(request *kmsg.MetadataRequest, self Endpoint) *kmsg.MetadataResponse {
	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = new(b.store.ClusterID()), engine.BrokerID
	response.Brokers = []kmsg.MetadataResponseBroker{{NodeID: engine.BrokerID, Host: self.Host, Port: self.Port}}
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for _, topic := range b.store.Topics() {
			response.Topics = append(response.Topics, describeTopic(topic))
		}
	}
	mayCreate := b.settings.autoCreate && (request.AllowAutoTopicCreation || request.Version < firstMetadataWithCreateFlag)
	for _, asked := range wire.Distinct(request.Topics, nameOrID) {
		name := orEmpty(asked.Topic)
		topic := b.byNameOrID(name, asked.TopicID)
		if errors.Is(topic.err, engine.ErrUnknownTopic) {
			topic = b.missingTopic(name, mayCreate)
		}
		if topic.err == nil {
			response.Topics = append(response.Topics, describeTopic(topic.Topic))
			continue
		}
		refused := kmsg.NewMetadataResponseTopic()
		refused.Topic, refused.TopicID, refused.ErrorCode = &name, asked.TopicID, b.code(name, topic.err)
		if asked.Topic == nil && request.Version >= firstMetadataByID {
			refused.Topic = nil
		}
		response.Topics = append(response.Topics, refused)
	}
	return response
}

func nameOrID(asked kmsg.MetadataRequestTopic) string {
	if id := engine.TopicID(asked.TopicID); id != (engine.TopicID{}) {
		return "id " + id.String()
	}
	return orEmpty(asked.Topic)
}

func (b *Broker) missingTopic(name string, mayCreate bool) found {
	if err := engine.CheckTopicName(name); err != nil {
		return found{err: err}
	}
	if mayCreate {
		if _, err := b.createTopic(engine.TopicSpec{Name: name, Partitions: b.settings.defaultPartitions}); !errors.Is(err, engine.ErrTopicExists) && err != nil {
			return found{err: err}
		}
	}
	return b.byName(name)
}

func describeTopic(topic *engine.Topic) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID, described.IsInternal = new(topic.Name()), topic.ID(), topic.Name() == offsetsTopic
	for _, partition := range topic.Partitions() {
		described.Partitions = append(described.Partitions, kmsg.MetadataResponseTopicPartition{
			Partition: partition.Index(), Leader: engine.BrokerID, LeaderEpoch: leaderEpoch, Replicas: onlyThisNode, ISR: onlyThisNode,
		})
	}
	return described
}

func (b *Broker) describeCluster(request *kmsg.DescribeClusterRequest, self Endpoint) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	if request.EndpointType != brokerEndpoints {
		response.ErrorCode, response.ErrorMessage = b.explain("", engine.Refuse(kerr.MismatchedEndpointType, "retaind standalone has no controller endpoint: use bootstrap.servers"))
		return response
	}
	response.ClusterID, response.ControllerID = b.store.ClusterID(), engine.BrokerID
	response.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: engine.BrokerID, Host: self.Host, Port: self.Port}}
	return response
}

func (b *Broker) findCoordinator(request *kmsg.FindCoordinatorRequest, self Endpoint) *kmsg.FindCoordinatorResponse {
	answer := kmsg.FindCoordinatorResponseCoordinator{NodeID: engine.BrokerID, Host: self.Host, Port: self.Port}
	if request.CoordinatorType != groupCoordinator {
		err := errTransactions
		if request.CoordinatorType != transactionCoordinator {
			err = engine.Refuse(kerr.UnsupportedVersion, "retaind standalone coordinates only consumer groups")
		}
		b.log.Warn("request refused", slog.String("request", "FindCoordinator"), err)
		answer = kmsg.FindCoordinatorResponseCoordinator{NodeID: -1, Port: -1}
		answer.ErrorCode, answer.ErrorMessage = b.explain("", err)
	}
	if request.Version < firstBatchedFindCoordinator {
		// librdkafka asks in these versions, and retries any other code without showing the message.
		if request.CoordinatorType == transactionCoordinator {
			answer.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
		}
		return &kmsg.FindCoordinatorResponse{ErrorCode: answer.ErrorCode, ErrorMessage: answer.ErrorMessage, NodeID: answer.NodeID, Host: answer.Host, Port: answer.Port}
	}
	response := kmsg.NewPtrFindCoordinatorResponse()
	for _, answer.Key = range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, answer)
	}
	return response
}

// refuseConsumerProtocol answers as Kafka does with that protocol switched off.
// If the request were not offered, librdkafka would wait in silence.
func (b *Broker) refuseConsumerProtocol(*kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	err := engine.Refuse(kerr.UnsupportedVersion, "retaind standalone has only the classic group protocol: set group.protocol=classic")
	b.log.Warn("request refused", slog.String("request", "ConsumerGroupHeartbeat"), err)
	response := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	response.ErrorCode, response.ErrorMessage = b.explain("", err)
	return response
}

// describeLogDirs leaves out what does not exist, as Kafka does.
func (b *Broker) describeLogDirs(request *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = b.store.Dir()
	if usage, err := gopsutil.Usage(dir.Dir); err == nil {
		dir.TotalBytes, dir.UsableBytes = int64(usage.Total), int64(usage.Free)
	}
	wanted := map[*engine.Partition]bool{}
	for _, asked := range request.Topics {
		for _, index := range asked.Partitions {
			if partition, err := b.byName(asked.Topic).partition(index); err == nil {
				wanted[partition] = true
			}
		}
	}
	for _, topic := range b.store.Topics() {
		described := kmsg.DescribeLogDirsResponseDirTopic{Topic: topic.Name()}
		for _, partition := range topic.Partitions() {
			if request.Topics == nil || wanted[partition] {
				described.Partitions = append(described.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: partition.Index(), Size: partition.SizeBytes()})
			}
		}
		if len(described.Partitions) > 0 {
			dir.Topics = append(dir.Topics, described)
		}
	}
	return &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}
}
