package policy

import (
	"slices"
	"time"
)

// Report is one evaluation: the body of `retaind status -o json` and of
// /api/v1/status. Its lists are worst first and never null.
type Report struct {
	At        time.Time `json:"at"`
	ClusterID string    `json:"cluster_id"`
	// BrokerID is the broker whose log directories were read.
	BrokerID Quantity[int64] `json:"broker_id"`
	// Complete is false when evidence that should be there is missing; Unknown says which.
	Complete bool `json:"complete"`

	Readers   []Reader      `json:"readers"`
	Losses    []Loss        `json:"losses"`
	Holds     []Hold        `json:"holds"`
	Disks     []Disk        `json:"disks"`
	Topics    []TopicReport `json:"topics"`
	Incidents []Incident    `json:"incidents"`
	Advice    []Advice      `json:"advice"`
	Plan      Plan          `json:"plan"`
	Pins      []Pin         `json:"pins"`
	Freezes   []Freeze      `json:"freezes"`
	// Agents has an entry for each broker once any agent enforces.
	Agents []AgentStatus `json:"agents"`
	// Unknown lists what could not be seen this time.
	Unknown []string `json:"unknown"`
	// BlindSpots lists what can never be seen.
	BlindSpots []string `json:"blind_spots"`

	// Agent is set by a running daemon.
	Agent *AgentHealth `json:"agent"`
}

// State is the verdict on a reader.
type State string

// A reader's state is the first of these that fits.
const (
	StateUnknown State = "unknown" // the evidence is missing or stale
	StateLost    State = "lost"    // its position is below the log start
	StateAtRisk  State = "at_risk" // its loss is less than warn_before away
	StateHeld    State = "held"    // a hold is what keeps its data
	StateSafe    State = "safe"
)

// Pace sums up how a reader moves.
type Pace string

// The paces of a reader.
const (
	PaceUnknown   Pace = "unknown" // not yet watched for long enough
	PaceCaughtUp  Pace = "caught_up"
	PaceKeepingUp Pace = "keeping_up" // never more than one of its own commits behind
	PaceBehind    Pace = "behind"     // moving, with a backlog
	PaceStalled   Pace = "stalled"
)

// Reader is a group's position in one partition, or a pin's, whose name starts with "pin:".
type Reader struct {
	Name string `json:"name"`
	TopicPartition
	// Offset is the group's commit, unknown where it has none.
	Offset Quantity[int64] `json:"offset"`
	State  State           `json:"state"`
	// MarginSeconds is the time until the next record can be deleted if the
	// reader stops now. Like LossInSeconds it is unknown only in [StateUnknown].
	MarginSeconds Quantity[float64] `json:"margin_seconds"`
	// LossInSeconds is the time until retention overtakes the reader at its
	// present pace, with a hold's ceiling and give-up counted in.
	LossInSeconds Quantity[float64] `json:"loss_in_seconds"`
	// Rule is what ends the margin.
	Rule   DeletionRule `json:"rule"`
	Reason string       `json:"reason"`

	// UnreadOffsets is not a count of records: markers and compaction use up offsets.
	UnreadOffsets Quantity[int64] `json:"unread_offsets"`
	UnreadBytes   Quantity[int64] `json:"unread_bytes"`

	Pace             Pace              `json:"pace"`
	OffsetsPerSecond Quantity[float64] `json:"offsets_per_second"`
	// NeededOffsetsPerSecond is the least pace that loses nothing. It is set
	// for readers at risk, and is never when no pace would do.
	NeededOffsetsPerSecond Quantity[float64] `json:"needed_offsets_per_second"`

	// Protected is true when a rule or a pin holds data for this reader.
	Protected bool `json:"protected"`
	// CommitExpiresInSeconds estimates when Kafka forgets the commit of a group with no members.
	CommitExpiresInSeconds Quantity[float64] `json:"commit_expires_in_seconds"`
}

// Loss is a range of offsets that was deleted before a reader had committed it.
type Loss struct {
	Name string `json:"name"`
	TopicPartition
	TopicID    string `json:"topic_id"`
	FromOffset int64  `json:"from_offset"`
	// ToOffset is exclusive.
	ToOffset int64        `json:"to_offset"`
	Evidence LossEvidence `json:"evidence"`
	// At is when the loss was first seen, and UpdatedAt when it last grew.
	At        time.Time `json:"at"`
	UpdatedAt time.Time `json:"updated_at"`
	Reason    string    `json:"reason"`
}

// LossEvidence says how a [Loss] is known.
type LossEvidence string

// The kinds of [LossEvidence].
const (
	// LossSeen: the log start was seen to pass the commit.
	LossSeen LossEvidence = "seen"
	// LossInferred: between two looks the log start passed the reader, and its
	// commit jumped further than its pace explains.
	LossInferred LossEvidence = "inferred"
	// LossOld: the commit was below the log start at first sight. It does not page.
	LossOld LossEvidence = "old"
)

// Hold is a topic whose retention retaind has raised.
type Hold struct {
	Topic  string    `json:"topic"`
	Since  time.Time `json:"since"`
	Owner  string    `json:"owner"`
	Reason string    `json:"reason"`
	// Changes lead from the baseline to the raised values.
	Changes []Change `json:"changes"`
	// Waiting says what keeps the hold from being released.
	Waiting string `json:"waiting"`
	// SizedBy says why the hold is below its ceiling, or that a disk's capacity is not known.
	SizedBy string `json:"sized_by"`
	// ProtectedUntil is when, as things go on this broker, the hold stops
	// keeping its readers' data, and LimitedBy why. It is null with no end in sight.
	ProtectedUntil *time.Time `json:"protected_until"`
	LimitedBy      string     `json:"limited_by"`
}

// AgentStatus is one broker's enforcing agent, as the ledger shows it.
type AgentStatus struct {
	BrokerID int32      `json:"broker_id"`
	State    AgentState `json:"state"`
	// Writer is true for the agent that changes topics' settings.
	Writer  bool   `json:"writer"`
	Version string `json:"version"`
	// RulesFingerprint must be the same on all agents for anything to be released or reclaimed.
	RulesFingerprint string            `json:"rules_fingerprint"`
	ReportAgeSeconds Quantity[float64] `json:"report_age_seconds"`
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

// TopicReport is a topic's retention in force, and its replicas on this broker.
type TopicReport struct {
	Topic string `json:"topic"`
	// RetentionMs and RetentionBytes are -1 when unlimited, or when the cleanup policy ignores them.
	RetentionMs    Quantity[int64] `json:"retention_ms"`
	RetentionBytes Quantity[int64] `json:"retention_bytes"`
	// KeepsSeconds is how long a record written now lasts in the busiest partition, and Rule what ends it.
	KeepsSeconds Quantity[float64] `json:"keeps_seconds"`
	Rule         DeletionRule      `json:"rule"`
	Reason       string            `json:"reason"`

	Replicas             int               `json:"replicas"`
	Bytes                int64             `json:"bytes"`
	InflowBytesPerSecond Quantity[float64] `json:"inflow_bytes_per_second"`
}

// Disk is one filesystem. An unreadable log directory is a Disk of its own, with unknown figures.
type Disk struct {
	// Path is the first of LogDirs.
	Path    string   `json:"path"`
	LogDirs []string `json:"log_dirs"`

	// TotalBytes is used plus free, as df counts it.
	TotalBytes   Quantity[int64] `json:"total_bytes"`
	FreeBytes    Quantity[int64] `json:"free_bytes"`
	ReserveBytes Quantity[int64] `json:"reserve_bytes"`
	InReserve    bool            `json:"in_reserve"`
	// FullInSeconds is when Kafka's growth, net of coming deletions, uses up
	// FreeBytes. It is unknown only when FreeBytes or InflowBytesPerSecond is.
	FullInSeconds        Quantity[float64] `json:"full_in_seconds"`
	InflowBytesPerSecond Quantity[float64] `json:"inflow_bytes_per_second"`
	Reason               string            `json:"reason"`

	// KafkaBytes is everything of Kafka's in LogDirs, and OtherBytes the rest of the used space.
	KafkaBytes int64           `json:"kafka_bytes"`
	OtherBytes Quantity[int64] `json:"other_bytes"`
	// PendingBytes are deleted and wait for the unlink; DeletableBytes go at the broker's next check.
	PendingBytes   int64 `json:"pending_bytes"`
	DeletableBytes int64 `json:"deletable_bytes"`

	// HeldBytes would go without holds. ReclaimableBytes have been passed by
	// every reader, in topics whose rule allows reclaim. The two overlap.
	HeldBytes        int64 `json:"held_bytes"`
	ReclaimableBytes int64 `json:"reclaimable_bytes"`

	// Topics are largest first.
	Topics []DiskTopic `json:"topics"`
	Extras []Extra     `json:"extras"`
	Stuck  []Stuck     `json:"stuck"`
}

// Stuck is data of one topic that should have gone but has not.
type Stuck struct {
	Topic    string     `json:"topic"`
	Cause    StuckCause `json:"cause"`
	Replicas int        `json:"replicas"`
	Bytes    int64      `json:"bytes"`
	Reason   string     `json:"reason"`
}

// StuckCause tells why data is [Stuck].
type StuckCause string

// The causes of [Stuck] data.
const (
	StuckFutureTimestamp StuckCause = "future_timestamp"
	StuckCompactOnly     StuckCause = "compact_only"
	StuckCleaner         StuckCause = "cleaner"
	StuckUpload          StuckCause = "upload"
	StuckCheck           StuckCause = "retention_check"
	StuckTransaction     StuckCause = "open_transaction"
	StuckCompaction      StuckCause = "compaction"
)

// IsOfCompaction is true for data that waits to be compacted, and not to be deleted.
func (c StuckCause) IsOfCompaction() bool { return c == StuckTransaction || c == StuckCompaction }

// DiskTopic is one topic's share of a [Disk].
type DiskTopic struct {
	Topic                string            `json:"topic"`
	Replicas             int               `json:"replicas"`
	Bytes                int64             `json:"bytes"`
	DeletableBytes       int64             `json:"deletable_bytes"`
	HeldBytes            int64             `json:"held_bytes"`
	ReclaimableBytes     int64             `json:"reclaimable_bytes"`
	InflowBytesPerSecond Quantity[float64] `json:"inflow_bytes_per_second"`
	// GrowthBytesPerSecond is the recent change in size, deletions included.
	GrowthBytesPerSecond Quantity[float64] `json:"growth_bytes_per_second"`
}

// Incident is something a person should look at. It is one per kind and
// subject, not per partition, and stays in the report while it is open.
type Incident struct {
	Kind    IncidentKind `json:"kind"`
	Topic   string       `json:"topic,omitempty"`
	Group   string       `json:"group,omitempty"`
	Path    string       `json:"path,omitempty"`
	Since   time.Time    `json:"since"`
	Message string       `json:"message"`
}

// IncidentKind tells what an [Incident] is about.
type IncidentKind string

// The kinds of [Incident].
const (
	IncidentLoss           IncidentKind = "loss"
	IncidentAtRisk         IncidentKind = "at_risk"
	IncidentNoCeiling      IncidentKind = "no_ceiling"
	IncidentGiveUp         IncidentKind = "give_up"
	IncidentCommitExpiring IncidentKind = "commit_expiring"
	IncidentOutsideChange  IncidentKind = "outside_change"
	IncidentReverted       IncidentKind = "reverted"
	IncidentCannotAct      IncidentKind = "cannot_act"
	IncidentDiskReserve    IncidentKind = "disk_reserve"
	IncidentDiskFilling    IncidentKind = "disk_filling"
	IncidentShed           IncidentKind = "shed"
	IncidentReleaseBlocked IncidentKind = "release_blocked"
	IncidentLedgerFragile  IncidentKind = "ledger_fragile"
	IncidentBlind          IncidentKind = "blind"
)

// Advice says what to do for a group that is losing, or about to lose, a topic's data.
type Advice struct {
	Name  string `json:"name"`
	Topic string `json:"topic"`
	// Steps are sentences: the rate it needs, whether more consumers help, what a hold can do.
	Steps []string `json:"steps"`
	// RuleYAML is an entry for the config's rules list, or empty if no rule would help.
	RuleYAML string `json:"rule_yaml"`
}

// AgentHealth is the daemon's account of itself.
type AgentHealth struct {
	Version string `json:"version"`
	// Mode is "observe" or "enforce".
	Mode string `json:"mode"`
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
	ReloadProblem string `json:"reload_problem"`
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

// Healthy reports whether everything was seen, no reader is lost, at risk or
// unknown, no disk is in its reserve, and the ledger is understood.
func (r Report) Healthy() bool {
	for _, reader := range r.Readers {
		if reader.State != StateSafe && reader.State != StateHeld {
			return false
		}
	}
	for _, disk := range r.Disks {
		if disk.InReserve {
			return false
		}
	}
	return r.Complete && !slices.ContainsFunc(r.Incidents, Incident.isUnreadableLedger)
}

// WorseThan orders states for people: lost, at risk, unknown, held, safe.
func (s State) WorseThan(other State) bool { return s.severity() > other.severity() }

func (s State) severity() int {
	switch s {
	case StateLost:
		return 4
	case StateAtRisk:
		return 3
	case StateHeld:
		return 1
	case StateSafe:
		return 0
	default:
		return 2
	}
}
