//go:build realkafka

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
)

// Each of these needs a broker of its own, so they take turns on one.
func TestAdapterOnItsOwnBroker(t *testing.T) {
	t.Parallel()
	for _, version := range kafkatest.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			authorizer := "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
			if version == kafkatest.Kafka2 {
				authorizer = "kafka.security.authorizer.AclAuthorizer"
			}
			broker := kafkatest.Start(t, kafkatest.Config{Version: version, MetadataInLogDir: true, Properties: map[string]string{
				"authorizer.class.name": authorizer, "allow.everyone.if.no.acl.found": "true",
			}}).Brokers[0]
			t.Run("creates nothing", func(t *testing.T) { adapterCreatesNothing(t, broker) })
			t.Run("outlasts a pause and a restart", func(t *testing.T) { adapterOutlastsOutages(t, broker) })
			t.Run("names the missing ACL", func(t *testing.T) { adapterNamesMissingACL(t, broker) })
		})
	}
}

func adapterCreatesNothing(t *testing.T, broker *kafkatest.Broker) {
	adapter, _ := newAdapter(t, broker.Cluster)
	ctx, ghost := t.Context(), model.TopicPartition{Topic: "ghost"}
	_, appendErr := adapter.Append(ctx, ghost.Topic, []kafka.Record{{Key: []byte("k")}})
	_, _, readErr := readAll(ctx, adapter, ghost.Topic, 0)
	for call, err := range map[string]error{
		"StartOffsets": adapter.StartOffsets(ctx, []model.TopicPartition{ghost})[ghost].Err,
		"TopicConfigs": adapter.TopicConfigs(ctx, broker.ID, []string{ghost.Topic}, nil)[ghost.Topic].Err,
		"AlterTopic":   adapter.AlterTopic(ctx, ghost.Topic, []kafka.Alteration{{Key: "retention.ms", Value: "1"}}),
		"Append":       appendErr,
		"Read":         readErr,
	} {
		if !errors.Is(err, kafka.ErrUnknownTopic) {
			t.Errorf("%s gave %v, want ErrUnknownTopic", call, err)
		}
	}
	if groups, err := adapter.ListGroups(ctx); err != nil || len(groups) != 0 {
		t.Errorf("groups %v (error %v), want none", groups, err)
	}
	if err := adapter.CheckClusterDescribe(ctx, broker.ID); err != nil {
		t.Error(err)
	}
	adapter.Commits(ctx, []kafka.Group{{Name: "ghosts", Coordinator: broker.ID}})

	// A topic created by the calls above would appear no later than this one.
	admin := broker.Cluster.Client(t)
	admin.CreateTopics(kafkatest.Topic{Name: "marker"})
	if topics := admin.Topics(); !slices.Equal(topics, []string{"marker"}) {
		t.Errorf("topics %v, want only the marker", topics)
	}
}

func adapterOutlastsOutages(t *testing.T, broker *kafkatest.Broker) {
	admin, orders := broker.Cluster.Client(t), model.TopicPartition{Topic: "orders"}
	admin.CreateTopics(kafkatest.Topic{Name: orders.Topic})
	admin.Produce(orders.Topic, 0, kafkatest.Record{Value: []byte("v")})
	adapter, _ := newAdapter(t, broker.Cluster)
	poll := func() error {
		if _, err := adapter.Metadata(t.Context()); err != nil {
			return err
		}
		if end := adapter.HighWatermarks(t.Context(), []model.TopicPartition{orders})[orders]; end != (kafka.OffsetResult{Offset: 1}) {
			return fmt.Errorf("high watermark %v, want 1", end)
		}
		return nil
	}

	broker.Pause(t)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	err := adapter.AlterTopic(ctx, orders.Topic, []kafka.Alteration{{Key: "retention.ms", Value: "-1"}})
	broker.Resume(t)
	if !errors.Is(err, kafka.ErrOutcomeUnknown) {
		t.Errorf("a write to a paused broker gave %v, want ErrOutcomeUnknown", err)
	}
	kafkatest.Eventually(t, adapterPatience, poll)

	broker.Kill(t)
	if poll() == nil {
		t.Error("a dead broker gave no error")
	}
	broker.Restart(t)
	kafkatest.Eventually(t, adapterPatience, poll)
}

func adapterNamesMissingACL(t *testing.T, broker *kafkatest.Broker) {
	adapter, _ := newAdapter(t, broker.Cluster)
	// Once the cluster has an ACL, only what ACLs grant is allowed. The broker
	// itself is anonymous too, and needs this one.
	broker.Cluster.Client(t).Request(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeCluster, ResourceName: "kafka-cluster", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:ANONYMOUS", Host: "*", Operation: kmsg.ACLOperationClusterAction, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}})
	kafkatest.Eventually(t, adapterPatience, func() error {
		if err := adapter.CheckClusterDescribe(t.Context(), broker.ID); !errors.Is(err, kafka.ErrDenied) || !strings.Contains(err.Error(), "Describe on Cluster") {
			return errors.Join(errors.New("want a refusal that names Describe on Cluster"), err)
		}
		return nil
	})
	if err := adapter.BrokerConfig(t.Context(), broker.ID, nil).Err; !errors.Is(err, kafka.ErrDenied) || !strings.Contains(err.Error(), "DescribeConfigs on Cluster") {
		t.Errorf("got %v, want a refusal that names DescribeConfigs on Cluster", err)
	}
}

func TestAdapterSeesThatACoordinatorIsDown(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t, kafkatest.Config{
		Brokers:          2,
		Properties:       map[string]string{"offsets.topic.replication.factor": "1"},
		BrokerProperties: map[int32]map[string]string{2: {"log.retention.ms": "3600000"}},
	})
	admin := cluster.Client(t)
	admin.CreateTopics(kafkatest.Topic{Name: "orders", Replicas: 2})
	// These names hash to the three partitions of __consumer_offsets.
	for _, group := range []string{"a", "b", "c"} {
		admin.Commit(group, "orders", 0, 0)
	}
	adapter, _ := newAdapter(t, cluster)
	for brokerID, want := range map[int32]kafka.ConfigValue{
		1: {Value: "604800000", Source: kafka.SourceDefault},
		2: {Value: "3600000", Source: kafka.SourceFile},
	} {
		if got := adapter.TopicConfigs(t.Context(), brokerID, []string{"orders"}, nil)["orders"]; got.Values["retention.ms"] != want {
			t.Errorf("broker %d says retention.ms is %v (error %v), want %v", brokerID, got.Values["retention.ms"], got.Err, want)
		}
	}
	allListed := func() error {
		if groups, err := adapter.ListGroups(t.Context()); err != nil || len(groups) != 3 {
			return errors.Join(fmt.Errorf("groups %v, want three", groups), err)
		}
		return nil
	}
	kafkatest.Eventually(t, adapterPatience, allListed)

	// After a clean stop the broker is gone from the metadata, so no request fails.
	cluster.Broker(1).Stop(t)
	if groups, err := adapter.ListGroups(t.Context()); err == nil || len(groups) == 0 || len(groups) == 3 {
		t.Errorf("groups %v (error %v), want some, marked partial", groups, err)
	}
	cluster.Broker(1).Restart(t)
	kafkatest.Eventually(t, adapterPatience, allListed)
}
