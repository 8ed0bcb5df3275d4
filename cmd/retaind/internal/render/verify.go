package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/disk/inspect"
	"github.com/retaind/retaind/policy/units"
)

const (
	mostFindings     = 50
	progressBarRunes = 24
)

// Verify names each finding by file and byte, and says what to do about damage.
func (p *Page) Verify(report inspect.VerifyReport, took time.Duration) {
	checked := fmt.Sprintf("%s of %s, %s, in %s", units.Plural(report.Segments, "segment"), units.Plural(report.Partitions, "partition"),
		units.FormatBytes(report.Bytes), units.FormatDuration(took.Round(time.Millisecond)))
	switch {
	case len(report.Damage) > 0:
		p.line(red, fmt.Sprintf("DAMAGE in %s. Checked %s.", units.Plural(len(report.Damage), "place"), checked))
	case len(report.Unchecked) > 0:
		p.line(yellow, "INCOMPLETE: no damage in what could be read. Checked "+checked+".")
	default:
		p.line(green, "No damage. Checked "+checked+".")
	}
	show := func(finding inspect.Finding) {
		if position, ok := finding.Position.Get(); ok {
			p.detail("", fmt.Sprintf("%s, byte %d: %s", finding.File, position, finding.Problem))
		} else {
			p.detail("", finding.File+": "+finding.Problem)
		}
	}
	section(p, red, "Damage", report.Damage, mostFindings, show)
	section(p, yellow, "Not checked", report.Unchecked, mostFindings, show)
	section(p, yellow, "Warnings", report.Warnings, mostFindings, show)

	var repairs []string
	isMissing := func(finding inspect.Finding) bool { return finding.Position.IsUnknown() }
	if slices.ContainsFunc(report.Damage, isMissing) {
		repairs = append(repairs, "Missing data: in a copy, copy it again with the broker stopped. Else keep this broker from leading: if another replica is in sync, stop this broker and move the partition's directory away; the broker fetches it again. If not, restore the files before it starts.")
	}
	for _, repair := range []struct{ suffix, text string }{
		{".log", "A .log: if another replica is sound and in sync, stop this broker and move the partition's directory away; the broker fetches it again. If not, copy the directory first: Kafka's recovery cuts a log off at its first bad batch."},
		{"index", "An index: stop the broker and remove that segment's .index, even if another of its indexes is the damaged one; the broker rebuilds them as it starts."},
		{".snapshot", "A .snapshot: the broker discards it as it starts, and rebuilds the producers' state from the log."},
	} {
		if slices.ContainsFunc(report.Damage, func(finding inspect.Finding) bool {
			return !isMissing(finding) && strings.HasSuffix(finding.File, repair.suffix)
		}) {
			repairs = append(repairs, repair.text)
		}
	}
	p.bullets(bold, "What to do", repairs, everything)
}

// VerifyProgress is one line that fits 80 columns.
func VerifyProgress(doneBytes, totalBytes int64, elapsed time.Duration) string {
	share := min(1, float64(doneBytes)/float64(max(1, totalBytes)))
	filled := int(share * progressBarRunes)
	text := fmt.Sprintf("[%s%s] %3.0f%%  %s of %s", strings.Repeat("#", filled), strings.Repeat("-", progressBarRunes-filled),
		100*share, units.FormatBytes(doneBytes), units.FormatBytes(totalBytes))
	if share > 0 && elapsed > time.Second {
		text += ", " + units.FormatSeconds(float64(int64(elapsed.Seconds()*(1-share)/share)+1)) + " left"
	}
	return text
}
