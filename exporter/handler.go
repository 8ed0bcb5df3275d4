// Package exporter serves an agent's last report over HTTP: as Prometheus
// metrics, as JSON, as a page and as health checks. It never calls Kafka, and
// nothing it serves changes state.
package exporter

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/exporter/internal/page"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// Source is what the exporter reads. It is called from many goroutines.
//
// The page shows history if the source also has this method, which returns
// events oldest first:
//
//	RecentHistory() ([]policy.Event, error)
type Source interface {
	// Report returns the last report, or false until a cycle has finished.
	Report() (report.Report, bool)
	// Explain answers from the last cycle. Its errors may wrap
	// [policy.ErrNoSuchTopic] or [policy.ErrBadQuestion].
	Explain(report.Question) (report.Explanation, error)
}

// Options says how much /metrics shows.
type Options struct {
	// PerPartition gives readers and losses a partition label. Otherwise a
	// group's partitions of a topic are rolled up into one series.
	PerPartition bool
	// MaxSeries caps the retaind_ series of a scrape; 0 is no cap. The agent's
	// health, disks and incidents are exported even beyond it.
	MaxSeries int
}

const notYet = "the first cycle has not finished: try again in a moment"

type routes struct{ source Source }

// New returns the handler of every route. It answers only GET and HEAD.
func New(source Source, options Options) http.Handler {
	r := routes{source}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", newMetricsHandler(source, options))
	mux.HandleFunc("GET /api/v1/status", r.status)
	mux.HandleFunc("GET /api/v1/explain", r.explain)
	if source, ok := source.(saver); ok {
		mux.Handle("GET /api/v1/savings", savingsRoute(source))
	}
	mux.HandleFunc("GET /-/healthy", r.healthy)
	mux.HandleFunc("GET /-/ready", r.ready)
	mux.Handle("GET /{$}", page.New(source))
	return mux
}

func (r routes) explain(w http.ResponseWriter, request *http.Request) {
	question, err := parseQuestion(request.URL.RawQuery)
	if err != nil {
		writeError(w, http.StatusBadRequest, err)
		return
	}
	switch explanation, err := r.source.Explain(question); {
	case err == nil:
		writeJSON(w, http.StatusOK, explanation)
	case errors.Is(err, policy.ErrNoSuchTopic):
		writeError(w, http.StatusNotFound, err)
	case errors.Is(err, policy.ErrBadQuestion):
		writeError(w, http.StatusBadRequest, err)
	default:
		writeError(w, http.StatusServiceUnavailable, err)
	}
}

func parseQuestion(rawQuery string) (report.Question, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return report.Question{}, fmt.Errorf("malformed query: %w", err)
	}
	for name := range query {
		// A misspelt set would pass the settings in force off as a preview.
		if name != "topic" && name != "partition" && name != "set" {
			return report.Question{}, fmt.Errorf("unknown parameter %q; allowed: topic, partition, set", name)
		}
	}
	question := report.Question{Topic: query.Get("topic"), Set: query["set"]}
	if question.Topic == "" {
		return report.Question{}, errors.New("no topic: ask for /api/v1/explain?topic=NAME")
	}
	if text := query.Get("partition"); text != "" {
		partition, err := strconv.ParseInt(text, 10, 32)
		if err != nil || partition < 0 {
			return report.Question{}, fmt.Errorf("partition %q is not a number from 0 up", text)
		}
		question.Partition = units.Known(partition)
	}
	return question, nil
}

// healthy does not depend on Kafka: restarting retaind would not mend the broker.
func (r routes) healthy(w http.ResponseWriter, _ *http.Request) {
	if report, ok := r.source.Report(); ok && isStale(report) {
		writeText(w, http.StatusServiceUnavailable, overdue(report))
		return
	}
	writeText(w, http.StatusOK, "healthy")
}

func (r routes) ready(w http.ResponseWriter, _ *http.Request) {
	switch report, ok := r.source.Report(); {
	case !ok:
		writeText(w, http.StatusServiceUnavailable, notYet)
	case isStale(report):
		writeText(w, http.StatusServiceUnavailable, overdue(report))
	case !report.Complete:
		lines := []string{"the last report is incomplete"}
		for _, unknown := range report.Unknown {
			lines = append(lines, strconv.Quote(unknown))
		}
		writeText(w, http.StatusServiceUnavailable, strings.Join(lines, "\n"))
	default:
		writeText(w, http.StatusOK, "ready")
	}
}

func isStale(report report.Report) bool { return report.Agent != nil && report.Agent.Stale }

func overdue(report report.Report) string {
	return "the loop is overdue: the last report is from " + report.At.UTC().Format(time.RFC3339)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	data, err := json.Marshal(body)
	if err != nil {
		writeText(w, http.StatusInternalServerError, "cannot encode the answer: "+err.Error())
		return
	}
	write(w, status, "application/json", append(data, '\n'))
}

func writeError(w http.ResponseWriter, status int, err error) {
	writeJSON(w, status, struct {
		Error string `json:"error"`
	}{err.Error()})
}

func writeText(w http.ResponseWriter, status int, text string) {
	write(w, status, "text/plain; charset=utf-8", []byte(text+"\n"))
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	// A client that has gone cannot be told.
	_, _ = w.Write(body)
}
