package render

import (
	"fmt"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

var (
	now     = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)
	whole   = units.Known[int64]
	seconds = units.Known[float64]
	raise   = []model.Change{{Key: "retention.ms", From: retention.Limit{Value: 172_800_000}, To: retention.Limit{Value: 1_209_600_000, Override: true}}}
	lower   = []model.Change{{Key: "retention.ms", From: raise[0].To, To: raise[0].From}}
)

func backfillPin(name string) model.Pin {
	return model.Pin{
		Name: "spark", Topic: "orders", Who: name, Reason: "for " + name, At: now.Add(-time.Hour), Until: now.Add(35 * 24 * time.Hour),
		From: map[int32]int64{1: 3900, 0: 4200}, MaxTimeMs: -1, MaxPartitionBytes: 200 << 30, UntilGroup: name,
	}
}

// logTrims are more than fit, and the last one hurts.
func logTrims(name string) []model.Trim {
	trims := make([]model.Trim, 9)
	for i := range trims {
		trims[i] = model.Trim{TopicPartition: model.TopicPartition{Topic: "logs", Partition: int32(i)}, ToOffset: 1000, Bytes: 1 << 30}
	}
	trims[8].Losses = []model.PreviewLoss{{Name: name, FromOffset: 900, ToOffset: 1000}}
	return trims
}

func thirtyAgents(name string) []report.AgentStatus {
	agents := make([]report.AgentStatus, 30)
	for i := range agents {
		agents[i] = report.AgentStatus{BrokerID: int32(i + 1), State: report.AgentFresh, Version: "1.0", RulesFingerprint: "aaaa", ReportAgeSeconds: seconds(float64(i))}
	}
	agents[0].State, agents[0].ReportAgeSeconds = report.AgentStale, seconds(600)
	agents[1].Writer, agents[1].RulesFingerprint, agents[1].Version = true, "bbbb", name
	agents[11].State, agents[14].State = report.AgentBlind, report.AgentStopped
	agents[29] = report.AgentStatus{BrokerID: 30, State: report.AgentNone}
	return agents
}

func reader(name, topic string, partition int32, state report.State, margin, lossIn units.Quantity[float64]) report.Reader {
	r := report.Reader{
		Exact: true,
		Name:  name, TopicPartition: model.TopicPartition{Topic: topic, Partition: partition}, State: state,
		MarginSeconds: margin, LossInSeconds: lossIn, Pace: report.PaceUnknown, Reason: "its coordinator does not answer",
	}
	if state != report.StateUnknown {
		r.Offset, r.UnreadBytes, r.Pace, r.Reason = whole(20_500), whole(3<<29), report.PaceBehind, name+" meets retention.bytes=2GiB"
	}
	if _, ok := margin.Get(); ok {
		r.Rule = retention.RuleSize
	}
	return r
}

func skip(name, topic string, partition int32) model.Loss {
	return model.Loss{
		Name: name, TopicPartition: model.TopicPartition{Topic: topic, Partition: partition}, FromOffset: 350, ToOffset: 900,
		Evidence: model.LossSkipped, At: now.Add(-time.Hour), UpdatedAt: now.Add(-time.Hour), Reason: fmt.Sprintf("rewind %s on %d", name, partition),
	}
}

func troubledReport(name string) report.Report {
	var unknown units.Quantity[float64]
	clicks := model.TopicPartition{Topic: "clicks", Partition: 1}
	return report.Report{
		At: now, ClusterID: "abc", BrokerID: whole(1),
		Agent: &report.AgentHealth{
			Version: "1.0", Mode: "enforce", CanAct: true, JournalProblem: "no space for " + name, ReloadProblem: "r.yaml:1: bad\nr.yaml:2: " + name,
			Webhooks: []report.WebhookHealth{{Delivered: 4}, {Waiting: 2, Problem: "connection refused"}},
		},
		Readers: []report.Reader{
			reader(name, "clicks", 0, report.StateAtRisk, seconds(900), seconds(5400)),
			reader(name, "clicks", 1, report.StateAtRisk, seconds(200), seconds(720)),
			reader("search", "clicks", 0, report.StateUnknown, unknown, unknown),
			reader("billing", "orders", 0, report.StateHeld, seconds(1e6), units.Never()),
			reader("billing", "orders", 1, report.StateSafe, seconds(1.2e6), units.Never()),
			reader(name, "clicks", 2, report.StateSafe, seconds(1e5), units.Never()),
			reader("audit", "archive", 0, report.StateSafe, units.Never(), units.Never()),
		},
		Advice: []report.Advice{{
			Name: name, Topic: "clicks", Steps: []string{name + " reads 120 offsets/s and needs 450.", "Or put this first under rules."},
			RuleYAML: "- topics: [clicks]\n  hold:\n    groups: [" + name + "]\n    max_partition_bytes: 20GiB\n",
		}},
		Losses: []model.Loss{
			{Name: name, TopicPartition: clicks, FromOffset: 100, ToOffset: 350, Evidence: model.LossSeen, At: now.Add(-2 * time.Hour), UpdatedAt: now.Add(-time.Hour)},
			{Name: "retired", TopicPartition: clicks, FromOffset: 0, ToOffset: 90, Evidence: model.LossOld},
		},
		Skips: []model.Loss{skip(name, "clicks", 0), skip(name, "clicks", 1), skip("audit", "archive", 0)},
		Holds: []report.Hold{{
			Topic: "orders", Since: now.Add(-3 * time.Hour), Owner: "broker 1", Reason: "billing had 40m left", Changes: raise, Waiting: "billing is still behind",
			ProtectedUntil: new(now.Add(50 * time.Hour)), LimitedBy: "the space on /data/" + name,
		}},
		Pins:    []model.Pin{backfillPin(name)},
		Freezes: []model.Freeze{{Topic: "-audit", Who: name, Reason: "for " + name, At: now.Add(-time.Hour)}},
		Agents:  thirtyAgents(name),
		Incidents: []report.Incident{
			{Kind: report.IncidentDiskReserve, Path: "/data/1", Severity: report.Warning, Since: now.Add(-time.Hour), Message: "/data/1 is in its reserve"},
			{Kind: report.IncidentAtRisk, Topic: "clicks", Group: name, Severity: report.Critical, Since: now.Add(-time.Minute), Message: name + " loses data in 12m"},
		},
		Plan: report.Plan{
			Actions: []model.Action{
				{Kind: model.ActionHold, Topic: "clicks", Reason: name + " has 3m20s left", Changes: raise},
				{Kind: model.ActionShed, Topic: "orders", Reason: "/data/1 would fill", Changes: lower},
				{Kind: model.ActionReclaim, Topic: "logs", Reason: "/data/1 would fill", Trims: logTrims(name)},
				{Kind: model.ActionUnpin, Topic: "orders", Reason: "the pin has expired"},
			},
			Topics: []report.PlannedTopic{
				{Topic: "logs", Rule: 2, Globs: []string{"*"}, Priority: -5},
				{Topic: "clicks", Rule: 1, Globs: []string{"clicks"}, Note: "lowering waits for " + name},
				{Topic: "orders", Globs: []string{"orders", name}, Priority: 10, WorstCase: []report.DiskBytes{
					{Path: "/data/1", Bytes: whole(2 << 40)}, {Path: "/data/2"}, {Path: "/data/3", Bytes: whole(1 << 30), Fits: true},
				}},
			},
		},
		Disks: []report.Disk{
			{
				Exact: true, Path: "/data/1", LogDirs: []string{"/data/1", "/data/" + name}, TotalBytes: whole(1 << 40), FreeBytes: whole(100 << 30), ReserveBytes: whole(150 << 30),
				InReserve: true, FullInSeconds: units.Never(), InflowBytesPerSecond: seconds(2 << 20), Reason: "deletions keep up with the inflow",
				KafkaBytes: 900 << 30, OtherBytes: whole(24 << 30), DeletableBytes: 2 << 30, HeldBytes: 300 << 30, ReclaimableBytes: 5 << 30, PendingBytes: 1 << 30,
				Stuck: []report.Stuck{{Topic: "clicks", Cause: report.StuckFutureTimestamp, Replicas: 1, Bytes: 3 << 30, Reason: "a record of " + name + " is dated 2031"}},
				Topics: []report.DiskTopic{
					{Topic: "orders", Replicas: 2, Bytes: 890 << 30, InflowBytesPerSecond: seconds(2 << 20), GrowthBytesPerSecond: seconds(1 << 10), HeldBytes: 300 << 30},
					{Topic: "clicks", Replicas: 3, Bytes: 10 << 30, GrowthBytesPerSecond: seconds(1 << 20), ReclaimableBytes: 5 << 30, DeletableBytes: 2 << 30},
				},
				Extras: []model.Extra{{Name: name, Kind: model.ExtraForeign, Bytes: 4096}, {Name: "old-0", Kind: model.ExtraOrphan, Bytes: 1 << 30}, {Name: "old-1.ab-stray", Kind: model.ExtraStray, Bytes: 2 << 30}},
			},
			{Exact: true, Path: "/data/2", LogDirs: []string{"/data/2"}, Reason: "permission denied"},
		},
		Unknown:    []string{"/data/2: permission denied"},
		BlindSpots: []string{"consumers that keep their offsets elsewhere"},
	}
}

func longExplanation(name string) report.Explanation {
	partition := report.PartitionExplanation{
		TopicPartition: model.TopicPartition{Topic: "clicks"}, LogDir: "/data/" + name, Exact: true,
		Settings:      []string{"retention.ms=30h, from --set"},
		HighWatermark: 40_000, EndOffset: 40_000, Bytes: 40 << 30, InflowBytesPerSecond: seconds(300_000),
		Readers:  []report.Reader{reader(name, "clicks", 0, report.StateAtRisk, seconds(39600), seconds(39600))},
		Preview:  &report.Preview{Segments: 10, Bytes: 10 << 30, Losses: []model.PreviewLoss{{Name: "slow", FromOffset: 9000, ToOffset: 10_000}}},
		Warnings: []string{"a timestamp lies in the future"},
	}
	for i := range int64(40) {
		partition.Segments = append(partition.Segments, report.SegmentExplanation{
			BaseOffset: i * 1000, EndOffset: (i + 1) * 1000, Bytes: 1 << 30, LargestTimestampMs: now.UnixMilli() + (i-39)*3_600_000,
			DeletableNow: i < 10, DeletableInSeconds: seconds(float64(max(0, i-9) * 3600)), Rule: retention.RuleTime, Reason: "it is old: retention.ms=30h, from --set",
		})
	}
	active := &partition.Segments[39]
	active.Active, active.LargestTimestampMs = true, now.UnixMilli()+7_200_000
	active.DeletableInSeconds, active.Rule, active.Reason = units.Never(), retention.RuleNone, "still written"
	return report.Explanation{At: now, Partitions: []report.PartitionExplanation{partition}, Unknown: []string{"the group " + name}}
}
