package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	p.diskTable(report.Disks)
	for _, disk := range report.Disks {
		p.diskDetail(disk)
	}
	p.unknowns(report.Unknown)
}

func diskState(disk report.Disk) (tone, string) {
	switch {
	case disk.FreeBytes.IsUnknown():
		return yellow, unknownWord
	case disk.InReserve:
		return red, "in reserve"
	}
	return plain, "ok"
}

func (p *Page) diskTable(disks []report.Disk) {
	var rows []row
	for _, disk := range disks {
		tone, state := diskState(disk)
		if disk.FreeBytes.IsUnknown() {
			rows = append(rows, row{tone, []string{state, units.Text(disk.Path)}})
			continue
		}
		free := report.FormatSize(disk.FreeBytes)
		if total := disk.TotalBytes.Or(0); total > 0 {
			free += fmt.Sprintf(" (%d%%)", int(100*float64(disk.FreeBytes.Or(0))/float64(total)))
		}
		fullIn := timeTo(disk.FullInSeconds, !disk.InflowBytesPerSecond.IsUnknown())
		rows = append(rows, row{tone, []string{state, units.Text(disk.Path), fullIn, free, report.FormatSize(disk.TotalBytes), report.FormatSize(disk.ReserveBytes), report.FormatInflow(disk.InflowBytesPerSecond)}})
	}
	p.table("", []string{"STATE", "DISK", "FULL IN", "FREE", "SIZE", "RESERVE", "INFLOW"}, rows)
}

func (p *Page) diskDetail(disk report.Disk) {
	title := units.Text(disk.Path)
	if len(disk.LogDirs) > 1 {
		title += " (one filesystem with " + names(disk.LogDirs[1:]) + ")"
	}
	p.heading(bold, title)
	p.detail("", disk.Reason)
	if disk.FreeBytes.IsUnknown() && disk.KafkaBytes == 0 {
		return
	}
	p.diskShares(disk)
	p.diskTopics(disk.Topics)
	p.growers(disk.Topics)
	p.stuck(disk.Stuck)
	p.extras(disk.Extras)
}

func (p *Page) diskShares(disk report.Disk) {
	share := func(name string, bytes int64, meaning string) row {
		return row{plain, []string{name, units.FormatBytes(bytes), meaning}}
	}
	p.gap()
	p.table("  ", nil, []row{
		share("Kafka's", disk.KafkaBytes, ""),
		share("  held", disk.HeldBytes, "would go if there were no holds"),
		share("  reclaimable", disk.ReclaimableBytes, "passed by every reader, where a rule allows reclaim; may overlap with held"),
		share("  deletable now", disk.DeletableBytes, "goes at the broker's next retention check"),
		share("  pending", disk.PendingBytes, "deleted, and not yet unlinked"),
		{plain, []string{"not Kafka's", report.FormatSize(disk.OtherBytes), "other files on this filesystem; no retention frees them"}},
	})
}

func (p *Page) diskTopics(topics []report.DiskTopic) {
	var rows []row
	for _, topic := range topics {
		rows = append(rows, row{plain, []string{
			units.Text(topic.Topic), strconv.Itoa(topic.Replicas), units.FormatBytes(topic.Bytes), report.FormatInflow(topic.InflowBytesPerSecond),
			units.FormatBytes(topic.HeldBytes), units.FormatBytes(topic.ReclaimableBytes), units.FormatBytes(topic.DeletableBytes),
		}})
	}
	p.foldedTable([]string{"TOPIC", "REPLICAS", "SIZE", "INFLOW", "HELD", "RECLAIMABLE", "DELETABLE NOW"}, rows, mostDiskRows)
}

func (p *Page) growers(topics []report.DiskTopic) {
	topics = keep(topics, func(topic report.DiskTopic) bool { return topic.GrowthBytesPerSecond.Or(0) >= 1 })
	slices.SortStableFunc(topics, func(a, b report.DiskTopic) int {
		return cmp.Compare(b.GrowthBytesPerSecond.Or(0), a.GrowthBytesPerSecond.Or(0))
	})
	var rows []row
	for _, topic := range topics {
		bytesPerHour := int64(topic.GrowthBytesPerSecond.Or(0) * time.Hour.Seconds())
		rows = append(rows, row{plain, []string{units.Text(topic.Topic), "+" + units.FormatBytes(bytesPerHour) + "/h"}})
	}
	p.foldedTable([]string{"TOP GROWERS", "NET OF DELETIONS"}, rows, mostListed)
}

func (p *Page) stuck(stuck []report.Stuck) {
	var rows []row
	for _, data := range stuck {
		rows = append(rows, row{yellow, []string{units.Text(data.Topic), strconv.Itoa(data.Replicas), units.FormatBytes(data.Bytes), spaced(data.Cause) + ": " + data.Reason}})
	}
	p.foldedTable([]string{"STUCK DATA", "REPLICAS", "SIZE", "CAUSE"}, rows, mostDiskRows)
}

func (p *Page) extras(extras []model.Extra) {
	var leftovers, others []row
	for _, extra := range slices.SortedStableFunc(slices.Values(extras), func(a, b model.Extra) int { return cmp.Compare(b.Bytes, a.Bytes) }) {
		cells := []string{units.Text(extra.Name), units.FormatBytes(extra.Bytes), extraMeanings[extra.Kind]}
		switch extra.Kind {
		case model.ExtraOrphan, model.ExtraStray, model.ExtraDeleted:
			leftovers = append(leftovers, row{plain, cells})
		case model.ExtraForeign:
			others = append(others, row{red, cells})
		default:
			others = append(others, row{plain, cells})
		}
	}
	p.foldedTable([]string{"LEFTOVER", "SIZE", "WHAT IT IS"}, leftovers, mostDiskRows)
	if len(leftovers) > 0 {
		p.line(faint, "  retaind never deletes leftovers.")
	}
	p.foldedTable([]string{"OTHER DIRECTORY", "SIZE", "WHAT IT IS"}, others, mostDiskRows)
}

func (p *Page) foldedTable(header []string, rows []row, most int) {
	if len(rows) == 0 {
		return
	}
	shown := p.shown(len(rows), most)
	p.gap()
	p.table("  ", header, rows[:shown])
	p.more(len(rows) - shown)
}

func names(list []string) string {
	texts := make([]string, len(list))
	for i, name := range list {
		texts[i] = units.Text(name)
	}
	return strings.Join(texts, ", ")
}
