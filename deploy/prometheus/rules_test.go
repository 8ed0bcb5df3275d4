// Package prometheus holds the rules, their tests, the runbook and the metrics together. `make test-alerts` runs promtool.
package prometheus

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	rulesPath   = "retaind.rules.yml"
	runbookPath = "../../docs/alerts.md"
)

type rule struct {
	Record, Alert string
	Labels        struct{ Severity string }
	Annotations   struct{ Summary, Description, Runbook string }
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func decode[T any](t *testing.T, path string) (file T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(read(t, path)), &file); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return file
}

func loadRules(t *testing.T) (alerts []rule, records []string) {
	t.Helper()
	for _, group := range decode[struct{ Groups []struct{ Rules []rule } }](t, rulesPath).Groups {
		for _, rule := range group.Rules {
			if rule.Alert != "" {
				alerts = append(alerts, rule)
			} else {
				records = append(records, rule.Record)
			}
		}
	}
	if len(alerts) == 0 {
		t.Fatal("no alerts")
	}
	return alerts, records
}

// captures returns the first group of each match, and fails if there is none.
func captures(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func testFiles(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.yml")
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestEachAlertIsTestedFiringAndSilent(t *testing.T) {
	type file struct {
		Tests []struct {
			Checks []struct {
				Alert    string     `yaml:"alertname"`
				Expected []struct{} `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	alerts, _ := loadRules(t)
	firing, silent := map[string]bool{}, map[string]bool{}
	for _, path := range testFiles(t) {
		for _, test := range decode[file](t, path).Tests {
			for _, check := range test.Checks {
				// promtool finds a misspelt alert silent.
				if !slices.ContainsFunc(alerts, func(alert rule) bool { return alert.Alert == check.Alert }) {
					t.Errorf("%s tests %s, which is no alert", path, check.Alert)
				}
				if len(check.Expected) > 0 {
					firing[check.Alert] = true
				} else {
					silent[check.Alert] = true
				}
			}
		}
	}
	for _, alert := range alerts {
		if name := alert.Alert; !firing[name] || !silent[name] {
			t.Errorf("%s: tested firing %t, and silent %t", name, firing[name], silent[name])
		}
	}
}

func TestEachAlertHasARunbook(t *testing.T) {
	alerts, _ := loadRules(t)
	runbook := read(t, runbookPath)
	var names []string
	severities := map[string][]string{}
	for _, alert := range alerts {
		severities[alert.Alert] = append(severities[alert.Alert], alert.Labels.Severity)
	}
	for _, alert := range alerts {
		name, anchor := alert.Alert, "#"+strings.ToLower(alert.Alert)
		names = slices.Compact(append(names, name))
		if notes := alert.Annotations; notes.Summary == "" || notes.Description == "" || notes.Runbook != "docs/alerts.md"+anchor {
			t.Errorf("%s has the annotations %+v", name, notes)
		}
		if row := "| [" + name + "](" + anchor + ") | " + strings.Join(severities[name], " or ") + " |"; !strings.Contains(runbook, row) {
			t.Errorf("the runbook's table lacks %s", row)
		}
		_, section, _ := strings.Cut(runbook, "\n### "+name+"\n")
		if section, _, _ = strings.Cut(section, "\n##"); !strings.Contains(section, "```sh\n") {
			t.Errorf("the runbook has no commands for %s", name)
		}
	}
	if sections := captures(t, `(?m)^### (.*)`, runbook); !slices.Equal(sections, names) {
		t.Errorf("the runbook has the sections\n%v, and the rules the alerts\n%v", sections, names)
	}
}

func TestEveryMetricNamedExists(t *testing.T) {
	// The exporter's tests keep this scrape current, with a series of every family.
	known := captures(t, `(?m)^# TYPE (\w+)`, read(t, "../../exporter/testdata/scrape.txt"))
	_, records := loadRules(t)
	for _, path := range append(testFiles(t), rulesPath, runbookPath, "../grafana/retaind.json", "../../docs/dashboard.md") {
		for _, name := range captures(t, `([\w:]*retaind_[\w:]*\w)`, read(t, path)) {
			// The dashboard must work without the rules.
			if !slices.Contains(known, name) && (!slices.Contains(records, name) || strings.HasSuffix(path, ".json")) {
				t.Errorf("%s names %s, which does not exist", path, name)
			}
		}
	}
}

func TestEveryKindOfIncidentAlerts(t *testing.T) {
	kinds := captures(t, `IncidentKind = "(\w+)"`, read(t, "../../policy/report/incident.go"))
	// These two alert through retaind_disk_in_reserve and retaind_report_complete.
	alerting := append(captures(t, `kind="(\w+)"`, read(t, rulesPath)), "disk_reserve", "blind")
	slices.Sort(kinds)
	slices.Sort(alerting)
	if alerting = slices.Compact(alerting); !slices.Equal(kinds, alerting) {
		t.Errorf("the kinds of incident are\n%v, and the rules have\n%v", kinds, alerting)
	}
}
