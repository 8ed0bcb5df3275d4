package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/policy/units"
)

const (
	severityCritical = "critical"
	severityWarning  = "warning"
	severityInfo     = "info"

	findingsPerCheck = 4
)

// Doctor lays out a diagnosis, worst first. Findings of severity info show only with advice.
func Doctor(diagnosis agent.Diagnosis, advice bool, options Options) string {
	p := &page{Options: options}
	groups := groupFindings(diagnosis.Findings)
	p.doctorVerdict(diagnosis, groups)
	if len(diagnosis.Sources) > 0 {
		p.line(faint, "From "+strings.Join(diagnosis.Sources, ", ")+", at "+units.Moment(diagnosis.At))
	}
	hidden := 0
	for _, group := range groups {
		if group[0].Severity == severityInfo && !advice {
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
	return p.String()
}

// groupFindings cuts a sorted list wherever the check or the severity changes.
func groupFindings(findings []agent.Finding) (groups [][]agent.Finding) {
	for index, finding := range findings {
		if index == 0 || finding.Check != findings[index-1].Check || finding.Severity != findings[index-1].Severity {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], finding)
	}
	return groups
}

// doctorVerdict counts checks, not findings: one bad default can touch every topic.
func (p *page) doctorVerdict(diagnosis agent.Diagnosis, groups [][]agent.Finding) {
	counts := map[string]int{}
	for _, group := range groups {
		counts[string(group[0].Severity)]++
	}
	from := " from " + units.Plural(len(diagnosis.Ran), "check")
	if len(diagnosis.Skipped) > 0 {
		from += fmt.Sprintf("; %d skipped", len(diagnosis.Skipped))
	}
	switch critical, warnings := counts[severityCritical], counts[severityWarning]; {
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
func (p *page) findings(group []agent.Finding) {
	first := group[0]
	tone := map[string]tone{severityCritical: red, severityWarning: yellow}[string(first.Severity)]
	p.heading(cmp.Or(tone, bold), strings.ToUpper(string(first.Severity))+" "+first.Check)
	shown := group[:p.shown(len(group), findingsPerCheck)]
	sameWhy := !slices.ContainsFunc(shown, func(other agent.Finding) bool { return other.Why != first.Why })
	sameFix := !slices.ContainsFunc(shown, func(other agent.Finding) bool { return other.Fix != first.Fix || other.Command != first.Command })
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

func (p *page) skippedChecks(diagnosis agent.Diagnosis) {
	var reasons []string
	checks := map[string][]string{}
	for _, skipped := range diagnosis.Skipped {
		if checks[skipped.Reason] == nil {
			reasons = append(reasons, skipped.Reason)
		}
		checks[skipped.Reason] = append(checks[skipped.Reason], skipped.Check)
	}
	section(p, bold, "Skipped", reasons, everything, func(reason string) {
		p.detail("- ", p.checkNames(checks[reason])+": "+reason)
	})
}

// checkNames names a few checks, and counts more by family.
func (p *page) checkNames(ids []string) string {
	if p.All || len(ids) <= 2 {
		return strings.Join(ids, ", ")
	}
	var families []string
	for _, id := range ids {
		family, _, _ := strings.Cut(id, ".")
		families = append(families, family)
	}
	return units.Plural(len(ids), "check") + " (" + strings.Join(slices.Compact(families), ", ") + ")"
}

// Checks lists doctor's checks.
func Checks(checks []agent.CheckSummary, options Options) string {
	p := &page{Options: options}
	var rows []row
	for _, check := range checks {
		rows = append(rows, row{plain, []string{check.Check, string(check.Severities[0]), strings.ReplaceAll(check.Summary, "`", "")}})
	}
	p.table("", []string{"CHECK", "AT WORST", "FIRES WHEN"}, rows)
	return p.String()
}
