package doctor

import (
	"testing"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func compactionCases(t *testing.T) []checkCase {
	const check = "broker.compaction-stopped"
	with := func(cause report.StuckCause) *Facts {
		facts := fileFacts(t)
		facts.LogDirs = []model.LogDir{{Path: "/data"}}
		facts.Report.Disks = []report.Disk{{Path: "/data", Stuck: []report.Stuck{
			{Topic: "__consumer_offsets", Cause: cause, Replicas: 2, Bytes: gib, Reason: "the reason"},
		}}}
		return facts
	}
	return []checkCase{
		{check, "a transaction", with(report.StuckTransaction), Warning, says("__consumer_offsets", "1GiB in 2 replicas", "find-hanging")},
		{check, "the cleaner", with(report.StuckCompaction), Warning, says("the reason", "restarts")},
		{check, "a deletion", with(report.StuckCheck), silent, nil},
		{"broker.stuck-deletion", "compaction", with(report.StuckCompaction), silent, nil},
	}
}
