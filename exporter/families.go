package exporter

import (
	"math"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// family is a metric. Each has a row in docs/metrics.md.
type family struct {
	// name lacks the retaind_ prefix. One that ends in _total is a counter.
	name string
	help string
}

var (
	reportAvailable        = family{"report_available", "1 once the first cycle has finished."}
	reportTimestamp        = family{"report_timestamp_seconds", "When the last report was made."}
	reportComplete         = family{"report_complete", "1 if the last cycle saw everything it should."}
	reportLacksOnlySources = family{"report_lacks_only_sources", "1 if all that it missed were positions of the config's readers."}
	seriesDropped          = family{"series_dropped", "Series left out of this scrape because of metrics.max_series."}

	agentInfo             = family{"agent_info", "Always 1; the labels say who this agent is."}
	agentStale            = family{"agent_stale", "1 while the loop is overdue. Every reader is then unknown."}
	agentCanAct           = family{"agent_can_act", "1 in enforce mode while nothing stands in the way of a write."}
	agentJournalWritable  = family{"agent_journal_writable", "1 while state_dir can be written."}
	agentStart            = family{"agent_start_timestamp_seconds", "When the agent started."}
	agentInterval         = family{"agent_interval_seconds", "The configured time between cycles."}
	agentCycleDuration    = family{"agent_cycle_duration_seconds", "How long the last cycle took."}
	agentCycles           = family{"agent_cycles_total", "Cycles finished."}
	agentIncompleteCycles = family{"agent_incomplete_cycles_total", "Cycles that could not see everything."}
	agentWrites           = family{"agent_writes_total", "Writes to topics' settings."}
	agentFailedWrites     = family{"agent_failed_writes_total", "Writes to topics' settings that failed."}
	configReloaded        = family{"config_last_reload_successful", "0 if the last reload was refused, so that the earlier config is still in use; else 1."}
	agentWriter           = family{"agent_writer", "1 while this agent is the one that changes topics' settings."}

	webhookFailing   = family{"webhook_failing", "1 while the last attempt to deliver to the webhook has failed."}
	webhookWaiting   = family{"webhook_waiting_messages", "Messages that wait for delivery."}
	webhookDelivered = family{"webhook_delivered_messages_total", "Messages delivered."}
	webhookDropped   = family{"webhook_dropped_messages_total", "Messages given up."}
	webhookFailures  = family{"webhook_failed_attempts_total", "Attempts to deliver that failed, retries included."}

	doctorTimestamp = family{"doctor_last_run_timestamp_seconds", "When doctor last ran on its schedule."}
	doctorFindings  = family{"doctor_findings", "Findings of a check in that run."}
	doctorTopic     = family{"doctor_topic_finding_timestamp_seconds", "The time of that run, for each topic that a check warned about. It has the rule's labels."}

	agentsInState    = family{"agents", "Enforcing agents in each state, and brokers with none."}
	agentRulesDiffer = family{"agent_rules_differ", "1 while the reporting agents differ in their rules, so that nothing is released or reclaimed."}
	pinsInForce      = family{"pins", "Pins in force."}
	pinExpiry        = family{"pin_expiry_timestamp_seconds", "When the pin expires."}
	freezesInForce   = family{"freezes", "Freezes in force, the cluster's included."}
	clusterFrozen    = family{"cluster_frozen", "1 while the whole cluster is frozen."}
	freezeStart      = family{"freeze_start_timestamp_seconds", "When the freeze began. The cluster's has an empty topic."}

	readersInState   = family{"readers", "Readers in each state, one per group and partition."}
	lostOffsets      = family{"lost_offsets_total", "Offsets deleted before their reader had committed them, over all readers."}
	holdsInForce     = family{"holds", "Topics whose retention retaind has raised."}
	incidentsOpen    = family{"incidents", "Open incidents."}
	incidentOpen     = family{"incident_open", "1 for each open incident."}
	incidentCritical = family{"incident_critical", "For each open incident, 1 if it is critical and 0 if it is a warning. It has the rule's labels."}
	skippedOffsets   = family{"skipped_offsets_total", "Offsets that a commit jumped over and that may not have been read, over all readers."}

	readerState         = family{"reader_state", "1 for the state of the reader's worst partition, 0 for the other states."}
	readerMargin        = family{"reader_margin_seconds", "Time until the reader's next record can be deleted, if it stops now."}
	readerLossIn        = family{"reader_loss_in_seconds", "Time until retention overtakes the reader at its present pace."}
	readerUnreadBytes   = family{"reader_unread_bytes", "Bytes on disk that the reader has not committed."}
	readerUnreadOffsets = family{"reader_unread_offsets", "Offsets that the reader has not committed."}
	readerUnreadAge     = family{"reader_unread_age_seconds", "Age of the oldest record that the reader has not committed, by its timestamp; 0 with nothing unread."}
	readerDormant       = family{"reader_dormant", "1 for a group that has left the topic, or has never been seen alive."}
	readerBounded       = family{"reader_bounded", "1 if no segment was seen, so that times are the least and unread bytes the most that can be true; else absent."}
	readerProtected     = family{"reader_protected", "1 if a rule or a pin holds data for the reader."}
	readerCommitExpiry  = family{"reader_commit_expires_in_seconds", "Estimated time until Kafka forgets the commit of a group with no members."}
	readerLostOffsets   = family{"reader_lost_offsets_total", "Offsets deleted before the reader had committed them."}
	readerLastLoss      = family{"reader_last_loss_timestamp_seconds", "When the reader last lost offsets; absent if it has lost none."}
	readerSkipped       = family{"reader_skipped_offsets_total", "Offsets that the reader's commit jumped over, and that it may not have read."}
	readerInfo          = family{"reader_info", "Always 1, with the labels of the topic's rule; absent if that has none."}

	holdStart          = family{"hold_start_timestamp_seconds", "When the topic's hold was taken; absent without one."}
	holdState          = family{"hold_state", "1 for the state of the topic's hold; absent without one."}
	holdInfo           = family{"hold_info", "1 for each group that the topic's hold was taken for, with the rule's labels."}
	holdProtectedUntil = family{"hold_protected_until_timestamp_seconds", "When the hold stops keeping its readers' data, as things go on this broker."}

	topicInfo           = family{"topic_info", "Always 1, with the labels of the topic's rule; absent if that has none."}
	topicRetentionTime  = family{"topic_retention_seconds", "The retention.ms in force."}
	topicRetentionBytes = family{"topic_retention_bytes", "The retention.bytes in force, per partition."}
	topicKeeps          = family{"topic_keeps_seconds", "Effective retention: how long a record written now lasts in the busiest partition."}
	topicDeleteBy       = family{"topic_delete_by_seconds", "The rule's delete_by; absent without one."}
	topicOldestAge      = family{"topic_oldest_record_age_seconds", "Under delete_by, the greatest age of a partition's first record, by its timestamp or its arrival."}
	topicSize           = family{"topic_size_bytes", "Size of the topic's replicas on this broker; with no disk, of its leaders."}
	topicInflow         = family{"topic_inflow_bytes_per_second", "Rate at which the topic's replicas on this broker are written; with no disk, its leaders."}

	diskReadable    = family{"disk_readable", "1 if the filesystem's free space is known."}
	diskDescribed   = family{"disk_described", "Always 1, for a disk that is known only from its broker's word."}
	diskSize        = family{"disk_size_bytes", "Used plus free space, as df counts it."}
	diskFree        = family{"disk_free_bytes", "Space that the broker can still write."}
	diskReserve     = family{"disk_reserve_bytes", "Space to keep free, from disk.reserve."}
	diskInReserve   = family{"disk_in_reserve", "1 while less than the reserve is free."}
	diskFullIn      = family{"disk_full_in_seconds", "Time until Kafka's growth, net of coming deletions, fills the filesystem."}
	diskKafka       = family{"disk_kafka_bytes", "Space that Kafka's files take."}
	diskOther       = family{"disk_other_bytes", "Used space that is not Kafka's."}
	diskHeld        = family{"disk_held_bytes", "Space that would be freed if there were no holds."}
	diskReclaimable = family{"disk_reclaimable_bytes", "Data that every reader has passed, in topics whose rule allows reclaim."}
	diskPending     = family{"disk_pending_bytes", "Data that is deleted and waits to be unlinked."}
	diskLeftover    = family{"disk_leftover_bytes", "Directories of deleted or moved topics, which retaind never deletes."}
	diskStuck       = family{"disk_stuck_bytes", "Data that should have gone but has not; absent for a cause with none."}
)

type label struct{ name, value string }

// sample is one series, before it is known to fit under the cap.
type sample struct {
	family family
	labels []label
	value  float64
}

// samples is a run of series that is exported whole or not at all.
type samples []sample

func (s *samples) add(f family, value float64, labels ...label) {
	*s = append(*s, sample{f, labels, value})
}

func (s *samples) addFlag(f family, set bool, labels ...label) {
	if set {
		s.add(f, 1, labels...)
	} else {
		s.add(f, 0, labels...)
	}
}

func (s *samples) addTime(f family, at time.Time, labels ...label) {
	s.add(f, float64(at.UnixMilli())/1000, labels...)
}

// addQuantity writes never as +Inf, and leaves unknown out so that it cannot pass for a number.
func addQuantity[T int64 | float64](s *samples, f family, quantity units.Quantity[T], labels ...label) {
	if !quantity.IsUnknown() {
		s.add(f, orInf(quantity), labels...)
	}
}

func orInf[T int64 | float64](quantity units.Quantity[T]) float64 {
	if value, ok := quantity.Get(); ok {
		return float64(value)
	}
	return math.Inf(1)
}
