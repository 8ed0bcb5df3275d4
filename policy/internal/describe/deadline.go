package describe

import (
	"fmt"
	"time"

	"github.com/retaind/retaind/policy/internal/deadline"
	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

func deleteBy(limit time.Duration) string { return "delete_by=" + units.ExactDuration(limit) }

func (d *Draft) addDeadline(t *demand.Topic) {
	expiry := t.Readers.Expiry
	if expiry == nil {
		return
	}
	if last := len(d.report.Topics) - 1; last >= 0 && d.report.Topics[last].Topic == t.Name {
		addDeadlineToRow(t, &d.report.Topics[last])
	}
	if len(expiry.Trims) > 0 {
		d.plan(expire(t))
	}
	d.pageForDeadline(t)
}

func addDeadlineToRow(t *demand.Topic, row *report.TopicReport) {
	expiry := t.Readers.Expiry
	row.DeleteBySeconds, row.OldestRecordAgeSeconds = units.Known(t.Deadline.DeleteBy.Seconds()), expiry.OldestSeconds
	keptSeconds := float64(expiry.KeptMs) / 1000
	if expiry.Deletes() && expiry.Obstacle != deadline.NobodyEnforces && !row.KeepsSeconds.IsUnknown() && keptSeconds < row.KeepsSeconds.Or(units.Forever) {
		row.KeepsSeconds, row.Rule, row.Reason = units.Known(keptSeconds), retention.RuleDeadline, deleteBy(t.Deadline.DeleteBy)
	}
}

func expire(t *demand.Topic) model.Action {
	expiry := t.Readers.Expiry
	action := model.Action{Kind: model.ActionExpire, Topic: t.Name, TopicID: t.ID, Deletes: true, Mine: expiry.IsMine}
	for _, trim := range expiry.Trims {
		trim.Losses = t.Readers.LossesIn(trim.Partition, trim.ToOffset)
		action.Trims = append(action.Trims, trim)
	}
	return WithReason(action, fmt.Sprintf("%s: each of these records is stamped before %s, or had arrived by then",
		deleteBy(t.Deadline.DeleteBy), units.Moment(time.UnixMilli(expiry.CutMs).UTC())))
}

// deadlineNote says what a rule's delete_by means for a topic.
func deadlineNote(t *demand.Topic) string {
	expiry, limit := t.Readers.Expiry, deleteBy(t.Deadline.DeleteBy)
	switch {
	case expiry == nil || !t.Deadline.IsOwn || !t.HasSettings():
		return ""
	case expiry.Bar != model.NoBar:
		return limit + " is not kept: " + Bar(t.Topic, expiry.Bar)
	}
	note := fmt.Sprintf("%s deletes records from the age of %s, read or not", limit, units.FormatSeconds(float64(expiry.KeptMs)/1000))
	if retention.Compare(t.Baseline.RetentionMs.Value, expiry.KeptMs) > 0 {
		note += ", which is sooner than " + Setting(t.Baseline, retention.KeyMs)
	}
	return note + "; their bytes stay on disk until their segment goes, up to segment.ms=" + retention.Format(retention.KeyMs, t.Settings.SegmentMs) + " later"
}

func (d *Draft) pageForDeadline(t *demand.Topic) {
	expiry, limit := t.Readers.Expiry, t.Deadline.DeleteBy
	oldestSeconds, keptSeconds := expiry.OldestSeconds.Or(0), float64(expiry.KeptMs)/1000
	leftSeconds := limit.Seconds() - oldestSeconds
	leadSeconds := limit.Seconds() - keptSeconds + min(t.WarnBefore().Seconds(), keptSeconds/4)
	incident := report.Incident{Kind: report.IncidentDeadline, Topic: t.Name, Severity: criticalIf(oldestSeconds >= keptSeconds)}
	passes := "its oldest record passes it " + inWords(leftSeconds)
	if leftSeconds < 0 {
		passes = "its oldest record passed it " + units.FormatSeconds(-leftSeconds) + " ago"
	}
	why, mayPass := deadlineObstacle(t)
	switch {
	case why != "" && leftSeconds <= leadSeconds:
		incident.Message = fmt.Sprintf("%s cannot be kept on %s, and %s: %s", deleteBy(limit), t.Name, passes, why)
	case why != "" && leftSeconds-expiry.DoubtSeconds() <= leadSeconds:
		incident.Message = fmt.Sprintf("%s may not be kept on %s, as the age of its records is in doubt: %s", deleteBy(limit), t.Name, why)
	case leftSeconds < 0:
		incident.Message, mayPass = fmt.Sprintf("%s has %s, and %s: no agent has deleted it yet", t.Name, deleteBy(limit), passes), true
	case expiry.Buried != nil:
		incident.Severity, mayPass = report.Warning, false
		incident.Message = fmt.Sprintf("%s has %s, and offset %d of partition %d is stamped %s. Younger records come before it, so it goes by its arrival: mend its producer's timestamps",
			t.Name, deleteBy(limit), expiry.Buried.Offset, expiry.Buried.Partition, units.Moment(time.UnixMilli(expiry.Buried.TimestampMs).UTC()))
	default:
		return
	}
	// A restart may be waited out, but not until the deadline has passed.
	isLastChance := why != "" && leftSeconds <= t.Scene.CycleSeconds(2)
	d.mayPass[incident.Subject()] = mayPass && !isLastChance
	d.page(incident)
}

func deadlineObstacle(t *demand.Topic) (why string, mayPass bool) {
	expiry := t.Readers.Expiry
	span := func(ms int64) string { return units.FormatSeconds(float64(max(ms, -ms)) / 1000) }
	switch expiry.Obstacle {
	case deadline.Barred:
		return Bar(t.Topic, expiry.Bar), false
	case deadline.Frozen:
		return "retaind is frozen for it until `retaind thaw`", false
	case deadline.NobodyEnforces:
		return "no agent runs with mode: enforce", false
	case deadline.Dissent:
		return fmt.Sprintf("the rules of %s keep it for longer; give every agent the same rules", t.Deadline.Dissenter.ID), true
	case deadline.CannotAct:
		return t.Scene.CannotAct, true
	case deadline.ClockUnchecked:
		return t.Scene.ClockUnchecked, true
	case deadline.Denied:
		return t.TrimRefusal, false
	case deadline.Refused:
		return t.Scene.Refusals[t.Name].Error(), true
	case deadline.ClockJumped:
		return "this host's clock has jumped by " + span(expiry.JumpMs) + ", and the earlier time counts; set it back, or restart retaind if it is right now", true
	case deadline.ClockOffBroker:
		side := "ahead of"
		if expiry.BrokerLeadMs < 0 {
			side = "behind"
		}
		return fmt.Sprintf("this host's clock is %s %s that of the ledger's broker, and the earlier time counts", span(expiry.BrokerLeadMs), side), true
	case deadline.ClockAhead:
		return fmt.Sprintf("this host's clock is %s ahead of that of %s, and the earlier time counts", span(expiry.LeadMs), expiry.Behind), true
	case deadline.Undated:
		return expiry.Problem, true
	case deadline.NoObstacle:
	}
	return "", false
}
