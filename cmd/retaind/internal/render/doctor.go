package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/policy/units"
)

const findingsPerCheck = 4

// Doctor lays out a diagnosis, worst first. Findings of severity info show only with advice.
func (p *Page) Doctor(diagnosis doctor.Diagnosis, advice bool) {
	groups := groupBy(diagnosis.Findings, func(finding doctor.Finding) string { return string(finding.Severity) + " " + finding.Check })
	p.doctorVerdict(diagnosis, groups)
	if len(diagnosis.Sources) > 0 {
		p.line(faint, "From "+strings.Join(diagnosis.Sources, ", ")+", at "+units.Moment(diagnosis.At))
	}
	hidden := 0
	for _, group := range groups {
		if group[0].Severity == doctor.Info && !advice {
			hidden++
		} else {
			p.findings(group)
		}
	}
	p.skippedChecks(diagnosis)
	p.bullets(yellow, "Not seen", diagnosis.Unknown, findingsPerCheck)
	if count := len(diagnosis.Silenced); count > 0 {
		p.heading(faint, "The config silences "+units.Plural(count, "finding")+"; see silenced in -o json.")
	}
	if hidden == 1 {
		p.heading(faint, "1 check has advice; --all shows it.")
	} else if hidden > 1 {
		p.heading(faint, fmt.Sprintf("%d checks have advice; --all shows it.", hidden))
	}
}

// doctorVerdict counts checks, not findings: one bad default can touch every topic.
func (p *Page) doctorVerdict(diagnosis doctor.Diagnosis, groups [][]doctor.Finding) {
	counts := map[doctor.Severity]int{}
	for _, group := range groups {
		counts[group[0].Severity]++
	}
	from := " from " + units.Plural(len(diagnosis.Ran), "check")
	if len(diagnosis.Skipped) > 0 {
		from += fmt.Sprintf("; %d skipped", len(diagnosis.Skipped))
	}
	switch critical, warnings := counts[doctor.Critical], counts[doctor.Warning]; {
	case len(diagnosis.Ran) == 0:
		p.line(yellow, "UNKNOWN: no check could run.")
	case critical > 0:
		p.line(red, fmt.Sprintf("CRITICAL: %d critical and %s%s.", critical, units.Plural(warnings, "warning"), from))
	case warnings > 0:
		p.line(yellow, "WARNING: "+units.Plural(warnings, "warning")+from+".")
	default:
		p.line(green, "OK: no warning"+from+".")
	}
}

// findings shows one check's findings of one severity. What they all share is said once, at the end.
func (p *Page) findings(group []doctor.Finding) {
	first := group[0]
	tone := map[doctor.Severity]tone{doctor.Critical: red, doctor.Warning: yellow}[first.Severity]
	p.heading(cmp.Or(tone, bold), strings.ToUpper(string(first.Severity))+" "+first.Check)
	shown := group[:p.shown(len(group), findingsPerCheck)]
	sameWhy := !slices.ContainsFunc(shown, func(other doctor.Finding) bool { return other.Why != first.Why })
	sameFix := !slices.ContainsFunc(shown, func(other doctor.Finding) bool { return other.Fix != first.Fix || other.Command != first.Command })
	for _, finding := range shown {
		p.detail("", finding.Subject+": "+finding.Message)
		p.line(faint, "    Seen: "+finding.Value+" ("+finding.Where+")")
		if !sameWhy {
			p.detail("  Why: ", finding.Why)
		}
		if !sameFix {
			p.detail("  Fix: ", finding.Fix)
			p.detail("  $ ", finding.Command)
		}
	}
	p.more(len(group) - len(shown))
	if sameWhy {
		p.detail("Why: ", first.Why)
	}
	if sameFix {
		p.detail("Fix: ", first.Fix)
		p.detail("$ ", first.Command)
	}
}

func (p *Page) skippedChecks(diagnosis doctor.Diagnosis) {
	byReason := groupBy(diagnosis.Skipped, func(skipped doctor.Skipped) string { return skipped.Reason })
	section(p, bold, "Skipped", byReason, everything, func(alike []doctor.Skipped) {
		ids := each(alike, func(skipped doctor.Skipped) string { return skipped.Check })
		p.detail("- ", p.checkNames(ids)+": "+alike[0].Reason)
	})
}

// checkNames names a few checks, and counts more by family.
func (p *Page) checkNames(ids []string) string {
	if p.All || len(ids) <= 2 {
		return strings.Join(ids, ", ")
	}
	families := each(ids, doctor.FamilyOf)
	return units.Plural(len(ids), "check") + " (" + strings.Join(slices.Compact(families), ", ") + ")"
}

// Checks lists doctor's checks.
func (p *Page) Checks(checks []doctor.Check) {
	p.table("", []string{"CHECK", "AT WORST", "FIRES WHEN"}, each(checks, func(check doctor.Check) row {
		return plain.row(check.ID, string(check.Severities[0]), strings.ReplaceAll(check.Summary, "`", ""))
	}))
}
