package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

type reportRecord struct {
	// ID is negative for an agent with no disk.
	ID         model.AgentID    `json:"broker_id"`
	Agent      string           `json:"agent_version"`
	Rules      string           `json:"rules"`
	IntervalMs int64            `json:"interval_ms"`
	At         time.Time        `json:"at"`
	Blind      bool             `json:"blind,omitempty"`
	Stopped    bool             `json:"stopped,omitempty"`
	Verdicts   []verdictRecord  `json:"verdicts,omitempty"`
	Deadlines  []deadlineRecord `json:"deadlines,omitempty"`
}

type deadlineRecord struct {
	Topics     []string `json:"topics"`
	DeleteByMs int64    `json:"delete_by_ms,omitempty"`
}

type verdictRecord struct {
	Topic       string        `json:"topic"`
	TopicID     string        `json:"topic_id"`
	Generation  int64         `json:"generation"`
	Raised      bool          `json:"raised,omitempty"`
	Wants       string        `json:"wants,omitempty"`
	Claims      []claimRecord `json:"claims,omitempty"`
	Rule        ruleRecord    `json:"rule"`
	Lingers     string        `json:"lingers,omitempty"`
	BackDated   bool          `json:"back_dated,omitempty"`
	Tighten     bool          `json:"tighten,omitempty"`
	LeadSeconds float64       `json:"lead_seconds"`
	Protected   needRecord    `json:"protected"`
	All         needRecord    `json:"all"`
	Excused     []string      `json:"excused,omitempty"`
	Nearing     bool          `json:"nearing,omitempty"`
	Bystander   string        `json:"bystander,omitempty"`
	Unwarned    bool          `json:"unwarned,omitempty"`
	PinsUsed    []string      `json:"pins_used,omitempty"`
	Room        *roomRecord   `json:"room,omitempty"`
}

type roomRecord struct {
	Brokers   []int32 `json:"brokers"`
	FitMs     int64   `json:"fit_ms"`
	FitBytes  int64   `json:"fit_bytes"`
	MostMs    int64   `json:"most_ms"`
	MostBytes int64   `json:"most_bytes"`
	Disk      string  `json:"disk,omitempty"`
	Unknown   string  `json:"unknown,omitempty"`
}

func roomRecordOf(room model.Room) *roomRecord {
	return &roomRecord{
		Brokers: room.Brokers, Disk: room.Disk, Unknown: room.Unknown,
		FitMs: room.Fit.Ms, FitBytes: room.Fit.Bytes, MostMs: room.Most.Ms, MostBytes: room.Most.Bytes,
	}
}

// room speaks for no broker, and cuts nothing, if the verdict has none.
func (v verdictRecord) room() model.Room {
	r := cmp.Or(v.Room, &roomRecord{FitMs: -1, FitBytes: -1, MostMs: -1, MostBytes: -1})
	return model.Room{
		Brokers: r.Brokers, Disk: r.Disk, Unknown: r.Unknown, Pressed: v.Tighten,
		Fit: retention.Limits{Ms: r.FitMs, Bytes: r.FitBytes}, Most: retention.Limits{Ms: r.MostMs, Bytes: r.MostBytes},
	}
}

type needRecord struct {
	Unknown        string          `json:"unknown,omitempty"`
	AgeMs          int64           `json:"age_ms"`
	Bytes          int64           `json:"bytes"`
	BytesPerSecond float64         `json:"bytes_per_second"`
	Floors         map[int32]int64 `json:"floors"`
}

type storedReport struct {
	report model.AgentReport
	// notBefore is when the read began that did not yet have the report, or the first read if there was none.
	notBefore time.Duration
}

func reportKey(id model.AgentID) string { return kindReport + "/" + strconv.Itoa(int(id)) }

// Announce publishes an agent's report.
func (l *Ledger) Announce(ctx context.Context, report model.AgentReport) error {
	record := reportRecord{
		ID: report.ID, Agent: report.Version, Rules: report.Rules, IntervalMs: report.Interval.Milliseconds(),
		At: report.At, Blind: report.Blind, Stopped: report.Stopped,
	}
	for _, rule := range report.Deadlines {
		record.Deadlines = append(record.Deadlines, deadlineRecord{rule.Topics, rule.DeleteBy.Milliseconds()})
	}
	for _, v := range report.Verdicts {
		record.Verdicts = append(record.Verdicts, verdictRecord{
			Topic: v.Topic, TopicID: v.TopicID, Generation: v.Generation, Raised: v.Raised, Wants: v.Wants, Claims: claimRecords(v.Claims),
			Rule: ruleRecordOf(v.Rule), Lingers: v.Lingers, BackDated: v.BackDated, Tighten: v.Room.Pressed, LeadSeconds: v.LeadSeconds,
			Nearing: v.Nearing, Bystander: v.Bystander, Unwarned: v.Unwarned, PinsUsed: v.PinsUsed, Room: roomRecordOf(v.Room),
			Protected: needRecord(v.Protected), All: needRecord(v.All), Excused: v.Excused,
		})
	}
	return put(ctx, l, reportKey(report.ID), record)
}

func (r reportRecord) report() model.AgentReport {
	report := model.AgentReport{
		ID: r.ID, Version: r.Agent, Rules: r.Rules, Interval: time.Duration(r.IntervalMs) * time.Millisecond,
		At: r.At, Blind: r.Blind, Stopped: r.Stopped,
	}
	for _, rule := range r.Deadlines {
		report.Deadlines = append(report.Deadlines, model.DeadlineRule{Topics: rule.Topics, DeleteBy: time.Duration(max(0, rule.DeleteByMs)) * time.Millisecond})
	}
	for _, v := range r.Verdicts {
		report.Verdicts = append(report.Verdicts, model.Verdict{
			Topic: v.Topic, TopicID: v.TopicID, Generation: v.Generation, Raised: v.Raised, Wants: v.Wants, Claims: claimsOf(v.Claims),
			Rule: v.Rule.rule(), Lingers: v.Lingers, BackDated: v.BackDated, LeadSeconds: v.LeadSeconds,
			Nearing: v.Nearing, Bystander: v.Bystander, Unwarned: v.Unwarned, PinsUsed: v.PinsUsed, Room: v.room(),
			Protected: model.Need(v.Protected), All: model.Need(v.All), Excused: v.Excused,
		})
	}
	return report
}

// Reports returns every agent's latest report, with its age.
func (l *Ledger) Reports() []model.AgentReport {
	var reports []model.AgentReport
	for _, key := range slices.Sorted(maps.Keys(l.state.reports)) {
		stored := l.state.reports[key]
		report := stored.report
		if report.Age = l.clock.Elapsed() - stored.notBefore; !report.Witnessed {
			report.Age = max(report.Age, l.clock.Now().Sub(report.At))
		}
		reports = append(reports, report)
	}
	return reports
}

// ForgetAgent erases a report.
func (l *Ledger) ForgetAgent(ctx context.Context, id model.AgentID) error {
	return l.append(ctx, []kafka.Record{{Key: []byte(reportKey(id))}})
}
