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
	lower   = []policy.Change{{Key: "retention.ms", From: raise[0].To, To: raise[0].From}}
)

func backfillPin(name string) policy.Pin {
	return policy.Pin{
		Name: "spark", Topic: "orders", Who: name, Reason: "for " + name, At: now.Add(-time.Hour), Until: now.Add(35 * 24 * time.Hour),
		From: map[int32]int64{1: 3900, 0: 4200}, MaxTimeMs: -1, MaxPartitionBytes: 200 << 30, UntilGroup: name,
	}
}

// logTrims are more than fit, and the last one hurts.
func logTrims(name string) []policy.Trim {
	trims := make([]policy.Trim, 9)
	for i := range trims {
		trims[i] = policy.Trim{TopicPartition: policy.TopicPartition{Topic: "logs", Partition: int32(i)}, ToOffset: 1000, Bytes: 1 << 30}
	}
	trims[8].Losses = []policy.PreviewLoss{{Name: name, FromOffset: 900, ToOffset: 1000}}
	return trims
}

func thirtyAgents(name string) []policy.AgentStatus {
	agents := make([]policy.AgentStatus, 30)
	for i := range agents {
		agents[i] = policy.AgentStatus{BrokerID: int32(i + 1), State: policy.AgentFresh, Version: "1.0", RulesFingerprint: "aaaa", ReportAgeSeconds: seconds(float64(i))}
	}
	agents[0].State, agents[0].ReportAgeSeconds = policy.AgentStale, seconds(600)
	agents[1].Writer, agents[1].RulesFingerprint, agents[1].Version = true, "bbbb", name
	agents[11].State, agents[14].State = policy.AgentBlind, policy.AgentStopped
	agents[29] = policy.AgentStatus{BrokerID: 30, State: policy.AgentNone}
	return agents
}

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
		Agent: &policy.AgentHealth{
			Version: "1.0", Mode: "enforce", CanAct: true, JournalProblem: "no space for " + name, ReloadProblem: "r.yaml:1: bad\nr.yaml:2: " + name,
			Webhooks: []policy.WebhookHealth{{Delivered: 4}, {Waiting: 2, Problem: "connection refused"}},
		},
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
		Holds: []policy.Hold{{
			Topic: "orders", Since: now.Add(-3 * time.Hour), Owner: "broker 1", Reason: "billing had 40m left", Changes: raise, Waiting: "billing is still behind",
			ProtectedUntil: new(now.Add(50 * time.Hour)), LimitedBy: "the space on /data/" + name,
		}},
		Pins:      []policy.Pin{backfillPin(name)},
		Freezes:   []policy.Freeze{{Topic: "-audit", Who: name, Reason: "for " + name, At: now.Add(-time.Hour)}},
		Agents:    thirtyAgents(name),
		Incidents: []policy.Incident{{Kind: policy.IncidentAtRisk, Topic: "clicks", Group: name, Since: now.Add(-time.Minute), Message: name + " loses data in 12m"}},
		Plan: policy.Plan{
			Actions: []policy.Action{
				{Kind: policy.ActionHold, Topic: "clicks", Reason: name + " has 3m20s left", Changes: raise},
				{Kind: policy.ActionShed, Topic: "orders", Reason: "/data/1 would fill", Changes: lower},
				{Kind: policy.ActionReclaim, Topic: "logs", Reason: "/data/1 would fill", Trims: logTrims(name)},
				{Kind: policy.ActionUnpin, Topic: "orders", Reason: "the pin has expired"},
			},
			Topics: []policy.PlannedTopic{
				{Topic: "logs", Rule: 2, Globs: []string{"*"}, Priority: -5},
				{Topic: "clicks", Rule: 1, Globs: []string{"clicks"}, Note: "lowering waits for " + name},
				{Topic: "orders", Globs: []string{"orders", name}, Priority: 10, WorstCase: []policy.DiskBytes{
					{Path: "/data/1", Bytes: whole(2 << 40)}, {Path: "/data/2"}, {Path: "/data/3", Bytes: whole(1 << 30), Fits: true},
				}},
			},
		},
		Disks: []policy.Disk{
			{
				Path: "/data/1", LogDirs: []string{"/data/1", "/data/" + name}, TotalBytes: whole(1 << 40), FreeBytes: whole(100 << 30), ReserveBytes: whole(150 << 30),
				InReserve: true, FullInSeconds: policy.Never(), InflowBytesPerSecond: seconds(2 << 20), Reason: "deletions keep up with the inflow",
				KafkaBytes: 900 << 30, OtherBytes: whole(24 << 30), DeletableBytes: 2 << 30, HeldBytes: 300 << 30, ReclaimableBytes: 5 << 30, PendingBytes: 1 << 30,
				Stuck: []policy.Stuck{{Topic: "clicks", Cause: policy.StuckFutureTimestamp, Replicas: 1, Bytes: 3 << 30, Reason: "a record of " + name + " is dated 2031"}},
				Topics: []policy.DiskTopic{
					{Topic: "orders", Replicas: 2, Bytes: 890 << 30, InflowBytesPerSecond: seconds(2 << 20), GrowthBytesPerSecond: seconds(1 << 10), HeldBytes: 300 << 30},
					{Topic: "clicks", Replicas: 3, Bytes: 10 << 30, GrowthBytesPerSecond: seconds(1 << 20), ReclaimableBytes: 5 << 30, DeletableBytes: 2 << 30},
				},
				Extras: []policy.Extra{{Name: name, Kind: policy.ExtraForeign, Bytes: 4096}, {Name: "old-0", Kind: policy.ExtraOrphan, Bytes: 1 << 30}, {Name: "old-1.ab-stray", Kind: policy.ExtraStray, Bytes: 2 << 30}},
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
