//go:build realkafka

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// alertmanager is a real Alertmanager with the shipped example, and all of that example's receivers.
type alertmanager struct {
	address string

	mutex  sync.Mutex
	routed []routedAlert
}

// routedAlert is a firing alert as a receiver got it.
type routedAlert struct {
	Receiver, Status string
	Labels           struct {
		Alertname, Severity, Topic, Consumergroup, Team, Env string
	}
	Annotations struct{ Summary string }
}

func startAlertmanager(t *testing.T) *alertmanager {
	t.Helper()
	a := new(alertmanager)
	receivers := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var body struct {
			Receiver string
			Alerts   []routedAlert
		}
		if err := json.NewDecoder(request.Body).Decode(&body); err != nil {
			t.Errorf("a notification: %v", err)
		}
		a.mutex.Lock()
		defer a.mutex.Unlock()
		for _, alert := range body.Alerts {
			alert.Receiver = body.Receiver
			if alert.Status == "firing" {
				a.routed = append(a.routed, alert)
			}
		}
	}))
	t.Cleanup(receivers.Close)
	config := strings.ReplaceAll(shippedFile(t, "alertmanager/alertmanager.example.yml"), "https://alerts.example.com", receivers.URL)
	if strings.Count(config, "://") != strings.Count(config, receivers.URL) {
		t.Fatalf("the example has a receiver that is not the test's:\n%s", config)
	}
	program := "alertmanager"
	if _, err := exec.LookPath(program); err != nil {
		program = "prometheus-alertmanager" // Debian's name
	}
	a.address = launchServer(t, map[string]string{"alertmanager.yml": config}, regexp.MustCompile(`msg="Listening on"[^\n]* address=(\S+)\s`),
		program, "--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address=")
	return a
}

func (a *alertmanager) delivered() []routedAlert {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return slices.Clone(a.routed)
}

// pages are the alerts that are critical or have reached a pager.
func (a *alertmanager) pages() []routedAlert {
	return only(a.delivered(), func(alert routedAlert) bool {
		return alert.Labels.Severity == "critical" || strings.HasSuffix(alert.Receiver, "-pager")
	})
}
