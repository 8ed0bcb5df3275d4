//go:build realkafka && linux

package e2e

import (
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const (
	fullSizeTopics = 200
	oneDay         = 24 * time.Hour
	// rememberedDays fill the memory of savings, and nearly all that of a delete_by whose step is a day.
	rememberedDays = model.DeadlineSteps - 5
	// savingsSeries and deadlineSeries begin the metrics that show a feature at work.
	savingsSeries, deadlineSeries = "\nretaind_savings_", "\nretaind_topic_oldest_record_age_seconds"
)

var (
	deleteByEverywhere = fmt.Sprintf("rules: [{topics: ['*'], delete_by: %dd}],", model.DeadlineSteps)
	residentOwn        = regexp.MustCompile(`RssAnon:\s+(\d+) kB`)
	allowedCores       = regexp.MustCompile(`Cpus_allowed_list:\s+(\d+)`)
	cyclesTotal        = regexp.MustCompile(`\nretaind_agent_cycles_total (\d+)`)
)

// buildWithoutSavings compiles a daemon in which each way into savings returns at once. The product has no such switch.
func buildWithoutSavings(t *testing.T) (path string) {
	replaced := map[string]string{}
	for file, returns := range map[string]map[string]string{
		"policy/internal/savings/memory.go": {"Observe": "Memory{}"},
		"agent/savings.go":                  {"savingsWithin": "report.Savings{}, nil", "lookUpCuts": ""},
	} {
		original, err := filepath.Abs(filepath.Join("../../..", file))
		if err != nil {
			t.Fatal(err)
		}
		source, err := os.ReadFile(original)
		if err != nil {
			t.Fatal(err)
		}
		for method, values := range returns {
			opening := regexp.MustCompile(`(?m)^func \(.*\) ` + method + `\(.*\{$`)
			if !opening.Match(source) {
				t.Fatalf("%s has no method %s", file, method)
			}
			source = opening.ReplaceAll(source, []byte("$0 return "+values))
		}
		replaced[original] = textFile(t, "replaced.go", string(source))
	}
	path = filepath.Join(t.TempDir(), "retaind")
	overlay := textFile(t, "overlay.json", asJSON(struct{ Replace map[string]string }{replaced}))
	output, err := exec.Command("go", "build", "-buildvcs=false", "-overlay", overlay, "-o", path, "github.com/retaind/retaind/cmd/retaind").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

// pastClock runs behind the real one.
type pastClock struct {
	clock.Clock
	behind time.Duration
}

func (c *pastClock) Now() time.Time { return c.Clock.Now().Add(-c.behind) }
func (c *pastClock) Elapsed() time.Duration {
	return c.Clock.Elapsed() + rememberedDays*oneDay - c.behind
}

// config has settings that end in a comma, and a state_dir of its own.
func (b *bigBroker) config(logDir, settings string) (path string) {
	if logDir != "" {
		settings += fmt.Sprintf(" log_dirs: [%q], disk: {reserve: 1MiB},", logDir)
	}
	return textFile(b.t, "retaind.yaml", fmt.Sprintf("{%s state_dir: state, listen: '127.0.0.1:0', interval: %s, kafka: {bootstrap: [%q], cluster_id: kfake}}",
		settings, *costInterval, b.fake.ListenAddrs()[0]))
}

func (b *bigBroker) writeEverywhere(times ...time.Time) {
	b.mutex.Lock()
	b.writtenMs = append(b.writtenMs, mapped(times, time.Time.UnixMilli)...)
	b.mutex.Unlock()
	for topic := range fullSizeTopics {
		b.writeAt(costTopic(topic), times...)
	}
}

// liveThroughThePast writes to the brokers once a day, and returns the memory of an agent that has watched the first of them.
func liveThroughThePast(t *testing.T, brokers []*bigBroker) (memory string) {
	b, past := brokers[0], &pastClock{clock.System(), rememberedDays * oneDay}
	cfg, err := agent.LoadConfig(agent.Source{File: b.config(b.logDir, deleteByEverywhere)})
	b.check(err)
	store, err := journal.Open(cfg.StateDir)
	b.check(err)
	defer store.Close()
	client, log := kafka.New(observe.ClientOptions(cfg)), slog.New(slog.DiscardHandler)
	defer client.Close()
	watcher := loop.New(loop.Parts{
		Config: cfg, Kafka: client, Scanner: observe.NewScanner(cfg), Clock: past, Store: store, Log: log,
		Notifier: notify.New(notify.Options{StateDir: cfg.StateDir, Clock: past, Log: log}), Publish: func(report.Report) {},
	})
	var days []time.Time
	for ; past.behind >= 0; past.behind -= oneDay {
		days = append(days, past.Now())
		b.writeEverywhere(days[len(days)-1])
		b.check(watcher.Cycle(t.Context()))
	}
	for _, other := range brokers[1:] {
		other.writeEverywhere(days...)
	}
	saved, err := os.ReadFile(filepath.Join(cfg.StateDir, "memory.json"))
	b.check(err)
	return string(saved)
}

// inherit gives a config's state_dir the memory of another broker's topics, as if they were this one's.
func (b *bigBroker) inherit(configPath, memory string, from *bigBroker) {
	var ids []string
	for topic := range fullSizeTopics {
		ids = append(ids, from.topicID(costTopic(topic)), b.topicID(costTopic(topic)))
	}
	if !strings.Contains(memory, ids[0]) {
		b.t.Fatal("the memory does not name its topics by id")
	}
	stateDir := filepath.Join(filepath.Dir(configPath), "state")
	b.check(os.Mkdir(stateDir, 0o700))
	b.check(os.WriteFile(filepath.Join(stateDir, "memory.json"), []byte(strings.NewReplacer(ids...).Replace(memory)), 0o600))
}

// contender is a daemon that is stopped between rounds.
type contender struct {
	*daemon
	lastScrape string
	// checkIns gets a value when it writes to the ledger, as it does after each look.
	checkIns chan struct{}
	// cpuSeconds and ownMiB have an entry for each round.
	cpuSeconds, ownMiB []float64
}

func (c *contender) cycles() float64 { return numberIn(c.t, cyclesTotal, c.lastScrape) }

// signal does not fail, as the next scrape of a daemon that has ended does.
func (c *contender) signal(signal syscall.Signal) { _ = c.process.Process.Signal(signal) }

func firstCore(t *testing.T) string {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(numberIn(t, allowedCores, string(status)))
}

// race lets each daemon make the cycle that is overdue, and scrapes it.
// They run together on one core, as speed differs between cores and from one second to the next.
func race(t *testing.T, daemons []*contender) {
	const quiet, noise = 60 * time.Millisecond, 500 * time.Microsecond
	used := func(c *contender) time.Duration { return processCPU(t, c.daemon) }
	cpuBefore, cyclesBefore := mapped(daemons, used), mapped(daemons, (*contender).cycles)
	for _, c := range daemons {
		select {
		case <-c.checkIns:
		default:
		}
		c.signal(syscall.SIGCONT)
	}
	var racing sync.WaitGroup
	for index, c := range daemons {
		racing.Go(func() {
			for c.cycles() == cyclesBefore[index] {
				select {
				case <-c.checkIns:
				case <-time.After(patience):
					t.Errorf("daemon %d does not check in", index)
					return
				}
				for last := -time.Hour; used(c)-last > noise; time.Sleep(quiet) {
					last = used(c)
				}
				_, c.lastScrape = c.get("/metrics")
			}
			c.signal(syscall.SIGSTOP)
			c.cpuSeconds = append(c.cpuSeconds, (used(c)-cpuBefore[index]).Seconds()/(c.cycles()-cyclesBefore[index]))
			c.ownMiB = append(c.ownMiB, processMiB(t, c.daemon, residentOwn))
		})
	}
	if racing.Wait(); t.Failed() {
		t.FailNow()
	}
}

func meanOf(samples []float64) (mean float64) {
	for _, sample := range samples {
		mean += sample / float64(len(samples))
	}
	return mean
}

// percentMore compares two series of rounds, and gives twice the standard error.
func percentMore(with, without []float64) string {
	mean := meanOf(with) - meanOf(without)
	var squares []float64
	for round := range with {
		deviation := with[round] - without[round] - mean
		squares = append(squares, deviation*deviation)
	}
	return fmt.Sprintf("%+.1f%% ± %.1f", 100*mean/meanOf(without), 200*math.Sqrt(meanOf(squares)/float64(len(with)))/meanOf(without))
}

func TestCostOfFeatures(t *testing.T) {
	requireCostFlag(t)
	withoutSavings := buildWithoutSavings(t)
	rows := []string{"\tfeature\tCPU a cycle, ms\twithout it\tmore\tresident but for the binary, MiB\twithout it\tmore"}
	for _, place := range []string{"disk", "no disk"} {
		t.Run(place, func(t *testing.T) {
			daemons := measureFeatures(t, place == "disk", withoutSavings)
			for index, feature := range []string{"savings", "delete_by"} {
				without, with := daemons[index], daemons[index+1]
				rows = append(rows, fmt.Sprintf("%s\t%s\t%.0f\t%.0f\t%s\t%.1f\t%.1f\t%s", place, feature,
					1000*meanOf(with.cpuSeconds), 1000*meanOf(without.cpuSeconds), percentMore(with.cpuSeconds, without.cpuSeconds),
					meanOf(with.ownMiB), meanOf(without.ownMiB), percentMore(with.ownMiB, without.ownMiB)))
			}
		})
	}
	printTable(fmt.Sprintf("Enforcing daemons on %d busy partitions, which remember %d days; means of %d cycles with a scrape in each. Goals: under 5%% more",
		fullSizeTopics*costPartitionsPerTopic, rememberedDays, *costRounds), rows...)
}

// measureFeatures runs three daemons, each on a broker of its own: without savings, as it is built, and with delete_by.
func measureFeatures(t *testing.T, hasDisk bool, withoutSavings string) (daemons []*contender) {
	setups := []struct{ program, rules string }{{withoutSavings, ""}, {retaindPath(t), ""}, {retaindPath(t), deleteByEverywhere}}
	keptMs := fmt.Sprint((model.DeadlineSteps * oneDay).Milliseconds())
	var brokers []*bigBroker
	for index := range setups {
		b, names := newFakeBroker(t, fullSizeTopics, costPartitionsPerTopic, kfake.BrokerConfigs(map[string]string{"log.retention.ms": keptMs}))
		b.began = b.began.Add(-rememberedDays * oneDay)
		if !hasDisk {
			b.fake.ControlKey(kmsg.DescribeLogDirs.Int16(), b.describeLogDirs)
		}
		if hasDisk && index == 0 {
			b.fillLogDir(names, false) // with no ids, it fits all three brokers
		} else {
			b.pretendFiles(names)
		}
		brokers = append(brokers, b)
	}
	memory := liveThroughThePast(t, brokers)
	for index, setup := range setups {
		configPath := brokers[index].config(brokers[0].logDir, setup.rules+" mode: enforce,")
		brokers[index].inherit(configPath, memory, brokers[0])
		c := &contender{daemon: spawnLogged(t, "taskset", "--cpu-list", firstCore(t), setup.program, "run", "--config", configPath)}
		c.checkIns = make(chan struct{}, 1)
		brokers[index].fake.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			select {
			case c.checkIns <- struct{}{}:
			default:
			}
			return nil, nil, false
		})
		c.address = awaitLogged(c.daemon, listeningLine)[1]
		c.awaitFirstCycle()
		_, c.lastScrape = c.get("/metrics")
		c.signal(syscall.SIGSTOP)
		daemons = append(daemons, c)
	}

	var dueAt time.Time
	for round := range warmUpRounds + *costRounds {
		for _, b := range brokers {
			b.writeEverywhere(time.Now())
		}
		for _, c := range daemons {
			if round == warmUpRounds {
				c.cpuSeconds, c.ownMiB = nil, nil
			}
		}
		time.Sleep(time.Until(dueAt))
		dueAt = time.Now().Add(*costInterval + *costInterval/20)
		race(t, daemons)
	}
	for index, c := range daemons {
		wantPhrases(t, c.lastScrape, fmt.Sprintf(`retaind_readers{state="safe"} %d`, 2*fullSizeTopics*costPartitionsPerTopic), "retaind_report_complete 1", "retaind_agent_can_act 1")
		if has := []bool{strings.Contains(c.lastScrape, savingsSeries), strings.Contains(c.lastScrape, deadlineSeries)}; !slices.Equal(has, []bool{index > 0, index > 1}) {
			t.Fatalf("whether daemon %d exports savings and delete_by is %v", index, has)
		}
	}
	return daemons
}
