package notify

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/webclient"
	"github.com/retaind/retaind/policy/report"
)

// pausingClock hands each pause to the test.
type pausingClock struct {
	fakeClock
	pauses chan time.Duration
}

func (c *pausingClock) Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case c.pauses <- pause:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func started(t *testing.T, dir string, webhook config.Webhook) (*Notifier, <-chan time.Duration) {
	hostClock := &pausingClock{pauses: make(chan time.Duration)}
	n := New(Options{StateDir: dir, Clock: hostClock, Log: slog.New(slog.DiscardHandler)})
	n.Start()
	t.Cleanup(n.Stop)
	n.Reconfigure([]config.Webhook{webhook})
	n.Observe(report.Report{Incidents: []report.Incident{{Kind: report.IncidentDiskReserve, Path: "/data"}}}, true)
	n.Dispatch(t.Context(), Team{})
	return n, hostClock.pauses
}

func TestRetriesBackOffAndHonourRetryAfter(t *testing.T) {
	steps := []struct {
		retryAfter string
		least      time.Duration
	}{
		{"", time.Second}, {"soon", 2 * time.Second}, {"1", 4 * time.Second}, {"600", 10 * time.Minute},
		{epoch.Add(20 * time.Minute).Format(http.TimeFormat), 20 * time.Minute}, {"999999999", maxRetryAfter},
		{"", 64 * time.Second}, {"", maxBackOff}, {"", maxBackOff},
	}
	far, attempts := newReceiver(t), 0
	far.answer(func(w http.ResponseWriter, _ payload) bool {
		if attempts++; attempts > len(steps) {
			return false
		}
		w.Header().Set("Retry-After", steps[attempts-1].retryAfter)
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	_, pauses := started(t, "", far.webhook())
	for _, step := range steps {
		if pause := <-pauses; pause < step.least || pause > step.least*5/4 {
			t.Errorf("a pause of %s after Retry-After %q, want about %s", pause, step.retryAfter, step.least)
		}
	}
	<-pauses
	far.want(t, "open /data")
}

func TestHungReceiverHoldsUpNeitherTheLoopNorAStop(t *testing.T) {
	arrived, dir := make(chan struct{}), t.TempDir()
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		close(arrived)
		<-request.Context().Done()
	}))
	defer hung.Close()
	n, _ := started(t, dir, config.Webhook{URL: hung.URL})
	<-arrived
	n.Observe(report.Report{}, true)
	n.Dispatch(t.Context(), Team{})
	n.Stop()
	// Had any of these waited for the request, it would have timed out and been counted.
	if health := n.Health()[0]; health != (report.WebhookHealth{Waiting: 1}) {
		t.Errorf("%+v", health)
	}
	if text, err := os.ReadFile(filepath.Join(dir, stateFile)); err != nil || !strings.Contains(string(text), `"stage":"owed"`) {
		t.Errorf("stored: %s (%v)", text, err)
	}
}

func TestRequestsShrinkForAReceiverWithALimit(t *testing.T) {
	r := newRig(t, 1, false)
	r.answer(func(w http.ResponseWriter, body payload) bool {
		if len(body.Events) > 30 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return len(body.Events) > 30
	})
	r.agents[0].sees(groupNames(100)...)
	r.cycles(3)
	if events, requests := r.take(); len(events) != 100 || len(requests) != 4 {
		t.Errorf("%d events in %d requests", len(events), len(requests))
	}
}

func TestFailureNamesItsCauseAndNeverTheURL(t *testing.T) {
	serve := func(handle http.HandlerFunc) string {
		server := httptest.NewServer(handle)
		t.Cleanup(server.Close)
		return server.URL
	}
	answering := func(status int, body string) string {
		return serve(func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Location", request.URL.Path)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	garbled := serve(func(w http.ResponseWriter, _ *http.Request) {
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(connection, secret+"\r\n\r\n")
			connection.Close()
		}
	})
	for want, address := range map[string]string{
		"404 Not Found":              answering(http.StatusNotFound, "Cannot POST /"+secret),
		"Gone: channel_is_archived":  answering(http.StatusGone, "channel_is_archived"),
		"redirects are not followed": answering(http.StatusFound, ""),
		"unknown CA":                 secure.URL,
		"not TLS":                    strings.Replace(answering(http.StatusOK, ""), "http:", "https:", 1),
		"closed before an answer":    serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		"no valid HTTP answer":       garbled,
	} {
		r := newRig(t, 1, true)
		a := r.agents[0]
		a.Reconfigure([]config.Webhook{{URL: address + "/" + secret}})
		a.sees("billing")
		r.cycles(1)
		state, err := os.ReadFile(filepath.Join(a.dir, stateFile))
		must(t, err)
		all := fmt.Sprintf("%+v %s %s", a.Health(), &r.log, state)
		for _, record := range r.topic.records {
			all += string(record.Key) + string(record.Value)
		}
		if !strings.Contains(a.Health()[0].Problem, want) || !strings.Contains(r.log.String(), want) || strings.Contains(all, secret) || strings.Contains(all, "127.0.0.1") {
			t.Errorf("want %q and no URL in: %s", want, all)
		}
	}
	for want, err := range map[string]error{
		"the host name cannot be resolved": &net.DNSError{Name: secret},
		"no answer within 10s":             context.DeadlineExceeded,
	} {
		if got := webclient.Cause(&url.Error{URL: secret, Err: err}); got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}
