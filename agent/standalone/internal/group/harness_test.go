package group

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/engine"
)

const (
	sessionTimeout   = 10 * time.Second
	rebalanceTimeout = time.Minute
	retention        = time.Hour
	expiryInterval   = time.Minute
)

type memoryStore struct {
	records []engine.KeyValue
	full    bool
	// flushed is how many records would outlive lost power.
	flushed int
}

func (s *memoryStore) Append(records []engine.KeyValue) error {
	if s.full {
		return errors.New("no space left")
	}
	s.records = append(s.records, records...)
	return nil
}

func (s *memoryStore) Flush() error {
	s.flushed = len(s.records)
	return nil
}

func (s *memoryStore) Replay(visit func(engine.KeyValue) error) error {
	for _, record := range s.records {
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}

// world is a coordinator on a fake clock, with one group, "g".
type world struct {
	*testing.T
	*Coordinator
	disk   memoryStore
	topics []string
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, topics: []string{"a", "b"}}
		w.restart()
		defer func() { w.Close() }()
		test(w)
	})
}

func (w *world) restart() {
	if w.Coordinator != nil {
		w.Close()
	}
	settings := Settings{
		MinSessionTimeout: time.Second, MaxSessionTimeout: 24 * time.Hour, CommitRetention: retention, ExpiryInterval: expiryInterval, MaxMetadataBytes: 16,
	}
	exists := func(topic string, _ int32) bool { return slices.Contains(w.topics, topic) }
	var err error
	if w.Coordinator, err = Open(settings, &w.disk, exists, slog.New(slog.DiscardHandler)); err != nil {
		w.Fatal(err)
	}
}

// setFull takes the mutex under which the coordinator's timers write.
func (w *world) setFull(full bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disk.full = full
}

func (w *world) pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (w *world) wantCode(got int16, want *kerr.Error) {
	w.Helper()
	if got != code(want) {
		w.Fatalf("got %v, want %v", kerr.ErrorForCode(got), kerr.ErrorForCode(code(want)))
	}
}

func (w *world) wantState(want state, members int) {
	w.Helper()
	synctest.Wait()
	got := w.Describe(&kmsg.DescribeGroupsRequest{Groups: []string{"g"}}).Groups[0]
	if got.State != string(want) || len(got.Members) != members {
		w.Fatalf("the group is %s with %d members, want %s with %d", got.State, len(got.Members), want, members)
	}
}

func (w *world) wantCommit(topic string, want int64) {
	w.Helper()
	request := &kmsg.OffsetFetchRequest{Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	if got := w.Fetch(request).Topics[0].Partitions[0].Offset; got != want {
		w.Fatalf("the commit for %s is %d, want %d", topic, got, want)
	}
}

// consumer is a client's side of the protocol. Its zero generation is -1, as for one that only commits.
type consumer struct {
	*world
	request    kmsg.JoinGroupRequest
	generation int32
	joins      chan *kmsg.JoinGroupResponse
}

func (w *world) consumer(protocols ...string) *consumer {
	c := &consumer{world: w, generation: -1, joins: make(chan *kmsg.JoinGroupResponse, 2), request: kmsg.JoinGroupRequest{
		Version: 3, Group: "g", ProtocolType: consumerProtocolType,
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
	}}
	if len(protocols) == 0 {
		protocols = []string{"range"}
	}
	for _, name := range protocols {
		c.request.Protocols = append(c.request.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription("a")})
	}
	return c
}

func (w *world) instance(id string, version int16) *consumer {
	c := w.consumer()
	c.request.InstanceID, c.request.Version = &id, version
	return c
}

func subscription(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)
}

func (c *consumer) startJoin() *consumer {
	request := c.request
	go func() { c.joins <- c.Join(c.Context(), Client{ID: "test"}, &request) }()
	synctest.Wait()
	return c
}

func (c *consumer) joined(want *kerr.Error) *kmsg.JoinGroupResponse {
	c.Helper()
	synctest.Wait()
	if len(c.joins) == 0 {
		c.Fatal("the join is still waiting")
	}
	response := <-c.joins
	c.wantCode(response.ErrorCode, want)
	c.request.MemberID, c.generation = response.MemberID, response.Generation
	return response
}

// sync assigns each of the members its own id.
func (c *consumer) sync(members ...*consumer) *kmsg.SyncGroupResponse {
	request := &kmsg.SyncGroupRequest{Group: "g", Generation: c.generation, MemberID: c.request.MemberID, InstanceID: c.request.InstanceID}
	for _, m := range members {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: m.request.MemberID, MemberAssignment: []byte(m.request.MemberID),
		})
	}
	return c.Sync(c.Context(), request)
}

func (c *consumer) heartbeat(want *kerr.Error) {
	c.Helper()
	request := &kmsg.HeartbeatRequest{Group: "g", Generation: c.generation, MemberID: c.request.MemberID, InstanceID: c.request.InstanceID}
	c.wantCode(c.Heartbeat(request).ErrorCode, want)
}

func (c *consumer) leave() {
	c.Helper()
	c.wantCode(c.Leave(&kmsg.LeaveGroupRequest{Group: "g", MemberID: c.request.MemberID}).ErrorCode, nil)
}

func (c *consumer) commitRequest(topic string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Group: "g", Generation: c.generation, MemberID: c.request.MemberID, InstanceID: c.request.InstanceID, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}
}

func (c *consumer) commit(topic string, offset int64, want *kerr.Error) {
	c.Helper()
	c.wantCode(c.Commit(c.commitRequest(topic, offset)).Topics[0].Partitions[0].ErrorCode, want)
}

// settle makes a stable group of new members, led by the first.
func (w *world) settle(members ...*consumer) {
	w.Helper()
	members[0].startJoin().joined(nil)
	for _, m := range slices.Backward(members) {
		m.startJoin()
	}
	for _, m := range members {
		m.joined(nil)
	}
	for _, m := range members {
		if got := m.sync(members...); string(got.MemberAssignment) != m.request.MemberID {
			w.Fatalf("%s was assigned %q (%v)", m.request.MemberID, got.MemberAssignment, kerr.ErrorForCode(got.ErrorCode))
		}
	}
	w.wantState(stable, len(members))
}
