package doctor

import (
	"slices"

	"github.com/retaind/retaind/policy/report"
)

// Scheduled returns the checks that the daemon runs.
func Scheduled() []Check {
	return slices.DeleteFunc(Checks(), func(check Check) bool { return FamilyOf(check.ID) != "retention" })
}

// Checkup counts the findings of those checks that ran. One that was skipped has no count, rather than a 0.
func (d Diagnosis) Checkup(checks []Check) *report.Checkup {
	found := map[report.FindingCount]int{}
	for _, finding := range d.Findings {
		found[report.FindingCount{Check: finding.Check, Severity: string(finding.Severity)}]++
	}
	checkup := &report.Checkup{At: d.At, Counts: []report.FindingCount{}, Topics: d.troubledTopics()}
	for _, check := range checks {
		if !slices.Contains(d.Ran, check.ID) {
			continue
		}
		for _, severity := range check.Severities {
			count := report.FindingCount{Check: check.ID, Severity: string(severity)}
			count.Count = found[count]
			checkup.Counts = append(checkup.Counts, count)
		}
	}
	return checkup
}

// maxTopicsPerCheck bounds the series and the alerts, since a bad default can touch thousands of topics.
const maxTopicsPerCheck = 10

// troubledTopics names the worst topics of each check.
func (d Diagnosis) troubledTopics() []report.TopicFinding {
	topics, named := []report.TopicFinding{}, map[string]int{}
	for _, finding := range d.Findings {
		topic := report.TopicFinding{Check: finding.Check, Severity: string(finding.Severity), Topic: finding.Topic}
		if finding.Topic != "" && finding.Severity != Info && named[finding.Check] < maxTopicsPerCheck && !slices.Contains(topics, topic) {
			topics = append(topics, topic)
			named[finding.Check]++
		}
	}
	return topics
}
