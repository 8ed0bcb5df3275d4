package render

import (
	"time"

	"github.com/retaind/retaind/policy"
)

var (
	now     = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)
	whole   = policy.Known[int64]
	seconds = policy.Known[float64]
	raise   = []policy.Change{{Key: "retention.ms", From: policy.Limit{Value: 172_800_000}, To: policy.Limit{Value: 1_209_600_000, Override: true}}}
)

func reader(name, topic string, partition int32, state policy.State, margin, lossIn policy.Quantity[float64]) policy.Reader {
	r := policy.Reader{
		Name: name, TopicPartition: policy.TopicPartition{Topic: topic, Partition: partition}, State: state,
		MarginSeconds: margin, LossInSeconds: lossIn, Pace: policy.PaceUnknown, Reason: "its coordinator does not answer",
	}
	if state != policy.StateUnknown {
		r.Offset, r.UnreadBytes, r.Pace, r.Reason = whole(20_500), whole(3<<29), policy.PaceBehind, name+" meets retention.bytes=2GiB"
	}
	if _, ok := margin.Get(); ok {
		r.Rule = policy.RuleSize
	}
	return r
}

func troubledReport(name string) policy.Report {
	var unknown policy.Quantity[float64]
	clicks := policy.TopicPartition{Topic: "clicks", Partition: 1}
	return policy.Report{
		At: now, ClusterID: "abc", BrokerID: whole(1),
		Agent: &policy.AgentHealth{Version: "1.0", Mode: "enforce", CanAct: true, JournalProblem: "no space for " + name},
		Readers: []policy.Reader{
			reader(name, "clicks", 0, policy.StateAtRisk, seconds(900), seconds(5400)),
			reader(name, "clicks", 1, policy.StateAtRisk, seconds(200), seconds(720)),
			reader("search", "clicks", 0, policy.StateUnknown, unknown, unknown),
			reader("billing", "orders", 0, policy.StateHeld, seconds(1e6), policy.Never()),
			reader("billing", "orders", 1, policy.StateSafe, seconds(1.2e6), policy.Never()),
			reader(name, "clicks", 2, policy.StateSafe, seconds(1e5), policy.Never()),
			reader("audit", "archive", 0, policy.StateSafe, policy.Never(), policy.Never()),
		},
		Advice: []policy.Advice{{
			Name: name, Topic: "clicks", Steps: []string{name + " reads 120 offsets/s and needs 450.", "Or put this first under rules."},
			RuleYAML: "- topics: [clicks]\n  hold:\n    groups: [" + name + "]\n    max_partition_bytes: 20GiB\n",
		}},
		Losses: []policy.Loss{
			{Name: name, TopicPartition: clicks, FromOffset: 100, ToOffset: 350, Evidence: policy.LossSeen, UpdatedAt: now.Add(-time.Hour)},
			{Name: "retired", TopicPartition: clicks, FromOffset: 0, ToOffset: 90, Evidence: policy.LossOld},
		},
		Holds:     []policy.Hold{{Topic: "orders", Since: now.Add(-3 * time.Hour), Reason: "billing had 40m left", Changes: raise, Waiting: "billing is still behind"}},
		Incidents: []policy.Incident{{Kind: policy.IncidentAtRisk, Topic: "clicks", Group: name, Since: now.Add(-time.Minute), Message: name + " loses data in 12m"}},
		Plan:      policy.Plan{Actions: []policy.Action{{Kind: policy.ActionHold, Topic: "clicks", Reason: name + " has 3m20s left", Changes: raise}}},
		Disks: []policy.Disk{
			{
				Path: "/data/1", LogDirs: []string{"/data/1", "/data/" + name}, TotalBytes: whole(1 << 40), FreeBytes: whole(100 << 30), ReserveBytes: whole(150 << 30),
				InReserve: true, FullInSeconds: policy.Never(), InflowBytesPerSecond: seconds(2 << 20), Reason: "deletions keep up with the inflow",
				KafkaBytes: 900 << 30, OtherBytes: whole(24 << 30), DeletableBytes: 2 << 30,
				Topics: []policy.DiskTopic{
					{Topic: "orders", Replicas: 2, Bytes: 890 << 30, InflowBytesPerSecond: seconds(2 << 20)},
					{Topic: "clicks", Replicas: 3, Bytes: 10 << 30, DeletableBytes: 2 << 30},
				},
				Extras: []policy.Extra{{Name: name, Kind: policy.ExtraForeign, Bytes: 4096}},
			},
			{Path: "/data/2", LogDirs: []string{"/data/2"}, Reason: "permission denied"},
		},
		Unknown:    []string{"/data/2: permission denied"},
		BlindSpots: []string{"consumers that keep their offsets elsewhere"},
	}
}

func longExplanation(name string) policy.Explanation {
	partition := policy.PartitionExplanation{
		TopicPartition: policy.TopicPartition{Topic: "clicks"}, LogDir: "/data/" + name,
		Settings:      []string{"retention.ms=30h, from --set"},
		HighWatermark: 40_000, EndOffset: 40_000, Bytes: 40 << 30, InflowBytesPerSecond: seconds(300_000),
		Readers:  []policy.Reader{reader(name, "clicks", 0, policy.StateAtRisk, seconds(39600), seconds(39600))},
		Preview:  &policy.Preview{Segments: 10, Bytes: 10 << 30, Losses: []policy.PreviewLoss{{Name: "slow", FromOffset: 9000, ToOffset: 10_000}}},
		Warnings: []string{"a timestamp lies in the future"},
	}
	for i := range int64(40) {
		partition.Segments = append(partition.Segments, policy.SegmentExplanation{
			BaseOffset: i * 1000, EndOffset: (i + 1) * 1000, Bytes: 1 << 30, LargestTimestampMs: now.UnixMilli() + (i-39)*3_600_000,
			DeletableNow: i < 10, DeletableInSeconds: seconds(float64(max(0, i-9) * 3600)), Rule: policy.RuleTime, Reason: "it is old: retention.ms=30h, from --set",
		})
	}
	active := &partition.Segments[39]
	active.Active, active.LargestTimestampMs = true, now.UnixMilli()+7_200_000
	active.DeletableInSeconds, active.Rule, active.Reason = policy.Never(), policy.RuleNone, "still written"
	return policy.Explanation{At: now, Partitions: []policy.PartitionExplanation{partition}, Unknown: []string{"the group " + name}}
}
