package exporter

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/report"
)

type fakeSource struct {
	report     report.Report
	explainErr error
	asked      report.Question
}

func (s *fakeSource) Report() (report.Report, bool) { return s.report, !s.report.At.IsZero() }

func (s *fakeSource) Explain(question report.Question) (report.Explanation, error) {
	s.asked = question
	return report.Explanation{Unknown: []string{"explained"}}, s.explainErr
}

func (s *fakeSource) Savings() (report.Savings, error) {
	if s.report.At.IsZero() {
		return report.Savings{}, errors.New("not yet")
	}
	return report.Savings{Topics: []report.TopicSaving{
		{Topic: "orders", State: report.SavingShorter, NeedsSeconds: seconds(60), WatchedSeconds: 7200, SuggestedSeconds: seconds(86400), SavesBytes: 900, Provisional: true},
		{Topic: "clicks", State: report.SavingKeep, WatchedSeconds: 7200},
		{Topic: "unread", State: report.SavingNoReader},
	}}, nil
}

func (s *fakeSource) RecentSavings() (report.Savings, error) { return s.Savings() }

func get(handler http.Handler, target string) (status int, body string) {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
	return response.Code, response.Body.String()
}

func TestRoutes(t *testing.T) {
	fresh, stale, incomplete := fullReport(), fullReport(), fullReport()
	stale.Agent.Stale = true
	incomplete.Complete, incomplete.Unknown = false, []string{"broker 2 is down"}
	for _, test := range []struct {
		source fakeSource
		target string
		status int
		body   string
	}{
		{fakeSource{}, "/-/healthy", 200, "healthy"},
		{fakeSource{}, "/-/ready", 503, "first cycle"},
		{fakeSource{}, "/api/v1/status", 503, `{"error":"the first cycle`},
		{fakeSource{}, "/", 200, `href="metrics"`},
		{fakeSource{}, "/api/v1/savings", 503, `{"error":"not yet"}`},
		{fakeSource{report: fresh}, "/api/v1/savings", 200, `"suggested_seconds":86400`},
		{fakeSource{}, "/nothing", 404, ""},
		{fakeSource{report: fresh}, "/-/ready", 200, "ready"},
		{fakeSource{report: fresh}, "/api/v1/status", 200, `"margin_seconds":7200,"loss_in_seconds":null`},
		{fakeSource{report: stale}, "/-/healthy", 503, "overdue"},
		{fakeSource{report: stale}, "/-/ready", 503, "overdue"},
		{fakeSource{report: incomplete}, "/-/healthy", 200, "healthy"},
		{fakeSource{report: incomplete}, "/-/ready", 503, "broker 2 is down"},
		{fakeSource{}, "/api/v1/explain?topic=t", 200, "explained"},
		{fakeSource{}, "/api/v1/explain", 400, `{"error":"no topic`},
		{fakeSource{}, "/api/v1/explain?topic=t&partition=-1", 400, "not a number from 0 up"},
		{fakeSource{}, "/api/v1/explain?topic=t&sett=a", 400, "unknown parameter"},
		{fakeSource{}, "/api/v1/explain?topic=%zz", 400, "malformed"},
		{fakeSource{explainErr: fmt.Errorf("t: %w", policy.ErrNoSuchTopic)}, "/api/v1/explain?topic=t", 404, `{"error":"t: `},
		{fakeSource{explainErr: fmt.Errorf("t: %w", policy.ErrBadQuestion)}, "/api/v1/explain?topic=t", 400, `{"error":"t: `},
		{fakeSource{explainErr: errors.New("later")}, "/api/v1/explain?topic=t", 503, `{"error":"later"}`},
	} {
		if status, body := get(New(&test.source, Options{}), test.target); status != test.status || !strings.Contains(body, test.body) {
			t.Errorf("%s: got %d %s, want %d with %s", test.target, status, body, test.status, test.body)
		}
	}
}

func TestExplainPassesTheQuestionOn(t *testing.T) {
	source := &fakeSource{}
	get(New(source, Options{}), "/api/v1/explain?topic=orders&partition=3&set=retention.ms=1&set=retention.bytes%3D2")
	want := report.Question{Topic: "orders", Partition: whole(3), Set: []string{"retention.ms=1", "retention.bytes=2"}}
	if !reflect.DeepEqual(source.asked, want) {
		t.Errorf("asked %+v", source.asked)
	}
}

func TestOnlyGetAndHead(t *testing.T) {
	handler := New(&fakeSource{report: fullReport()}, Options{})
	for _, target := range []string{"/", "/metrics", "/api/v1/status", "/api/v1/explain?topic=t", "/-/healthy", "/-/ready"} {
		for method, want := range map[string]int{"HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, httptest.NewRequest(method, target, nil))
			if response.Code != want {
				t.Errorf("%s %s: got %d, want %d", method, target, response.Code, want)
			}
		}
	}
}
