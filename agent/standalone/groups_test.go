package standalone

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// team is the members of one group, and who among them owns what.
type team struct {
	*node
	options []kgo.Opt

	mu     sync.Mutex
	owners map[int32]string
	read   int
}

func (g *team) join(name string, options ...kgo.Opt) *kgo.Client {
	assigned := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, partition := range partitions["t"] {
			if other := g.owners[partition]; other != "" {
				g.t.Errorf("%s got partition %d, which %s still has", name, partition, other)
			}
			g.owners[partition] = name
		}
	}
	revoked := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, partition := range partitions["t"] {
			delete(g.owners, partition)
		}
	}
	client := g.client(slices.Concat(g.options, options, []kgo.Opt{
		kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.HeartbeatInterval(20 * time.Millisecond), kgo.FetchMaxWait(20 * time.Millisecond),
		kgo.OnPartitionsAssigned(assigned), kgo.OnPartitionsRevoked(revoked), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
	})...)
	go g.consume(client)
	return client
}

func (g *team) consume(client *kgo.Client) {
	for {
		fetches := client.PollFetches(context.Background())
		if err := client.CommitUncommittedOffsets(context.Background()); err != nil && fetches.NumRecords() > 0 {
			g.t.Error(err)
		}
		g.mu.Lock()
		g.read += fetches.NumRecords()
		g.mu.Unlock()
		if client.AllowRebalance(); fetches.IsClientClosed() {
			return
		}
	}
}

// awaitShares waits for the members to own these numbers of partitions, and then has them read one record from each.
func (g *team) awaitShares(want ...int) {
	g.t.Helper()
	kafkatest.Eventually(g.t, patience, func() error {
		described := ask[*kmsg.DescribeGroupsResponse](g.node, &kmsg.DescribeGroupsRequest{Groups: []string{"g"}}).Groups[0]
		g.mu.Lock()
		defer g.mu.Unlock()
		shares := map[string]int{}
		for _, owner := range g.owners {
			shares[owner]++
		}
		got := slices.Sorted(maps.Values(shares))
		if got = append(make([]int, max(0, len(described.Members)-len(got))), got...); described.State != "Stable" || !slices.Equal(got, want) {
			return fmt.Errorf("the group is %s with shares %v, want %v", described.State, got, want)
		}
		return nil
	})
	var written int64
	for partition := range int32(3) {
		written += g.admin.Produce("t", partition, kafkatest.Record{})
	}
	kafkatest.Eventually(g.t, patience, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if int64(g.read) != written {
			return fmt.Errorf("%d records were read of %d", g.read, written)
		}
		return nil
	})
}

func newTeam(t *testing.T, options ...kgo.Opt) *team {
	g := &team{node: startNode(t), options: options, owners: map[int32]string{}}
	g.topic("t", 3)
	return g
}

func TestRebalancesWithFewerAndMoreMembersThanPartitions(t *testing.T) {
	t.Parallel()
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			t.Parallel()
			g := newTeam(t, kgo.Balancers(balancer))
			members := []*kgo.Client{g.join("a")}
			g.awaitShares(3)
			members = append(members, g.join("b"))
			g.awaitShares(1, 2)
			members = append(members, g.join("c"), g.join("d"))
			g.join("e")
			g.awaitShares(0, 0, 1, 1, 1)
			for _, member := range members {
				member.Close()
			}
			g.awaitShares(3)
		})
	}
}

func TestStaticMemberComesBackToItsGeneration(t *testing.T) {
	t.Parallel()
	g := newTeam(t, kgo.Balancers(kgo.RangeBalancer()))
	leader := g.join("a", kgo.InstanceID("a"))
	g.awaitShares(3)
	other := g.join("b", kgo.InstanceID("b"))
	g.awaitShares(1, 2)
	_, before := other.GroupMetadata()
	leader.Close()
	g.join("a", kgo.InstanceID("a"))
	g.awaitShares(1, 2)
	if _, after := other.GroupMetadata(); after != before {
		t.Errorf("the generation went from %d to %d", before, after)
	}
}

func TestCommitsAreCompactedAndOutlastARestart(t *testing.T) {
	t.Parallel()
	const partitions, rounds = 40, 30
	// One request's commits need several of these segments.
	n := startNode(t, "offsets.topic.segment.bytes=1024", "log.cleaner.backoff.ms=10")
	n.topic("t", partitions)
	for round := range int64(rounds) {
		request := &kmsg.OffsetCommitRequest{Version: 8, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "t"}}}
		for partition := range int32(partitions) {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: round})
		}
		wantCode(t, "commit", ask[*kmsg.OffsetCommitResponse](n, request).Topics[0].Partitions[0].ErrorCode, nil)
	}
	kafkatest.Eventually(t, patience, func() error {
		dir := ask[*kmsg.DescribeLogDirsResponse](n, &kmsg.DescribeLogDirsRequest{}).Dirs[0]
		if topic := dir.Topics[0]; topic.Partitions[0].Size > 15_000 {
			return fmt.Errorf("%s still has %d bytes", topic.Topic, topic.Partitions[0].Size)
		}
		return nil
	})
	n.restart()
	for partition := range int32(partitions) {
		if got := n.admin.Committed("g", "t", partition); got != rounds-1 {
			t.Errorf("partition %d: the commit is %d", partition, got)
		}
	}
}

// Nothing notices that a waiting client has gone, so only this limit frees its connection.
func TestJoinWaitsNoLongerThanTheIdleLimit(t *testing.T) {
	const hourMs = 3_600_000
	n := startNode(t, "connections.max.idle.ms=2000", "group.initial.rebalance.delay.ms=3600000")
	request := &kmsg.JoinGroupRequest{
		Version: 3, Group: "g", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: hourMs,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
	}
	wantCode(t, "join", ask[*kmsg.JoinGroupResponse](n, request).ErrorCode, kerr.NotCoordinator)
}
