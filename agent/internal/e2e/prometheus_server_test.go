//go:build realkafka

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// promServer is a real Prometheus.
type promServer struct {
	t       *testing.T
	address string
}

func shippedFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../../deploy", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// examplePrometheusConfig is the shipped one, with another entry in place of its list of targets.
func examplePrometheusConfig(t *testing.T, entry string) string {
	t.Helper()
	config := shippedFile(t, "prometheus/prometheus.example.yml")
	targets := regexp.MustCompile(`targets: \[.*\]`)
	if len(targets.FindAllString(config, -1)) != 1 {
		t.Fatalf("the example config has not one list of targets:\n%s", config)
	}
	return targets.ReplaceAllLiteralString(config, entry)
}

// startPrometheus runs the shipped rules as they are, under the example config with one target and intervals of a second.
func startPrometheus(t *testing.T, target string) promServer {
	t.Helper()
	return launchPrometheus(t, strings.ReplaceAll(examplePrometheusConfig(t, fmt.Sprintf("targets: [%q]", target)), "30s", "1s"))
}

func launchPrometheus(t *testing.T, config string) promServer {
	t.Helper()
	files := map[string]string{"prometheus.yml": config, "retaind.rules.yml": shippedFile(t, "prometheus/retaind.rules.yml")}
	listening := regexp.MustCompile(`(?s)msg="Listening on"[^\n]* address=(\S+).*ready to receive|ready to receive.*msg="Listening on"[^\n]* address=(\S+)\s`)
	return promServer{t: t, address: launchServer(t, files, listening, "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data")}
}

// launchServer runs one of Prometheus's programs on a free port, among files, and returns the address that its log names.
func launchServer(t *testing.T, files map[string]string, listening *regexp.Regexp, program string, arguments ...string) (address string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	process := exec.Command(program, append(arguments, "--web.listen-address=127.0.0.1:0")...)
	process.Dir, process.Stdout, process.Stderr, process.SysProcAttr = dir, log, log, dieWithParent()
	if err := process.Start(); err != nil {
		t.Fatalf("%v; `make clients` installs it", err)
	}
	t.Cleanup(func() {
		_ = process.Process.Kill() // it may have ended already
		_ = process.Wait()
		if text, err := os.ReadFile(log.Name()); t.Failed() && err == nil {
			t.Logf("the log of %s:\n%s", program, text)
		}
	})
	kafkatest.Eventually(t, patience, func() error {
		text, err := os.ReadFile(log.Name())
		match := listening.FindStringSubmatch(string(text))
		if match == nil {
			return errors.Join(fmt.Errorf("%s is not ready", program), err)
		}
		address = strings.Join(match[1:], "")
		return nil
	})
	return address
}

// promGet returns the data of an API call. A query that Prometheus refuses ends the test.
func promGet[T any](p promServer, route string, parameters url.Values) T {
	p.t.Helper()
	response, err := daemonClient.Get("http://" + p.address + "/api/v1/" + route + "?" + parameters.Encode())
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	var body struct {
		Error string
		Data  T
	}
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil || body.Error != "" {
		p.t.Fatalf("%s %v: %s, %v, %s", route, parameters, response.Status, err, body.Error)
	}
	return body.Data
}

type promSeries struct {
	Metric map[string]string
	// Value is the time and the quoted number of an instant query.
	Value [2]json.RawMessage
}

func (s promSeries) number() string { return strings.Trim(string(s.Value[1]), `"`) }

type promResult struct{ Result []promSeries }

func (p promServer) query(expression string) []promSeries {
	p.t.Helper()
	return promGet[promResult](p, "query", url.Values{"query": {expression}}).Result
}

func (p promServer) await(expression string) {
	p.t.Helper()
	kafkatest.Eventually(p.t, patience, func() error {
		if len(p.query(expression)) == 0 {
			return fmt.Errorf("no data for %s", expression)
		}
		return nil
	})
}

type promAlert struct {
	State               string
	Labels, Annotations map[string]string
}

// awaitAlert returns the one alert of a name about a topic and group, once it is in that state.
func (p promServer) awaitAlert(name, state, topic, group string) promAlert {
	p.t.Helper()
	var found []promAlert
	kafkatest.Eventually(p.t, patience, func() error {
		all := promGet[struct{ Alerts []promAlert }](p, "alerts", nil).Alerts
		found = only(all, func(alert promAlert) bool {
			return alert.Labels["alertname"] == name && alert.State == state && alert.Labels["topic"] == topic && alert.Labels["consumergroup"] == group
		})
		if len(found) != 1 {
			return fmt.Errorf("want one %s %s, among %s", state, name, asJSON(all))
		}
		return nil
	})
	return found[0]
}

// wantHealthyRules fails if any evaluation so far has.
func (p promServer) wantHealthyRules() {
	p.t.Helper()
	own := &daemon{t: p.t, address: p.address}
	_, metrics := own.get("/metrics")
	if !regexp.MustCompile(`(?m)^prometheus_rule_evaluation_failures_total\{.*;retaind"\} 0$`).MatchString(metrics) {
		p.t.Error("a rule has failed to evaluate")
	}
}
