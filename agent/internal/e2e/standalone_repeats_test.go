//go:build realkafka

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// Each request names the topic or group `twice` two times, and `once` once.
func TestStandaloneAnswersRepeatsAsKafkaDoes(t *testing.T) {
	t.Parallel()
	own := launchOwnLog(t, filepath.Join(t.TempDir(), "data")).bootstrap
	theirs := sharedBroker(t, kafkatest.Kafka4).Address
	for name, ask := range map[string]func(r *repeats){
		"CreateTopics":                (*repeats).createTopics,
		"CreateTopics a key":          (*repeats).createWithKeyTwice,
		"DeleteTopics":                (*repeats).deleteTopics,
		"DeleteTopics by id":          (*repeats).deleteTopicsByID,
		"DeleteTopics by name and id": (*repeats).deleteTopicsByNameAndID,
		"CreatePartitions":            (*repeats).createPartitions,
		"AlterConfigs":                (*repeats).alterConfigs,
		"AlterConfigs a key":          (*repeats).replaceKeyTwice,
		"IncrementalAlterConfigs":     (*repeats).incrementalAlterConfigs,
		"Incremental a key":           (*repeats).alterKeyTwice,
		"DeleteRecords":               (*repeats).deleteRecords,
		"DeleteGroups":                (*repeats).deleteGroups,
		"ListOffsets":                 (*repeats).listOffsets,
	} {
		t.Run(name, func(t *testing.T) {
			twice, once := uniqueName(t), uniqueName(t)
			answersOf := func(bootstrap string) []string {
				r := &repeats{t: t, bootstrap: bootstrap, admin: kafkatest.NewClient(t, bootstrap), twice: twice, once: once}
				if bootstrap == theirs && name == "AlterConfigs" {
					r.incrementalAlterConfigs() // Kafka never answers the older request
				} else {
					ask(r)
				}
				slices.Sort(r.answers)
				return r.answers
			}
			if got, want := answersOf(own), answersOf(theirs); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("got %q, and from Kafka %q", got, want)
			}
		})
	}
}

// repeats collects one server's answers.
type repeats struct {
	t           *testing.T
	bootstrap   string
	admin       *kafkatest.Client
	twice, once string
	answers     []string
}

func (r *repeats) names() []string { return []string{r.twice, r.once, r.twice} }

func (r *repeats) note(name string, code int16, details ...any) {
	label := map[string]string{r.twice: "twice", r.once: "once"}[name]
	r.answers = append(r.answers, fmt.Sprint(label, " has code ", code, details))
}

func (r *repeats) prepare() {
	r.admin.CreateTopics(kafkatest.Topic{Name: r.twice}, kafkatest.Topic{Name: r.once})
}

// send goes round the client's routing, which would merge the repeats.
func (r *repeats) send(request kmsg.Request) kmsg.Response {
	response, err := franzClient(r.t, r.bootstrap).SeedBrokers()[0].Request(r.t.Context(), request)
	if err != nil {
		r.t.Fatal(err)
	}
	return response
}

func (r *repeats) create(topics ...kmsg.CreateTopicsRequestTopic) {
	request := &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: int32(patience.Milliseconds())}
	for _, answer := range r.send(request).(*kmsg.CreateTopicsResponse).Topics {
		at := slices.IndexFunc(answer.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool { return c.Name == "retention.ms" })
		if at >= 0 && answer.Configs[at].Source == int8(kmsg.ConfigSourceDynamicTopicConfig) {
			r.note(answer.Topic, answer.ErrorCode, *answer.Configs[at].Value)
		} else {
			r.note(answer.Topic, answer.ErrorCode)
		}
	}
}

func (r *repeats) createTopics() {
	var topics []kmsg.CreateTopicsRequestTopic
	for _, name := range r.names() {
		topics = append(topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
	}
	r.create(topics...)
	r.create(topics[0])
}

func (r *repeats) createWithKeyTwice() {
	r.create(kmsg.CreateTopicsRequestTopic{
		Topic: r.once, NumPartitions: 1, ReplicationFactor: 1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms", Value: new("1000")}, {Name: "retention.ms", Value: new("2000")}},
	})
}

func (r *repeats) id(name string) [16]byte {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}
	return r.send(request).(*kmsg.MetadataResponse).Topics[0].TopicID
}

// delete asks once more for the repeated topic, to see whether it was still there.
func (r *repeats) delete(topics ...kmsg.DeleteTopicsRequestTopic) {
	names := map[[16]byte]string{r.id(r.twice): r.twice, r.id(r.once): r.once}
	for _, topics := range [][]kmsg.DeleteTopicsRequestTopic{topics, {{Topic: &r.twice}}} {
		request := &kmsg.DeleteTopicsRequest{Topics: topics, TimeoutMillis: int32(patience.Milliseconds())}
		for _, answer := range r.send(request).(*kmsg.DeleteTopicsResponse).Topics {
			name := names[answer.TopicID]
			if answer.Topic != nil {
				name = *answer.Topic
			}
			r.note(name, answer.ErrorCode, len(topics))
		}
	}
}

func (r *repeats) deleteTopics() {
	r.prepare()
	r.delete([]kmsg.DeleteTopicsRequestTopic{{Topic: &r.twice}, {Topic: &r.once}, {Topic: &r.twice}}...)
}

func (r *repeats) deleteTopicsByID() {
	r.prepare()
	r.delete([]kmsg.DeleteTopicsRequestTopic{{TopicID: r.id(r.twice)}, {TopicID: r.id(r.once)}, {TopicID: r.id(r.twice)}}...)
}

func (r *repeats) deleteTopicsByNameAndID() {
	r.prepare()
	r.delete([]kmsg.DeleteTopicsRequestTopic{{Topic: &r.twice}, {Topic: &r.once}, {TopicID: r.id(r.twice)}}...)
}

func (r *repeats) createPartitions() {
	r.prepare()
	request := &kmsg.CreatePartitionsRequest{TimeoutMillis: int32(patience.Milliseconds())}
	for at, name := range r.names() {
		request.Topics = append(request.Topics, kmsg.CreatePartitionsRequestTopic{Topic: name, Count: int32(2 + at)})
	}
	for _, answer := range r.send(request).(*kmsg.CreatePartitionsResponse).Topics {
		r.note(answer.Topic, answer.ErrorCode)
	}
}

func (r *repeats) replace(names []string, values ...string) {
	r.prepare()
	request := &kmsg.AlterConfigsRequest{}
	for _, name := range names {
		resource := kmsg.AlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}
		for _, value := range values {
			resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: "retention.ms", Value: &value})
		}
		request.Resources = append(request.Resources, resource)
	}
	for _, answer := range r.send(request).(*kmsg.AlterConfigsResponse).Resources {
		r.note(answer.ResourceName, answer.ErrorCode)
	}
	r.note(r.twice, 0, r.admin.Overrides(r.twice))
}

func (r *repeats) alterConfigs()    { r.replace(r.names(), "1000") }
func (r *repeats) replaceKeyTwice() { r.replace([]string{r.twice}, "1000", "2000") }

func (r *repeats) alter(names []string, values ...string) {
	r.prepare()
	request := &kmsg.IncrementalAlterConfigsRequest{}
	for _, name := range names {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}
		for _, value := range values {
			resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "retention.ms", Value: &value})
		}
		request.Resources = append(request.Resources, resource)
	}
	for _, answer := range r.send(request).(*kmsg.IncrementalAlterConfigsResponse).Resources {
		r.note(answer.ResourceName, answer.ErrorCode)
	}
	r.note(r.twice, 0, r.admin.Overrides(r.twice))
}

func (r *repeats) incrementalAlterConfigs() { r.alter(r.names(), "1000") }
func (r *repeats) alterKeyTwice()           { r.alter([]string{r.twice}, "1000", "2000") }

func (r *repeats) deleteRecords() {
	r.prepare()
	r.admin.Produce(r.twice, 0, kafkatest.Record{}, kafkatest.Record{}, kafkatest.Record{})
	request := &kmsg.DeleteRecordsRequest{TimeoutMillis: int32(patience.Milliseconds())}
	for _, offset := range []int64{2, 1} {
		partitions := []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}
		request.Topics = append(request.Topics, kmsg.DeleteRecordsRequestTopic{Topic: r.twice, Partitions: partitions})
	}
	for _, topic := range r.send(request).(*kmsg.DeleteRecordsResponse).Topics {
		for _, answer := range topic.Partitions {
			r.note(topic.Topic, answer.ErrorCode, answer.LowWatermark)
		}
	}
}

func (r *repeats) deleteGroups() {
	r.prepare()
	r.admin.Commit(r.twice, r.once, 0, 0)
	r.admin.Commit(r.once, r.once, 0, 0)
	for _, answer := range r.send(&kmsg.DeleteGroupsRequest{Groups: r.names()}).(*kmsg.DeleteGroupsResponse).Groups {
		r.note(answer.Group, answer.ErrorCode)
	}
}

func (r *repeats) listOffsets() {
	r.prepare()
	request := kmsg.NewPtrListOffsetsRequest()
	for _, name := range r.names() {
		r.admin.Produce(name, 0, kafkatest.Record{})
		partitions := []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}}
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: partitions})
	}
	for _, topic := range r.send(request).(*kmsg.ListOffsetsResponse).Topics {
		for _, answer := range topic.Partitions {
			r.note(topic.Topic, answer.ErrorCode, answer.Offset)
		}
	}
}
