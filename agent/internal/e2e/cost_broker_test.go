//go:build realkafka && linux

package e2e

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

const costTopics = 100

// crowd is a real broker's topics and groups.
type crowd struct {
	t      *testing.T
	broker *kafkatest.Broker
	client *kgo.Client
	// ends has each topic's end offset, which all its partitions share.
	ends []int64
}

func newCrowd(t *testing.T, broker *kafkatest.Broker) *crowd {
	return &crowd{t: t, broker: broker, client: costClient(t, broker.Address)}
}

func (c *crowd) growTo(topics int) {
	var wanted []kafkatest.Topic
	for index := len(c.ends); index < topics; index++ {
		wanted = append(wanted, kafkatest.Topic{Name: costTopic(index), Partitions: costPartitionsPerTopic})
	}
	for some := range slices.Chunk(wanted, 20) {
		c.broker.Cluster.Client(c.t).CreateTopics(some...)
	}
	for index := len(c.ends); index < topics; index++ {
		c.ends = append(c.ends, 0)
		c.write(index)
	}
}

// write adds ten records to each partition of a topic, and moves both its groups.
func (c *crowd) write(index int) {
	const count = 10
	var records []*kgo.Record
	for at := range int32(count * costPartitionsPerTopic) {
		records = append(records, &kgo.Record{Topic: costTopic(index), Partition: at % costPartitionsPerTopic, Value: make([]byte, 100)})
	}
	if err := c.client.ProduceSync(c.t.Context(), records...).FirstErr(); err != nil {
		c.t.Fatal(err)
	}
	c.ends[index] += count
	commitBoth(c.t, c.client, costTopic(index), c.ends[index]/2, c.ends[index])
}

func (c *crowd) wantWholeReport(d *daemon) {
	if got, want := d.metric(`retaind_readers{state="safe"}`), strconv.Itoa(2*len(c.ends)*costPartitionsPerTopic); got != want || d.metric("retaind_report_complete") != "1" {
		c.t.Fatalf("the agent has %q safe readers, not a complete report of %s", got, want)
	}
}

// startPeer returns nil if the program is not on PATH.
func startPeer(t *testing.T, name, bootstrap string) *meter {
	path, err := exec.LookPath(name)
	if err != nil {
		fmt.Printf("%s is not on PATH, so it is left out\n", name)
		return nil
	}
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := spare.Addr().String()
	spare.Close()
	arguments := []string{path, "--kafka.server=" + bootstrap, "--web.listen-address=" + address, "--kafka.version=3.6.0"}
	if name == "kminion" {
		host, port, _ := net.SplitHostPort(address)
		arguments = []string{"KAFKA_BROKERS=" + bootstrap, "EXPORTER_HOST=" + host, "EXPORTER_PORT=" + port, path}
	}
	peer := &meter{name: name, daemon: spawnLogged(t, "env", arguments...)}
	peer.address = address
	peer.eventually(func() error {
		if _, err := timedScrape(t, address); err != nil {
			return err
		}
		if _, body := peer.get("/metrics"); !strings.Contains(body, "lagging-"+costTopic(costTopics-1)) {
			return fmt.Errorf("%s does not export the groups", name)
		}
		return nil
	})
	return peer
}

func TestCostBesidePeers(t *testing.T) {
	requireCostFlag(t)
	broker := kafkatest.Start(t, kafkatest.Config{Properties: stockProperties}).Brokers[0]
	c := newCrowd(t, broker)
	c.growTo(costTopics)
	peers := slices.DeleteFunc([]*meter{startPeer(t, "kminion", broker.Address), startPeer(t, "kafka_exporter", broker.Address)}, func(m *meter) bool { return m == nil })
	own := &meter{name: "retaind", daemon: launchDaemon(t, agentConfig{interval: *costInterval, actBefore: time.Hour}.write(t, broker))}
	own.awaitFirstCycle()

	all := append([]*meter{own}, peers...)
	measureRounds(t, all, func(round int) {
		for index := range costTopics / 20 {
			c.write((round*costTopics/20 + index) % costTopics)
		}
	})
	rows := []string{"\t" + strings.Join(mapped(all, func(m *meter) string { return m.name }), "\t") + "\tratio to the better peer\tgoal"}
	row := func(name, goal string, figure func(*meter) float64) {
		figures, ratio := mapped(all, figure), "-"
		if len(peers) > 0 {
			ratio = fmt.Sprintf("%.3f", figures[0]/slices.Min(figures[1:]))
		}
		rows = append(rows, name+"\t"+strings.Join(mapped(figures, func(f float64) string { return fmt.Sprintf("%.1f", f) }), "\t")+"\t"+ratio+"\t"+goal)
	}
	row("CPU an interval, ms", "<= 0.5", func(m *meter) float64 { return 1000 * m.cpuSecondsPerRound(t) })
	row("peak resident, MiB", "<= 1.0", func(m *meter) float64 { return processPeakMiB(t, m.daemon) })
	row("a scrape, median ms", "<= 0.1", func(m *meter) float64 { return 1000 * medianOf(m.scrapeSeconds) })
	c.wantWholeReport(own.daemon)
	printTable(fmt.Sprintf("Kafka %s, %d partitions, %d groups; %d intervals of %s, with a scrape and writes to 5%% of the partitions in each",
		broker.Cluster.Version, costTopics*costPartitionsPerTopic, 2*costTopics, *costRounds, *costInterval), rows...)
}

// awaitFirstCycle asks for no report, whose JSON would count towards the peak of memory.
func (d *daemon) awaitFirstCycle() {
	d.eventually(func() error {
		if status, body := d.get("/-/ready"); status != 200 {
			return fmt.Errorf("not ready: %s", body)
		}
		return nil
	})
}

// requestCounter is a proxy that counts the agent's requests by their kind.
type requestCounter struct {
	mutex  sync.Mutex
	counts map[string]int
}

func (r *requestCounter) serve(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			broker, err := net.Dial("tcp", address)
			if err != nil {
				return
			}
			defer broker.Close()
			go relay(broker, client, func([]byte) bool { return true })
			relay(client, broker, r.count)
		}()
	}
}

func (r *requestCounter) count(request []byte) bool {
	const clientIDAt = 10
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if strings.HasPrefix(string(request[clientIDAt:]), "retaind") {
		r.counts[kmsg.NameForKey(int16(binary.BigEndian.Uint16(request)))]++
	}
	return true
}

func (r *requestCounter) during(work func()) map[string]int {
	take := func() map[string]int {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		taken := r.counts
		r.counts = map[string]int{}
		return taken
	}
	take()
	work()
	return take()
}

func TestCostInRequests(t *testing.T) {
	requireCostFlag(t)
	gate, counter := newProxy(t), &requestCounter{counts: map[string]int{}}
	broker := kafkatest.Start(t, kafkatest.Config{Properties: merged(stockProperties, settings{"advertised.listeners": "PLAINTEXT://" + gate.address()})}).Brokers[0]
	go counter.serve(gate.listener, broker.Address)
	c := newCrowd(t, broker)

	rows := []string{"partitions\tgroups\tin a scrape\tin a cycle\t"}
	for _, topics := range []int{costTopics / 20, costTopics} {
		c.growTo(topics)
		// Only a reload starts a cycle, so none falls into a scrape.
		d := launchDaemon(t, agentConfig{interval: time.Hour, actBefore: 3 * time.Hour}.write(t, broker))
		d.awaitFirstCycle()
		inCycle := counter.during(func() {
			if err := d.process.Process.Signal(syscall.SIGHUP); err != nil {
				t.Fatal(err)
			}
			d.eventually(func() error {
				if cycles := d.metric("retaind_agent_cycles_total"); cycles != "2" {
					return fmt.Errorf("%s cycles", cycles)
				}
				return nil
			})
		})
		inScrape := counter.during(func() { c.wantWholeReport(d) })
		d.stop()
		total := func(counts map[string]int) (sum int) {
			for count := range maps.Values(counts) {
				sum += count
			}
			return sum
		}
		rows = append(rows, fmt.Sprintf("%d\t%d\t%d\t%d\t%v", topics*costPartitionsPerTopic, 2*topics, total(inScrape), total(inCycle), inCycle))
	}
	printTable("Requests to one real broker, in observe mode. Goal: none in a scrape, and no more in a cycle as the broker grows", rows...)
}

var producedP99 = regexp.MustCompile(`(\d+) ms 99th`)

func TestCostToTheBroker(t *testing.T) {
	requireCostFlag(t)
	const (
		records = 400_000
		// interval is short so that every run has cycles in it.
		interval = 2 * time.Second
	)
	broker := kafkatest.Start(t, kafkatest.Config{Properties: stockProperties}).Brokers[0]
	c, admin := newCrowd(t, broker), broker.Cluster.Client(t)
	c.growTo(costTopics)
	d := launchDaemon(t, agentConfig{interval: interval, actBefore: time.Hour}.write(t, broker))
	d.awaitFirstCycle()
	c.wantWholeReport(d)

	var rates, p99s [2][]float64 // off, on
	for run := range 2 + 4**costRounds {
		on := (run + 1) / 2 % 2 // off, on, on, off: a drift falls on both
		if err := d.process.Process.Signal([]syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT}[on]); err != nil {
			t.Fatal(err)
		}
		topic := fmt.Sprint("load-", run)
		admin.CreateTopics(kafkatest.Topic{Name: topic})
		summary := runClient(t, "", "java", "-Xmx512M", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Duser.language=en", "-cp", kafkaClassPath(t),
			"org.apache.kafka.tools.ProducerPerformance", "--bootstrap-server", broker.Address, "--topic", topic,
			"--num-records", strconv.Itoa(records), "--record-size", "1024", "--throughput", "-1").exits(0).stdout
		admin.DeleteTopic(topic)
		if run >= 2 {
			rates[on], p99s[on] = append(rates[on], numberIn(t, producedRate, summary)), append(p99s[on], numberIn(t, producedP99, summary))
		}
	}
	row := func(name string, samples [2][]float64) string {
		off, on := samples[0], samples[1]
		return fmt.Sprintf("%s\t%.1f\t%.0f to %.0f\t%.1f\t%.0f to %.0f\t%.3f", name,
			medianOf(off), slices.Min(off), slices.Max(off), medianOf(on), slices.Min(on), slices.Max(on), medianOf(on)/medianOf(off))
	}
	printTable(fmt.Sprintf("Kafka's producer at full speed beside %d partitions; %d runs each of %d KiB, a cycle every %s. Goal: no difference beyond noise",
		costTopics*costPartitionsPerTopic, len(rates[0]), records, interval),
		"\tagent off\trange\tagent on\trange\tratio", row("throughput, MiB/s", rates), row("p99, ms", p99s))
}
