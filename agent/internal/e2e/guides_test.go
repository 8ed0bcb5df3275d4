//go:build realkafka

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// leftToOtherTests has the starts of the steps that need more than a broker.
var leftToOtherTests = []string{
	// make test-systemd, as root
	"apt ", "systemctl ", "# /etc/retaind/web.yaml",
	// make test-kubernetes
	"helm ", "kubectl ", "# values.yaml", "# bitnami-values.yaml", "apiVersion: ", "# in the chart's config",
	// The demo's own tests, and the build that these tests are part of
	"go run ./cmd/retaind demo", "make ",
	// No test: these need a remote, root or a registry
	"git clone ", "sudo install ", "useradd ", "cp deploy/systemd/", "docker ",
}

const (
	guideDiskBytes   = 256 << 20
	guideRecordBytes = 256 << 10
	// Each partition of orders has a record for every four hours of its two days.
	guideOrders = 12
)

// guideTour is one operator's way through the guides. Each page finds the cluster as the one before left it.
type guideTour struct {
	*guideHost
	broker   *kafkatest.Broker
	admin    *kafkatest.Client
	segments settings
	agent    *daemon
}

// With -v it logs each command's output as the guides would show it.
func TestGuidesWorkAsWritten(t *testing.T) {
	t.Parallel()
	g := startGuideTour(t)
	tour := []struct {
		page string
		take func()
	}{
		{"README.md", func() {}},
		{"docs/first-status.md", g.firstStatus},
		{"docs/no-disk.md", g.noDisk},
		{"docs/install.md", g.install},
		{"docs/pager.md", g.pager},
		{"docs/protect.md", g.protect},
		{"docs/readers.md", g.otherReaders},
		{"docs/terraform-strimzi.md", g.reverts},
		{"docs/savings.md", g.savings},
		{"docs/delete-by.md", g.deleteBy},
		{"docs/backfill.md", g.backfill},
		{"docs/upgrade.md", g.uninstall},
		{"docs/filling-disk.md", g.fillingDisk},
		{"docs/rescue.md", g.rescue},
		{"docs/kubernetes.md", func() {}},
	}
	var pages []string
	for _, stop := range tour {
		g.follow(stop.page, stop.take)
		pages = append(pages, stop.page)
	}
	for line := range strings.Lines(string(g.read(manualRoot + "/README.md"))) {
		if strings.HasPrefix(line, "| Start ") || strings.HasPrefix(line, "| Guides ") {
			for _, page := range regexp.MustCompile(`docs/[\w-]+\.md`).FindAllString(line, -1) {
				if !slices.Contains(pages, page) && page != "docs/changelog.md" {
					t.Errorf("the tour leaves out %s", page)
				}
			}
		}
	}
}

func startGuideTour(t *testing.T) *guideTour {
	logDir, dir := filepath.Join(mountTmpfs(t, guideDiskBytes), "data"), t.TempDir()
	// Kafka's own retention never runs, so the records are as old as the pages say, however slow the test.
	cluster := kafkatest.Start(t, kafkatest.Config{MetadataInLogDir: true, Properties: settings{
		"log.dirs": logDir, "log.retention.check.interval.ms": "300000", "log.initial.task.delay.ms": "3600000", "log.segment.delete.delay.ms": "60000",
	}})
	broker := cluster.Brokers[0]
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	host := &guideHost{t: t, ownKeys: map[string]any{"interval": "500ms", "listen": listener.Addr().String()}, ours: map[string]string{
		manualBootstrap: broker.Address, "dr1:9092": broker.Address, "MkU3OEVBNTcwNTJENDM2Qk": cluster.ID,
		"/etc/kafka/server.properties": broker.PropertiesPath, "/var/lib/kafka/data": logDir,
	}}
	for _, path := range []string{manualConfig, "new.yaml", "cluster.yaml", "/mnt/checkpoints/etl", "/run/druid/offsets.json"} {
		host.ours[path] = filepath.Join(dir, filepath.Base(path))
	}
	g := &guideTour{guideHost: host, broker: broker, admin: cluster.Client(t), segments: settings{cluster.SegmentBytesKey(): strconv.Itoa(4 * guideRecordBytes)}}

	g.admin.CreateTopics(kafkatest.Topic{Name: "orders", Partitions: 2, Configs: merged(g.segments, settings{"retention.ms": millis(2 * day), "segment.ms": millis(time.Hour)})})
	for partition := range int32(2) {
		g.admin.Commit("search", "orders", partition, g.produce("orders", partition, guideOrders, 47*time.Hour+20*time.Minute))
		g.admin.Commit("billing", "orders", partition, 0)
	}
	g.createTopic("clicks", nil)
	g.admin.Commit("analytics", "clicks", 0, g.produce("clicks", 0, 120, 6*day))
	return g
}

func (g *guideTour) createTopic(name string, overrides settings) {
	g.admin.CreateTopics(kafkatest.Topic{Name: name, Configs: merged(g.segments, overrides)})
}

// produce spreads records evenly from an age until now.
func (g *guideTour) produce(topic string, partition int32, count int, oldest time.Duration) (end int64) {
	for index := range count {
		age := oldest / time.Duration(count) * time.Duration(count-index)
		end = g.admin.Produce(topic, partition, kafkatest.SizedRecord(guideRecordBytes, time.Now().Add(-age)))
	}
	return end
}

// reconfigure waits until the agent has found the change by itself.
func (g *guideTour) reconfigure() {
	g.t.Helper()
	const reloaded = "the config is reloaded"
	before := strings.Count(g.agent.log(), reloaded)
	g.configure("# in " + manualConfig)
	g.agent.eventually(func() error {
		if strings.Count(g.agent.log(), reloaded) == before {
			return fmt.Errorf("%s: the agent has not taken the config", g.page)
		}
		return nil
	})
	g.agent.fresh()
}

// whileAgentIsStopped also clears its memory, so that days of records, written in a moment, do not count as the small disk's inflow.
func (g *guideTour) whileAgentIsStopped(prepare func()) {
	g.agent.stop()
	prepare()
	g.check(os.RemoveAll(stateDirOf(g.ours[manualConfig])))
	g.agent = launchDaemon(g.t, g.ours[manualConfig])
	g.agent.afterCycles(3)
}

func (g *guideTour) awaitRetention(topic, milliseconds string) {
	g.t.Helper()
	kafkatest.Eventually(g.t, patience, func() error {
		if got := g.admin.Overrides(topic)["retention.ms"]; got != milliseconds {
			return fmt.Errorf("%s: %s has retention.ms=%q, want %q", g.page, topic, got, milliseconds)
		}
		return nil
	})
}

func (g *guideTour) firstStatus() {
	g.look("retaind status --bootstrap", 1)
	g.look("retaind status --server-properties", 1)
	g.look("retaind explain", 0)
}

func (g *guideTour) noDisk() {
	path := g.configure("# cluster.yaml")
	g.next("retaind run --config cluster.yaml")
	agent := launchDaemon(g.t, path)
	agent.afterCycles(3)
	g.look("retaind disk", 0)
	agent.stop()
}

func (g *guideTour) install() {
	path := g.ours[manualConfig]
	g.write(path, string(g.read(manualRoot+"/deploy/packaging/retaind.yaml")))
	g.change("retaind init", 0)
	g.writeConfig(path, g.read(path))
	g.agent = launchDaemon(g.t, path)
	g.agent.afterCycles(3)
}

func (g *guideTour) pager() {
	g.reconfigure()
	dir := g.t.TempDir()
	g.write(filepath.Join(dir, "retaind.rules.yml"), string(g.read(manualRoot+"/deploy/prometheus/retaind.rules.yml")))
	g.checkWith("prometheus.yml", dir, "promtool", "check", "config", "prometheus.yml")
	g.look("retaind status", 1)
	incident := g.agent.awaitIncident(report.IncidentAtRisk, "orders")
	g.checkWith("alertmanager.yml", dir, "amtool", "config", "routes", "test", "--config.file=alertmanager.yml", "--verify.receivers=payments-pager",
		"severity="+string(incident.Severity), "team="+incident.Labels["team"])

	// The webhook is not the test's, so no agent gets this config.
	path := filepath.Join(dir, "webhook.yaml")
	g.writeConfig(path, g.read(g.ours[manualConfig]), []byte(g.next("# in "+manualConfig).body))
	retaind(g.t, "check-config", path).exits(0)
}

func (g *guideTour) protect() {
	g.reconfigure()
	g.look("retaind plan", 0)
	g.awaitRetention("orders", millis(2*day))
	g.reconfigure()
	g.awaitRetention("orders", millis(14*day))
	g.look("retaind status", 0)
	g.look("retaind history", 0)
}

// The positions are in the programs' formats. The tests of each source run the programs themselves.
func (g *guideTour) otherReaders() {
	const position = `{"orders": {"0": 8, "1": 8}}`
	g.write(g.ours["/run/druid/offsets.json"], position)
	g.write(g.ours["/mnt/checkpoints/etl"]+"/offsets/7", "v1\n{}\n"+position)
	g.write(g.ours["/mnt/checkpoints/etl"]+"/commits/7", "v1\n{}")
	const mirrorOffsets = "mm2-offsets.eu.internal"
	g.admin.CreateTopics(kafkatest.Topic{Name: mirrorOffsets, Configs: settings{"cleanup.policy": "compact"}})
	for partition := range 2 {
		key := fmt.Appendf(nil, `["MirrorSourceConnector",{"cluster":"eu","partition":%d,"topic":"orders"}]`, partition)
		g.admin.Produce(mirrorOffsets, 0, kafkatest.Record{Key: key, Value: fmt.Appendf(nil, `{"offset":%d}`, guideOrders-1)})
	}
	g.reconfigure()
	g.agent.awaitReader("etl", "orders", 8, report.StateSafe)
	g.agent.awaitReader("druid", "orders", 8, report.StateSafe)
	g.agent.awaitReader("dr", "orders", guideOrders, report.StateSafe)
	g.look("retaind status", 0)
	g.whileAgentIsStopped(func() {
		const billingAlone = "readers: []\nrules: [{topics: [orders], hold: {groups: [billing], max_time: 14d}}]"
		g.writeConfig(g.ours[manualConfig], g.read(g.ours[manualConfig]), []byte(billingAlone))
	})
}

func (g *guideTour) reverts() {
	g.admin.SetConfigs("orders", settings{"retention.ms": millis(2 * day)})
	g.awaitRetention("orders", millis(14*day))
	g.agent.awaitIncident(report.IncidentReverted, "orders")
	g.agent.fresh()
	g.look("retaind status", 0)
	g.reconfigure()
}

func (g *guideTour) backfill() {
	g.createTopic("events", nil)
	g.whileAgentIsStopped(func() {
		g.change("retaind pin", 0)
		g.awaitRetention("events", unlimited)
		g.admin.Commit("loader", "events", 0, 0)
		g.produce("events", 0, 8, 30*day)
	})
	g.agent.awaitReader("loader", "events", 0, report.StateHeld)
	g.look("retaind status", 0)
	g.change("retaind unpin", 0)
	g.agent.awaitPins("events", 0)
	g.admin.Commit("loader", "events", 0, 8)
}

func (g *guideTour) deleteBy() {
	g.createTopic("signups", settings{"retention.ms": millis(90 * day)})
	g.whileAgentIsStopped(func() { g.produce("signups", 0, 8, 60*day) })
	g.admin.Commit("crm", "signups", 0, 3)
	g.configure("# in new.yaml")
	g.look("retaind plan", 0)
	wantStartOffset(g.t, g.admin, "signups", 0)
	g.admin.DeleteTopic("signups")
}

func (g *guideTour) savings() {
	g.look("retaind savings", 0)
	g.configure("# in new.yaml")
	g.look("retaind plan", 0)
}

func (g *guideTour) uninstall() {
	g.look("retaind check-config", 0)
	g.change("retaind freeze", 0)
	g.change("retaind thaw", 0)
	g.change("retaind release --all", 2)
	g.awaitRetention("orders", millis(14*day))
	for partition := range int32(2) {
		g.admin.Commit("billing", "orders", partition, guideOrders)
	}
	g.change("retaind release --all --apply", 0)
	g.awaitRetention("orders", millis(2*day))
	g.awaitRetention("events", "")
	g.agent.stop()
}

func (g *guideTour) fillingDisk() {
	g.admin.DeleteTopic("events")
	g.createTopic("logs", nil)
	g.admin.Commit("indexer", "logs", 0, g.produce("logs", 0, 760, 6*day)-40)
	g.look("retaind disk", 1)
	g.look("retaind reclaim", 0)
	wantStartOffset(g.t, g.admin, "logs", 0)
	g.change("retaind reclaim", 0)
	awaitStartOffset(g.t, g.admin, "logs", 1)
	g.configure("# in " + manualConfig)
}

// The broker has not yet unlinked what was reclaimed, so little more fills its disk.
func (g *guideTour) rescue() {
	fillUntil(g.t, g.broker.Cluster.Client(g.t), "logs", 0, func() bool { return !g.broker.Running() })
	g.look("retaind rescue", 1)
	g.change("retaind rescue", 0)
	g.broker.Restart(g.t)
	g.broker.Cluster.Client(g.t).Produce("logs", 0, aged(1, 0)...)
}
