package sim

import (
	"context"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Scan makes a process its host's observe.Scanner.
func (p *process) Scan(_ context.Context, positions map[model.TopicPartition][]int64) []model.LogDir {
	err := p.request("its scan", false)
	dirs := make([]model.LogDir, len(p.host.dirs))
	for index, dir := range p.host.dirs {
		scanned := &dirs[index]
		if scanned.Path = dir.path; err != nil {
			scanned.Problem = err.Error()
			continue
		}
		scanned.Filesystem = model.Filesystem{ID: dir.disk.name, UsedBytes: units.Known(dir.disk.usedBytes), FreeBytes: units.Known(dir.disk.freeBytes())}
		for r := range p.world.replicas {
			if r.dir == dir {
				scanned.Replicas = append(scanned.Replicas, r.scan(positions[r.partition.key()]))
			}
		}
	}
	return dirs
}

func (r *replica) scan(offsets []int64) model.Replica {
	records := r.partition.records[:r.end]
	scanned := model.Replica{
		TopicPartition: r.partition.key(), TopicID: r.partition.topic.id(),
		Segments: slices.Clone(r.segments), EndOffset: r.end, DeletedBytes: r.deletedBytes,
	}
	if active := r.segments[len(r.segments)-1]; active.SizeBytes > 0 {
		scanned.ActiveFirstTimestampMs = units.Known(records[active.BaseOffset].timestampMs)
	}
	slices.Sort(offsets)
	for _, offset := range slices.Compact(offsets) {
		place := model.Place{Offset: offset, NextOffset: min(max(offset, r.segments[0].BaseOffset), r.end)}
		for _, unread := range records[place.NextOffset:] {
			place.UnreadBytes += unread.bytes
		}
		if place.NextOffset < r.end {
			place.NextTimestampMs = units.Known(records[place.NextOffset].timestampMs)
		}
		scanned.Places = append(scanned.Places, place)
	}
	return scanned
}
