package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/retaind/retaind/disk/rescue"
	"github.com/retaind/retaind/policy/units"
)

const mostRescueRows = 20

// Rescue shows what goes and why, whom that hurts, what else could go, and what to do next.
func (p *Page) Rescue(report rescue.Report, askedToApply bool, err error) {
	p.line(rescueVerdict(report, err))
	p.table("  ", nil, []row{
		plain.row("free before", units.FormatBytes(report.FreeBeforeBytes)),
		plain.row("free afterwards", units.FormatBytes(report.FreeAfterBytes)),
		plain.row("settings from", cmp.Or(report.SettingsFrom, "nowhere")),
		plain.row("commits from", cmp.Or(report.CommitsFrom, "nowhere")),
	})
	title := "To delete, for good"
	switch {
	case report.Applied && err == nil && report.MoveTo != "":
		title = "Moved to " + units.Text(report.MoveTo) + ", except what was marked deleted"
	case report.Applied && err == nil:
		title = "Deleted"
	case report.MoveTo != "":
		title = "To move to " + units.Text(report.MoveTo) + ", except what is marked deleted"
	}
	rescueTable(p, bold, title, []string{"DIRECTORY", "SIZE", "WHAT", "WHY"}, report.Removals, func(removal rescue.Removal) row {
		what := units.Plural(removal.Files, "file")
		if removal.Segments > 0 {
			what = units.Plural(removal.Segments, "segment") + ", offsets " + units.Offsets(removal.FromOffset.Or(0), removal.ToOffset.Or(0))
		}
		return plain.row(removal.Dir, units.FormatBytes(removal.Bytes), what, spaced(removal.Class)+": "+removal.Reason)
	})
	rescueTable(p, red, "Readers that lose data", nil, report.Losses, func(loss rescue.Loss) row {
		return plain.row(units.Text(loss.Name), loss.String(), units.CountedOffsets(loss.FromOffset, loss.ToOffset))
	})
	rescueTable(p, yellow, "More could go", []string{"SIZE", "TOPIC", "IF YOU ADD"}, report.Withheld, func(more rescue.Withheld) row {
		var flags []string
		if more.NeedsTopic {
			flags = append(flags, "--topic "+more.Topic)
		}
		if more.NeedsAcceptLoss {
			flags = append(flags, "--accept-loss")
		}
		return plain.row(units.FormatBytes(more.Bytes), more.Topic, cmp.Or(strings.Join(flags, " "), "nothing helps: its files have other hard links"))
	})
	rescueTable(p, yellow, "Left whole", nil, report.Skipped, func(skipped rescue.Skipped) row {
		return plain.row(skipped.Topic, units.Plural(len(skipped.Partitions), "partition"), units.FormatBytes(skipped.Bytes), skipped.Reason)
	})
	rescueTable(p, yellow, "Leftovers", nil, report.Leftovers, func(leftover rescue.Leftover) row {
		return plain.row(leftover.Name, units.FormatBytes(leftover.Bytes), leftover.Advice)
	})
	p.bullets(yellow, "Cannot see", report.Unknown, mostRescueRows)
	p.bullets(bold, "Before the restart", report.BeforeRestart, everything)
	if !askedToApply && err == nil && len(report.Removals) > 0 {
		p.heading(plain, "To do it, run this again with --apply.")
	}
}

func rescueTable[T any](p *Page, tone tone, title string, header []string, items []T, rowOf func(T) row) {
	if len(items) == 0 {
		return
	}
	p.heading(tone, title)
	shown := p.shown(len(items), mostRescueRows)
	p.table("  ", header, each(items[:shown], rowOf))
	p.more(len(items) - shown)
}

func rescueVerdict(report rescue.Report, err error) (tone, string) {
	path, goal, freed := units.Text(report.LogDir), units.FormatBytes(report.WantFreeBytes), units.FormatBytes(report.FreedBytes)
	tone, result := green, "which leaves the "+goal+" free that you asked for."
	if report.ShortfallBytes > 0 {
		tone, result = red, units.FormatBytes(report.ShortfallBytes)+" short of the "+goal+" asked for."
	}
	switch {
	case err != nil && report.Applied:
		return red, fmt.Sprintf("The rescue stopped after freeing %s in %s. Below is its whole plan.", freed, path)
	case err != nil:
		return red, "Refused: below is the plan. " + unchanged
	case len(report.Removals) == 0 && report.ShortfallBytes == 0:
		return green, fmt.Sprintf("%s already has %s free. %s", path, goal, unchanged)
	case len(report.Removals) == 0:
		return red, fmt.Sprintf("Nothing may go from %s, which stays %s %s", path, result, unchanged)
	case report.Applied && report.ShortfallBytes > 0 && report.FreeAfterBytes < report.FreeBeforeBytes+report.FreedBytes:
		return red, fmt.Sprintf("Removed %s from %s, but it is %s Snapshots, open files, other writers or blocks reserved for root have the rest.", freed, path, result)
	case report.Applied:
		return tone, fmt.Sprintf("Freed %s in %s, %s", freed, path, result)
	}
	return tone, fmt.Sprintf("This would free %s in %s, %s %s", freed, path, result, unchanged)
}
