package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	// lossPagesFor keeps the incident open after a consumer has quickly reset past its loss.
	lossPagesFor = time.Hour
	// A condition that may pass, as in a broker's or a consumer's restart, gets the lesser of these.
	patienceIntervals, patienceSeconds = 10, 300
)

// criticalKinds wake somebody unless the incident itself says otherwise.
var criticalKinds = []report.IncidentKind{report.IncidentShed, report.IncidentDiskFilling, report.IncidentCannotAct}

// Pending says since when each incident that may yet pass has been due.
type Pending map[report.Subject]forecast.Since

type groupOnTopic struct{ group, topic string }

func (d *Draft) page(incident report.Incident) {
	incident.Since = d.scene.Now
	incident.Severity = cmp.Or(incident.Severity, criticalIf(slices.Contains(criticalKinds, incident.Kind)))
	if incident.Topic != "" {
		rule, _ := d.scene.Rules.RuleFor(incident.Topic)
		incident.Labels = rule.Labels
	}
	d.report.Incidents = append(d.report.Incidents, incident)
}

func (d *Draft) groupsIn(state report.State) map[groupOnTopic]bool {
	found := map[groupOnTopic]bool{}
	for index := range d.report.Readers {
		if reader := &d.report.Readers[index]; reader.State == state {
			found[groupOnTopic{reader.Name, reader.Topic}] = true
		}
	}
	return found
}

// pageForLosses opens one incident per group and topic for losses that are recent or go on.
func (d *Draft) pageForLosses(losses []model.Loss) {
	stillLost := d.groupsIn(report.StateLost)
	offsets, latest := map[groupOnTopic]int64{}, map[groupOnTopic]model.Loss{}
	for _, loss := range losses {
		of := groupOnTopic{loss.Name, loss.Topic}
		isNews := loss.Evidence != model.LossOld && loss.Evidence != model.LossSkipped
		if isNews && (stillLost[of] || d.scene.Now.Sub(loss.UpdatedAt) < lossPagesFor) {
			offsets[of] += loss.ToOffset - loss.FromOffset
			latest[of] = loss
		}
	}
	for of, loss := range latest {
		d.page(report.Incident{Kind: report.IncidentLoss, Topic: of.topic, Group: of.group, Severity: criticalIf(!d.left[of]), Message: fmt.Sprintf(
			"%s lost %s of %s, most recently %d to %d of partition %d: %s",
			units.Text(of.group), units.Plural(offsets[of], "offset"), of.topic, loss.FromOffset, loss.ToOffset-1, loss.Partition, loss.Reason)})
	}
}

func (d *Draft) pageForAgent() {
	const shown = 3
	s := d.scene
	page := func(kind report.IncidentKind, topic, message string) {
		if message != "" {
			d.page(report.Incident{Kind: kind, Topic: topic, Message: message})
		}
	}
	if unknown := d.report.Unknown; !d.report.Complete {
		page(report.IncidentBlind, "", "not everything can be seen: "+strings.Join(unknown[:min(shown, len(unknown))], "; "))
	}
	if s.Enforcing {
		page(report.IncidentCannotAct, "", cmp.Or(prefixed("no hold can be taken or released: ", s.CannotAct), d.refusals()))
	}
	d.mayPass[report.Subject{Kind: report.IncidentBlind}] = !d.isLossImminent
	d.mayPass[report.Subject{Kind: report.IncidentCannotAct}] = !d.isLossImminent && len(d.refused) == 0
	for _, topic := range d.unwritten {
		d.mayPass[report.Subject{Kind: report.IncidentCannotAct, Topic: topic}] = !d.isLossImminent
	}
	page(report.IncidentReleaseBlocked, model.LedgerTopic, prefixed("nothing is released or reclaimed: ", s.LedgerUnreadable))
	page(report.IncidentLedgerFragile, model.LedgerTopic, s.LedgerFragile)
	page(report.IncidentStrimzi, "", prefixed("Strimzi's topic operator may undo a hold, and a release waits until its KafkaTopic can be read: ", s.StrimziProblem))
	d.mayPass[report.Subject{Kind: report.IncidentStrimzi}] = !d.isLossImminent
}

// refusals speaks for all topics, as one missing ACL can refuse thousands.
func (d *Draft) refusals() string {
	if len(d.refused) == 0 {
		return ""
	}
	first := d.refused[0]
	return fmt.Sprintf("Kafka would refuse a hold on %s, first %s: %s", units.Plural(len(d.refused), "topic"), first.Name, first.Refusal)
}

// holdBack takes out the incidents that may pass and have not lasted yet. A command has no later look, so it shows all.
func (d *Draft) holdBack(open []report.Incident, past Pending) Pending {
	s, next := d.scene, Pending{}
	d.report.Incidents = slices.DeleteFunc(d.report.Incidents, func(incident report.Incident) bool {
		_, isOpen := slices.BinarySearchFunc(open, incident, report.CompareIncidents)
		if isOpen || !s.Daemon || !d.mayPass[incident.Subject()] {
			return false
		}
		since := past[incident.Subject()].While(true, s.NowMs)
		next[incident.Subject()] = since
		return since.Seconds(s.NowMs) < min(s.CycleSeconds(patienceIntervals), patienceSeconds)
	})
	return next
}

// carryOver dates the incidents that were open before. One stays open
// while its reader or its topic is unknown: going blind resolves nothing.
func (d *Draft) carryOver(before []report.Incident) {
	unknown := d.groupsIn(report.StateUnknown)
	incidents := d.report.Incidents
	slices.SortStableFunc(incidents, report.CompareIncidents)
	incidents = slices.CompactFunc(incidents, func(a, b report.Incident) bool { return a.Subject() == b.Subject() })
	fresh := len(incidents)
	for _, past := range before {
		index, isFresh := slices.BinarySearchFunc(incidents[:fresh], past, report.CompareIncidents)
		switch topic := d.scene.Topic(past.Topic); {
		case isFresh:
			incidents[index].Since = past.Since
		case unknown[groupOnTopic{past.Group, past.Topic}], topic != nil && !topic.HasSettings(),
			past.Topic == model.LedgerTopic && !d.report.Complete:
			past.Severity = cmp.Or(past.Severity, report.Warning) // memory.json may have none
			incidents = append(incidents, past)
		}
	}
	slices.SortFunc(incidents, report.CompareIncidents)
	d.report.Incidents = incidents
}
