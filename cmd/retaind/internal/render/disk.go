package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const mostDiskRows = 10

var extraMeanings = map[model.ExtraKind]string{
	model.ExtraDeleted:    "deleted: a removed replica, which the broker is about to erase",
	model.ExtraStray:      "stray: a replica that the broker set aside; it gets no retention",
	model.ExtraOrphan:     "orphan: its topic was deleted or moved, and the broker has not set it aside",
	model.ExtraFuture:     "future: a copy on its way from another log dir; its topic counts it too",
	model.ExtraMetadata:   "the KRaft log",
	model.ExtraIndexCache: "indexes of tiered segments",
	model.ExtraForeign:    "not Kafka's: move it out, or the broker will not start again",
}

// Disk shows each filesystem: when it is full, and what uses it.
func (p *Page) Disk(report report.Report) {
	p.source(report)
	p.gap()
	if len(report.Disks) == 0 {
		p.line(yellow, "No disk could be seen.")
	} else {
		p.diskTable(report)
	}
	for _, disk := range report.Disks {
		p.diskDetail(disk)
	}
	p.unknowns(report.Unknown)
}

func (p *Page) diskTable(status report.Report) {
	rows := each(status.Disks, func(disk report.Disk) row { return diskRow(disk, status.IsFilling(disk)) })
	p.table("", []string{"STATE", "DISK", "FULL IN", "FREE", "SIZE", "RESERVE", "INFLOW"}, rows)
}

func diskName(disk report.Disk) string {
	disk.Path = units.Text(disk.Path)
	return disk.Name()
}

func diskRow(disk report.Disk, isFilling bool) row {
	if disk.FreeBytes.IsUnknown() {
		return yellow.row(unknownWord, diskName(disk))
	}
	tone, state := plain, "ok"
	if disk.InReserve {
		tone, state = red, "in reserve"
	} else if isFilling {
		tone, state = red, "filling"
	}
	free := report.FormatSize(disk.FreeBytes)
	if total := disk.TotalBytes.Or(0); total > 0 {
		free += fmt.Sprintf(" (%d%%)", int(100*float64(disk.FreeBytes.Or(0))/float64(total)))
	}
	fullIn := timeTo(disk.FullInSeconds, !disk.InflowBytesPerSecond.IsUnknown())
	return tone.row(state, diskName(disk), fullIn, free,
		report.FormatSize(disk.TotalBytes), report.FormatSize(disk.ReserveBytes), report.FormatInflow(disk.InflowBytesPerSecond))
}

func (p *Page) diskDetail(disk report.Disk) {
	title := diskName(disk)
	if len(disk.LogDirs) > 1 {
		title += " (one filesystem with " + names(disk.LogDirs[1:]) + ")"
	}
	p.heading(bold, title)
	p.detail("", disk.Reason)
	if disk.FreeBytes.IsUnknown() && disk.KafkaBytes == 0 {
		return
	}
	if !disk.Exact {
		p.describedDisk(disk)
		return
	}
	p.diskShares(disk)
	foldedTable(p, []string{"TOPIC", "REPLICAS", "SIZE", "INFLOW", "HELD", "RECLAIMABLE", "DELETABLE NOW"}, disk.Topics, mostDiskRows, diskTopicRow)
	p.growers(disk.Topics)
	foldedTable(p, []string{"STUCK DATA", "REPLICAS", "SIZE", "CAUSE"}, disk.Stuck, mostDiskRows, stuckRow)
	p.extras(disk.Extras)
}

// describedDisk leaves out what only the files would show.
func (p *Page) describedDisk(disk report.Disk) {
	p.gap()
	p.table("  ", nil, []row{
		plain.row("replicas", units.FormatBytes(disk.KafkaBytes), "as the broker tells them"),
		plain.row("  held", units.FormatBytes(disk.HeldBytes), "an estimate of what would go if there were no holds"),
		plain.row("the rest", report.FormatSize(disk.OtherBytes), "indexes, leftovers and other files; `retaind disk` on the broker tells them apart"),
	})
	foldedTable(p, []string{"TOPIC", "REPLICAS", "SIZE", "INFLOW", "HELD"}, disk.Topics, mostDiskRows, func(topic report.DiskTopic) row {
		return plain.row(units.Text(topic.Topic), strconv.Itoa(topic.Replicas), units.FormatBytes(topic.Bytes),
			report.FormatInflow(topic.InflowBytesPerSecond), units.FormatBytes(topic.HeldBytes))
	})
	p.growers(disk.Topics)
}

func (p *Page) diskShares(disk report.Disk) {
	p.gap()
	p.table("  ", nil, []row{
		plain.row("Kafka's", units.FormatBytes(disk.KafkaBytes), ""),
		plain.row("  held", units.FormatBytes(disk.HeldBytes), "would go if there were no holds"),
		plain.row("  reclaimable", units.FormatBytes(disk.ReclaimableBytes), "passed by every reader, where a rule allows reclaim; may overlap with held"),
		plain.row("  deletable now", units.FormatBytes(disk.DeletableBytes), "goes at the broker's next retention check"),
		plain.row("  pending", units.FormatBytes(disk.PendingBytes), "deleted, and not yet unlinked"),
		plain.row("not Kafka's", report.FormatSize(disk.OtherBytes), "other files on this filesystem; no retention frees them"),
	})
}

func diskTopicRow(topic report.DiskTopic) row {
	return plain.row(units.Text(topic.Topic), strconv.Itoa(topic.Replicas), units.FormatBytes(topic.Bytes), report.FormatInflow(topic.InflowBytesPerSecond),
		units.FormatBytes(topic.HeldBytes), units.FormatBytes(topic.ReclaimableBytes), units.FormatBytes(topic.DeletableBytes))
}

func (p *Page) growers(topics []report.DiskTopic) {
	topics = keep(topics, func(topic report.DiskTopic) bool { return topic.GrowthBytesPerSecond.Or(0) >= 1 })
	slices.SortStableFunc(topics, func(a, b report.DiskTopic) int {
		return cmp.Compare(b.GrowthBytesPerSecond.Or(0), a.GrowthBytesPerSecond.Or(0))
	})
	foldedTable(p, []string{"TOP GROWERS", "NET OF DELETIONS"}, topics, mostListed, func(topic report.DiskTopic) row {
		bytesPerHour := int64(topic.GrowthBytesPerSecond.Or(0) * time.Hour.Seconds())
		return plain.row(units.Text(topic.Topic), "+"+units.FormatBytes(bytesPerHour)+"/h")
	})
}

func stuckRow(data report.Stuck) row {
	return yellow.row(units.Text(data.Topic), strconv.Itoa(data.Replicas), units.FormatBytes(data.Bytes), spaced(data.Cause)+": "+data.Reason)
}

func (p *Page) extras(extras []model.Extra) {
	extras = slices.SortedStableFunc(slices.Values(extras), func(a, b model.Extra) int { return cmp.Compare(b.Bytes, a.Bytes) })
	foldedTable(p, []string{"LEFTOVER", "SIZE", "WHAT IT IS"}, keep(extras, isLeftover), mostDiskRows, extraRow)
	if slices.ContainsFunc(extras, isLeftover) {
		p.line(faint, "  retaind never deletes leftovers.")
	}
	foldedTable(p, []string{"OTHER DIRECTORY", "SIZE", "WHAT IT IS"}, slices.DeleteFunc(extras, isLeftover), mostDiskRows, extraRow)
}

func isLeftover(extra model.Extra) bool {
	return extra.Kind == model.ExtraOrphan || extra.Kind == model.ExtraStray || extra.Kind == model.ExtraDeleted
}

func extraRow(extra model.Extra) row {
	return red.when(extra.Kind == model.ExtraForeign).row(units.Text(extra.Name), units.FormatBytes(extra.Bytes), extraMeanings[extra.Kind])
}
