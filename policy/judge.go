package policy

import (
	"fmt"
	"strings"

	"github.com/retaind/retaind/policy/units"
)

// judgeReaders gives each reader its state, and pages once per group.
func (e *evaluation) judgeReaders(topic *topicView) {
	for _, group := range topic.groups {
		var worst *Reader
		atRisk := 0
		for _, reader := range group.readers {
			e.report.Readers = append(e.report.Readers, e.judge(topic, group, reader))
			reader.report = &e.report.Readers[len(e.report.Readers)-1]
			if reader.report.State == StateAtRisk {
				if atRisk++; worst == nil || worseReaderFirst(reader.report, worst) < 0 {
					worst = reader.report
				}
			}
		}
		if worst != nil {
			e.page(Incident{Kind: IncidentAtRisk, Topic: topic.name, Group: group.name, Message: fmt.Sprintf(
				"%s is at risk on %s of %s; on partition %d: %s", units.Text(group.name), plural(atRisk, "partition"), topic.name, worst.Partition, worst.Reason)})
		}
		e.pageForGiveUp(topic, group)
		e.pageForExpiry(topic, group)
	}
}

func (e *evaluation) judge(topic *topicView, group *groupView, reader *readerView) Reader {
	report := Reader{
		Name: group.name, TopicPartition: TopicPartition{topic.name, reader.partition.ID},
		State: StateUnknown, Pace: PaceUnknown, Protected: group.protected, Reason: reader.problem,
	}
	if !reader.progress.isNew() && reader.progress.Commit != noCommit {
		report.Offset = Known(reader.progress.Commit)
	}
	if reader.problem != "" {
		return report
	}
	if owed := reader.owedPosition(); owed > reader.position {
		since := *reader
		since.position, since.place = owed, reader.replica.place(owed)
		if owed >= reader.end {
			since.progress.WaitingSinceMs = 0
		}
		reader = &since
	}
	report.UnreadOffsets, report.UnreadBytes = Known(max(0, reader.end-reader.position)), Known(reader.place.UnreadBytes)
	report.CommitExpiresInSeconds = e.commitExpiry(group, reader)
	report.Pace, report.OffsetsPerSecond = e.paceOf(reader)

	inForce := topic.hold.inForce(topic.Settings)
	if reader.lost {
		report.State, report.MarginSeconds, report.LossInSeconds, report.Rule = StateLost, Known(0.0), Known(0.0), RuleLogStart
		report.Reason = fmt.Sprintf("offsets %d to %d were deleted before it committed them", reader.progress.Position, reader.partition.StartOffset-1) + reader.remarks(topic, group)
		return report
	}
	margin := reader.replica.cautious(inForce.retention()).margin(reader.position)
	if !reader.replica.flow.measured && inForce.retention().Bytes > 0 && margin.seconds > 0 {
		report.Reason = inflowUnmeasured
		return report
	}
	report.MarginSeconds, report.Rule = timeUntil(margin.seconds), margin.rule

	outlook := e.outlook(topic, group, reader, report)
	report.LossInSeconds = timeUntil(outlook.loss.seconds)
	if group.protected {
		topic.hold.limitProtection(outlook.loss.seconds, outlook.limitedBy())
	}
	soon := outlook.loss.seconds < e.rules.WarnBefore.Seconds()
	switch {
	case soon && report.Pace == PaceUnknown && margin.seconds > 0 && !reader.isBystander:
		report.LossInSeconds = Quantity[float64]{}
	case soon || reader.isBystander:
		report.State = StateAtRisk
		trailingOffsets := 0.0
		if report.Pace == PaceBehind {
			trailingOffsets = reader.progress.trailingOffsets() // as in its loss
		}
		report.NeededOffsetsPerSecond = timeUntil(reader.replica.likely(outlook.settings.retention()).neededPace(reader.position, trailingOffsets))
	case (reader.needsHold || group.pin != nil) && len(topic.hold.raised) > 0:
		report.State = StateHeld
	default:
		report.State = StateSafe
	}
	report.Reason = reader.standing(report) + "; " + outlook.words(report, margin, inForce) + reader.remarks(topic, group)
	return report
}

func (e *evaluation) keepsUp(reader *readerView) bool {
	pace, _ := e.paceOf(reader)
	return reader.problem == "" && reader.group.pin == nil && (pace == PaceCaughtUp || pace == PaceKeepingUp)
}

func (e *evaluation) paceOf(reader *readerView) (Pace, Quantity[float64]) {
	pace := reader.progress.pace(e.nowMs, e.rules.Interval)
	switch {
	case pace == PaceStalled, (e.Offline || reader.group.pin != nil) && pace != PaceCaughtUp:
		return PaceStalled, Known(0.0)
	case len(reader.progress.Steps) == 0:
		return pace, Quantity[float64]{}
	}
	return pace, Known(reader.progress.offsetsPerSecond())
}

// outlook is a reader's loss, and the settings under which it comes.
type outlook struct {
	loss     fate
	settings Settings
	// givenUp is true when the loss comes because the hold ends.
	givenUp bool
}

// outlook counts a hold that is not yet taken only if this agent is going to take it.
func (e *evaluation) outlook(topic *topicView, group *groupView, reader *readerView, report Reader) outlook {
	under := func(settings Settings) outlook {
		return outlook{loss: e.lossUnder(settings.retention(), reader, report), settings: settings}
	}
	hold := topic.hold
	best := under(hold.inForce(topic.Settings))
	switch {
	case group.protected && e.willHold(topic):
		best = under(topic.reach())
	case !group.protected && group.pin == nil && len(hold.raised) > 0:
		// Another's hold can end at any time.
		without := under(hold.baseline)
		without.loss.seconds = max(without.loss.seconds, e.pinnedSeconds(topic, reader))
		if without.loss.seconds < best.loss.seconds {
			return without
		}
	}
	if group.pin != nil && best.loss.seconds >= group.pin.Until.Sub(e.now).Seconds() {
		best.loss = neverGoes // what goes after the pin has ended is no loss
	}
	giveUpSeconds := e.giveUpSeconds(topic, group)
	for _, pin := range topic.pins {
		giveUpSeconds = max(giveUpSeconds, pin.Until.Sub(e.now).Seconds()) // a pin keeps the hold for everybody
	}
	if giveUpSeconds < best.loss.seconds && (report.Pace == PaceStalled || report.Pace == PaceUnknown) {
		without := under(hold.baseline)
		if without.loss.seconds = max(without.loss.seconds, giveUpSeconds); without.loss.seconds < best.loss.seconds {
			without.givenUp = true
			return without
		}
	}
	return best
}

func (e *evaluation) willHold(topic *topicView) bool {
	return e.Enforcing && e.canWrite(topic) && topic.Refusal == "" && !topic.hold.stopped
}

func (o outlook) limitedBy() string {
	if o.givenUp {
		return "give_up_after"
	}
	return o.settings.readerPhrase(o.loss.rule)
}

func (e *evaluation) lossUnder(limits Retention, reader *readerView, report Reader) fate {
	forecast := reader.replica.likely(limits)
	switch report.Pace {
	case PaceCaughtUp:
		return neverGoes
	case PaceKeepingUp:
		// Its next commit should cover all that is waiting, if the data lasts that long.
		dueSeconds := reader.progress.patienceSeconds(e.rules.Interval)/2 - reader.progress.waitedSeconds(e.nowMs)
		if margin := forecast.margin(reader.position); margin.seconds <= max(dueSeconds, 0) {
			return margin
		}
		return neverGoes
	case PaceBehind:
		return forecast.slowLoss(reader.position, reader.progress, e.rules.Interval)
	default:
		return forecast.loss(reader.position, 0, report.OffsetsPerSecond.Or(0))
	}
}

// standing reads like "stalled for 5m with 12MiB unread".
func (r *readerView) standing(report Reader) string {
	unread := units.FormatBytes(r.place.UnreadBytes) + " unread"
	switch report.Pace {
	case PaceCaughtUp:
		return "caught up"
	case PaceKeepingUp:
		return "keeping up, with " + unread
	case PaceBehind:
		return fmt.Sprintf("reading %s against an inflow of %s, with %s", offsetRate(report.OffsetsPerSecond.Or(0)), offsetRate(r.replica.flow.steady.Offsets), unread)
	case PaceStalled:
		if r.group.pin != nil {
			return "pinned, with " + unread
		}
		if waited := r.progress.waitedSeconds(r.replica.nowMs); waited > 0 {
			return fmt.Sprintf("not seen to move for %s, with %s", units.FormatSeconds(waited), unread)
		}
		return "taken as stalled, with " + unread
	default:
		return "its pace is not known yet, with " + unread
	}
}

func (o outlook) words(report Reader, margin fate, inForce Settings) string {
	if seconds, comes := report.LossInSeconds.Get(); comes {
		words := "loses data " + inWords(seconds) + " by " + o.settings.readerPhrase(o.loss.rule)
		if o.loss.rule == RuleLogStart {
			words = "this replica no longer has its next record, which a change of leader would lose"
		}
		if o.givenUp {
			words += ", once the hold gives up on it"
		}
		return words
	}
	if margin.rule == RuleNone {
		return "nothing is due to go: " + inForce.whyNothingGoes(inForce.retention())
	}
	return "if it stops, its next record can go " + inWords(margin.seconds) + " by " + inForce.readerPhrase(margin.rule)
}

// remarks adds what is unusual about a reader to its reason.
func (r *readerView) remarks(topic *topicView, group *groupView) string {
	var remarks strings.Builder
	add := func(applies bool, remark string) {
		if applies {
			remarks.WriteString("; " + remark)
		}
	}
	add(r.oldLoss, "it was so when first seen, so the group may be abandoned")
	add(r.vanished, "Kafka no longer has this commit, so the last one seen counts")
	add(r.progress.Commit == noCommit, "it has no commit in this partition, so it counts from "+r.startWithoutCommit())
	add(r.isBystander, "no rule protects it, and only a hold for others keeps its data")
	add(topic.frozen != nil && group.protected && r.position < r.end, "retaind is frozen for this topic")
	add(topic.hold.barred != "" && !group.protected && r.position < r.end, topic.hold.barred)
	return remarks.String()
}

func (r *readerView) startWithoutCommit() string {
	if r.position > r.partition.StartOffset {
		return "the log end when it was first seen"
	}
	return "the log start"
}

func (e *evaluation) pageForGiveUp(topic *topicView, group *groupView) {
	left := e.giveUpSeconds(topic, group)
	if left == forever || left > min(e.rules.WarnBefore, topic.hold.rule.Patience()/2).Seconds() {
		return
	}
	for _, reader := range group.readers {
		if reader.needsHold {
			outcome := "has lost its claim to a hold"
			if left > 0 {
				outcome = "loses its claim to a hold " + inWords(left)
			}
			e.page(Incident{Kind: IncidentGiveUp, Topic: topic.name, Group: group.name, Message: fmt.Sprintf(
				"%s has made no progress on %s for %s and %s (give_up_after=%s)", units.Text(group.name), topic.name,
				units.FormatSeconds(secondsBetween(group.stillSinceMs, e.nowMs)), outcome, units.ExactDuration(topic.hold.rule.Patience()))})
			return
		}
	}
}

func (e *evaluation) commitExpiry(group *groupView, reader *readerView) Quantity[float64] {
	members, ok := group.members.Get()
	switch {
	case !ok || e.OffsetsRetention <= 0 || reader.vanished || reader.progress.Commit == noCommit:
		return Quantity[float64]{}
	case members > 0:
		return Never()
	}
	return timeUntil(e.OffsetsRetention.Seconds() - secondsBetween(group.idleSinceMs, e.nowMs))
}

// pageForExpiry warns before Kafka forgets where a stalled group was: it would restart at auto.offset.reset.
func (e *evaluation) pageForExpiry(topic *topicView, group *groupView) {
	for _, reader := range group.readers {
		left := reader.report.CommitExpiresInSeconds.Or(forever)
		if reader.report.Pace == PaceStalled && !reader.oldLoss && left < min(e.rules.WarnBefore, e.OffsetsRetention/2).Seconds() {
			e.page(Incident{Kind: IncidentCommitExpiring, Topic: topic.name, Group: group.name, Message: fmt.Sprintf(
				"%s has no members and unread data in %s, and Kafka may forget its commits %s (offsets.retention.minutes=%d); start it, or commit its offsets again",
				units.Text(group.name), topic.name, inWords(left), int64(e.OffsetsRetention.Minutes()))})
			return
		}
	}
}
