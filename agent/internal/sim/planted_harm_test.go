package sim

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func TestPlantedHarmIsCaught(t *testing.T) {
	hidesMembers := inKafka(func(api kafka.API) kafka.API { return hidesMembers{api} })
	wantCaught(t, []plantedBug{
		{"a release deletes more than the twin", inKafka(func(api kafka.API) kafka.API { return releasesTooFar{api} }), NoHarm, "under [60000 ", 3},
		{"a risen default goes unseen", inKafka(func(api kafka.API) kafka.API { return missesRisenDefaults{api} }), NoHarm, "which its twin keeps", 8881},
		{"an operator's ceiling is put back", inKafka(func(api kafka.API) kafka.API { return missesConfirmations{api} }), NoHarm, "twin keeps under [7200000 ", 42},
		{"a hold fills its agent's disk", inScan(func(dir *model.LogDir) { dir.Filesystem.FreeBytes = units.Known[int64](roomyBytes) }), NoHarm, "under live agents", 15},
		{"a hold fills a disk that has no agent", inKafka(func(api kafka.API) kafka.API { return roomyElsewhere{api} }), NoHarm, "under live agents", 40},
		{"a hold counts on agents that die", inScan(looksRoomyUntilNearlyFull), NoHarm, "with every agent dead", 121},
		{"a release does not wait for a bystander", inKafka(func(api kafka.API) kafka.API { return hidesBystanders{api} }), WarnsFirst, "without waiting for side-", 52},
		{"a bystander gets no incident", Sabotage{Report: withoutWarnings}, WarnsFirst, "no incident first", 8},
		{"an uncommitted reader gets no hold", hidesMembers, NoLoss, "the uncommitted audit-", 128},
		{"an uncommitted reader's data is reclaimed", hidesMembers, ReclaimsRead, "costs the uncommitted", 107},
		{"a hold is shed for a burst", Sabotage{Scanner: func(scanner observe.Scanner) observe.Scanner {
			return editedScan{scanner, echoes{}.prolongBursts}
		}}, NoLoss, "no disk is in danger", 22},
	})
}

// missesRisenDefaults never shows more than the highest default that a cluster starts with.
type missesRisenDefaults struct{ kafka.API }

func (m missesRisenDefaults) BrokerConfig(ctx context.Context, brokerID int32, keys []string) kafka.Config {
	config := m.API.BrokerConfig(ctx, brokerID, keys)
	retentionMs, err := strconv.ParseInt(config.Values["log.retention.ms"].Value, 10, 64)
	if err == nil {
		config.Values["log.retention.ms"] = number(min(retentionMs, minutesMs(24)), kafka.SourceBroker)
	}
	return config
}

// missesConfirmations leaves every release unfinished for the agents, so a hold's values stay theirs.
type missesConfirmations struct{ kafka.API }

func (m missesConfirmations) Read(ctx context.Context, topic string, from int64, visit func(kafka.Record)) (int64, error) {
	return m.API.Read(ctx, topic, from, func(record kafka.Record) {
		if !strings.HasPrefix(string(record.Key), "confirmed/") {
			visit(record)
		}
	})
}

type roomyElsewhere struct{ kafka.API }

func (r roomyElsewhere) LogDirsOf(ctx context.Context, brokerIDs []int32, partitions []model.TopicPartition) map[int32]kafka.Disks {
	all := r.API.LogDirsOf(ctx, brokerIDs, partitions)
	for _, disks := range all {
		for index := range disks.Dirs {
			disks.Dirs[index].TotalBytes, disks.Dirs[index].FreeBytes = units.Known[int64](roomyBytes), units.Known[int64](roomyBytes)
		}
	}
	return all
}

// looksRoomyUntilNearlyFull takes holds to their ceiling, and leaves it to live agents to shed them.
func looksRoomyUntilNearlyFull(dir *model.LogDir) {
	if 2*dir.Filesystem.FreeBytes.Or(0) > dir.Filesystem.UsedBytes.Or(0) {
		dir.Filesystem.FreeBytes = units.Known[int64](roomyBytes)
	}
}

type hidesBystanders struct{ kafka.API }

func (h hidesBystanders) ListGroups(ctx context.Context) ([]kafka.Group, error) {
	groups, err := h.API.ListGroups(ctx)
	return slices.DeleteFunc(groups, func(group kafka.Group) bool { return strings.HasPrefix(group.Name, "side-") }), err
}

func withoutWarnings(status report.Report) report.Report {
	status.Incidents = slices.DeleteFunc(slices.Clone(status.Incidents), func(incident report.Incident) bool {
		return incident.Kind == report.IncidentAtRisk
	})
	return status
}

type hidesMembers struct{ kafka.API }

func (h hidesMembers) Members(ctx context.Context, groups []kafka.Group) map[string]kafka.Membership {
	members := h.API.Members(ctx, groups)
	for name := range members {
		members[name] = kafka.Membership{Settled: true}
	}
	return members
}

// echo follows one replica. After a burst, the next looks find it going on at a pace that fills the disk.
type echo struct {
	sizeBytes, grownBytes  int64
	burstBytes, addedBytes int64
	looksLeft              int
}

type echoes map[model.TopicPartition]echo

func (e echoes) prolongBursts(dir *model.LogDir) {
	const burstFactor, echoLooks = 4, 4
	for _, replica := range dir.Replicas {
		last := e[replica.TopicPartition]
		next := echo{}
		for _, segment := range replica.Segments {
			next.sizeBytes += segment.SizeBytes
		}
		next.grownBytes = next.sizeBytes - last.sizeBytes
		switch {
		case last.looksLeft > 0:
			next.burstBytes, next.addedBytes, next.looksLeft = last.burstBytes, last.addedBytes+last.burstBytes, last.looksLeft-1
		case last.grownBytes > 0 && next.grownBytes > burstFactor*last.grownBytes:
			next.burstBytes, next.looksLeft = dir.Filesystem.FreeBytes.Or(0)/echoLooks, echoLooks
		}
		e[replica.TopicPartition] = next
		replica.Segments[len(replica.Segments)-1].SizeBytes += next.addedBytes
		dir.Filesystem.FreeBytes = units.Known(max(1, dir.Filesystem.FreeBytes.Or(0)-next.addedBytes))
	}
}
