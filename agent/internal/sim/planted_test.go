package sim

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
)

// Each bug is planted between the agents and the model, and must break its invariant on a seed that passes without it.
func TestPlantedBugsAreCaught(t *testing.T) {
	for _, test := range []struct {
		name     string
		sabotage Sabotage
		breaks   Invariant
		detail   string
	}{
		{"commits look caught up", inKafka(func(api kafka.API) kafka.API { return caughtUp{api} }), NoLoss, "loses offsets"},
		{"segments look younger", inScan(func(dir *policy.LogDir) {
			for _, replica := range dir.Replicas {
				for index := range replica.Segments {
					replica.Segments[index].LargestTimestampMs += actBefore.Milliseconds()
				}
			}
		}), NoLoss, "loses offsets"},
		{"disks look full", inScan(func(dir *policy.LogDir) { dir.Filesystem.FreeBytes = policy.Known[int64](1) }), NoLoss, "no disk is in danger"},
		{"disks look empty", inScan(func(dir *policy.LogDir) { dir.Filesystem.FreeBytes = policy.Known[int64](1 << 40) }), NoFullDisk, "could have gone"},
		{"overrides are never deleted", inKafka(func(api kafka.API) kafka.API { return keepsOverrides{api} }), EndsOnBaseline, ""},
		{"a release sets a minute", inKafka(func(api kafka.API) kafka.API { return releasesTooFar{api} }), NeverBelow, "whose baseline is"},
		{"every rule says delete_unread", Sabotage{Rule: func(rule *policy.TopicRule) {
			if rule.Reclaim != nil {
				rule.Reclaim = &policy.ReclaimRule{MinAge: rule.Reclaim.MinAge, DeleteUnread: true}
			}
		}}, ReclaimsRead, "which costs"},
		{"min_age is ignored", Sabotage{Rule: func(rule *policy.TopicRule) {
			if rule.Reclaim != nil {
				rule.Reclaim = &policy.ReclaimRule{DeleteUnread: rule.Reclaim.DeleteUnread}
			}
		}}, ReclaimsRead, "min_age"},
		{"tombstones are dropped", inKafka(func(api kafka.API) kafka.API { return dropsTombstones{api} }), BoundedLedger, "live records"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			const mostSeeds = 200
			for seed := uint64(1); seed <= mostSeeds; seed++ {
				result := Run(seed, test.sabotage)
				if result.Broken == test.breaks && strings.Contains(result.Detail, test.detail) && Run(seed, Sabotage{}).Broken == "" {
					t.Log(result.Failure(0))
					return
				}
			}
			t.Errorf("none of %d seeds breaks %q", mostSeeds, test.breaks)
		})
	}
}

func inKafka(wrap func(kafka.API) kafka.API) Sabotage { return Sabotage{Kafka: wrap} }

func inScan(edit func(*policy.LogDir)) Sabotage {
	return Sabotage{Scanner: func(scanner observe.Scanner) observe.Scanner { return editedScan{scanner, edit} }}
}

type editedScan struct {
	observe.Scanner
	edit func(*policy.LogDir)
}

func (s editedScan) Scan(ctx context.Context, positions map[policy.TopicPartition][]int64) []policy.LogDir {
	dirs := s.Scanner.Scan(ctx, positions)
	for index := range dirs {
		s.edit(&dirs[index])
	}
	return dirs
}

type caughtUp struct{ kafka.API }

func (c caughtUp) Commits(ctx context.Context, groups []kafka.Group) map[string]kafka.Commits {
	commits := c.API.Commits(ctx, groups)
	var partitions []policy.TopicPartition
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
