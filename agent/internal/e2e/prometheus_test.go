//go:build realkafka

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

func TestPrometheusThroughAStall(t *testing.T) {
	t.Parallel()
	const (
		// As a regex that nobody escaped, stalled would match lookalike or not compile.
		stalled   = `etl.v1|"eu" \d+ (a/b) $x'`
		lookalike = "etl-v1"
		unlisted  = "back`tick\nand a line"
		read      = 8
	)
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	admin, topic := newTopic(t, broker, settings{"retention.ms": millis(20 * time.Minute), "retention.bytes": strconv.Itoa(16 * segmentBytes)})
	write := func(records int) int64 { return admin.Produce(topic, 0, aged(records, 0)...) }
	write(read)
	for _, group := range []string{stalled, lookalike, unlisted} {
		admin.Commit(group, topic, 0, read)
	}
	guarded := uniqueName(t) + "-guarded"
	admin.CreateTopics(kafkatest.Topic{Name: guarded, On: everyBroker(broker.Cluster), Configs: settings{"retention.ms": millis(day)}})
	admin.Commit(guarded, guarded, 0, admin.Produce(guarded, 0, aged(read, day-30*time.Minute)...))
	ample := uniqueName(t)
	admin.CreateTopics(kafkatest.Topic{Name: ample, On: everyBroker(broker.Cluster), Configs: merged(tinySegments(broker), settings{"retention.ms": millis(7 * day)})})
	admin.Commit(ample, ample, 0, admin.Produce(ample, 0, aged(read, 3*day)...))

	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(webhook.Close)
	more := fmt.Sprintf("notify: [{webhook: %q}]\n", webhook.URL)
	rules := guardRule + fmt.Sprintf("- {topics: [%q], warn_before: 1h, labels: {team: data}}\n", topic)
	configPath := agentConfig{enforce: true, actBefore: time.Hour, rules: rules, more: more}.write(t, broker)
	d := launchDaemon(t, configPath)
	p := startPrometheus(t, d.address)

	// Everybody has caught up.
	p.await(fmt.Sprintf(`cluster:retaind_agents_watching:sum{cluster_id=%q} == 1 and on () retaind_readers{state="safe"} == 5`, broker.Cluster.ID))
	if firing := p.query(`count_over_time(ALERTS{alertstate="firing", severity="critical"}[1h])`); len(firing) > 0 {
		t.Fatalf("nothing is wrong, but these fire: %s", asJSON(firing))
	}
	view := openDashboard(p, nil)
	view.awaitValues("Groups that lost data", "", "", map[string]string{"": "0"})
	view.awaitValues("Next loss in", "", "", map[string]string{"": "10000000000"}) // shown as "never"

	// One group stalls, while the others commit before retention is near them. The guarded group rewinds.
	writeOn := func(records int) {
		end := write(records)
		admin.Commit(lookalike, topic, 0, end)
		admin.Commit(unlisted, topic, 0, end)
	}
	writeOn(read)
	admin.Commit(guarded, guarded, 0, 1)
	coming := p.awaitAlert("RetaindLossComing", "firing", topic, stalled)
	if start := admin.StartOffset(topic, 0); start != 0 || len(p.query(`ALERTS{alertname="RetaindDataLost"}`)) > 0 {
		t.Fatalf("the alert came too late: the log starts at %d", start)
	}
	if coming.Labels["cluster_id"] != broker.Cluster.ID || coming.Labels["team"] != "data" {
		t.Errorf("the alert has the labels %v", coming.Labels)
	}
	wantPhrases(t, coming.Annotations["summary"], fmt.Sprintf("Group %q loses data in %s in ", stalled, topic))

	// Nobody answers, and the size limit overtakes the group.
	for range 10 {
		writeOn(read)
	}
	awaitStartOffset(t, admin, topic, read+1)
	lost := p.awaitAlert("RetaindDataLost", "firing", topic, stalled)
	t.Logf("alerts: %s; %s", coming.Annotations["summary"], lost.Annotations["summary"])

	// With a hold, a pin and a freeze too, every panel has something to show.
	if notice := p.awaitAlert("RetaindHoldTaken", "firing", guarded, guarded); notice.Labels["severity"] != "info" {
		t.Errorf("the hold's notice has the labels %v", notice.Labels)
	}
	retaind(t, "pin", guarded, "--for", "3d", "--config", configPath).exits(0)
	retaind(t, "freeze", "--config", configPath).exits(0)
	queries := openDashboard(p, nil).awaitDataEverywhere()
	view = openDashboard(p, map[string][]string{"broker": {"1"}, "topic": {topic, guarded, ample}, "group": {stalled, guarded}})
	view.awaitDataEverywhere()
	t.Logf("%d queries have data", queries)
	if offered := view.options["group"]; !slices.Contains(offered, lookalike) || slices.Contains(offered, unlisted) {
		t.Errorf("the list of groups is %q", offered)
	}
	const readers, isLost, isHeld, isSafe = "Readers, worst first", "0", "3", "4"
	view.awaitValues(readers, "State", "consumergroup", map[string]string{stalled: isLost, guarded: isHeld})
	view.awaitValues("Losses", "Offsets lost", "consumergroup", map[string]string{stalled: strconv.FormatInt(admin.StartOffset(topic, 0)-read, 10)})
	view.awaitValues("Shorter retention, biggest saving first", "Suggested", "topic", map[string]string{ample: "86400"})
	openDashboard(p, map[string][]string{"topic": {topic}}).
		awaitValues(readers, "State", "consumergroup", map[string]string{stalled: isLost, lookalike: isSafe, unlisted: isSafe})

	_, scrape := d.get("/metrics")
	lint := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(scrape)
	if output, err := lint.CombinedOutput(); err != nil || len(output) > 0 {
		t.Errorf("promtool check metrics: %v\n%s", err, output)
	}

	// The agent dies. The loss goes on paging, and no panel says that all is well.
	d.kill()
	if unwatched := p.awaitAlert("RetaindClusterUnwatched", "pending", "", ""); unwatched.Labels["cluster_id"] != broker.Cluster.ID {
		t.Errorf("the alert has the labels %v", unwatched.Labels)
	}
	p.awaitAlert("RetaindDataLost", "firing", topic, stalled)
	view.awaitValues("Agents", "Up", "broker_id", map[string]string{"1": "0"})
	for _, figure := range []string{"Groups that lost data", "Next loss in", "Groups at risk"} {
		view.awaitValues(figure, "", "", map[string]string{})
	}
	p.wantHealthyRules()
}
