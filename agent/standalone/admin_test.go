package standalone

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/agent/standalone/internal/broker"
)

func TestCreateTopicRefusals(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("there", 1)
	type topic = kmsg.CreateTopicsRequestTopic
	for want, asked := range map[*kerr.Error]topic{
		nil:                           {Topic: "only-checked", NumPartitions: -1, ReplicationFactor: -1},
		kerr.TopicAlreadyExists:       {Topic: "there", NumPartitions: 1, ReplicationFactor: 1},
		kerr.InvalidTopicException:    {Topic: "../out", NumPartitions: 1, ReplicationFactor: 1},
		kerr.InvalidPartitions:        {Topic: "t", NumPartitions: 0, ReplicationFactor: 1},
		kerr.InvalidReplicationFactor: {Topic: "t", NumPartitions: 1, ReplicationFactor: 3},
		kerr.InvalidConfig:            {Topic: "t", NumPartitions: 1, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms", Value: new("soon")}}},
		kerr.InvalidReplicaAssignment: {Topic: "t", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{2}}}},
	} {
		request := &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: want == nil, Topics: []topic{asked}}
		wantCode(t, asked.Topic, ask[*kmsg.CreateTopicsResponse](n, request).Topics[0].ErrorCode, want)
	}
	if got := n.admin.Topics(); !slices.Equal(got, []string{"__consumer_offsets", "there"}) {
		t.Errorf("the topics are %v", got)
	}
}

func TestPropertiesGovernCreationAndDeletion(t *testing.T) {
	t.Parallel()
	describe := func(n *node, name string, create bool) kmsg.MetadataResponseTopic {
		return ask[*kmsg.MetadataResponse](n, &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: create, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).Topics[0]
	}
	remove := func(n *node, name string) int16 {
		return ask[*kmsg.DeleteTopicsResponse](n, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{name}}).Topics[0].ErrorCode
	}
	lenient := startNode(t, "num.partitions=3")
	wantCode(t, "not asked to create", describe(lenient, "t", false).ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, "a bad name", describe(lenient, "a b", true).ErrorCode, kerr.InvalidTopicException)
	if got := describe(lenient, "t", true); len(got.Partitions) != 3 {
		t.Errorf("got %+v", got)
	}
	wantCode(t, "delete the commits' topic", remove(lenient, "__consumer_offsets"), kerr.InvalidTopicException)

	strict := startNode(t, "auto.create.topics.enable=false", "delete.topic.enable=FALSE")
	wantCode(t, "create", describe(strict, "t", true).ErrorCode, kerr.UnknownTopicOrPartition)
	strict.topic("t", 1)
	wantCode(t, "delete", remove(strict, "t"), kerr.TopicDeletionDisabled)
}

func TestDeletedTopicLeavesNoFilesAndNoCommits(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("gone", 2)
	n.admin.Produce("gone", 1, kafkatest.Record{})
	n.admin.Consume("gone", 1, 0, 1)
	n.admin.Commit("g", "gone", 1, 1)
	n.admin.DeleteTopic("gone")
	if left, _ := filepath.Glob(filepath.Join(n.options.DataDir, "*gone*")); len(left) > 0 {
		t.Errorf("%v remain", left)
	}
	n.topic("gone", 2)
	n.restart()
	if got := n.admin.Committed("g", "gone", 1); got != -1 {
		t.Errorf("the new topic has the old one's commit, %d", got)
	}
}

func TestConfigsNameTheirSources(t *testing.T) {
	t.Parallel()
	n := startNode(t, "log.retention.bytes=5000", "max.connections=99")
	n.topic("t", 1, "retention.ms=1000", "segment.ms=2000")
	n.admin.DeleteConfigs("t", "segment.ms")
	request := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t", ConfigNames: []string{"retention.bytes", "retention.ms", "segment.ms"}},
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", ConfigNames: []string{"max.connections"}},
	}}
	var got []string
	for _, resource := range ask[*kmsg.DescribeConfigsResponse](n, request).Resources {
		for _, config := range resource.Configs {
			got = append(got, fmt.Sprint(config.Name, "=", *config.Value, " ", config.Source))
		}
	}
	if want := []string{
		"retention.bytes=5000 STATIC_BROKER_CONFIG", "retention.ms=1000 DYNAMIC_TOPIC_CONFIG", "segment.ms=604800000 DEFAULT_CONFIG", "max.connections=99 STATIC_BROKER_CONFIG",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}

	replacement := []kmsg.AlterConfigsRequestResourceConfig{{Name: "segment.ms", Value: new("5")}}
	altered := ask[*kmsg.AlterConfigsResponse](n, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t", Configs: replacement},
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", Configs: replacement},
	}})
	wantCode(t, "alter the broker", altered.Resources[1].ErrorCode, kerr.InvalidRequest)
	if got := n.admin.Overrides("t"); !maps.Equal(got, map[string]string{"segment.ms": "5"}) {
		t.Errorf("after AlterConfigs the overrides are %v", got)
	}
}

func TestOnlyTheLocalAgentIsSparedTheAdvertisedAddress(t *testing.T) {
	t.Parallel()
	// Bare links only: a real client would go on to dial what it is told.
	n := &node{t: t, options: testOptions(t)}
	n.options.Advertise = "log.invalid:19092"
	n.Server = must[*Server](t)(Start(n.options))
	defer n.Close()
	for clientID, want := range map[string]string{"app": n.options.Advertise, "retaind": n.Address()} {
		l, request := n.dial(), &kmsg.MetadataRequest{Version: 4}
		l.clientID = clientID
		response := receive[*kmsg.MetadataResponse](l.send(request), request)
		if got := fmt.Sprint(response.Brokers[0].Host, ":", response.Brokers[0].Port); got != want || *response.ClusterID != n.ClusterID() {
			t.Errorf("%s is sent to %s in cluster %s, want %s", clientID, got, *response.ClusterID, want)
		}
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	running := startNode(t)
	for want, change := range map[string]func(*Options){
		"max.connections":          func(o *Options) { o.Properties = []Property{{"max.connections", "many"}} },
		"true or false":            func(o *Options) { o.Properties = []Property{{"delete.topic.enable", "no"}} },
		"socket.request.max.bytes": func(o *Options) { o.Properties = []Property{{"queued.max.request.bytes", "5000"}} },
		"log.retention.hours":      func(o *Options) { o.Properties = []Property{{"log.retention.hours", "2d"}} },
		"cannot advertise":         func(o *Options) { o.Advertise = "0.0.0.0:9092" },
		"choose another host:port": func(o *Options) { o.Listen = running.Address() },
	} {
		options := testOptions(t)
		change(&options)
		if _, err := Start(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(options.DataDir); err == nil {
			t.Errorf("%s: the data directory was made", want)
		}
	}
}

func TestStartWarnsOfPropertiesThatDoNothing(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	options := testOptions(t, "log.retention.hours=1", "ssl.key.password=secret")
	options.Log = slog.New(slog.NewTextHandler(&log, nil))
	must[*Server](t)(Start(options)).Close()
	if got := log.String(); !strings.Contains(got, "keys=ssl.key.password\n") || strings.Contains(got, "secret") {
		t.Errorf("the log is:\n%s", got)
	}
}

func TestEverySettingIsDocumentedWithItsDefault(t *testing.T) {
	settings, _ := broker.ReadSettings(Options{}.lookup)
	page := manualPage(t)
	for _, config := range settings.Configs {
		if row := fmt.Sprintf("| `%s` | %s", config.Name, config.Value); !strings.Contains(page, row) {
			t.Errorf("docs/standalone.md has no row %s", row)
		}
	}
}
