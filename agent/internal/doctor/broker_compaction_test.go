package doctor

import (
	"testing"

	"github.com/retaind/retaind/policy"
)

func compactionCases(t *testing.T) []checkCase {
	const check = "broker.compaction-stopped"
	with := func(cause policy.StuckCause) *Facts {
		facts := fileFacts(t)
		facts.LogDirs = []policy.LogDir{{Path: "/data"}}
		facts.Report.Disks = []policy.Disk{{Path: "/data", Stuck: []policy.Stuck{
			{Topic: "__consumer_offsets", Cause: cause, Replicas: 2, Bytes: gib, Reason: "the reason"},
		}}}
		return facts
	}
	return []checkCase{
		{check, "a transaction", with(policy.StuckTransaction), Warning, says("__consumer_offsets", "1GiB in 2 replicas", "find-hanging")},
		{check, "the cleaner", with(policy.StuckCompaction), Warning, says("the reason", "restarts")},
		{check, "a deletion", with(policy.StuckCheck), silent, nil},
		{"broker.stuck-deletion", "compaction", with(policy.StuckCompaction), silent, nil},
	}
}
