package kafka_test

import (
	"context"
	"fmt"
	"net/netip"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/retaind/retaind/agent/internal/kafka"
)

func TestFailedBrokerMakesTheListPartial(t *testing.T) {
	f := newFake(t)
	admin, elsewhere := f.admin(), 0
	for i := range 20 {
		name := fmt.Sprint("group-", i)
		admin.Commit(name, orders, 0, 0)
		if f.CoordinatorFor(name) != 1 {
			elsewhere++
		}
	}
	f.hangUpOn(kmsg.ListGroups, 1)
	groups, err := f.client(patience).ListGroups(t.Context())
	wantError(t, err, nil, "incomplete", "broker 1")
	if len(groups) != elsewhere {
		t.Errorf("%d groups, want the other brokers' %d", len(groups), elsewhere)
	}
	for _, group := range groups {
		if want := f.CoordinatorFor(group.Name); group.Coordinator != want {
			t.Errorf("%+v, want coordinator %d", group, want)
		}
	}
}

func TestLoadingCoordinatorMakesTheListPartial(t *testing.T) {
	f := newFake(t, kfake.NumBrokers(1))
	answer(f, kmsg.ListGroups, func(r *kmsg.ListGroupsResponse) {
		r.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		r.Groups = []kmsg.ListGroupsResponseGroup{{Group: "billing", ProtocolType: "consumer", GroupState: "Stable", GroupType: "Classic"}}
	})
	groups, err := f.client(patience).ListGroups(t.Context())
	wantError(t, err, nil, "still loading")
	if want := (kafka.Group{Name: "billing", State: "Stable", Type: "classic"}); len(groups) != 1 || groups[0] != want {
		t.Errorf("groups %+v, want %+v", groups, want)
	}
}

// A broker that is down is not in the metadata, so no request to it fails.
func TestAbsentCoordinatorMakesTheListPartial(t *testing.T) {
	for topic, want := range map[string]string{
		"__consumer_offsets": "__consumer_offsets-0: the partition has no leader",
		orders:               `broker 5 is down`,
	} {
		f := newFake(t, kfake.NumBrokers(1))
		address := netip.MustParseAddrPort(f.ListenAddrs()[0])
		answer(f, kmsg.Metadata, func(r *kmsg.MetadataResponse) {
			r.Brokers = []kmsg.MetadataResponseBroker{{Host: address.Addr().String(), Port: int32(address.Port())}}
			r.Topics = []kmsg.MetadataResponseTopic{{Topic: &topic, Partitions: []kmsg.MetadataResponseTopicPartition{{Leader: -1, Replicas: []int32{5}}}}}
		})
		_, err := f.client(patience).ListGroups(t.Context())
		wantError(t, err, nil, want)
	}
}

func TestCommitErrorsStayWithTheirGroup(t *testing.T) {
	f := newFake(t)
	committed := func(code int16) []kmsg.OffsetFetchResponseGroupTopic {
		return []kmsg.OffsetFetchResponseGroupTopic{{Topic: orders, Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{
			{Partition: 0, Offset: -1}, {Partition: 1, Offset: 4, ErrorCode: code},
		}}}
	}
	answer(f, kmsg.OffsetFetch, func(r *kmsg.OffsetFetchResponse) {
		r.Groups = []kmsg.OffsetFetchResponseGroup{
			{Group: "well", Topics: committed(0)},
			{Group: "half", Topics: committed(kerr.TopicAuthorizationFailed.Code)},
			{Group: "secret", ErrorCode: kerr.GroupAuthorizationFailed.Code},
			{Group: "moved", ErrorCode: kerr.NotCoordinator.Code},
		}
	})
	got := f.client(patience).Commits(t.Context(), []kafka.Group{{Name: "well"}, {Name: "half"}, {Name: "secret"}, {Name: "moved"}})
	if well := got["well"]; well.Err != nil || len(well.Offsets) != 2 || well.Offsets[orders0] != -1 {
		t.Errorf("commits %v, want -1 and 4", well)
	}
	wantError(t, got["half"].Err, kafka.ErrDenied, `Describe on Topic "orders"`)
	wantError(t, got["secret"].Err, kafka.ErrDenied, `Describe on Group "secret"`)
	wantError(t, got["moved"].Err, nil, "moved to another coordinator")
}

func TestHungOldCoordinatorCostsOneTimeout(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.NumBrokers(1), kfake.MaxVersions(kversion.V2_3_0()))
	requests := f.count(kmsg.OffsetFetch)
	f.hangOnce(kmsg.OffsetFetch)
	got := f.client(shortTimeout).Commits(t.Context(), []kafka.Group{{Name: "a"}, {Name: "b"}})
	wantError(t, got["a"].Err, context.DeadlineExceeded)
	wantError(t, got["b"].Err, context.DeadlineExceeded)
	if n := requests.Load(); n != 1 {
		t.Errorf("%d requests, want 1", n)
	}
}

func TestCheckClusterDescribe(t *testing.T) {
	for name, test := range map[string]struct {
		versions *kversion.Versions
		code     int16
		dirs     int
		granted  bool
	}{
		"granted":     {kversion.V4_4_0(), 0, 1, true},
		"refused":     {kversion.V4_4_0(), kerr.ClusterAuthorizationFailed.Code, 0, false},
		"old granted": {kversion.V2_8_0(), 0, 1, true},
		"old refused": {kversion.V2_8_0(), 0, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, kfake.MaxVersions(test.versions))
			answer(f, kmsg.DescribeLogDirs, func(r *kmsg.DescribeLogDirsResponse) {
				r.ErrorCode, r.Dirs = test.code, make([]kmsg.DescribeLogDirsResponseDir, test.dirs)
			})
			if err := f.client(patience).CheckClusterDescribe(t.Context(), 0); test.granted {
				wantNoError(t, err)
			} else {
				wantError(t, err, kafka.ErrDenied, "Describe on Cluster")
			}
		})
	}
}
