//go:build linux || darwin

package rescue

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

var orders = []string{"orders"}

// ordersRig has orders-0 with one expired segment, three young ones and the active one.
func ordersRig(t *testing.T, settings ...string) *rig {
	r := newRig(t)
	r.voters(1)
	r.topic("orders", settings...)
	r.partition("orders", []byte("key"), yesterday, now, now, now, now)
	return r
}

func TestEachFlagOpensOneMoreClass(t *testing.T) {
	r := ordersRig(t)
	r.commit("billing", "orders", 25, 0)
	r.commit("audit", "orders", 50, 0)
	r.write(fileName("orders-0", 0, ".log.deleted"), []byte("x"))
	r.write("gone-0."+hexID+"-stray/partition.metadata", []byte("x"))
	r.write("mine-0.old-delete/notes", []byte("x"))
	const marked, expired, read = "orders-0 marked_deleted 0", "orders-0 expired 10", "orders-0 read 20"

	wantText(t, r.takes(Request{}, marked, expired), "--strays takes it")
	r.takes(Request{FreeBytes: 1}, marked)
	r.takes(Request{AcceptLoss: true}, marked, expired)
	r.takes(Request{Strays: true}, marked, "gone-0."+hexID+"-stray stray 0", expired)
	if report := r.takes(Request{Topics: orders}, marked, expired, read); len(report.Withheld) != 1 || !report.Withheld[0].NeedsAcceptLoss || report.ShortfallBytes == 0 {
		t.Errorf("the shortfall is not explained: %+v", report)
	}
	report := r.takes(Request{Topics: orders, AcceptLoss: true}, marked, expired, read, "orders-0 unread 40")
	if want := (Loss{"billing", model.TopicPartition{Topic: "orders"}, 25, 40}); len(report.Losses) != 1 || report.Losses[0] != want {
		t.Errorf("losses are %+v, want %+v", report.Losses, want)
	}
}

func TestExpiryNeedsProof(t *testing.T) {
	const expired = "orders-0 expired 10"
	for name, test := range map[string]struct {
		change func(*rig)
		want   []string
	}{
		"proven":                {func(*rig) {}, []string{expired}},
		"topic override":        {func(r *rig) { r.set(topicResource, "orders", "retention.ms=-1") }, nil},
		"dynamic default":       {func(r *rig) { r.set(brokerResource, "", "log.retention.ms=864000000") }, nil},
		"this broker's default": {func(r *rig) { r.set(brokerResource, "1", "log.retention.ms=-1") }, nil},
		"another's default":     {func(r *rig) { r.set(brokerResource, "2", "log.retention.ms=-1") }, []string{expired}},
		"size":                  {func(r *rig) { r.set(topicResource, "orders", "retention.bytes=0") }, []string{"orders-0 expired 40"}},
		"no server.properties":  {func(r *rig) { r.server = nil; r.set(topicResource, "orders", "cleanup.policy=delete") }, nil},
		"no metadata log":       {func(r *rig) { r.must(os.RemoveAll(filepath.Join(r.dir, metadataDirName))) }, nil},
		"stale copy":            {func(r *rig) { r.voters(3) }, nil},
		"fresh copy":            {func(r *rig) { r.voters(3); r.metadata(now, 0, nil, []byte{1, 20, 0, 0}) }, []string{expired}},
		"gap in metadata":       {func(r *rig) { r.metadataNext++; r.topic("other") }, nil},
		"damaged metadata":      {func(r *rig) { r.metadataLog[70]++; r.topic("other") }, nil},
		"torn metadata": {func(r *rig) {
			r.write(fileName(metadataDirName, 0, ".log"), append(r.metadataLog, r.metadataLog[:30]...))
		}, []string{expired}},
		"unread":            {func(r *rig) { r.commit("billing", "orders", 5, 0) }, nil},
		"no high watermark": {func(r *rig) { r.write(segment.HighWatermarkFile, nil) }, nil},
		"padded time index": {func(r *rig) { r.write(fileName("orders-0", 10, ".timeindex"), make([]byte, 120)) }, []string{expired}},
		"time index ends early": {func(r *rig) {
			r.write(fileName("orders-0", 10, ".timeindex"), segment.TimeEntry{TimestampMs: 5, Offset: 10}.AppendTo(nil, 10))
		}, []string{expired}},
	} {
		t.Run(name, func(t *testing.T) {
			r := ordersRig(t)
			test.change(r)
			r.takes(Request{}, test.want...)
		})
	}
}

func TestNoFlagTakesWhatIsProtected(t *testing.T) {
	for want, change := range map[string]func(*rig){
		"it is compacted":      func(r *rig) { r.set(topicResource, "orders", "cleanup.policy=compact,delete") },
		"old segment may hold": func(r *rig) { r.set(brokerResource, "", "log.cleanup.policy=compact") },
		"it is tiered":         func(r *rig) { r.set(topicResource, "orders", "remote.storage.enable=true") },
		"it has .swap":         func(r *rig) { r.write(fileName("orders-0", 10, ".index.swap"), nil) },
		"created again": func(r *rig) {
			r.write("orders-0/partition.metadata", segment.FormatPartitionMetadata("AAAAAAAAAAAAAAAAAAAAAQ"))
		},
		"no such topic":         func(r *rig) { r.metadata(now, 0, nil, []byte{1, removeTopicRecord, 0}, []byte("orders          ")) },
		"cleaner has worked on": func(r *rig) { r.server = nil; r.write(segment.CleanerOffsetFile, []byte("0\n1\norders 0 10\n")) },
	} {
		t.Run(want, func(t *testing.T) {
			r := ordersRig(t)
			r.topic("__transaction_state", "cleanup.policy=delete")
			r.partition("__transaction_state", nil, yesterday, yesterday)
			r.write(fileName(metadataDirName, 0, ".log.deleted"), []byte("x"))
			change(r)
			wantText(t, r.takes(Request{Topics: []string{"orders", "__transaction_state"}, AcceptLoss: true, AssumePlain: true}), want)
		})
	}
}

func TestWithoutSettingsATopicMustShowThatItIsPlain(t *testing.T) {
	r := newRig(t)
	r.partition("orders", []byte("key"), now, now)
	r.partition("clicks", nil, now, now)
	r.commit("billing", "orders", 20, 0)
	r.commit("billing", "clicks", 20, 0)
	both := []string{"orders", "clicks"}
	wantText(t, r.takes(Request{Topics: both}, "clicks-0 read 10"), "it may be compacted")
	r.takes(Request{Topics: orders, AssumePlain: true}, "orders-0 read 10")

	r = newRig(t, "remote.log.storage.system.enable=true")
	r.partition("orders", nil, now, now)
	wantText(t, r.takes(Request{Topics: orders, AcceptLoss: true}), "it may be tiered")
}

func TestWhatCountsAsRead(t *testing.T) {
	const transactional, control = 0x10, 0x30
	marker := func(r *rig, kind byte) { r.offsetsRecord(control, []byte{0, 0, 0, kind}, make([]byte, 6)) }
	for name, test := range map[string]struct {
		change func(*rig)
		want   []string
	}{
		"rewound":      {func(r *rig) { r.commit("billing", "orders", 10, 0) }, []string{"orders-0 read 10"}},
		"committed":    {func(r *rig) { r.commit("billing", "orders", 40, transactional); marker(r, 1) }, []string{"orders-0 read 40"}},
		"aborted":      {func(r *rig) { r.commit("billing", "orders", 40, transactional); marker(r, 0) }, []string{"orders-0 read 20"}},
		"open":         {func(r *rig) { r.commit("billing", "orders", 40, transactional) }, []string{"orders-0 read 20"}},
		"ignored":      {func(r *rig) { r.commit("ignored", "orders", 0, 0) }, []string{"orders-0 read 20"}},
		"past the end": {func(r *rig) { r.commit("audit", "orders", 51, 0) }, nil},
		"damaged": {func(r *rig) {
			r.commit("audit", "orders", 0, 0)
			r.commitsLog[len(r.commitsLog)-9]++
			r.commit("x", "y", 0, 0)
		}, nil},
		"partly visible": {func(r *rig) { r.write(fileName(offsetsTopic+"-2", 0, ".log"), nil) }, nil},
		"share groups":   {func(r *rig) { r.topic(shareStateTopic) }, nil},
		"ledger unseen":  {func(r *rig) { r.topic(ledgerTopic) }, nil},
		"no reader":      {func(r *rig) { r.commitsLog = nil; r.commit("billing", "other", 1, 0) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := ordersRig(t, "retention.ms=-1")
			r.commit("billing", "orders", 20, 0)
			test.change(r)
			r.takes(Request{Topics: orders, Rules: model.Rules{IgnoreGroups: []string{"ignored"}}}, test.want...)
		})
	}
}

func TestTheClusterOverrulesTheDisk(t *testing.T) {
	r := ordersRig(t)
	r.commit("billing", "orders", 0, 0)
	cluster := model.Snapshot{
		Brokers: []int32{2}, GroupsListed: true,
		Topics: map[string]model.Topic{"orders": {Settings: retention.Settings{Delete: true, RetentionMs: retention.Limit{Value: -1}, RetentionBytes: retention.Limit{Value: 0}}}},
		Groups: []model.Group{{Name: "billing", Commits: map[model.TopicPartition]int64{{Topic: "orders"}: 900}}},
	}
	request := Request{FreeBytes: everything, Topics: orders, Cluster: func(context.Context, []string) (model.Snapshot, error) { return cluster, nil }}
	r.takes(request) // the commit is past the end
	topic := cluster.Topics["orders"]
	topic.Partitions = []model.Partition{{Replicas: []int32{1, 2}, HighWatermark: 900}}
	cluster.Topics["orders"] = topic
	// The size limit is only the other broker's default.
	r.takes(request, "orders-0 read 40")
	cluster.Pins = []model.Pin{{Name: "backfill", Topic: "orders", Until: now, From: map[int32]int64{0: 12}}}
	r.takes(request, "orders-0 read 10")
	cluster.GroupsListed = false
	r.takes(request)
	cluster.Brokers = []int32{1, 2}
	_, err := r.run(request, nil)
	wantText(t, err, "broker 1 is running")
}

func TestHardLinkedSegmentsGainNothing(t *testing.T) {
	r := ordersRig(t)
	r.must(os.Link(filepath.Join(r.dir, fileName("orders-0", 0, ".log")), filepath.Join(r.kept, "backup")))
	r.takes(Request{})
}

func TestLossIsAcceptedOnlyForTheTopicsNamed(t *testing.T) {
	r := ordersRig(t)
	r.topic("clicks")
	r.partition("clicks", nil, now, now)
	r.commit("billing", "orders", 5, 0)
	r.takes(Request{AcceptLoss: true}, "orders-0 expired_unread 10")
	report := r.takes(Request{Topics: []string{"clicks"}, AcceptLoss: true}, "clicks-0 unproven 10")
	if len(report.Withheld) != 1 || !report.Withheld[0].NeedsTopic {
		t.Errorf("the shortfall is not explained: %+v", report.Withheld)
	}
}

func TestItWarnsOfUnreadSegmentsThatTheRestartDeletes(t *testing.T) {
	r := newRig(t)
	r.voters(1)
	r.topic("orders")
	r.partition("orders", nil, yesterday, yesterday, yesterday, now)
	r.commit("billing", "orders", 25, 0)
	wantText(t, r.takes(Request{FreeBytes: 1}, "orders-0 expired 10").BeforeRestart, "a reader still needs")
}

func TestAnOffsetsPartitionWithNoSegmentIsNotSeen(t *testing.T) {
	r := newRig(t, "offsets.topic.num.partitions=2")
	r.partition("orders", nil, now, now)
	r.commit("billing", "orders", 20, 0)
	r.write(offsetsTopic+"-1/partition.metadata", nil)
	wantText(t, r.takes(Request{Topics: orders}).Unknown, "no .log file")
}

func TestALogDirOutOfSightIsReported(t *testing.T) {
	r := ordersRig(t)
	r.server.LogDirs = append(r.server.LogDirs, filepath.Join(r.kept, "unmounted"))
	wantText(t, r.takes(Request{}, "orders-0 expired 10").Unknown, "whether the broker still runs")
}

func TestAStaleSizeLimitIsNotAppliedToLaterWrites(t *testing.T) {
	r := newRig(t)
	r.voters(3)
	r.topic("orders", "retention.ms=-1", "retention.bytes=5000")
	r.partition("orders", nil, yesterday, yesterday, now, now, now)
	r.takes(Request{}, "orders-0 expired 10")
}
