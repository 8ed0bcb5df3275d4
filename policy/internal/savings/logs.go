package savings

import (
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// This file has all that the package asks of a partition's log.

// nextMs is the timestamp of the reader's next record, or else of the oldest.
func nextMs(reader *readers.Reader) int64 {
	if timestampMs, ok := reader.Place.NextTimestampMs.Get(); ok && timestampMs >= 0 {
		return timestampMs
	}
	return oldestMs(reader)
}

func oldestMs(reader *readers.Reader) int64 {
	if bounded, isBounded := reader.Timeline.(*scene.Bounded); isBounded {
		return bounded.OldestMs().Or(bounded.AtMs)
	}
	replica := reader.Replica
	timestampMs := replica.Segments[0].LargestTimestampMs
	if len(replica.Segments) == 1 {
		return replica.ActiveFirstTimestampMs.Or(timestampMs)
	}
	return timestampMs
}

// newestMs is that of the last record, if the log still has it.
func newestMs(reader *readers.Reader, otherwiseMs int64) int64 {
	if reader.Replica == nil {
		return otherwiseMs
	}
	if active := reader.Replica.Segments[len(reader.Replica.Segments)-1]; active.SizeBytes > 0 {
		return active.LargestTimestampMs
	}
	return otherwiseMs
}

// seenLog is one partition as this agent sees it.
type seenLog struct {
	// Forecast is under the baseline.
	forecast.Forecast
	partition model.Partition
	replica   *scene.Replica
}

func seenLogs(t *hold.Status) (logs []seenLog) {
	for _, id := range slices.Sorted(maps.Keys(t.Replicas)) {
		partition, _ := t.Partition(id)
		logs = append(logs, seenLog{t.Replicas[id].Likely(t.Baseline.Limits()), partition, t.Replicas[id]})
	}
	return logs
}

// savedBy returns what the limits would delete now and the baseline would not, for each replica. The others are taken to be like this one.
func (l *seenLog) savedBy(limits retention.Limits) []report.DiskSaving {
	s := l.replica.Owner.Scene
	bytes := retention.SumBytes(l.replica.TakenBy(limits)) - retention.SumBytes(l.replica.TakenBy(l.Limits))
	own := report.DiskSaving{BrokerID: int32(s.BrokerID.Or(-1)), Path: diskOf(s, l.replica.Dir), Bytes: bytes}
	saved := []report.DiskSaving{own}
	for _, id := range l.partition.Replicas {
		if id != own.BrokerID {
			saved = append(saved, report.DiskSaving{BrokerID: id, Bytes: bytes})
		}
	}
	return saved
}

// diskOf names a filesystem as the report does, by its first log dir.
func diskOf(s *scene.Scene, dir *model.LogDir) string {
	for index := range s.LogDirs {
		if first := &s.LogDirs[index]; dir.Filesystem.ID != "" && first.Filesystem.ID == dir.Filesystem.ID {
			return first.Path
		}
	}
	return dir.Path
}
