//go:build realkafka && linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/retaind/retaind/policy/report"
)

// savePosition puts a topic's source at an offset in every partition: in a file of positions, and in a checkpoint of Spark's hundred batches.
func (b *bigBroker) savePosition(dir, topic string, batch int, offset int64) {
	offsets := map[int]int64{}
	for partition := range costPartitionsPerTopic {
		offsets[partition] = offset
	}
	line, name := asJSON(map[string]map[int]int64{topic: offsets}), strconv.Itoa(batch)
	for _, file := range [][2]string{{"positions", line}, {"offsets/" + name, "v1\n{}\n" + line}, {"commits/." + name + ".crc", "crc"}, {"commits/" + name, "v1\n{}"}} {
		path := filepath.Join(dir, topic, file[0])
		b.check(os.MkdirAll(filepath.Dir(path), 0o755))
		b.check(os.WriteFile(path+".new", []byte(file[1]), 0o644))
		b.check(os.Rename(path+".new", path))
	}
}

func TestCostOfSources(t *testing.T) {
	requireCostFlag(t)
	const topics, sources, keptBatches = 200, 50, 100
	hung, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer hung.Close()
	dir := t.TempDir()
	var readers []string
	for index := range sources {
		key, path := "spark_checkpoint", filepath.Join(dir, costTopic(index))
		if index%2 == 1 {
			key, path = "positions", filepath.Join(path, "positions")
		}
		readers = append(readers, fmt.Sprintf("{name: job-%d, %s: %q}", index, key, path))
	}
	// Each agent enforces, so that it writes to the ledger, and so has a broker of its own.
	setups := []struct {
		name    string
		readers []string
	}{{"none", nil}, {"50", readers}, {"1, which hangs", []string{fmt.Sprintf("{name: hung, positions: 'http://%s/'}", hung.Addr())}}}
	var brokers []*bigBroker
	for range setups {
		brokers = append(brokers, newBigBroker(t, topics, costPartitionsPerTopic))
	}
	save := func(batch int) {
		for index := range sources {
			brokers[0].savePosition(dir, costTopic(index), batch, brokers[0].ends[costTopic(index)]-recordsPerSegment)
		}
	}
	for batch := range keptBatches {
		save(batch)
	}
	var meters []*meter
	for index, setup := range setups {
		b := brokers[index]
		meters = append(meters, &meter{name: setup.name, daemon: launchDaemon(t, textFile(t, "retaind.yaml",
			fmt.Sprintf("{log_dirs: [%q], state_dir: state, listen: '127.0.0.1:0', interval: %s, mode: enforce,", b.logDir, *costInterval),
			fmt.Sprintf("kafka: {bootstrap: [%q], cluster_id: kfake}, disk: {reserve: 1MiB},", b.fake.ListenAddrs()[0]),
			"readers: ["+strings.Join(setup.readers, ", ")+"]}"))})
	}
	for _, m := range meters {
		m.afterCycles(1)
	}
	cycleSeconds := make([][]float64, len(meters))
	measureRounds(t, meters, func(round int) {
		for index, b := range brokers {
			for topic := range topics {
				b.write(costTopic(topic))
			}
			seconds, err := strconv.ParseFloat(meters[index].metric("retaind_agent_cycle_duration_seconds"), 64)
			b.check(err)
			cycleSeconds[index] = append(cycleSeconds[index], seconds)
		}
		save(keptBatches + round)
	})

	var cpu []float64
	for _, m := range meters {
		cpu = append(cpu, m.cpuSecondsPerRound(t))
	}
	rows := []string{"sources\treaders\tCPU an interval, ms\ttimes the first row's\tmedian look, ms"}
	for index, m := range meters {
		status := m.await(func(report.Report) error { return nil })
		if isHung := index == 2; !status.Agent.CanAct || status.Complete == isHung {
			t.Fatalf("with %s the agent is %s: %q", m.name, asJSON(status.Agent), status.Unknown)
		}
		rows = append(rows, fmt.Sprintf("%s\t%d\t%.0f\t%.3f\t%.0f", m.name, len(status.Readers), 1000*cpu[index], cpu[index]/cpu[0], 1000*medianOf(cycleSeconds[index])))
	}
	printTable(fmt.Sprintf("An enforcing daemon on %d busy partitions, over %d intervals of %s. Goals: under 1.1 times the CPU; no slower for a hung source",
		topics*costPartitionsPerTopic, *costRounds, *costInterval), rows...)
}
