package page

import (
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// incident comes with what to do about it.
type incident struct {
	report.Incident
	// Advice is the report's own, for a group that has some.
	Advice *report.Advice
	Remedy remedy
}

// remedy is the first step of an alert's runbook.
type remedy struct{ Text, Command, Alert string }

// IsOfLedger is true if the incident's topic is retaind's own, which has no picture to link to.
func (i incident) IsOfLedger() bool { return i.Topic == model.LedgerTopic }

func incidentsOf(q query, status *report.Report, f filter) list[incident] {
	incidents := make([]incident, len(status.Incidents))
	for index, one := range slices.SortedStableFunc(slices.Values(status.Incidents), report.CompareUrgency) {
		incidents[index].Incident = one
	}
	shown := fold(q, "incidents", foldedItems, incidents, func(x incident) bool { return f.keeps(x.Topic, x.Group) })
	for index := range shown.Items {
		one := &shown.Items[index]
		one.Remedy = one.remedy()
		if one.Kind == report.IncidentAtRisk || one.Kind == report.IncidentLoss {
			one.Advice = adviceFor(status.Advice, one.Group, one.Topic)
		}
	}
	return shown
}

func (i incident) remedy() remedy {
	topic, group := units.ShellWord(i.Topic), units.ShellWord(i.Group)
	pin := commandOn("pin --name incident --for 2d --until-group "+group, i.Topic)
	switch i.Kind {
	case report.IncidentLoss:
		return remedy{"Give the lost offsets to the reader's owner, to replay from the source.", "retaind history --topic " + topic, "RetaindDataLost"}
	case report.IncidentSkip:
		return remedy{"If it did not mean to skip, stop the group and rewind it while the records are still there. This gives the command for each partition:",
			"retaind status --all --topic " + topic + " --group " + group, "RetaindOffsetsSkipped"}
	case report.IncidentAtRisk:
		if isPin(i.Group) {
			return remedy{"Pin the topic again with a higher ceiling, if the disks have room.", "retaind disk", "RetaindLossComing"}
		}
		return remedy{"A pin buys time, if the disks have room.", pin, "RetaindLossComing"}
	case report.IncidentGiveUp:
		return remedy{"Any progress keeps it protected. If the group will come back later, pin the topic; if it is gone for good, delete it.", pin, "RetaindHoldGivingUp"}
	case report.IncidentCommitExpiring:
		return remedy{"Start the group before its commits go. Once they have gone it starts at auto.offset.reset, so set its offsets first.",
			"retaind status --all --topic " + topic + " --group " + group, "RetaindOffsetsExpiring"}
	case report.IncidentNoCeiling:
		return remedy{"Add the missing key to the topic's rule on every broker, and reload. First see whether it fits the disks.", "retaind plan", "RetaindNoCeiling"}
	case report.IncidentOutsideChange:
		return remedy{"Put the old value back, or accept the new one as the baseline:", commandOn("thaw", i.Topic), "RetaindOutsideChange"}
	case report.IncidentReverted:
		return remedy{"Put the hold's values in the system that manages the topic. Then, if retaind has stopped retaking:", commandOn("thaw", i.Topic), "RetaindHoldReverted"}
	case report.IncidentShed:
		return remedy{"Add space or speed the readers up. Do not pin the topic until there is room.", "retaind history --topic " + topic, "RetaindHoldShed"}
	case report.IncidentDeadline:
		return remedy{"Remove what keeps retaind from deleting, or mend the producer's timestamps. See what is due:", "retaind plan", "RetaindDeadlineAtRisk"}
	case report.IncidentDiskFilling:
		return remedy{"Grow the volume, stop a runaway producer, or free space with retaind reclaim. Never remove segment files under a running broker.", "retaind disk", "RetaindDiskFilling"}
	case report.IncidentDiskReserve:
		return remedy{"Add space, move partitions, or let a rule reclaim what has been read.", "retaind disk", "RetaindDiskLow"}
	case report.IncidentCannotAct:
		return remedy{"The usual cause is a missing ACL. If a group cannot wait, raise the topic's retention by hand: retaind will not undo that.", "", "RetaindCannotAct"}
	case report.IncidentReleaseBlocked:
		if i.IsOfLedger() {
			return remedy{"Finish the agents' upgrade, or erase the damaged record.", "", "RetaindLedgerUnreadable"}
		}
		return remedy{"Mend what the release waits for, or see what a release by hand would do:", commandOn("release", i.Topic), "RetaindReleaseBlocked"}
	case report.IncidentLedgerFragile:
		return remedy{"Give the ledger three replicas with kafka-reassign-partitions.sh.", "", "RetaindLedgerFragile"}
	case report.IncidentStrimzi:
		return remedy{"Bring the API server back, or allow get, list and patch on kafkatopics.", "", "RetaindStrimziFailing"}
	case report.IncidentBlind:
		return remedy{"Mend what is listed under Not seen. The daemon's log has the errors.", "journalctl -u retaind -n 50", "RetaindBlind"}
	}
	return remedy{Text: "See the whole report.", Command: "retaind status --all"}
}

// commandOn is a command for a topic, or for the cluster if there is none.
func commandOn(verb, topic string) string {
	switch {
	case topic == "":
		return "retaind " + verb
	case strings.HasPrefix(topic, "-"):
		verb += " --"
	}
	return "retaind " + verb + " " + units.ShellWord(topic)
}
