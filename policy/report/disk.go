package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Disk is one filesystem. An unreadable log directory is a Disk of its own, with unknown figures.
type Disk struct {
	// Path is the first of LogDirs.
	Path     string                `json:"path"`
	LogDirs  []string              `json:"log_dirs"`
	BrokerID units.Quantity[int64] `json:"broker_id"`
	// Exact is false for a disk that its broker has only described. Growth and held bytes are then
	// estimates, and nothing counts as pending, deletable, reclaimable or stuck.
	Exact bool `json:"exact"`

	// TotalBytes is used plus free, as df counts it.
	TotalBytes   units.Quantity[int64] `json:"total_bytes"`
	FreeBytes    units.Quantity[int64] `json:"free_bytes"`
	ReserveBytes units.Quantity[int64] `json:"reserve_bytes"`
	InReserve    bool                  `json:"in_reserve"`
	// FullInSeconds is when Kafka's growth, net of coming deletions, uses up
	// FreeBytes. It is unknown only when FreeBytes or InflowBytesPerSecond is.
	FullInSeconds        units.Quantity[float64] `json:"full_in_seconds"`
	InflowBytesPerSecond units.Quantity[float64] `json:"inflow_bytes_per_second"`
	Reason               string                  `json:"reason"`

	// KafkaBytes is everything of Kafka's in LogDirs, and OtherBytes the rest of the used space.
	KafkaBytes int64                 `json:"kafka_bytes"`
	OtherBytes units.Quantity[int64] `json:"other_bytes"`
	// PendingBytes are deleted and wait for the unlink; DeletableBytes go at the broker's next check.
	PendingBytes   int64 `json:"pending_bytes"`
	DeletableBytes int64 `json:"deletable_bytes"`

	// HeldBytes would go without holds. ReclaimableBytes have been passed by
	// every reader, in topics whose rule allows reclaim. The two overlap.
	HeldBytes        int64 `json:"held_bytes"`
	ReclaimableBytes int64 `json:"reclaimable_bytes"`

	// Topics are largest first.
	Topics []DiskTopic   `json:"topics"`
	Extras []model.Extra `json:"extras"`
	Stuck  []Stuck       `json:"stuck"`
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
	Topic                string                  `json:"topic"`
	Replicas             int                     `json:"replicas"`
	Bytes                int64                   `json:"bytes"`
	DeletableBytes       int64                   `json:"deletable_bytes"`
	HeldBytes            int64                   `json:"held_bytes"`
	ReclaimableBytes     int64                   `json:"reclaimable_bytes"`
	InflowBytesPerSecond units.Quantity[float64] `json:"inflow_bytes_per_second"`
	// GrowthBytesPerSecond is the recent change in size, deletions included.
	GrowthBytesPerSecond units.Quantity[float64] `json:"growth_bytes_per_second"`
}

// ReclaimPlan is the least harmful way to bring a filesystem down to a share of its size.
type ReclaimPlan struct {
	Path       string `json:"path"`
	TotalBytes int64  `json:"total_bytes"`
	UsedBytes  int64  `json:"used_bytes"`
	// PendingBytes are on their way out already, and NeededBytes must go besides.
	PendingBytes int64 `json:"pending_bytes"`
	NeededBytes  int64 `json:"needed_bytes"`
	// Actions free FreedBytes, which leaves ShortfallBytes.
	Actions        []model.Action `json:"actions"`
	FreedBytes     int64          `json:"freed_bytes"`
	ShortfallBytes int64          `json:"shortfall_bytes"`
	// Withheld is what accepting loss would add: data that is unread, has no known reader, or is younger than min_age.
	Withheld []model.Action `json:"withheld"`
	// ReturnsInSeconds is the longest the brokers take to give the space back.
	ReturnsInSeconds float64 `json:"returns_in_seconds"`
	// Skipped says which topics are never changed, or have readers that may not be known and so count as unread.
	Skipped []string `json:"skipped"`
}

// CompareDisks is the order of a report: those in their reserve, those that are unknown, and then the soonest full.
func CompareDisks(a, b Disk) int {
	return cmp.Or(cmp.Compare(b.severity(), a.severity()), cmp.Compare(a.FullInSeconds.Or(units.Forever), b.FullInSeconds.Or(units.Forever)))
}

func (d Disk) severity() int {
	switch {
	case d.InReserve:
		return 2
	case d.FreeBytes.IsUnknown():
		return 1
	}
	return 0
}

// Name tells the disks of one report apart, and is the path of their incidents.
func (d Disk) Name() string {
	if d.Exact {
		return d.Path
	}
	return fmt.Sprintf("%s on broker %d", d.Path, d.BrokerID.Or(-1))
}

// IsFilling is true while the disk has that incident.
func (r Report) IsFilling(disk Disk) bool {
	return slices.ContainsFunc(r.Incidents, func(x Incident) bool { return x.Kind == IncidentDiskFilling && x.Path == disk.Name() })
}

// DescribedDisk is a disk that any agent may report.
type DescribedDisk struct {
	BrokerID int32  `json:"broker_id"`
	Path     string `json:"path"`
}

// Incident starts one about the disk.
func (d Disk) Incident(kind IncidentKind, message string) Incident {
	incident := Incident{Kind: kind, Path: d.Name(), Message: message}
	if !d.Exact {
		incident.Described = &DescribedDisk{BrokerID: int32(d.BrokerID.Or(-1)), Path: d.Path}
	}
	return incident
}
