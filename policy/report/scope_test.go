package report_test

import (
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func partition(topic string, id int32) model.TopicPartition {
	return model.TopicPartition{Topic: topic, Partition: id}
}

// mixedReport has etl in trouble, and much that is wrong with the broker.
func mixedReport() report.Report {
	return report.Report{
		At: noon, Complete: true,
		Readers: []report.Reader{
			{Name: "etl", TopicPartition: partition("clicks", 1), State: report.StateLost},
			{Name: "etl", TopicPartition: partition("clicks", 2), State: report.StateLost},
			{Name: "etl", TopicPartition: partition("orders", 0), State: report.StateSafe},
			{Name: "billing", TopicPartition: partition("orders", 0), State: report.StateSafe},
		},
		Topics: []report.TopicReport{{Topic: "clicks"}, {Topic: "orders"}, {Topic: "unread"}},
		Holds:  []report.Hold{{Topic: "clicks"}},
		Losses: []model.Loss{{Name: "etl", TopicPartition: partition("clicks", 1), ToOffset: 5, UpdatedAt: noon}},
		Skips:  []model.Loss{{Name: "etl", TopicPartition: partition("clicks", 1), ToOffset: 9, UpdatedAt: noon}},
		Disks:  []report.Disk{{Path: "/data", InReserve: true}},
		Incidents: []report.Incident{
			{Kind: report.IncidentDiskFilling, Path: "/data"},
			{Kind: report.IncidentCannotAct},
			{Kind: report.IncidentLoss, Topic: "clicks", Group: "etl"},
			{Kind: report.IncidentReverted, Topic: "clicks"},
			{Kind: report.IncidentReleaseBlocked, Topic: model.LedgerTopic},
		},
	}
}

func TestHeadlineIsAboutItsScope(t *testing.T) {
	billing := report.Scope{Group: "billing"}
	for _, test := range []struct {
		scope  report.Scope
		change func(*report.Report)
		want   string
	}{
		{report.Scope{}, nil, "Lost|etl|has lost data in clicks-1 and 1 more partition"},
		{report.Scope{Group: "etl"}, nil, "Lost|etl|has lost data in clicks-1 and 1 more partition"},
		{report.Scope{Topic: "clicks"}, nil, "Lost|etl|has lost data in clicks-1 and 1 more partition"},
		{billing, nil, "OK||billing is not about to lose data"},
		{report.Scope{Group: "etl", Topic: "orders"}, nil, "OK||etl is not about to lose data in orders"},
		{report.Scope{Topic: "unread"}, nil, "OK||no reader of unread is about to lose data"},
		{report.Scope{Group: "biling"}, nil, "Unknown||biling is not seen to read anything on this broker"},
		{report.Scope{Topic: "order"}, nil, "Unknown||this broker has no topic order"},
		{report.Scope{Group: "billing", Topic: "unread"}, nil, "Unknown||billing is not seen to read unread on this broker"},
		{billing, func(r *report.Report) { r.Complete = false }, "Unknown||not everything can be seen, so data may be at risk"},
		{billing, func(r *report.Report) { r.Agent = &report.AgentHealth{Stale: true} }, "Stale||the daemon has finished no look for 1m."},
		{billing, func(r *report.Report) { r.Holds[0].Topic = "orders" }, "Disk filling|/data|is filling up"},
		{billing, func(r *report.Report) { r.Readers[3].Protected = true }, "OK now||billing is not about to lose data, with 1 open incident"},
		{billing, func(r *report.Report) { r.Incidents[3].Topic = "orders" }, "OK now||billing is not about to lose data, with 1 open incident"},
		{billing, func(r *report.Report) { r.Losses[0].Name = "billing" }, "OK now||billing is not about to lose data, but some was lost"},
	} {
		status := mixedReport()
		if test.change != nil {
			test.change(&status)
		}
		headline := test.scope.Headline(status, noon.Add(time.Minute))
		got := headline.Word + "|" + headline.Subject + "|" + headline.Text
		if got != test.want || headline.IsOK() != strings.HasPrefix(test.want, "OK") {
			t.Errorf("%+v: got %+v, want %s", test.scope, headline, test.want)
		}
	}
}

func TestAGroupsListsHaveOnlyItsTopics(t *testing.T) {
	billing, etl := report.Scope{Group: "billing"}.Apply(mixedReport()), report.Scope{Group: "etl"}.Apply(mixedReport())
	if len(billing.Holds)+len(billing.Losses)+len(billing.Skips) > 0 || len(billing.Topics) != 1 || len(billing.Incidents) != 3 || len(billing.Disks) != 1 {
		t.Errorf("billing has %+v", billing)
	}
	if len(etl.Holds) != 1 || len(etl.Skips) != 1 || len(etl.Topics) != 2 || len(etl.Incidents) != 5 {
		t.Errorf("etl has %+v", etl)
	}
}

func TestALossStaysInTheHeadlineForADay(t *testing.T) {
	status := report.Report{Complete: true}
	for id := range int32(9) {
		at := noon.Add(time.Duration(id) * time.Minute)
		status.Losses = append(status.Losses, model.Loss{Name: "etl", TopicPartition: partition("clicks", id%8), FromOffset: 10, ToOffset: 20, At: at, UpdatedAt: at})
	}
	status.Losses = append(status.Losses, model.Loss{Name: "etl", TopicPartition: partition("clicks", 9), ToOffset: 500, Evidence: model.LossOld, UpdatedAt: noon.Add(time.Hour)})

	status.At = noon.Add(23 * time.Hour)
	const want = "etl lost 90 offsets of clicks-0 and 7 more partitions, from 2026-03-01 12:00:00Z to 2026-03-01 12:08:00Z"
	if headline := status.Headline(status.At); headline.Level != report.LevelNotice || headline.Detail != want {
		t.Errorf("within a day: %+v", headline)
	}
	status.At = noon.Add(24*time.Hour + 10*time.Minute)
	if headline := status.Headline(status.At); headline.Level != report.LevelClear {
		t.Errorf("after a day: %+v", headline)
	}
}
