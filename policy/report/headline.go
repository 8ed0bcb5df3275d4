package report

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// Headline answers the first question: is anything lost, or about to be?
type Headline struct {
	Level Level
	Word  string
	// Subject is a group or a path, not yet made safe to show. It is apart from Text, since it may run right to left.
	Subject string
	// Text goes on from Subject, if there is one. Detail is a reason.
	Text, Detail string
}

// Level is how bad a [Headline] is.
type Level int

// The levels of a [Headline].
const (
	LevelUnknown Level = iota // not everything can be seen
	LevelAlarm                // data or a disk is in danger
	LevelNotice               // nothing is in danger, but something wants a look
	LevelClear
)

// IsOK is true if everything was seen and nothing is in danger. Only then does `retaind status` exit 0.
func (h Headline) IsOK() bool { return h.Level == LevelNotice || h.Level == LevelClear }

// Headline is the worst that the report has to tell. It needs now only to date a stale report.
func (r Report) Headline(now time.Time) Headline {
	return r.headline(now, "no reader is about to lose data")
}

// headline says calm if nothing is in danger.
func (r Report) headline(now time.Time, calm string) Headline {
	if r.Agent != nil && r.Agent.Stale {
		return Headline{LevelAlarm, "Stale", "", "the daemon has finished no look for " + units.Between(r.At, now) + ".",
			"What follows is old, and data may be at risk. Read the daemon's log; retaind status --no-daemon takes a fresh look."}
	}
	worst := &Reader{State: StateSafe}
	if len(r.Readers) > 0 {
		worst = WorstFirst(r.Readers)[0]
	}
	partition := units.Text(worst.String())
	filling := r.firstIncident(IncidentDiskFilling)
	forgotten := slices.IndexFunc(r.Incidents, func(i Incident) bool { return i.Kind == IncidentCommitExpiring && i.Severity == Critical })
	low := slices.IndexFunc(r.Disks, func(disk Disk) bool { return disk.InReserve })
	switch {
	case worst.State == StateLost:
		return Headline{LevelAlarm, "Lost", worst.Name, "has lost data in " + partition + andMorePartitions(r.countAlike(worst)-1), worst.Reason}
	case worst.State == StateAtRisk && worst.LossInSeconds.Or(0) <= 0:
		return Headline{LevelAlarm, "At risk", worst.Name, "can lose data in " + partition + " at any moment", worst.Reason}
	case worst.State == StateAtRisk:
		text := "loses data in " + partition + " in " + FormatTimeTo(worst.LossInSeconds)
		if !worst.Exact {
			text = "may lose data in " + partition + " in as little as " + FormatTimeTo(worst.LossInSeconds)
		}
		return Headline{LevelAlarm, "At risk", worst.Name, text, worst.Reason}
	case forgotten >= 0:
		incident := r.Incidents[forgotten]
		return Headline{LevelAlarm, "At risk", incident.Group, "has unread data in " + incident.Topic + ", and no commit any more", incident.Message}
	case filling != nil:
		return Headline{LevelAlarm, "Disk filling", filling.Path, "is filling up", filling.Message}
	case low >= 0:
		disk := r.Disks[low]
		text := "has " + FormatSize(disk.FreeBytes) + " free, less than its reserve of " + FormatSize(disk.ReserveBytes)
		return Headline{LevelAlarm, "Disk low", disk.Name(), text, disk.Reason}
	case worst.State == StateUnknown || !r.Complete || slices.ContainsFunc(r.Incidents, Incident.isUnreadableLedger):
		detail := worst.Reason
		if !r.Complete && len(r.Unknown) > 0 {
			detail = r.Unknown[0]
		}
		return Headline{LevelUnknown, "Unknown", "", "not everything can be seen, so data may be at risk", detail}
	}
	return r.calmHeadline(calm)
}

// countAlike counts the partitions of a topic in which a reader has the same state.
func (r Report) countAlike(reader *Reader) (count int) {
	for index := range r.Readers {
		if other := &r.Readers[index]; other.State == reader.State && other.Topic == reader.Topic && other.Name == reader.Name {
			count++
		}
	}
	return count
}

// lossIsNewsFor outlasts the loss's incident, so that whoever looks the next morning still learns of it.
const lossIsNewsFor = 24 * time.Hour

// calmHeadline is for a report in which nothing is in danger.
func (r Report) calmHeadline(calm string) Headline {
	recent := RollUpLosses(LossesAfter(r.Losses, r.At.Add(-lossIsNewsFor)))
	loss := r.firstIncident(IncidentLoss)
	switch {
	case len(recent) > 0:
		last := recent[0]
		detail := units.Text(last.Name) + " lost " + last.Amount() + " of " + units.Text(last.String()) + last.Elsewhere() + ", " + last.When()
		return Headline{LevelNotice, "OK now", "", calm + ", but some was lost", detail}
	case loss != nil:
		return Headline{LevelNotice, "OK now", "", calm + ", but some was lost", loss.Message}
	case r.IsClusterFrozen():
		return Headline{LevelNotice, "OK now", "", "the cluster is frozen", "No agent takes or releases a hold until retaind thaw."}
	case len(r.Incidents) > 0:
		text := calm + ", with " + units.Plural(len(r.Incidents), "open incident")
		return Headline{LevelNotice, "OK now", "", text, slices.MinFunc(r.Incidents, CompareUrgency).Message}
	}
	return Headline{Level: LevelClear, Word: "OK", Text: calm}
}

func (r Report) firstIncident(kind IncidentKind) *Incident {
	if index := slices.IndexFunc(r.Incidents, func(incident Incident) bool { return incident.Kind == kind }); index >= 0 {
		return &r.Incidents[index]
	}
	return nil
}
