//go:build realkafka

package e2e

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

var runEstate = flag.Bool("estate", false, "run TestEstate, which takes about 13 minutes")

const (
	// The agents run at their default interval, and every wait of theirs and of the rules is the real one.
	estateRestartsAt = 75 * time.Second
	estateDownFor    = 45 * time.Second
	estateStallsAt   = 9 * time.Minute
	estateEndsAt     = 12 * time.Minute

	estateRules = `rules:
  - {topics: ["orders-*"], labels: {team: payments}}
  - {topics: [events, metrics, clicks, sessions], labels: {team: analytics}}
  - {topics: ["app-*"], hold: {groups: ["service-*"], max_time: 14d}}
`
)

// estate is three brokers with an agent each, under Prometheus and Alertmanager.
type estate struct {
	t       *testing.T
	cluster *kafkatest.Cluster
	traffic *estateTraffic
	agents  []*daemon
	webhook *receiver
	prom    promServer
	alerts  *alertmanager
	began   time.Time
}

func TestEstate(t *testing.T) {
	if !*runEstate {
		t.Skip("`make estate` runs this")
	}
	e := startEstate(t)
	t.Cleanup(e.logWhatWasSent)

	e.stayQuietUntil(estateRestartsAt)
	e.restartInTurn()
	e.stayQuietUntil(estateStallsAt)
	e.wantHealthyCasesSeen()

	e.traffic.stalled.Store(true)
	stalledAt := time.Now()
	kafkatest.Eventually(t, 4*time.Minute, func() error {
		if len(e.alerts.pages()) == 0 {
			return fmt.Errorf("%s has stalled, and nobody is paged", stallingGroup)
		}
		return nil
	})
	t.Logf("the page came %s after the stall", time.Since(stalledAt).Round(time.Second))
	time.Sleep(time.Until(e.began.Add(estateEndsAt))) // time for a second page, if there were one
	e.wantOnePageBeforeTheLoss()
	e.wantDormantReadersWarnedOf()
	e.prom.wantHealthyRules()
}

func startEstate(t *testing.T) *estate {
	cluster := kafkatest.Start(t, kafkatest.Config{Brokers: 3, Properties: settings{"log.retention.check.interval.ms": "10000", "log.cleaner.backoff.ms": "15000"}})
	retaindPath(t) // built before any back-dated record starts to age
	e := &estate{t: t, cluster: cluster, webhook: startReceiver(t), alerts: startAlertmanager(t), traffic: startEstateTraffic(t, cluster)}
	var targets []string
	for _, broker := range cluster.Brokers {
		d := launchDaemon(t, e.writeConfig(broker))
		e.agents, targets = append(e.agents, d), append(targets, d.address)
	}
	e.began = time.Now()
	config := examplePrometheusConfig(t, fmt.Sprintf(`{targets: ["%s"], labels: {env: prod, team: kafka}}`, strings.Join(targets, `", "`)))
	e.prom = launchPrometheus(t, config+fmt.Sprintf("alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}\n", e.alerts.address))
	return e
}

// writeConfig sets only what has no usable default. The port is fixed, so that the agent comes back on it.
func (e *estate) writeConfig(broker *kafkatest.Broker) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		e.t.Fatal(err)
	}
	defer listener.Close()
	dir := e.t.TempDir()
	text := fmt.Sprintf("server_properties: %q\nkafka: {cluster_id: %q}\nmode: enforce\nstate_dir: %q\nlisten: %s\n",
		broker.PropertiesPath, e.cluster.ID, filepath.Join(dir, "state"), listener.Addr())
	path := filepath.Join(dir, "retaind.yaml")
	if err := os.WriteFile(path, []byte(text+notifyKey(e.webhook)+estateRules), 0o600); err != nil {
		e.t.Fatal(err)
	}
	return path
}

// restartInTurn keeps each broker down for longer than a cycle. The last one's agent goes with it, as in a reboot.
func (e *estate) restartInTurn() {
	for index, broker := range e.cluster.Brokers {
		reboots := index == len(e.agents)-1
		broker.Stop(e.t)
		if reboots {
			e.agents[index].stop()
		}
		e.stayQuietUntil(time.Since(e.began) + estateDownFor)
		if reboots {
			e.agents[index] = launchDaemon(e.t, e.agents[index].configPath)
		}
		broker.Restart(e.t)
		kafkatest.Eventually(e.t, patience, func() error {
			for _, topic := range e.traffic.admin.Topics() {
				if all, inSync := e.traffic.admin.Replicas(topic); len(inSync) < len(all) {
					return fmt.Errorf("%s is in sync on %v of %v", topic, inSync, all)
				}
			}
			return nil
		})
		e.t.Logf("broker %d is back after %s", broker.ID, time.Since(e.began).Round(time.Second))
	}
}

func isAboutDormantReader(topic, group string) bool {
	return (group == movedGroup && topic == movedFrom) || (group == abandonedGroup && topic == abandonedTopic)
}

// unexpectedEvents are all that the webhook has heard but warnings about the dormant readers.
func (e *estate) unexpectedEvents() []heardEvent {
	return only(e.webhook.heard(), func(event heardEvent) bool {
		return event.Severity != "warning" || !isAboutDormantReader(event.Topic, event.Group)
	})
}

// criticalAlerts are those that have ever fired.
func (e *estate) criticalAlerts() []promSeries {
	return e.prom.query(`count_over_time(ALERTS{alertstate="firing", severity="critical"}[1h])`)
}

func (e *estate) stayQuietUntil(sinceStart time.Duration) {
	e.t.Helper()
	time.Sleep(time.Until(e.began.Add(sinceStart)))
	if alerts := e.criticalAlerts(); len(alerts)+len(e.alerts.pages()) > 0 {
		e.t.Fatalf("nothing is wrong, but these have fired: %s", asJSON(alerts))
	}
	if events := e.unexpectedEvents(); len(events) > 0 {
		e.t.Fatalf("nothing is wrong, but the webhook has heard %s", asJSON(events))
	}
}

// wantHealthyCasesSeen shows that the silence is not for want of looking.
func (e *estate) wantHealthyCasesSeen() {
	t, admin := e.t, e.traffic.admin
	if pending := e.prom.query(`ALERTS{severity="critical"}`); len(pending) > 0 {
		t.Errorf("these are about to fire: %s", asJSON(pending))
	}
	for _, expression := range []string{
		`cluster:retaind_agents_watching:sum == 3`,
		`min_over_time(cluster:retaind_agents_watching:sum[7m]) < 3`,
		fmt.Sprintf(`count(count by (topic) (retaind_topic_size_bytes{topic!~"_.*"})) == %d`, estateTopics),
		`count(count by (consumergroup) (retaind_reader_state{state="safe", consumergroup=~"hourly-export|rollup|presence|billing"} == 1)) == 4`,
		`count(count by (consumergroup, topic) (retaind_reader_dormant == 1)) == 2`,
		`max_over_time(retaind_reader_unread_age_seconds{consumergroup="hourly-export"}[1h]) > 40 * 60`,
	} {
		if len(e.prom.query(expression)) == 0 {
			t.Errorf("it is not so that %s", expression)
		}
	}
	if runs := e.traffic.jobRuns.Load(); runs != 2 {
		t.Errorf("the two jobs have run %d times", runs)
	}
	if commit, start := admin.Committed("presence", "sessions", quietPartition), admin.StartOffset("sessions", quietPartition); commit >= 0 || start == 0 {
		t.Errorf("the quiet partition has the commit %d and starts at %d, want none and its records expired", commit, start)
	}
}

func (e *estate) wantOnePageBeforeTheLoss() {
	t, admin := e.t, e.traffic.admin
	pages := e.alerts.pages()
	want := pages[0]
	want.Receiver, want.Labels.Alertname, want.Labels.Severity = "payments-pager", "RetaindLossComing", "critical"
	want.Labels.Topic, want.Labels.Consumergroup, want.Labels.Team, want.Labels.Env = stallingTopic, stallingGroup, "payments", "prod"
	if fired := e.criticalAlerts(); len(fired) != 1 || !slices.Equal(pages, []routedAlert{want}) {
		t.Errorf("these fired: %s, and these paged: %s; want just %s", asJSON(fired), asJSON(pages), asJSON(want))
	}
	for partition := range int32(estatePartitions) {
		commit := admin.Committed(stallingGroup, stallingTopic, partition)
		if start, end := admin.StartOffset(stallingTopic, partition), admin.HighWatermark(stallingTopic, partition); commit < start || commit >= end {
			t.Errorf("partition %d is from %d to %d with the commit at %d, want all that is unread still there", partition, start, end, commit)
		}
	}
	events := e.unexpectedEvents()
	critical := only(events, func(event heardEvent) bool { return event.Severity == "critical" })
	if len(critical) != 1 || slices.ContainsFunc(events, func(event heardEvent) bool {
		return event.Status != "open" || event.Kind != string(report.IncidentAtRisk) || event.Group != stallingGroup || event.Labels.Team != "payments"
	}) {
		t.Fatalf("the webhook has heard %s, want that %s is at risk, and once that it is critical", asJSON(events), stallingGroup)
	}
	wantPhrases(t, critical[0].Message, stallingGroup+"-1")
}

// wantDormantReadersWarnedOf allows an opening to be repeated, as it is by an agent that a restart has cut off from the ledger.
func (e *estate) wantDormantReadersWarnedOf() {
	statuses := map[string][]string{}
	for _, event := range e.webhook.heard() {
		incident := event.Kind + " " + event.Group
		statuses[incident] = slices.Compact(append(statuses[incident], event.Status))
	}
	for incident, want := range map[string][]string{
		"at_risk " + abandonedGroup: {"open"},
		"at_risk " + movedGroup:     {"open", "resolved"},
		"loss " + movedGroup:        {"open"},
	} {
		if !slices.Equal(statuses[incident], want) {
			e.t.Errorf("the webhook has heard %v of %s, want %v", statuses[incident], incident, want)
		}
	}
	for group, chat := range map[string]string{movedGroup: "payments-chat", abandonedGroup: "analytics-chat"} {
		if !slices.ContainsFunc(e.alerts.delivered(), func(alert routedAlert) bool { return alert.Labels.Consumergroup == group && alert.Receiver == chat }) {
			e.t.Errorf("%s has had no warning about %s", chat, group)
		}
	}
}

func (e *estate) logWhatWasSent() {
	for _, event := range e.webhook.heard() {
		e.t.Logf("webhook, from agent %d: %s %s %s: %s", event.SentBy, event.Severity, event.Kind, event.Status, event.Message)
	}
	for _, alert := range e.alerts.delivered() {
		e.t.Logf("%s: %s %s: %s", alert.Receiver, alert.Labels.Severity, alert.Labels.Alertname, alert.Annotations.Summary)
	}
}
