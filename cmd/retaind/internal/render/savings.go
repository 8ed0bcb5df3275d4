package render

import (
	"fmt"
	"strings"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const mostSavings = 20

// Savings shows what a shorter retention would save, and the rules for it.
func (p *Page) Savings(savings report.Savings) {
	shorter := savings.In(report.SavingShorter)
	if len(shorter) == 0 {
		p.line(bold, "No topic is known to keep more than its readers need.")
	} else {
		p.line(bold, fmt.Sprintf("A shorter retention on %s would save %s over all replicas%s. This command changes nothing.",
			units.Plural(len(shorter), "topic"), units.FormatBytes(savings.SavesBytes), perMonth(", or %.2f a month", savings.SavesPerMonth)))
	}
	shown := shorter[:p.shown(len(shorter), mostSavings)]
	p.suggestions(shown)
	p.more(len(shorter) - len(shown))
	foldedTable(p, []string{"BROKER", "DISK", "SAVES"}, savings.Disks, mostSavings, diskSavingRow)
	section(p, bold, "No suggestion", savings.In(report.SavingKeep), mostListed, func(topic report.TopicSaving) {
		p.detail("- ", units.Text(topic.Topic)+" "+keeps(topic)+": "+topic.Reason)
	})
	section(p, bold, "No known reader, so no saving is claimed", savings.In(report.SavingNoReader), mostListed, func(topic report.TopicSaving) {
		p.detail("- ", units.Text(topic.Topic)+" "+keeps(topic))
	})
	p.bullets(yellow, "Before you rely on this", savings.Notes, len(savings.Notes))
	p.unknowns(savings.Unknown)
	p.savingRules(shown, len(shorter))
}

func (p *Page) suggestions(topics []report.TopicSaving) {
	if len(topics) == 0 {
		return
	}
	var rows []row
	for _, topic := range topics {
		rows = append(rows, plain.row(
			units.Text(topic.Topic), report.FormatTimeTo(topic.KeepsSeconds), units.FormatSeconds(topic.NeedsSeconds.Or(0)), units.FormatSeconds(topic.WatchedSeconds),
			report.FormatTimeTo(topic.SuggestedSeconds), units.FormatBytes(topic.SavesBytes)+perMonth(", %.2f a month", topic.SavesPerMonth),
		), faint.row("  "+topic.Reason))
		for _, caveat := range topic.Caveats {
			rows = append(rows, yellow.row("  "+caveat))
		}
		if p.All && len(topic.Disks) > 0 {
			rows = append(rows, faint.row("  "+strings.Join(each(topic.Disks, diskSaving), ", ")))
		}
	}
	p.gap()
	p.table("  ", []string{"TOPIC", "KEEPS", "NEEDED", "WATCHED", "SUGGESTED", "SAVES"}, rows)
}

// savingRules come last, so that all from the heading on can be pasted.
func (p *Page) savingRules(topics []report.TopicSaving, total int) {
	if len(topics) == 0 {
		return
	}
	p.heading(bold, "# Put these first under rules:, and try them with `retaind plan`. They take effect with mode: enforce.")
	if len(topics) < total {
		p.line(faint, fmt.Sprintf("# These are the first %d; --all prints all %d.", len(topics), total))
	}
	for _, topic := range topics {
		for line := range strings.Lines(topic.RuleYAML) {
			p.detail("", strings.TrimSuffix(line, "\n"))
		}
	}
}

func keeps(topic report.TopicSaving) string {
	if seconds, ok := topic.KeepsSeconds.Get(); ok {
		return "(keeps " + units.FormatSeconds(seconds) + ")"
	}
	return "(no time limit known)"
}

func diskSavingRow(disk report.DiskSaving) row {
	path := "-"
	if disk.Path != "" {
		path = units.Text(disk.Path)
	}
	return plain.row(fmt.Sprint(disk.BrokerID), path, units.FormatBytes(disk.Bytes))
}

func diskSaving(disk report.DiskSaving) string {
	return strings.TrimSpace(fmt.Sprintf("%s on broker %d %s", units.FormatBytes(disk.Bytes), disk.BrokerID, disk.Path))
}

func perMonth(format string, amount *float64) string {
	if amount == nil {
		return ""
	}
	return fmt.Sprintf(format, *amount)
}
