package doctor

import (
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

var compactionChecks = []Check{{
	ID: "broker.compaction-stopped", Severities: onlyWarning, Needs: onLogDirs, Run: compactionStopped,
	Summary: "The log cleaner should have compacted a partition by now, and has not: a transaction stays open, " +
		"the cleaner is off or dead, or it passes the partition over.",
	Why: "Nothing else bounds a compacted topic. This is how __consumer_offsets fills a disk.",
}}

func compactionStopped(f *Facts) (findings []Finding) {
	for _, disk := range f.Report.Disks {
		for _, stuck := range disk.Stuck {
			finding := Finding{
				Subject: stuck.Topic, Value: units.FormatBytes(stuck.Bytes) + " in " + units.Plural(stuck.Replicas, "replica"), Where: disk.Path,
				Message: stuck.Reason, Fix: "Remove the cause. A cleaner that has died, or has given a partition up, tries again once the broker restarts.",
			}
			if stuck.Cause == report.StuckTransaction {
				finding.Fix = "Let the producer commit or abort. If it is gone and the transaction has not timed out, find it with " +
					"kafka-transactions.sh find-hanging, and abort it."
			}
			if stuck.Cause.IsOfCompaction() {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}
