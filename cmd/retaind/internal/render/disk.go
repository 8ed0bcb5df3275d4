package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

const mostDiskRows = 10

var extraMeanings = map[policy.ExtraKind]string{
	policy.ExtraDeleted:    "deleted: a removed replica, which the broker is about to erase",
	policy.ExtraStray:      "stray: a replica that the broker set aside; it gets no retention",
	policy.ExtraOrphan:     "orphan: its topic was deleted or moved, and the broker has not set it aside",
	policy.ExtraFuture:     "future: a copy on its way from another log dir; its topic counts it too",
	policy.ExtraMetadata:   "the KRaft log",
	policy.ExtraIndexCache: "indexes of tiered segments",
	policy.ExtraForeign:    "not Kafka's: move it out, or the broker will not start again",
}

// Disk shows each filesystem: when it is full, and what uses it.
func Disk(report policy.Report, options Options) string {
	p := &page{Options: options}
	p.source(report)
	p.gap()
	p.diskTable(report.Disks)
	for _, disk := range report.Disks {
		p.diskDetail(disk)
	}
	p.unknowns(report.Unknown)
	return p.String()
}

func diskState(disk policy.Disk) (tone, string) {
	switch {
	case disk.FreeBytes.IsUnknown():
		return yellow, unknownWord
	case disk.InReserve:
		return red, "in reserve"
	}
	return plain, "ok"
}

func (p *page) diskTable(disks []policy.Disk) {
	var rows []row
	for _, disk := range disks {
		tone, state := diskState(disk)
		if disk.FreeBytes.IsUnknown() {
			rows = append(rows, row{tone, []string{state, units.Text(disk.Path)}})
			continue
		}
		free := policy.FormatSize(disk.FreeBytes)
		if total := disk.TotalBytes.Or(0); total > 0 {
			free += fmt.Sprintf(" (%d%%)", int(100*float64(disk.FreeBytes.Or(0))/float64(total)))
		}
		fullIn := timeTo(disk.FullInSeconds, !disk.InflowBytesPerSecond.IsUnknown())
		rows = append(rows, row{tone, []string{state, units.Text(disk.Path), fullIn, free, policy.FormatSize(disk.TotalBytes), policy.FormatSize(disk.ReserveBytes), policy.FormatInflow(disk.InflowBytesPerSecond)}})
	}
	p.table("", []string{"STATE", "DISK", "FULL IN", "FREE", "SIZE", "RESERVE", "INFLOW"}, rows)
}

func (p *page) diskDetail(disk policy.Disk) {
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

func (p *page) diskShares(disk policy.Disk) {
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
		{plain, []string{"not Kafka's", policy.FormatSize(disk.OtherBytes), "other files on this filesystem; no retention frees them"}},
	})
}

func (p *page) diskTopics(topics []policy.DiskTopic) {
	var rows []row
	for _, topic := range topics {
		rows = append(rows, row{plain, []string{
			units.Text(topic.Topic), strconv.Itoa(topic.Replicas), units.FormatBytes(topic.Bytes), policy.FormatInflow(topic.InflowBytesPerSecond),
			units.FormatBytes(topic.HeldBytes), units.FormatBytes(topic.ReclaimableBytes), units.FormatBytes(topic.DeletableBytes),
		}})
	}
	p.foldedTable([]string{"TOPIC", "REPLICAS", "SIZE", "INFLOW", "HELD", "RECLAIMABLE", "DELETABLE NOW"}, rows, mostDiskRows)
}

func (p *page) growers(topics []policy.DiskTopic) {
	topics = keep(topics, func(topic policy.DiskTopic) bool { return topic.GrowthBytesPerSecond.Or(0) >= 1 })
	slices.SortStableFunc(topics, func(a, b policy.DiskTopic) int {
		return cmp.Compare(b.GrowthBytesPerSecond.Or(0), a.GrowthBytesPerSecond.Or(0))
	})
	var rows []row
	for _, topic := range topics {
		bytesPerHour := int64(topic.GrowthBytesPerSecond.Or(0) * time.Hour.Seconds())
		rows = append(rows, row{plain, []string{units.Text(topic.Topic), "+" + units.FormatBytes(bytesPerHour) + "/h"}})
	}
	p.foldedTable([]string{"TOP GROWERS", "NET OF DELETIONS"}, rows, mostListed)
}

func (p *page) stuck(stuck []policy.Stuck) {
	var rows []row
	for _, data := range stuck {
		rows = append(rows, row{yellow, []string{units.Text(data.Topic), strconv.Itoa(data.Replicas), units.FormatBytes(data.Bytes), spaced(data.Cause) + ": " + data.Reason}})
	}
	p.foldedTable([]string{"STUCK DATA", "REPLICAS", "SIZE", "CAUSE"}, rows, mostDiskRows)
}

func (p *page) extras(extras []policy.Extra) {
	var leftovers, others []row
	for _, extra := range slices.SortedStableFunc(slices.Values(extras), func(a, b policy.Extra) int { return cmp.Compare(b.Bytes, a.Bytes) }) {
		cells := []string{units.Text(extra.Name), units.FormatBytes(extra.Bytes), extraMeanings[extra.Kind]}
		switch extra.Kind {
		case policy.ExtraOrphan, policy.ExtraStray, policy.ExtraDeleted:
			leftovers = append(leftovers, row{plain, cells})
		case policy.ExtraForeign:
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

func (p *page) foldedTable(header []string, rows []row, most int) {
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
