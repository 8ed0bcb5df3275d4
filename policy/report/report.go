// Package report is the JSON contract, with the one roll-up and headline that terminal, page and metrics share.
package report

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Report is one evaluation: the body of `retaind status -o json` and of
// /api/v1/status. Its lists are worst first and never null.
type Report struct {
	At        time.Time `json:"at"`
	ClusterID string    `json:"cluster_id"`
	// BrokerID is the broker whose log directories were read.
	BrokerID units.Quantity[int64] `json:"broker_id"`
	// WholeCluster is true if every partition and broker is in the report.
	WholeCluster bool `json:"whole_cluster"`
	// Complete is false when evidence that should be there is missing; Unknown says which.
	Complete bool `json:"complete"`
	// LacksOnlySources is true if all that is missing are positions of the config's readers.
	LacksOnlySources bool `json:"-"`

	Readers   []Reader       `json:"readers"`
	Losses    []model.Loss   `json:"losses"`
	Skips     []model.Loss   `json:"skips"`
	Holds     []Hold         `json:"holds"`
	Disks     []Disk         `json:"disks"`
	Topics    []TopicReport  `json:"topics"`
	Incidents []Incident     `json:"incidents"`
	Advice    []Advice       `json:"advice"`
	Plan      Plan           `json:"plan"`
	Pins      []model.Pin    `json:"pins"`
	Freezes   []model.Freeze `json:"freezes"`
	// Agents has an entry for each broker once any agent enforces.
	Agents []AgentStatus `json:"agents"`
	// Unknown lists what could not be seen this time.
	Unknown []string `json:"unknown"`
	// BlindSpots lists what can never be seen.
	BlindSpots []string `json:"blind_spots"`

	// Agent is set by a running daemon.
	Agent *AgentHealth `json:"agent"`
}

// Hold is a topic whose retention retaind has raised.
type Hold struct {
	Topic  string    `json:"topic"`
	State  HoldState `json:"state"`
	Since  time.Time `json:"since"`
	Owner  string    `json:"owner"`
	Reason string    `json:"reason"`
	// Groups are those that it was taken for, and Labels those of its rule.
	Groups []string     `json:"groups"`
	Labels model.Labels `json:"labels,omitempty"`
	// Changes lead from the baseline to the raised values.
	Changes []model.Change `json:"changes"`
	// Waiting says what keeps the hold from being released.
	Waiting string `json:"waiting"`
	// SizedBy says why the hold is below its ceiling, or that a disk's capacity is not known.
	SizedBy string `json:"sized_by"`
	// ProtectedUntil is when, as things go on this broker, the hold stops
	// keeping its readers' data, and LimitedBy why. It is null with no end in sight, or with EndUnknown.
	ProtectedUntil *time.Time `json:"protected_until"`
	LimitedBy      string     `json:"limited_by"`
	EndUnknown     bool       `json:"end_unknown,omitempty"`
}

// HoldState is where a topic stands in the life of a hold.
type HoldState string

// The states of a hold. A report lists only topics that are, or may be, raised.
const (
	HoldUnknown   HoldState = "unknown"  // the topic's settings are not known, so nothing is written
	HoldBaseline  HoldState = "baseline" // there is no hold
	HoldRaising   HoldState = "raising"  // an intent to hold is in the ledger, and its write is not read back
	HoldHeld      HoldState = "held"
	HoldTight     HoldState = "tight"     // its last write lowered it for a disk
	HoldReverted  HoldState = "reverted"  // somebody put a limit back to its baseline
	HoldForeign   HoldState = "foreign"   // somebody set another value
	HoldReleasing HoldState = "releasing" // an intent to release is in the ledger, and its write is not read back
	HoldShed      HoldState = "shed"      // it was ended to save a disk
)

// TopicReport is a topic's retention in force, and its replicas on this broker.
type TopicReport struct {
	Topic string `json:"topic"`
	// Labels are those of its rule.
	Labels model.Labels `json:"labels,omitempty"`
	// RetentionMs and RetentionBytes are -1 when unlimited, or when the cleanup policy ignores them.
	RetentionMs    units.Quantity[int64] `json:"retention_ms"`
	RetentionBytes units.Quantity[int64] `json:"retention_bytes"`
	// KeepsSeconds is how long a record written now lasts in the busiest partition, and Rule what ends it.
	KeepsSeconds units.Quantity[float64] `json:"keeps_seconds"`
	Rule         retention.DeletionRule  `json:"rule"`
	Reason       string                  `json:"reason"`
	// DeleteBySeconds and OldestRecordAgeSeconds are there for a topic with a deadline. The age is that of a first record, by its timestamp or its arrival.
	DeleteBySeconds        units.Quantity[float64] `json:"delete_by_seconds,omitzero"`
	OldestRecordAgeSeconds units.Quantity[float64] `json:"oldest_record_age_seconds,omitzero"`

	Replicas             int                     `json:"replicas"`
	Bytes                int64                   `json:"bytes"`
	InflowBytesPerSecond units.Quantity[float64] `json:"inflow_bytes_per_second"`
}

// Advice says what to do for a group that is losing, or about to lose, a topic's data.
type Advice struct {
	Name  string `json:"name"`
	Topic string `json:"topic"`
	// Steps are sentences: the rate it needs, whether more consumers help, what a hold can do.
	Steps []string `json:"steps"`
	// RuleYAML is an entry for the config's rules list, or empty if no rule would help.
	RuleYAML string `json:"rule_yaml"`
}

// Plan is what enforce mode would do now.
type Plan struct {
	Actions []model.Action `json:"actions"`
	// Topics are those that a rule matches.
	Topics []PlannedTopic `json:"topics"`
	// Writer is true when this agent is the one that changes topics' settings.
	Writer bool `json:"-"`
	// Announcement is this agent's report for the ledger.
	Announcement model.AgentReport `json:"-"`
}

// PlannedTopic says what the rules mean for one topic.
type PlannedTopic struct {
	Topic string `json:"topic"`
	// Rule is the index of the first rule that matches, and Globs are its topics.
	Rule     int      `json:"rule"`
	Globs    []string `json:"globs"`
	Priority int      `json:"priority"`
	// Note says why the rule has no effect, or what a declared setting waits for, or what bounds its hold.
	Note string `json:"note"`
	// WorstCase is, for a rule with a hold, what the topic may grow to on each of this broker's disks.
	WorstCase []DiskBytes `json:"worst_case"`
}

// DiskBytes is an amount on one [Disk].
type DiskBytes struct {
	Path string `json:"path"`
	// Bytes is unknown while a limit by time alone waits for the inflow to be measured, or if there is no limit.
	Bytes units.Quantity[int64] `json:"bytes"`
	// Fits is true when that leaves the disk outside its reserve, and the disk would not cut the hold short.
	Fits bool `json:"fits"`
}

// Outdated returns the report as it must be shown once its evidence has gone
// stale: every reader unknown, for the given reason.
func (r Report) Outdated(reason string) Report {
	r.Complete, r.LacksOnlySources = false, false
	r.Unknown = append([]string{reason}, r.Unknown...)
	r.Plan, r.Advice = Plan{Actions: []model.Action{}, Topics: []PlannedTopic{}}, []Advice{}
	r.Readers = slices.Clone(r.Readers)
	for index, reader := range r.Readers {
		r.Readers[index] = Reader{
			Name: reader.Name, TopicPartition: reader.TopicPartition, Offset: reader.Offset, Protected: reader.Protected,
			State: StateUnknown, Pace: PaceUnknown, Reason: reason,
		}
	}
	return r
}

// Scope says in words what the report covers.
func (r Report) Scope() string {
	if r.WholeCluster {
		return "this cluster"
	}
	return "this broker"
}
