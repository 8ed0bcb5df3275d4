// Package doctor finds the settings that will lose data or fill a disk. Each
// check is a pure function of [Facts], which are gathered once.
package doctor

import (
	"slices"
	"strings"
)

// Severity says how much a finding matters.
type Severity string

// The severities, worst first.
const (
	Critical Severity = "critical" // data is being lost, a disk will fill, or the broker will not start
	Warning  Severity = "warning"  // one ordinary event away from that, or not doing what was meant
	Info     Severity = "info"     // advice that a well-run broker may ignore
)

// The lists of severities that checks have.
var (
	severities        = []Severity{Critical, Warning, Info}
	criticalOrWarning = []Severity{Critical, Warning}
	warningOrInfo     = []Severity{Warning, Info}
	onlyCritical      = []Severity{Critical}
	onlyWarning       = []Severity{Warning}
	onlyInfo          = []Severity{Info}
)

// families are in the order of the manual.
var families = []string{"retention", "myths", "broker", "mirror", "client", "jvm", "host", "file"}

// Check is one question about the facts. Its JSON is what `retaind doctor --list` shows.
type Check struct {
	// ID is FAMILY.NAME. People put it in scripts and alerts, so it never changes.
	ID string `json:"check"`
	// Severities are those that its findings can have, worst first.
	Severities []Severity `json:"severities"`
	// Summary says when it fires, in one line of Markdown. The manual has its first sentence.
	Summary string `json:"summary"`
	// Why says why that matters, for findings that do not say so themselves.
	Why string `json:"-"`
	// Needs are asked in order. The first that is not met skips the check.
	Needs []Need `json:"-"`
	// Run returns the findings, the worst of each severity first.
	Run func(*Facts) []Finding `json:"-"`
}

// Need says why a check cannot run on the facts, or "" if it can. Checks
// skipped with the same words are listed together.
type Need func(*Facts) string

// The lists of needs that many checks have.
var (
	onBroker   = []Need{needBrokerSettings}
	onLogDirs  = []Need{needLogDirs}
	onLimits   = []Need{needLimits}
	onUsage    = []Need{needLogDirs, needLimits}
	onCluster  = []Need{needCluster}
	onFiles    = []Need{needAnyFile}
	onProducer = []Need{needClient(producerRole)}
	onConsumer = []Need{needClient(consumerRole)}
)

// unless is the reason if a need is not met.
func unless(met bool, reason string) string {
	if met {
		return ""
	}
	return reason
}

// FamilyOf returns the first part of a check's id.
func FamilyOf(id string) string {
	family, _, _ := strings.Cut(id, ".")
	return family
}

// Finding is one thing that a check found.
type Finding struct {
	// Check is filled in by [Run]. So are Severity, for a check with only one, and an empty Why.
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	// Subject is the topic, directory or key that it is about.
	Subject string `json:"subject"`
	// Topic is set if it is about one topic.
	Topic   string `json:"topic,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Value is what was seen, as in "log.retention.hours=1", and Where the place, as in "server.properties:12".
	Value string `json:"value"`
	Where string `json:"where"`
	Why   string `json:"why"`
	// Command is a shell command that helps with the fix. See [units.ShellWord].
	Command string `json:"command,omitempty"`
	// KeptSeconds is how long the subject really keeps a record, where that is the point.
	KeptSeconds *float64 `json:"kept_seconds,omitempty"`
}

// Checks returns every check, in the order of the manual.
func Checks() []Check {
	checks := slices.Concat(rateChecks, limitChecks, topicChecks, timestampChecks, mythChecks,
		replicationChecks, partitionChecks, logDirChecks, serviceChecks, restartChecks, compactionChecks,
		mirrorChecks, producerChecks, consumerChecks, jvmChecks, hostChecks, fileChecks)
	slices.SortStableFunc(checks, func(a, b Check) int {
		return slices.Index(families, FamilyOf(a.ID)) - slices.Index(families, FamilyOf(b.ID))
	})
	return checks
}

// warningIf is Warning if the condition holds, and else Info.
func warningIf(condition bool) Severity {
	if condition {
		return Warning
	}
	return Info
}
