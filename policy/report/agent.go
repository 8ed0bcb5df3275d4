package report

import (
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// AgentStatus is one enforcing agent, as the ledger shows it.
type AgentStatus struct {
	// Name is the owner of its holds. BrokerID is -1 for an agent with no disk.
	Name     string     `json:"name"`
	BrokerID int32      `json:"broker_id"`
	State    AgentState `json:"state"`
	// Writer is true for the agent that changes topics' settings.
	Writer  bool   `json:"writer"`
	Version string `json:"version"`
	// RulesFingerprint must be the same on all agents for anything to be released or reclaimed.
	RulesFingerprint string                  `json:"rules_fingerprint"`
	ReportAgeSeconds units.Quantity[float64] `json:"report_age_seconds"`
}

// AgentState tells whether an agent's report counts.
type AgentState string

// The states of an agent.
const (
	AgentFresh   AgentState = "fresh"
	AgentBlind   AgentState = "blind" // fresh, but a log dir cannot be read
	AgentStale   AgentState = "stale" // silent for over three intervals
	AgentStopped AgentState = "stopped"
	AgentNone    AgentState = "none"
)

// AgentHealth is the daemon's account of itself.
type AgentHealth struct {
	Version string `json:"version"`
	// Mode is "observe" or "enforce".
	Mode string `json:"mode"`
	// Bootstrap is where an agent with no disk reaches its cluster.
	Bootstrap []string `json:"bootstrap,omitempty"`
	// RulesFingerprint changes with any rule or threshold.
	RulesFingerprint string `json:"rules_fingerprint"`
	// CanAct is true in enforce mode while nothing stands in the way of a write.
	CanAct          bool      `json:"can_act"`
	StartedAt       time.Time `json:"started_at"`
	IntervalSeconds float64   `json:"interval_seconds"`
	// Stale is true when the loop is overdue. Every reader is then unknown.
	Stale            bool    `json:"stale"`
	Cycles           int64   `json:"cycles"`
	IncompleteCycles int64   `json:"incomplete_cycles"`
	CycleSeconds     float64 `json:"cycle_seconds"`
	Writes           int64   `json:"writes"`
	FailedWrites     int64   `json:"failed_writes"`
	// JournalProblem says why state_dir cannot be written.
	JournalProblem string `json:"journal_problem"`
	// ReloadProblem says why the last reload was refused, so that the earlier config is still in use.
	ReloadProblem string        `json:"reload_problem"`
	Strimzi       StrimziHealth `json:"strimzi,omitzero"`
	// Webhooks has an entry for each one configured, in the config's order.
	Webhooks []WebhookHealth `json:"webhooks"`
	// Checkup is nil until doctor has run on its schedule.
	Checkup *Checkup `json:"checkup"`
}

// WebhookHealth says how deliveries to one webhook go. It never holds the URL, which may be a secret.
type WebhookHealth struct {
	Delivered int64 `json:"delivered"`
	// FailedAttempts counts retries too; Dropped counts messages that were given up.
	FailedAttempts int64 `json:"failed_attempts"`
	Dropped        int64 `json:"dropped"`
	Waiting        int   `json:"waiting"`
	// Problem says why the last attempt failed, and is empty after a success.
	Problem string `json:"problem"`
}

// Checkup is the outcome of doctor's last scheduled run.
type Checkup struct {
	At time.Time `json:"at"`
	// Counts has an entry for each check that ran and each severity it can give, also at zero.
	Counts []FindingCount `json:"counts"`
	// Topics are the worst few of each check, without advice.
	Topics []TopicFinding `json:"topics"`
}

// TopicFinding says that a check warned about a topic.
type TopicFinding struct {
	Check    string `json:"check"`
	Severity string `json:"severity"`
	Topic    string `json:"topic"`
}

// FindingCount is how many findings of one severity a check gave.
type FindingCount struct {
	Check    string `json:"check"`
	Severity string `json:"severity"`
	Count    int    `json:"count"`
}

// HasNoDisk is true for an agent that covers the whole cluster.
func (a AgentStatus) HasNoDisk() bool { return a.BrokerID < 0 }

// Title is the agent's broker, or else its name.
func (a AgentStatus) Title() string {
	if a.HasNoDisk() {
		return a.Name
	}
	return "broker " + strconv.Itoa(int(a.BrokerID))
}

// CountAgents counts brokers as long as every agent is beside one.
func CountAgents(agents []AgentStatus) string {
	if slices.ContainsFunc(agents, AgentStatus.HasNoDisk) {
		return units.Plural(len(agents), "agent")
	}
	return units.Plural(len(agents), "broker")
}
