package page

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

// verdict answers the first question: is anything lost, or about to be?
type verdict struct {
	Tone tone
	Word string
	// Subject is a group or a path. It goes before Text, apart from it, since it may run right to left.
	Subject, Text, Detail string
}

// judge is green only when the report is healthy and no incident is open.
func judge(report policy.Report, now time.Time) verdict {
	if report.Agent != nil && report.Agent.Stale {
		return verdict{toneBad, "Stale", "", "The daemon has finished no look for " + units.FormatDuration(now.Sub(report.At).Round(time.Second)) + ".",
			"What follows is old, and data may be at risk. Read the daemon's log; retaind status --no-daemon takes a fresh look."}
	}
	worst := policy.Reader{State: policy.StateSafe}
	if len(report.Readers) > 0 {
		worst = report.Readers[0]
	}
	open := func(kind policy.IncidentKind) int {
		return slices.IndexFunc(report.Incidents, func(x policy.Incident) bool { return x.Kind == kind })
	}
	tight := slices.IndexFunc(report.Disks, func(disk policy.Disk) bool { return disk.InReserve })
	switch loss, filling := open(policy.IncidentLoss), open(policy.IncidentDiskFilling); {
	case worst.State == policy.StateLost:
		return verdict{toneBad, "Lost", name(worst.Name), "has lost data in " + worst.String(), worst.Reason}
	case worst.State == policy.StateAtRisk && worst.LossInSeconds.Or(0) <= 0:
		return verdict{toneBad, "At risk", name(worst.Name), "can lose data in " + worst.String() + " at any moment", worst.Reason}
	case worst.State == policy.StateAtRisk:
		return verdict{toneBad, "At risk", name(worst.Name), "loses data in " + worst.String() + " in " + timeTo(worst.LossInSeconds), worst.Reason}
	case filling >= 0:
		return verdict{toneBad, "Disk filling", name(report.Incidents[filling].Path), "is filling up", report.Incidents[filling].Message}
	case tight >= 0:
		disk := report.Disks[tight]
		return verdict{toneBad, "Disk low", name(disk.Path), "has " + size(disk.FreeBytes) + " free, less than its reserve of " + size(disk.ReserveBytes), disk.Reason}
	case !report.Healthy():
		detail := worst.Reason
		if !report.Complete && len(report.Unknown) > 0 {
			detail = report.Unknown[0]
		}
		return verdict{toneWarn, "Unknown", "", "Not everything can be seen, so data may be at risk", detail}
	case loss >= 0:
		return verdict{toneWarn, "OK now", "", "No reader is about to lose data, but some was lost", report.Incidents[loss].Message}
	case slices.ContainsFunc(report.Freezes, func(freeze policy.Freeze) bool { return freeze.Topic == "" }):
		return verdict{toneWarn, "OK now", "", "The cluster is frozen", "No agent takes or releases a hold until retaind thaw."}
	case len(report.Incidents) > 0:
		return verdict{toneWarn, "OK now", "", "No reader is about to lose data, with " + counted(int64(len(report.Incidents)), "open incident"), report.Incidents[0].Message}
	}
	return verdict{Tone: toneGood, Word: "OK", Text: "No reader is about to lose data"}
}
