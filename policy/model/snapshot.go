// Package model has what an evaluation takes, and the types that the ledger stores.
package model

import (
	"cmp"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Snapshot is one look at a cluster, and at one broker's disks or none.
//
// The order of looking matters: log starts, then commits, then high
// watermarks, then the disk. A commit below the start or past the end is then
// no artefact of the time between two requests.
type Snapshot struct {
	ClusterID string
	BrokerID  units.Quantity[int64]
	LogDirs   []LogDir
	// ClusterAgent is set for a daemon with no disk.
	ClusterAgent AgentID
	// WholeCluster marks a look at every partition and disk, and not only at those that no other agent sees.
	WholeCluster bool
	// Offline marks a look at files alone. Readers count as stalled, and inflow
	// is taken from record timestamps, which survive a copy.
	Offline bool
	// Daemon marks a look that others will follow, so that a condition can be given time to pass.
	Daemon bool
	// SteadyNow, unless zero, is the time of the first look plus the uptime since. It is what a clock that nobody has set would show.
	SteadyNow time.Time
	// BrokerNow, unless zero, is the time by the ledger's leader. Only an agent that enforces hears it.
	BrokerNow time.Time
	// ClockUnchecked says why an agent that is not on a broker's host has no BrokerNow, although it has asked.
	ClockUnchecked string

	// Brokers are the live ones.
	Brokers []int32
	// OtherBrokers are those that have described their disks.
	OtherBrokers []RemoteBroker
	// Topics are those with a replica on this broker or on OtherBrokers, and those that a rule, a
	// pin, an intent or another agent may have changed. It is nil when the
	// cluster did not answer.
	Topics map[string]Topic
	// Groups holds at least every listed group that reads one of Topics.
	Groups []Group
	// GroupsListed is true when every coordinator answered, so that a group
	// that is not listed is gone.
	GroupsListed bool
	// NoRelease says why settings may be raised but nothing lowered or reclaimed, such as ACLs that could hide a group.
	NoRelease string

	// CheckInterval is log.retention.check.interval.ms, and OffsetsRetention offsets.retention.minutes.
	CheckInterval    time.Duration
	OffsetsRetention time.Duration
	Cleaner          Cleaner

	// Intents are the ledger's latest, by topic.
	Intents map[string]Intent
	// Agents, Pins and Freezes are the rest of the ledger.
	Agents  []AgentReport
	Pins    []Pin
	Freezes []Freeze
	// SharedLosses are those that any agent has put in the ledger, skips included.
	SharedLosses []Loss
	// LedgerUnreadable names the ledger's records that are not understood, and
	// LedgerFragile says how to give it the replicas that it lacks. Both are mostly empty.
	LedgerUnreadable, LedgerFragile string
	// Enforcing is true when the plan is going to be carried out.
	Enforcing bool
	// CannotAct says why no topic can be changed now.
	CannotAct string
	// Refusals says, by topic, why the last write failed.
	Refusals map[string]error
	// StrimziProblem says why KafkaTopics could not be read, paused or resumed.
	StrimziProblem string

	// Problems name missing evidence and make the report incomplete; Notes do not.
	Problems []string
	Notes    []string
}

// ClusterSilent is the problem of every topic while the cluster does not answer.
const ClusterSilent = "the cluster did not answer"

// Topic is the cluster's view of a topic.
type Topic struct {
	// ID is empty before Kafka 2.8.
	ID       string
	Internal bool
	// Problem says why Settings is not known.
	Problem string
	// Settings are those in force on this broker.
	Settings retention.Settings
	// Assumed is true offline where nothing on disk records the topic's own settings.
	Assumed bool
	// Inherited is what the topic would have without overrides, on each broker
	// with a replica. InheritedIsPartial is true if one of them did not say.
	Inherited          []retention.Settings
	InheritedIsPartial bool
	// Refusal is why Kafka would refuse the topic's hold, as a trial has shown.
	Refusal string
	// TrimRefusal is why Kafka would refuse to delete its records.
	TrimRefusal string
	Partitions  []Partition
}

// Partition is the cluster's view of a partition.
type Partition struct {
	ID int32
	// Local is true when this broker should have a replica, and Leads when it is the leader.
	Local, Leads bool
	// Replicas are the brokers that should have one. Leader is negative while none leads.
	Replicas []int32
	Leader   int32
	// Problem says why the offsets are not known. They are fetched only for
	// partitions that are judged or lie on OtherBrokers.
	Problem       string
	StartOffset   int64
	HighWatermark int64
	// Bounds are set where offsets were fetched, and this broker's segments do not have the records.
	Bounds *bounds.Log
	// Dates are set at the looks at which its deadline needs them.
	Dates *Dates
	// FromAfar is true if its readers are judged although it is not Local.
	FromAfar bool
}

// IsJudged is true if the look follows the partition's readers.
func (p *Partition) IsJudged() bool { return p.Local || p.FromAfar }

// Self is the agent that looks.
func (s *Snapshot) Self() AgentID {
	return cmp.Or(s.ClusterAgent, AgentID(s.BrokerID.Or(int64(Nobody))))
}

// Group is a consumer group, a share group or a source, and its commits.
type Group struct {
	Name string
	Kind ReaderKind
	// AsOf is when a source's position was last sure to be true.
	AsOf    time.Time
	Members units.Quantity[int64]
	// Roster has the members that are assigned something. HasWholeRoster is true if they read nothing else.
	Roster         []Member
	HasWholeRoster bool
	// ExpiresByCommit is true where Kafka times each commit from when it was made, and not from when the group emptied.
	ExpiresByCommit bool
	// Problem says why Commits is not known. Those of a source are then the last known, and tell which topics it reads.
	Problem string
	// AssignmentProblem says why members may be reading partitions that Commits lacks.
	AssignmentProblem string
	// Commits are negative where the group has none, as for a partition that a member has only been assigned.
	Commits map[TopicPartition]int64
}

// RemoteBroker is what the admin API tells of a broker's disks.
type RemoteBroker struct {
	ID int32
	// HasAgent is true if a sidecar reads them, whose word then counts.
	HasAgent bool
	// Inherited is what its topics have without overrides.
	Inherited     retention.Settings
	CheckInterval time.Duration
	Dirs          []RemoteDir
}

// RemoteDir is a log dir as its broker describes it.
type RemoteDir struct {
	Path string
	// TotalBytes and FreeBytes are those of its filesystem. They are unknown before Kafka 3.3.
	TotalBytes, FreeBytes units.Quantity[int64]
	// SizeBytes counts each replica's .log files.
	SizeBytes map[TopicPartition]int64
}

// Member is one consumer of a group.
type Member struct {
	ClientID, Host string
	Assigned       []TopicPartition
}
