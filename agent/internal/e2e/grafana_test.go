//go:build realkafka && grafana

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// grafanaVersions are the last of 10 and of 11, and the latest.
var grafanaVersions = []string{"10.4.19", "11.6.16", "13.2.3"}

// mixedScrape has what is unknown in the middle of each list, where a missing cell upsets a sort most.
func mixedScrape() string {
	var text strings.Builder
	add := func(format string, values ...any) { fmt.Fprintf(&text, "retaind_"+format+"\n", values...) }
	add(`agent_info{cluster_id="abc",broker_id="1",version="1.0",mode="enforce"} 1`)
	add(`report_complete 1`)
	add(`topic_size_bytes{topic="orders.eu"} 1024`)
	add(`topic_retention_seconds{topic="orders.eu"} +Inf`)
	add(`hold_start_timestamp_seconds{topic="orders.eu"} 0`)
	add(`hold_protected_until_timestamp_seconds{topic="orders.eu"} +Inf`)
	for _, reader := range [][3]string{
		{"a", "at_risk", "7200"}, {"b", "unknown", ""}, {"c", "at_risk", "60"}, {"d", "safe", "+Inf"}, {"e", "safe", "259200"}, {"f", "lost", "0"}, {"g", "held", "172800"},
	} {
		of, state, lossIn := fmt.Sprintf(`topic="orders.eu",consumergroup=%q`, reader[0]), reader[1], reader[2]
		add(`reader_state{%s,state=%q} 1`, of, state)
		add(`reader_lost_offsets_total{%s} 0`, of)
		if lossIn != "" {
			add(`reader_loss_in_seconds{%s} %s`, of, lossIn)
			add(`reader_margin_seconds{%s} %s`, of, lossIn)
		}
	}
	for _, disk := range [][2]string{{"/a", "7200"}, {"/b", ""}, {"/c", "60"}, {"/d", "+Inf"}} {
		if path, fullIn := disk[0], disk[1]; fullIn == "" {
			add(`disk_readable{path=%q} 0`, path)
		} else {
			add(`disk_readable{path=%q} 1`, path)
			add(`disk_full_in_seconds{path=%q} %s`, path, fullIn)
		}
	}
	return text.String()
}

// displayInput is each table and figure as shipped, with Prometheus's answers to its queries.
func displayInput(t *testing.T, view grafanaView) string {
	t.Helper()
	var board struct{ Panels []json.RawMessage }
	if err := json.Unmarshal([]byte(shippedFile(t, "grafana/retaind.json")), &board); err != nil {
		t.Fatal(err)
	}
	type answered struct {
		Panel   json.RawMessage `json:"panel"`
		Results [][]promSeries  `json:"results"`
	}
	var panels []answered
	for index, panel := range view.panels {
		if panel.Type == "table" || panel.Type == "stat" {
			panels = append(panels, answered{board.Panels[index], view.run(panel)})
		}
	}
	return asJSON(panels)
}

func TestGrafanaShowsThePanels(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, mixedScrape())
	}))
	t.Cleanup(agent.Close)
	p := startPrometheus(t, agent.Listener.Addr().String())
	p.await("retaind_agent_info")
	everybody := displayInput(t, openDashboard(p, nil))
	onlySafe := displayInput(t, openDashboard(p, map[string][]string{"topic": {"orders.eu"}, "group": {"d"}}))

	for _, version := range grafanaVersions {
		t.Run(version, func(t *testing.T) {
			library := npmPackage(t, "@grafana/data", version)
			display := func(input string) (panels map[string][]string) {
				output := runClient(t, input, "node", "testdata/grafana_display.js", library).exits(0).stdout
				if err := json.Unmarshal([]byte(output), &panels); err != nil {
					t.Fatal(err, output)
				}
				return panels
			}
			panels := display(everybody)
			wantRows(t, panels["Readers, worst first"],
				"Group | Topic | State | Loss in | Margin",
				"f | orders.eu | lost | 0 s | 0 s",
				"c | orders.eu | at risk | 1 min | 1 min",
				"a | orders.eu | at risk | 2 hours | 2 hours",
				"b | orders.eu | unknown | unknown | unknown",
				"g | orders.eu | held | 2 days | 2 days",
				"e | orders.eu | safe | 3 days | 3 days",
				"d | orders.eu | safe | never | never")
			wantRows(t, panels["Disks, soonest full first"],
				"Broker | Log dir | Full in | Readable",
				"1 | /b | unknown | no",
				"1 | /c | 1 min | yes",
				"1 | /a | 2 hours | yes",
				"1 | /d | never | yes")
			wantPhrases(t, strings.Join(panels["Holds, soonest to end first"], "\n"), "orders.eu | never | ", " | unlimited | 1 KiB")
			wantRows(t, panels["Groups at risk"], "Value", "2")
			wantRows(t, display(onlySafe)["Next loss in"], "Value", "never")
		})
	}
}

func wantRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
