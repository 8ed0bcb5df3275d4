package render

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

const mostDiskRows = 10

var extraMeanings = map[policy.ExtraKind]string{
	policy.ExtraDeleted:    "a removed replica, which the broker is about to erase",
	policy.ExtraStray:      "a replica that the broker set aside; it gets no retention",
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
		free := size(disk.FreeBytes)
		if total := disk.TotalBytes.Or(0); total > 0 {
			free += fmt.Sprintf(" (%d%%)", int(100*float64(disk.FreeBytes.Or(0))/float64(total)))
		}
		fullIn := timeTo(disk.FullInSeconds, !disk.InflowBytesPerSecond.IsUnknown())
		rows = append(rows, row{tone, []string{state, units.Text(disk.Path), fullIn, free, size(disk.TotalBytes), size(disk.ReserveBytes), inflow(disk.InflowBytesPerSecond)}})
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
	p.detail("", fmt.Sprintf("Used: %s by Kafka, %s by other files.", units.FormatBytes(disk.KafkaBytes), size(disk.OtherBytes)))
	if disk.DeletableBytes > 0 || disk.PendingBytes > 0 {
		p.detail("", fmt.Sprintf("Coming back: %s at the broker's next retention check, %s deleted and not yet unlinked.",
			units.FormatBytes(disk.DeletableBytes), units.FormatBytes(disk.PendingBytes)))
	}

	var topics, extras []row
	for _, topic := range disk.Topics {
		topics = append(topics, row{plain, []string{
			units.Text(topic.Topic), strconv.Itoa(topic.Replicas), units.FormatBytes(topic.Bytes), inflow(topic.InflowBytesPerSecond), units.FormatBytes(topic.DeletableBytes),
		}})
	}
	for _, extra := range disk.Extras {
		tone := plain
		if extra.Kind == policy.ExtraForeign {
			tone = red
		}
		extras = append(extras, row{tone, []string{units.Text(extra.Name), units.FormatBytes(extra.Bytes), extraMeanings[extra.Kind]}})
	}
	p.foldedTable([]string{"TOPIC", "REPLICAS", "SIZE", "INFLOW", "DELETABLE NOW"}, topics)
	p.foldedTable([]string{"OTHER DIRECTORY", "SIZE", "WHAT IT IS"}, extras)
}

func (p *page) foldedTable(header []string, rows []row) {
	if len(rows) == 0 {
		return
	}
	shown := p.shown(len(rows), mostDiskRows)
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
