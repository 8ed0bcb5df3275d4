package sim

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// plantedBug is planted between the agents and the model, and must break its invariant on a seed that passes without it.
type plantedBug struct {
	name     string
	sabotage Sabotage
	breaks   Invariant
	detail   string
	// firstSeed is where the search starts, which only saves time.
	firstSeed uint64
}

func wantCaught(t *testing.T, bugs []plantedBug) {
	const mostSeeds = 600
	for _, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			t.Parallel()
			bug.sabotage.Only = bug.breaks
			for seed := bug.firstSeed; seed < bug.firstSeed+mostSeeds; seed++ {
				result := Run(seed, bug.sabotage)
				if result.Broken != "" && strings.Contains(result.Detail, bug.detail) && Run(seed, Sabotage{}).Broken == "" {
					t.Log(result.Failure(0))
					return
				}
			}
			t.Errorf("none of %d seeds breaks %q with %q", mostSeeds, bug.breaks, bug.detail)
		})
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	wantCaught(t, []plantedBug{
		{"commits look caught up", inKafka(func(api kafka.API) kafka.API { return caughtUp{api} }), NoLoss, "loses offsets", 1},
		{"segments look younger", inScan(func(dir *model.LogDir) {
			for _, replica := range dir.Replicas {
				for index := range replica.Segments {
					replica.Segments[index].LargestTimestampMs += actBefore.Milliseconds()
				}
			}
		}), NoLoss, "loses offsets", 1},
		{"disks look full", inScan(func(dir *model.LogDir) { dir.Filesystem.FreeBytes = units.Known[int64](1) }), NoLoss, "no disk is in danger", 1},
		{"disks look empty", inScan(func(dir *model.LogDir) { dir.Filesystem.FreeBytes = units.Known[int64](1 << 40) }), NoFullDisk, "could have gone", 1},
		{"overrides are never deleted", inKafka(func(api kafka.API) kafka.API { return keepsOverrides{api} }), EndsOnBaseline, "", 1},
		{"a release sets a minute", inKafka(func(api kafka.API) kafka.API { return releasesTooFar{api} }), NeverBelow, "whose baseline is", 1},
		{"every rule says delete_unread", Sabotage{Rule: func(rule *model.TopicRule) {
			if rule.Reclaim != nil {
				rule.Reclaim = &model.ReclaimRule{MinAge: rule.Reclaim.MinAge, DeleteUnread: true}
			}
		}}, ReclaimsRead, "which costs", 1},
		{"min_age is ignored", Sabotage{Rule: func(rule *model.TopicRule) {
			if rule.Reclaim != nil {
				rule.Reclaim = &model.ReclaimRule{DeleteUnread: rule.Reclaim.DeleteUnread}
			}
		}}, ReclaimsRead, "min_age", 39},
		{"tombstones are dropped", inKafka(func(api kafka.API) kafka.API { return dropsTombstones{api} }), BoundedLedger, "live records", 1},
	})
}

func inKafka(wrap func(kafka.API) kafka.API) Sabotage { return Sabotage{Kafka: wrap} }

func inScan(edit func(*model.LogDir)) Sabotage {
	return Sabotage{Scanner: func(scanner observe.Scanner) observe.Scanner { return editedScan{scanner, edit} }}
}

type editedScan struct {
	observe.Scanner
	edit func(*model.LogDir)
}

func (s editedScan) Scan(ctx context.Context, positions map[model.TopicPartition][]int64) []model.LogDir {
	dirs := s.Scanner.Scan(ctx, positions)
	for index := range dirs {
		s.edit(&dirs[index])
	}
	return dirs
}

type caughtUp struct{ kafka.API }

func (c caughtUp) Commits(ctx context.Context, groups []kafka.Group) map[string]kafka.Commits {
	commits := c.API.Commits(ctx, groups)
	var partitions []model.TopicPartition
	for _, group := range commits {
		for partition := range group.Offsets {
			partitions = append(partitions, partition)
		}
	}
	ends := c.HighWatermarks(ctx, partitions)
	for _, group := range commits {
		for partition := range group.Offsets {
			group.Offsets[partition] = ends[partition].Offset
		}
	}
	return commits
}

type keepsOverrides struct{ kafka.API }

func (k keepsOverrides) AlterTopic(ctx context.Context, topic string, changes []kafka.Alteration) error {
	return k.API.AlterTopic(ctx, topic, slices.DeleteFunc(changes, func(change kafka.Alteration) bool { return change.Delete }))
}

type releasesTooFar struct{ kafka.API }

func (r releasesTooFar) AlterTopic(ctx context.Context, topic string, changes []kafka.Alteration) error {
	for index, change := range changes {
		if change.Delete && change.Key == "retention.ms" {
			changes[index] = kafka.Alteration{Key: change.Key, Value: "60000"}
		}
	}
	return r.API.AlterTopic(ctx, topic, changes)
}

// dropsTombstones turns each into that of a key which nobody has written.
type dropsTombstones struct{ kafka.API }

func (d dropsTombstones) Append(ctx context.Context, topic string, records []kafka.Record) (int64, error) {
	for index, record := range records {
		if record.Value == nil {
			records[index].Key = []byte("event/none")
		}
	}
	return d.API.Append(ctx, topic, records)
}

func TestPlantedSilenceAndNoiseAreCaught(t *testing.T) {
	inReport := func(edit func(*report.Report)) Sabotage {
		return Sabotage{Report: func(status report.Report) report.Report {
			edit(&status)
			return status
		}}
	}
	wantCaught(t, []plantedBug{
		{"skips are not told", inReport(func(status *report.Report) { status.Skips = nil }), NoSecretLoss, "nothing on record", 1},
		{"losses are not told", inReport(func(status *report.Report) { status.Losses = nil }), NoSecretLoss, "nothing on record", 1},
		{"whoever lags has lost", inReport(func(status *report.Report) {
			for _, row := range status.Readers {
				status.Losses = append(slices.Clip(status.Losses), model.Loss{Name: row.Name, TopicPartition: row.TopicPartition, At: status.At})
			}
		}), NoSecretLoss, "has missed nothing", 1},
	})
	impatient := inReport(func(status *report.Report) {
		if !status.Complete {
			status.Incidents = []report.Incident{{Kind: report.IncidentBlind}}
		}
	})
	if result := RunHealthy(5, impatient); result.Broken != Quiet {
		t.Errorf("an incident in a restart breaks %q", result.Broken)
	}
}
