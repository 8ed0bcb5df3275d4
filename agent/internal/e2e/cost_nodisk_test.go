//go:build realkafka && linux

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// warmUpRounds let the broker compile what it is asked for.
const warmUpRounds = 3

var residentFiles = regexp.MustCompile(`RssFile:\s+(\d+) kB`)

func TestCostWithNoDiskBesideKminion(t *testing.T) {
	requireCostFlag(t)
	broker := kafkatest.Start(t, kafkatest.Config{Properties: stockProperties}).Brokers[0]
	c := newCrowd(t, broker)
	c.growTo(costTopics)
	peer := startPeer(t, "kminion", broker.Address)
	own := &meter{name: "retaind", daemon: launchDaemon(t, agentConfig{noDisk: true, interval: *costInterval, actBefore: time.Hour}.write(t, broker))}
	own.awaitFirstCycle()
	meters := []*meter{own}
	if peer != nil {
		meters = append(meters, peer)
	}

	// Each runs alone for half an interval, and is then stopped. The agent is overdue when it goes on, so it makes one cycle.
	signal := func(m *meter, signal syscall.Signal) {
		if err := m.process.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
	}
	brokerMs := func(work func()) float64 {
		before, over := cpuOf(t, broker.PID()), time.After(*costInterval/2)
		work()
		<-over
		return 1000 * (cpuOf(t, broker.PID()) - before).Seconds()
	}
	for _, m := range meters {
		signal(m, syscall.SIGSTOP)
	}
	cycles := func() int {
		signal(own, syscall.SIGCONT)
		defer signal(own, syscall.SIGSTOP)
		count, _ := strconv.Atoi(own.metric("retaind_agent_cycles_total"))
		return count
	}
	var cyclesBefore int
	var idleMs []float64
	causedMs := map[*meter][]float64{}
	for round := range warmUpRounds + *costRounds {
		if round == warmUpRounds {
			idleMs, causedMs, cyclesBefore = nil, map[*meter][]float64{}, cycles()
			for _, m := range meters {
				m.cpuAtStart = processCPU(t, m.daemon)
			}
		}
		brokerMs(func() {
			for index := range costTopics / 20 {
				c.write((round*costTopics/20 + index) % costTopics)
			}
		})
		idleMs = append(idleMs, brokerMs(func() {}))
		for _, m := range meters {
			causedMs[m] = append(causedMs[m], brokerMs(func() {
				signal(m, syscall.SIGCONT)
				time.Sleep(*costInterval / 4)
				if _, err := timedScrape(t, m.address); err != nil {
					t.Fatal(m.name, err)
				}
			}))
			signal(m, syscall.SIGSTOP)
		}
	}

	rows := []string{"\tretaind\tkminion\tratio\tgoal"}
	row := func(name, goal string, figure func(*meter) float64) {
		beside := "-\t-"
		if peer != nil {
			beside = fmt.Sprintf("%.1f\t%.2f", figure(peer), figure(own)/figure(peer))
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f\t%s\t%s", name, figure(own), beside, goal))
	}
	row("CPU an interval, ms", "<= 1.0", func(m *meter) float64 { return 1000 * m.cpuSecondsPerRound(t) })
	row("peak resident, MiB", "<= 1.0", func(m *meter) float64 { return processPeakMiB(t, m.daemon) })
	row("of which its binary, MiB", "", func(m *meter) float64 { return processMiB(t, m.daemon, residentFiles) })
	row("the broker's CPU over idle, median ms", "<= 1.0", func(m *meter) float64 { return medianOf(causedMs[m]) - medianOf(idleMs) })
	if made := cycles() - cyclesBefore; made != *costRounds {
		t.Errorf("the agent made %d cycles in %d rounds: give it a longer -cost-interval", made, *costRounds)
	}
	defer func() {
		printTable(fmt.Sprintf("With no disk: Kafka %s, %d partitions, %d groups; %d rounds at an interval of %s; the idle broker takes %.0f ms in a turn",
			broker.Cluster.Version, costTopics*costPartitionsPerTopic, 2*costTopics, *costRounds, *costInterval, medianOf(idleMs)), rows...)
	}()
	signal(own, syscall.SIGCONT)
	own.afterCycles(1)
	c.wantWholeReport(own.daemon)
	own.stop()

	began := time.Now()
	status := retaind(t, "status", "--bootstrap", broker.Address, "--no-daemon", "-o", "json").exits(0)
	rows = append(rows, fmt.Sprintf("status --bootstrap, s\t%.1f\t\t\t< 10", time.Since(began).Seconds()))
	safe := only(decode[report.Report](status).Readers, func(reader report.Reader) bool { return reader.State == report.StateSafe })
	if len(safe) != 2*costTopics*costPartitionsPerTopic {
		t.Fatalf("status has only %d safe readers", len(safe))
	}
}

func TestCostWithNoDiskAtTenTimesTheSize(t *testing.T) {
	requireCostFlag(t)
	rows := []string{"partitions\tgroups\tCPU an interval, ms\tpeak resident, MiB\ttimes the first row's"}
	var firstCPU, firstMiB float64
	for _, topics := range []int{costTopics, 10 * costTopics} {
		partitions := topics * costPartitionsPerTopic
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			b := newDisklessBroker(t, topics)
			own := &meter{name: "retaind", daemon: launchDaemon(t, textFile(t, "retaind.yaml",
				fmt.Sprintf("{state_dir: state, listen: '127.0.0.1:0', interval: %s, kafka: {bootstrap: [%q]}}", *costInterval, b.fake.ListenAddrs()[0])))}
			own.awaitFirstCycle()
			measureRounds(t, []*meter{own}, func(round int) {
				for index := range topics / 20 {
					b.write(costTopic((round*topics/20 + index) % topics))
				}
			})
			cpu, peak := own.cpuSecondsPerRound(t), processPeakMiB(t, own.daemon)
			if got := own.metric(`retaind_readers{state="safe"}`); got != strconv.Itoa(2*partitions) || own.metric("retaind_report_complete") != "1" {
				t.Fatalf("the agent has %q safe readers, not a complete report of %d", got, 2*partitions)
			}
			if len(rows) == 1 {
				firstCPU, firstMiB = cpu, peak
			}
			rows = append(rows, fmt.Sprintf("%d\t%d\t%.0f\t%.1f\tCPU %.1f, memory %.1f", partitions, 2*topics, 1000*cpu, peak, cpu/firstCPU, peak/firstMiB))
		})
	}
	printTable(fmt.Sprintf("With no disk, beside a fake broker, over %d intervals of %s. Goal: at most 12 times", *costRounds, *costInterval), rows...)
}
