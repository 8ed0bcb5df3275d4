//go:build realkafka && kubernetes

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

const kafkaTopicsPath = "/apis/kafka.strimzi.io/v1/namespaces/kafka/kafkatopics/"

type kafkaTopic struct {
	Metadata struct {
		Generation  int
		Annotations map[string]string
	}
	Spec struct{ Config settings }
}

// topicOperator does to one topic what Strimzi's does.
type topicOperator struct {
	apiServer
	admin       *kafkatest.Client
	topic, path string
}

func newTopicOperator(s apiServer, admin *kafkatest.Client, topic string, config settings) topicOperator {
	name := strings.ToLower(uniqueName(s.t))
	s.do(http.MethodPost, kafkaTopicsPath+"?fieldValidation=Strict", fmt.Sprintf(
		"apiVersion: kafka.strimzi.io/v1\nkind: KafkaTopic\nmetadata: {name: %s}\nspec: {topicName: %s, config: %s}", name, topic, asJSON(config)))
	return topicOperator{s, admin, topic, kafkaTopicsPath + name}
}

func (o topicOperator) resource() kafkaTopic {
	return answerOf[kafkaTopic](o.apiServer, http.MethodGet, o.path, "")
}

func (o topicOperator) isPaused() bool {
	return o.resource().Metadata.Annotations["strimzi.io/pause-reconciliation"] == "true"
}

// reconcile sets each key of spec.config and deletes every other override, unless the resource is paused.
// It reads the topic first, so that a raise never falls between its look at the pause and its write.
func (o topicOperator) reconcile() {
	overrides, resource := o.admin.Overrides(o.topic), o.resource()
	if resource.Metadata.Annotations["strimzi.io/pause-reconciliation"] == "true" {
		return
	}
	if !maps.Equal(overrides, resource.Spec.Config) {
		putBack(o.t, o.admin, o.topic, resource.Spec.Config)
	}
	o.do(http.MethodPatch, o.path+"/status", fmt.Sprintf(`{"status": {"observedGeneration": %d}}`, resource.Metadata.Generation))
}

// until runs the operator once in each of the agent's cycles.
func (o topicOperator) until(d *daemon, what string, isDone func() bool) {
	o.t.Helper()
	d.eventually(func() error {
		d.afterCycles(1)
		if o.reconcile(); !isDone() {
			return fmt.Errorf("no %s: %s", what, asJSON(d.events("--topic", o.topic)))
		}
		return nil
	})
}

func (o topicOperator) isResumed() bool { return len(o.resource().Metadata.Annotations) == 0 }

// installChart installs a release, and returns what an agent outside a pod needs to act as its service account.
func installChart(s apiServer, release string) (strimzi string) {
	_, err := s.helm("guards", []string{"upgrade", "--install", release}, guideBlock(s, "# values.yaml"))
	s.check(err)
	token := answerOf[struct{ Status struct{ Token string } }](s, http.MethodPost, "/api/v1/namespaces/guards/serviceaccounts/"+release+"/token", "spec: {}")
	dir := filepath.Dir(s.write("token", token.Status.Token))
	s.check(os.WriteFile(filepath.Join(dir, "ca.crt"), []byte(s.read(s.authorityFile())), 0o600))
	return fmt.Sprintf("{namespace: kafka, api_server: %q, credentials_dir: %q}", s.url, dir)
}

// startChartAgent runs the config that the chart renders, but for its port and its state_dir.
func startChartAgent(s apiServer, broker *kafkatest.Broker, strimzi string) *daemon {
	rendered, err := renderChart(s, fmt.Sprintf(`config:
  kafka: {bootstrap: [%q], cluster_id: %q}
  strimzi: %s
  mode: enforce
  interval: 250ms
  act_before: 6s
  disk: {reserve: 1MiB}
  rules: [{topics: ["*-guarded"], hold: {groups: ["*"], max_time: 14d, max_partition_bytes: 64MiB}}]
`, broker.Address, broker.Cluster.ID, strimzi))
	s.check(err)
	config := strings.NewReplacer("listen: :9793", "listen: 127.0.0.1:0", "/var/lib/retaind", s.t.TempDir()).Replace(configIn(s, rendered))
	d := launchDaemon(s.t, s.write("retaind.yaml", config))
	d.fresh()
	return d
}

const managedLimit = 16

// stallUnderOperator returns once the hold has been taken, one byte short of a deletion.
func stallUnderOperator(s apiServer, broker *kafkatest.Broker, d *daemon) (*twins, topicOperator) {
	w := newTwins(s.t, broker, d, settings{"retention.bytes": strconv.Itoa(managedLimit*recordBytes + 1)})
	operator := newTopicOperator(s, w.admin, w.guarded, w.baseline)
	w.admin.Commit(w.guarded, w.guarded, 0, 0)
	d.fresh()
	w.produce(managedLimit + segmentBytes/recordBytes)
	operator.until(d, "hold", func() bool { return len(d.history("hold", w.guarded)) > 0 })
	return w, operator
}

func holdOutlivesTheOperator(s apiServer) {
	t, strimzi := s.t, installChart(s, "retaind")
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	d := startChartAgent(s, broker, strimzi)
	w, operator := stallUnderOperator(s, broker, d)
	operator.until(d, "deletion in the twin", func() bool {
		w.produce(2)
		return w.admin.StartOffset(w.unguarded, 0) >= 2*managedLimit
	})
	awaitRetentionPasses(t, broker, "delete", 1)
	wantStartOffset(t, w.admin, w.guarded, 0)
	if incidents := incidentsIn(d.fresh(), w.guarded); len(incidents) > 0 {
		t.Errorf("incidents: %+v", incidents)
	}
	d.ask("status").says("KafkaTopics paused for a hold: kafka/")

	// An agent with no memory of it finishes the hold, and the operator then applies what was edited meanwhile.
	d.kill()
	s.do(http.MethodPatch, operator.path, `{"spec": {"config": {"max.message.bytes": "2000000"}}}`)
	wantOffsets(t, readAsGroup(t, broker, w.guarded, w.guarded, w.end), 0, w.end)
	d = startDaemon(t, broker, agentConfig{enforce: true, rules: guardRule, more: "strimzi: " + strimzi + "\n"})
	operator.until(d, "resume", operator.isResumed)
	operator.reconcile()
	awaitOverrides(t, w.admin, w.guarded, merged(w.baseline, settings{"max.message.bytes": "2000000"}))
}

func operatorUndoesTheHold(s apiServer) {
	broker := kafkatest.Start(s.t, kafkatest.Config{}).Brokers[0]
	d := startChartAgent(s, broker, "null")
	w, operator := stallUnderOperator(s, broker, d)
	operator.until(d, "loss", func() bool {
		w.produce(2)
		return w.admin.StartOffset(w.guarded, 0) > 0
	})
	wantPhrases(s.t, d.awaitIncident(report.IncidentReverted, w.guarded).Message, "strimzi.namespace", "ignore_changes", "config.properties.exclude")
	if !operator.isResumed() {
		s.t.Errorf("it has the annotations %v", operator.resource().Metadata.Annotations)
	}
}

// The Role goes while the topic is held, and comes back after the shed.
func shedNeedsNoAPIServer(s apiServer) {
	t, strimzi := s.t, installChart(s, "retaind-shed")
	broker := kafkatest.Start(t, kafkatest.Config{Properties: onSmallDisk(t, smallDiskBytes)}).Brokers[0]
	d := startDaemon(t, broker, agentConfig{
		enforce: true, disk: "reserve: 8MiB, look_ahead: 10s", actBefore: 5 * time.Second, rules: smallDiskRules, more: "strimzi: " + strimzi + "\n",
	})
	admin := broker.Cluster.Client(t)
	baseline := settings{"retention.bytes": strconv.Itoa(4 * mebibyte), broker.Cluster.SegmentBytesKey(): strconv.Itoa(4 * bigRecordBytes)}
	for _, topic := range []string{"minor", "vital"} {
		admin.CreateTopics(kafkatest.Topic{Name: topic, Configs: baseline})
		admin.Commit(topic, topic, 0, 0)
	}
	operator := newTopicOperator(s, admin, "minor", baseline)
	produce := func() {
		record := []kafkatest.Record{kafkatest.SizedRecord(bigRecordBytes, time.Time{})}
		admin.Produce("minor", 0, slices.Repeat(record, 4)...)
		admin.Produce("vital", 0, slices.Repeat(record, 5)...)
	}
	operator.until(d, "pause", func() bool { produce(); return operator.isPaused() })

	const role = "/apis/rbac.authorization.k8s.io/v1/namespaces/kafka/roles/retaind-shed.guards"
	s.do(http.MethodDelete, role, "")
	operator.until(d, "shed", func() bool { produce(); return len(d.history("shed", "minor")) > 0 })
	admin.Commit("minor", "minor", 0, admin.HighWatermark("minor", 0)) // or the hold would come back with the space
	awaitOverrides(t, admin, "minor", baseline)
	if problem := d.fresh().Agent.Strimzi.Problem; !strings.Contains(problem, "403") || !operator.isPaused() {
		t.Errorf("want a pause that cannot be ended, and word of it, but the problem is %q", problem)
	}
	installChart(s, "retaind-shed")
	operator.until(d, "resume", operator.isResumed)
}
