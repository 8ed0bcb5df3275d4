package doctor

import (
	"slices"

	"github.com/retaind/retaind/policy"
)

// Summary is a check without its code.
type Summary struct {
	Check      string     `json:"check"`
	Severities []Severity `json:"severities"`
	// Summary says when it fires, in Markdown.
	Summary string `json:"summary"`
}

// Summarize describes checks.
func Summarize(checks []Check) []Summary {
	summaries := make([]Summary, len(checks))
	for index, check := range checks {
		summaries[index] = Summary{Check: check.ID, Severities: slices.Clone(check.Severities), Summary: check.Summary}
	}
	return summaries
}

// Scheduled returns the checks that the daemon runs.
func Scheduled() []Check {
	return slices.DeleteFunc(Checks(), func(check Check) bool { return check.Family() != "retention" })
}

// Checkup counts the findings of those checks that ran. One that was skipped has no count, rather than a 0.
func (d Diagnosis) Checkup(checks []Check) *policy.Checkup {
	found := map[policy.FindingCount]int{}
	for _, finding := range d.Findings {
		found[policy.FindingCount{Check: finding.Check, Severity: string(finding.Severity)}]++
	}
	checkup := &policy.Checkup{At: d.At, Counts: []policy.FindingCount{}}
	for _, check := range checks {
		if !slices.Contains(d.Ran, check.ID) {
			continue
		}
		for _, severity := range check.Severities {
			count := policy.FindingCount{Check: check.ID, Severity: string(severity)}
			count.Count = found[count]
			checkup.Counts = append(checkup.Counts, count)
		}
	}
	return checkup
}
