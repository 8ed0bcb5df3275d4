package standalone

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetsTopic = "__consumer_offsets"

func (n *node) alterCommitLog(op kmsg.IncrementalAlterConfigOp, key, value string) (code int16) {
	n.t.Helper()
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: offsetsTopic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Op: op, Name: key, Value: &value}},
	}}}
	return ask[*kmsg.IncrementalAlterConfigsResponse](n, request).Resources[0].ErrorCode
}

func TestNewTopicInheritsNoCommitsThatFailedToGo(t *testing.T) {
	n := startNode(t)
	create := func() int16 {
		request := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}}
		return ask[*kmsg.CreateTopicsResponse](n, request).Topics[0].ErrorCode
	}
	wantCode(t, "create", create(), nil)
	n.admin.Commit("g", "t", 0, 5)

	// This fails the tombstones, as a full disk would.
	wantCode(t, "block", n.alterCommitLog(kmsg.IncrementalAlterConfigOpSet, "max.message.bytes", "0"), nil)
	wantCode(t, "delete", ask[*kmsg.DeleteTopicsResponse](n, &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}}).Topics[0].ErrorCode, nil)
	wantCode(t, "unblock", n.alterCommitLog(kmsg.IncrementalAlterConfigOpDelete, "max.message.bytes", ""), nil)

	wantCode(t, "create again", create(), nil)
	n.restart()
	if got := n.admin.Committed("g", "t", 0); got != -1 {
		t.Errorf("the new topic has the old one's commit, %d", got)
	}
}

func TestCommitLogStaysCompactedOnly(t *testing.T) {
	n := startNode(t)
	wantCode(t, "set", n.alterCommitLog(kmsg.IncrementalAlterConfigOpSet, "cleanup.policy", "delete"), kerr.InvalidConfig)
	wantCode(t, "append", n.alterCommitLog(kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", "delete"), kerr.InvalidConfig)
	wantCode(t, "unset", n.alterCommitLog(kmsg.IncrementalAlterConfigOpDelete, "cleanup.policy", "compact"), kerr.InvalidConfig)
	wantCode(t, "set as it is", n.alterCommitLog(kmsg.IncrementalAlterConfigOpSet, "cleanup.policy", "compact"), nil)

	replace := func(key, value string) int16 {
		request := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: offsetsTopic, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
		}}}
		return ask[*kmsg.AlterConfigsResponse](n, request).Resources[0].ErrorCode
	}
	wantCode(t, "replace without it", replace("segment.ms", "60000"), kerr.InvalidConfig)
	wantCode(t, "replace with it", replace("cleanup.policy", "compact"), nil)
}

func TestStartWarnsOfCommitsPastTheEnd(t *testing.T) {
	n := startNode(t)
	n.topic("t", 1)
	wantCode(t, "produce", ask[*kmsg.ProduceResponse](n, produceRequest("t", batchOf("v"))).Topics[0].Partitions[0].ErrorCode, nil)
	n.admin.Commit("level", "t", 0, 1)
	n.admin.Commit("ahead", "t", 0, 2)

	var logged bytes.Buffer
	n.options.Log = slog.New(slog.NewTextHandler(&logged, nil))
	n.restart()
	if err := n.Close(); err != nil {
		t.Fatal(err)
	}
	if text := logged.String(); !strings.Contains(text, "group=ahead topic=t partition=0 commit=2 end_offset=1") || strings.Contains(text, "group=level") {
		t.Errorf("the log has:\n%s", text)
	}
}
