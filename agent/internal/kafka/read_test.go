package kafka_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
)

func TestObservesEveryKafkaVersion(t *testing.T) {
	for name, test := range map[string]struct {
		versions    *kversion.Versions
		canEnforce  bool
		hasTopicIDs bool
	}{
		"2.0": {kversion.V2_0_0(), false, false},
		"2.2": {kversion.V2_2_0(), false, false},
		"2.3": {kversion.V2_3_0(), true, false},
		"3.0": {kversion.V3_0_0(), true, true},
		"4.4": {kversion.V4_4_0(), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, kfake.MaxVersions(test.versions), kfake.ClusterID("fake"))
			admin, client, ctx := f.admin(), f.client(patience), t.Context()
			admin.Produce(orders, 0, kafkatest.Record{}, kafkatest.Record{})
			admin.Commit("billing", orders, 0, 1)

			cluster, err := client.Metadata(ctx)
			wantNoError(t, err)
			if cluster.ID != "fake" || !slices.Equal(cluster.Brokers, []int32{0, 1, 2}) || (cluster.Topics[0].ID != "") != test.hasTopicIDs {
				t.Errorf("cluster %+v", cluster)
			}
			if got := client.HighWatermarks(ctx, allOrders())[orders0]; got != (kafka.OffsetResult{Offset: 2}) {
				t.Errorf("high watermark %v, want 2", got)
			}
			if got := client.TopicConfigs(ctx, 1, []string{orders}, nil)[orders]; got.Values["cleanup.policy"].Value != "delete" {
				t.Errorf("settings %v, want cleanup.policy=delete", got)
			}
			groups, err := client.ListGroups(ctx)
			wantNoError(t, err)
			if got := client.Commits(ctx, groups)["billing"]; got.Offsets[orders0] != 1 {
				t.Errorf("commits %v, want 1", got)
			}
			if records, next, err := readAll(ctx, client, orders, 0); err != nil || len(records) != 2 || next != 2 {
				t.Errorf("read %v up to %d (error %v), want 2 records", records, next, err)
			}

			legacyWrites := f.count(kmsg.AlterConfigs)
			checkErr, alterErr := client.CheckIncrementalAlter(ctx), client.AlterTopic(ctx, orders, raise)
			if test.canEnforce {
				wantNoError(t, checkErr)
				wantNoError(t, alterErr)
			} else {
				wantError(t, checkErr, kafka.ErrTooOld, "Kafka 2.3", "mode: observe")
				wantError(t, alterErr, kafka.ErrTooOld)
			}
			if legacyWrites.Load() != 0 {
				t.Error("AlterConfigs was sent")
			}
		})
	}
}

func TestNeverCreatesATopic(t *testing.T) {
	f := newFake(t, kfake.AllowAutoTopicCreation())
	client, ctx, ghost := f.client(patience), t.Context(), model.TopicPartition{Topic: "ghost"}
	lookups := f.count(kmsg.FindCoordinator)

	wantError(t, client.StartOffsets(ctx, []model.TopicPartition{ghost})[ghost].Err, kafka.ErrUnknownTopic)
	wantError(t, client.TopicConfigs(ctx, 0, []string{ghost.Topic}, nil)[ghost.Topic].Err, kafka.ErrUnknownTopic)
	wantError(t, client.AlterTopic(ctx, ghost.Topic, raise), kafka.ErrUnknownTopic)
	_, err := client.Append(ctx, ghost.Topic, oneRecord)
	wantError(t, err, kafka.ErrUnknownTopic)
	_, _, err = readAll(ctx, client, ghost.Topic, 0)
	wantError(t, err, kafka.ErrUnknownTopic)
	client.Commits(ctx, []kafka.Group{{Name: "ghosts"}})

	if f.TopicInfo(ghost.Topic) != nil {
		t.Error("the topic was created")
	}
	if lookups.Load() != 0 {
		t.Error("a coordinator was looked up, which creates __consumer_offsets")
	}
}

func TestRequestsGrowWithBrokersOnly(t *testing.T) {
	f := newFake(t)
	client, ctx := f.client(patience), t.Context()
	groups := make([]kafka.Group, 90)
	for i := range groups {
		name := fmt.Sprint("group-", i)
		groups[i] = kafka.Group{Name: name, Coordinator: f.CoordinatorFor(name)}
	}
	topics := make([]string, 1500)
	for i := range topics {
		topics[i] = fmt.Sprint("topic-", i)
	}
	metadata, offsets := f.count(kmsg.Metadata), f.count(kmsg.ListOffsets)
	commits, configs := f.count(kmsg.OffsetFetch), f.count(kmsg.DescribeConfigs)

	results := []int{
		len(client.HighWatermarks(ctx, allOrders())), len(client.Commits(ctx, groups)), len(client.TopicConfigs(ctx, 0, topics, nil)),
	}
	if want := []int{orderPartitions, len(groups), len(topics)}; !slices.Equal(results, want) {
		t.Errorf("%v results, want %v", results, want)
	}
	requests := []int64{metadata.Load(), offsets.Load(), commits.Load(), configs.Load()}
	if want := []int64{1, 3, 3, 2}; !slices.Equal(requests, want) {
		t.Errorf("%v Metadata, ListOffsets, OffsetFetch and DescribeConfigs requests, want %v", requests, want)
	}
}

func TestFailedBrokerSpoilsOnlyItsPartitions(t *testing.T) {
	f := newFake(t)
	f.hangUpOn(kmsg.ListOffsets, 1)
	results := f.client(patience).StartOffsets(t.Context(), allOrders())
	for _, tp := range allOrders() {
		if result, ok := results[tp]; !ok || (result.Err != nil) != (f.LeaderFor(orders, tp.Partition) == 1) {
			t.Errorf("%s, led by broker %d: %v", tp, f.LeaderFor(orders, tp.Partition), result)
		}
	}
}

func TestMovedLeaderIsFoundByTheNextMetadata(t *testing.T) {
	f := newFake(t)
	client := f.client(patience)
	wantNoError(t, client.StartOffsets(t.Context(), allOrders())[orders0].Err)
	wantNoError(t, f.MoveTopicPartition(orders, 0, 2))
	wantError(t, client.StartOffsets(t.Context(), allOrders())[orders0].Err, nil, "does not lead")
	_, err := client.Metadata(t.Context())
	wantNoError(t, err)
	wantNoError(t, client.StartOffsets(t.Context(), allOrders())[orders0].Err)
}

func TestOmittedAnswersAreErrors(t *testing.T) {
	f := newFake(t)
	answer(f, kmsg.ListOffsets, func(*kmsg.ListOffsetsResponse) {})
	answer(f, kmsg.DescribeConfigs, func(*kmsg.DescribeConfigsResponse) {})
	answer(f, kmsg.OffsetFetch, func(*kmsg.OffsetFetchResponse) {})
	client, ctx := f.client(patience), t.Context()
	wantError(t, client.StartOffsets(ctx, allOrders())[orders0].Err, nil, "left it out")
	wantError(t, client.TopicConfigs(ctx, 0, []string{orders}, nil)[orders].Err, nil, "left it out")
	wantError(t, client.BrokerConfig(ctx, 0, nil).Err, nil, "left it out")
	wantError(t, client.Commits(ctx, []kafka.Group{{Name: "billing"}})["billing"].Err, nil, "left it out")
}

func TestEmptyMetadataIsNotAnEmptyCluster(t *testing.T) {
	f := newFake(t)
	answer(f, kmsg.Metadata, func(*kmsg.MetadataResponse) {})
	_, err := f.client(patience).Metadata(t.Context())
	wantError(t, err, nil, "is starting")
}

func TestUnknownBroker(t *testing.T) {
	wantError(t, newFake(t).client(patience).BrokerConfig(t.Context(), 7, nil).Err, nil, "broker 7 is not among")
}

func TestRefusedConfigsNameTheACL(t *testing.T) {
	f := newFake(t)
	answer(f, kmsg.DescribeConfigs, func(r *kmsg.DescribeConfigsResponse) {
		r.Resources = []kmsg.DescribeConfigsResponseResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: orders, ErrorCode: kerr.TopicAuthorizationFailed.Code},
		}
	})
	err := f.client(patience).TopicConfigs(t.Context(), 0, []string{orders}, nil)[orders].Err
	wantError(t, err, kafka.ErrDenied, `DescribeConfigs on Topic "orders"`)
}
