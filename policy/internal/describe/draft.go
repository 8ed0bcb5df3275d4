package describe

import (
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/pressure"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Draft is a report that grows a topic at a time, so that the outlooks of all readers are never in memory at once.
type Draft struct {
	scene  *scene.Scene
	disks  []*pressure.Disk
	report report.Report
	losses []model.Loss
	advice []rankedAdvice
	// refused are the topics whose hold Kafka would refuse, by name.
	refused []*scene.Topic
	// unwritten are those whose last write failed, as one does that meets a broker's restart.
	unwritten []string
	// missed holds the problems reported so far; every replica may have one.
	missed map[string]bool
	// left has the unprotected groups that no longer read a topic.
	left map[groupOnTopic]bool
	// mayPass has the incidents that open only if they last. Those of the agent do not wait while a loss is imminent.
	mayPass        map[report.Subject]bool
	isLossImminent bool
	// outlooks are the last group's.
	outlooks []readers.Outlook
	reasons  reasons
}

// NewDraft starts with all that does not belong to one topic.
func NewDraft(s *scene.Scene, topics []*demand.Topic, disks pressure.Result) *Draft {
	rows := 0
	for _, t := range topics {
		for _, group := range t.Readers.Groups {
			rows += len(group.Readers)
		}
	}
	d := &Draft{scene: s, disks: disks.Disks, missed: map[string]bool{}, report: report.Report{
		At: s.Now, ClusterID: s.ClusterID, BrokerID: s.BrokerID, WholeCluster: s.WholeCluster, Complete: true, Agents: agents(s),
		Readers: make([]report.Reader, 0, rows), Holds: []report.Hold{}, Disks: []report.Disk{}, Topics: []report.TopicReport{},
		Incidents: []report.Incident{}, Advice: []report.Advice{}, Unknown: []string{},
		Pins: append([]model.Pin{}, s.LivePins...), Freezes: append([]model.Freeze{}, s.Freezes...),
		Plan: report.Plan{Actions: []model.Action{}, Topics: []report.PlannedTopic{}, Writer: s.Peers.Writes, Announcement: s.Announcement()},
		BlindSpots: []string{
			"consumers that commit to no group, such as Spark or MirrorMaker 2, unless the config has them under readers",
			"consumers that assign their own partitions and have not committed yet",
		},
	}}
	d.left, d.mayPass = map[groupOnTopic]bool{}, map[report.Subject]bool{}
	d.reasons.known = map[string]string{}
	d.addUnseen()
	for _, pin := range s.ExpiredPins {
		unpin := model.Action{Kind: model.ActionUnpin, Topic: pin.Topic, EndsPins: []model.Pin{pin}, Mine: s.Peers.Writes}
		d.plan(WithReason(unpin, "the pin "+units.Text(pin.Name)+" has expired"))
	}
	d.addDisks(disks)
	return d
}

// AddTopic tells what was decided for a topic, and judges its readers by that.
func (d *Draft) AddTopic(t *demand.Topic, decision hold.Decision, timers hold.Timers) {
	if decision.Write != nil {
		d.plan(Write(t, decision))
	}
	prospect, until := readers.Prospect{Settings: t.Prospect(decision), Shed: t.ComingShed}, protection{seconds: units.Forever}
	for _, group := range t.Readers.Groups {
		outlooks := t.Readers.Judge(group, prospect, d.outlooks)
		d.outlooks = outlooks
		d.addGroup(t, group, outlooks)
		d.advise(t, group, outlooks, prospect.Settings != nil)
		for index := range outlooks {
			o := &outlooks[index]
			until.hasUnknownReader = until.hasUnknownReader || (group.IsProtected && o.Row.State == report.StateUnknown)
			if o.IsForecast && group.IsProtected {
				until.limit(o.Loss.Seconds, func() string { return limitedBy(o.Loss) })
			}
		}
	}
	for _, loss := range t.Readers.Losses {
		loss.Reason = lossReason(t, loss)
		d.losses = append(d.losses, loss.Loss)
	}
	d.addHold(t, decision, until)
	d.pageForHold(t, decision, timers)
	d.addRule(t, decision)
	d.addRetention(t.Topic)
	d.addDeadline(t)
	if t.Refusal != "" {
		d.refused = append(d.refused, t.Topic)
	}
	if t.IsWorthAnnouncing() {
		d.report.Plan.Announcement.Verdicts = append(d.report.Plan.Announcement.Verdicts, verdict(t))
	}
}

// Finish returns the report, all losses and skips so far, oldest first, and the incidents that may yet pass.
func (d *Draft) Finish(record readers.Record, pending Pending) (report.Report, []model.Loss, Pending) {
	r, losses := &d.report, record.Losses.Close(d.losses, d.scene.Now)
	r.Losses, r.Skips = make([]model.Loss, 0, len(losses)), []model.Loss{}
	for _, loss := range slices.Backward(losses) {
		if loss.Evidence == model.LossSkipped {
			r.Skips = append(r.Skips, loss)
		} else {
			r.Losses = append(r.Losses, loss)
		}
	}
	d.pageForLosses(losses)
	d.pageForAgent()
	pending = d.holdBack(record.Incidents, pending)
	d.carryOver(record.Incidents)
	r.Unknown = append(r.Unknown, d.scene.Notes...)

	slices.SortFunc(d.advice, func(a, b rankedAdvice) int { return report.CompareReaders(&a.worst, &b.worst) })
	for _, advice := range d.advice {
		r.Advice = append(r.Advice, advice.Advice)
	}
	slices.SortStableFunc(r.Plan.Actions, model.CompareUrgency)
	sortReaders(r.Readers)
	return *r, losses, pending
}

// sortReaders sorts indexes and then moves each row once, as a row is costly to move.
func sortReaders(rows []report.Reader) {
	order := make([]int, len(rows))
	for index := range order {
		order[index] = index
	}
	slices.SortFunc(order, func(a, b int) int { return report.CompareReaders(&rows[a], &rows[b]) })
	for start := range order {
		displaced, to := rows[start], start
		for order[to] != start {
			from := order[to]
			rows[to], order[to] = rows[from], to
			to = from
		}
		rows[to], order[to] = displaced, to
	}
}

func (d *Draft) plan(action model.Action) {
	d.report.Plan.Actions = append(d.report.Plan.Actions, action)
}

// missing records evidence that should be there and is not.
func (d *Draft) missing(problem string) {
	d.report.Complete, d.report.LacksOnlySources = false, false
	if !d.missed[problem] {
		d.missed[problem] = true
		d.report.Unknown = append(d.report.Unknown, problem)
	}
}

func (d *Draft) addUnseen() {
	for _, problem := range d.scene.Problems {
		d.missing(problem)
	}
	for _, dir := range d.scene.LogDirs {
		if dir.Problem != "" {
			d.missing("log dir " + dir.Path + ": " + dir.Problem)
		}
		d.report.Unknown = append(d.report.Unknown, dir.Warnings...)
		for index := range dir.Replicas {
			if replica := &dir.Replicas[index]; replica.Problem != "" {
				d.missing(units.Text(replica.DirName()) + " in " + dir.Path + ": " + replica.Problem)
			}
		}
	}
	for _, group := range d.scene.Groups {
		switch {
		case group.Problem == "":
		case group.Kind.IsSource():
			seesCluster := d.report.Complete || d.report.LacksOnlySources
			d.missing("position of " + units.Text(group.Name) + ": " + group.Problem)
			d.report.LacksOnlySources = seesCluster
		default:
			d.missing("commits of group " + units.Text(group.Name) + ": " + group.Problem)
		}
	}
}

func (d *Draft) addRetention(t *scene.Topic) {
	row := report.TopicReport{Topic: t.Name, InflowBytesPerSecond: units.Known(0.0), Reason: t.Problem}
	row.Labels = t.TopicRule.Labels
	limits, kept := t.Settings.Limits(), forecast.NeverGoes
	add := func(timeline scene.Timeline) {
		row.Replicas++
		row.Bytes += timeline.SizeBytes().Or(0)
		row.InflowBytesPerSecond = units.Sum(row.InflowBytesPerSecond, timeline.InflowBytesPerSecond())
		kept = forecast.Sooner(kept, timeline.Likely(limits).Keeps())
	}
	for _, id := range slices.Sorted(maps.Keys(t.Replicas)) {
		add(t.Replicas[id])
	}
	for partition, timeline := range t.Timelines {
		if timeline != nil && !partition.Local {
			add(timeline)
		}
	}
	if row.Replicas == 0 && (!t.Scene.WholeCluster || t.Scene.IsSilent()) {
		return
	}
	switch {
	case t.Scene.IsSilent():
	case !t.HasSettings():
		d.missing("settings of " + t.Name + ": " + t.Problem)
	case limits.Bytes > 0 && row.InflowBytesPerSecond.IsUnknown():
		row.Reason = inflowUnmeasured
		if len(t.Remote) == 0 && len(t.Replicas) == 0 {
			row.Reason = "the size limit depends on sizes, which the brokers do not tell"
		}
	case kept.Rule == retention.RuleNone:
		row.KeepsSeconds, row.Reason = units.Never(), whyNothingGoes(t.Settings, limits)
	default:
		row.KeepsSeconds, row.Rule, row.Reason = units.TimeUntil(kept.Seconds), kept.Rule, byRule(kept.Rule, t.Settings)
	}
	if t.HasSettings() {
		row.RetentionMs, row.RetentionBytes = units.Known(limits.Ms), units.Known(limits.Bytes)
	}
	d.report.Topics = append(d.report.Topics, row)
}

func agents(s *scene.Scene) []report.AgentStatus {
	rows, hasWriter := []report.AgentStatus{}, false
	hasClusterAgent := slices.ContainsFunc(s.Agents, func(agent model.AgentReport) bool { return agent.ID.CoversCluster() && agent.IsFresh(s.Rules.Interval) })
	hasSidecars := slices.ContainsFunc(s.Agents, func(agent model.AgentReport) bool { return !agent.ID.CoversCluster() })
	for _, agent := range s.Peers.Reports {
		row := report.AgentStatus{
			Name: agent.ID.String(), BrokerID: int32(max(agent.ID, model.Nobody)), State: report.AgentFresh, Version: agent.Version,
			RulesFingerprint: agent.Rules, ReportAgeSeconds: units.TimeUntil(agent.Age.Seconds()),
		}
		switch {
		case agent.Stopped:
			row.State = report.AgentStopped
		case !agent.IsFresh(s.Rules.Interval):
			row.State = report.AgentStale
		case agent.Blind:
			row.State = report.AgentBlind
		}
		if hasClusterAgent && !row.IsReporting() && (agent.ID.CoversCluster() || agent.Stopped) {
			continue // it has been replaced, as a pod is
		}
		if hasSidecars && agent.ID.CoversCluster() && agent.Stopped {
			continue // a broker that this leaves uncovered has its own row
		}
		row.Writer = row.IsReporting() && !hasWriter
		rows, hasWriter = append(rows, row), hasWriter || row.Writer
	}
	for _, id := range s.Brokers {
		sidecar := model.AgentID(id)
		if hasSidecars && !hasClusterAgent && !slices.ContainsFunc(s.Agents, func(agent model.AgentReport) bool { return agent.ID == sidecar }) {
			rows = append(rows, report.AgentStatus{Name: sidecar.String(), BrokerID: id, State: report.AgentNone})
		}
	}
	slices.SortStableFunc(rows, func(a, b report.AgentStatus) int {
		return model.CompareAgents(model.AgentID(a.BrokerID), model.AgentID(b.BrokerID))
	})
	return rows
}
