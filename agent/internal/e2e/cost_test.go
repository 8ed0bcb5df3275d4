//go:build realkafka && linux

package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"golang.org/x/sys/unix"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

var (
	costRounds   = flag.Int("cost-rounds", 0, "intervals that the TestCost benchmarks measure; they do not run without")
	costInterval = flag.Duration("cost-interval", 30*time.Second, "time between cycles, and between scrapes, in the TestCost benchmarks")
)

// The benchmarks' topics all have this many partitions, and two groups that read them whole.
const costPartitionsPerTopic = 20

func requireCostFlag(t *testing.T) {
	if *costRounds == 0 {
		t.Skip("this is a benchmark: run `make bench`")
	}
}

func costTopic(index int) string { return fmt.Sprintf("topic-%04d", index) }

func costClient(t *testing.T, bootstrap string) *kgo.Client {
	const lastWithTopicNames = 9
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), lastWithTopicNames)
	return franzClient(t, bootstrap, kgo.MaxVersions(versions), kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

// commitBoth puts one group of a topic at the end of every partition, and leaves the other behind.
func commitBoth(t *testing.T, client *kgo.Client, topic string, behind, end int64) {
	commitInEach(t, client, "prompt-"+topic, topic, costPartitionsPerTopic, end)
	commitInEach(t, client, "lagging-"+topic, topic, costPartitionsPerTopic, behind)
}

func commitInEach(t *testing.T, client *kgo.Client, group, topic string, partitions int32, offset int64) {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: topic}}
	for partition := range partitions {
		commit := kmsg.NewOffsetCommitRequestTopicPartition()
		commit.Partition, commit.Offset = partition, offset
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, commit)
	}
	kafkatest.Eventually(t, patience, func() error {
		response, err := request.RequestWith(t.Context(), client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

// processCPU is user plus system time, to the nanosecond.
func processCPU(t *testing.T, d *daemon) time.Duration { return cpuOf(t, d.process.Process.Pid) }

func cpuOf(t *testing.T, pid int) time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid builds it
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
		t.Fatal(err)
	}
	return time.Duration(used.Nano())
}

func processPeakMiB(t *testing.T, d *daemon) float64 { return processMiB(t, d, residentPeak) }

func processMiB(t *testing.T, d *daemon, line *regexp.Regexp) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.process.Process.Pid))
	if err != nil {
		t.Fatal(err)
	}
	return numberIn(t, line, string(status)) / 1024
}

// timedScrape asks as Prometheus does, with gzip. Its time leaves out the unpacking.
func timedScrape(t *testing.T, address string) (time.Duration, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Accept-Encoding", "gzip")
	request.Header.Set("Accept", "application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1")
	started := time.Now()
	response, err := daemonClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("/metrics answers %s", response.Status)
	}
	return time.Since(started), err
}

// meter follows one process that is scraped once an interval.
type meter struct {
	name string
	*daemon
	cpuAtStart    time.Duration
	scrapeSeconds []float64
}

// measureRounds calls change and scrapes each process once an interval, at
// even distances so that no scrape disturbs another.
func measureRounds(t *testing.T, meters []*meter, change func(round int)) {
	// A ticker would drop ticks after a slow step, and the window would hold more cycles than scrapes.
	due := time.Now()
	tick := func() {
		due = due.Add(*costInterval / time.Duration(len(meters)+1))
		time.Sleep(time.Until(due))
	}
	// The first tick falls between two cycles, so the window holds exactly one a round.
	tick()
	for _, m := range meters {
		m.cpuAtStart = processCPU(t, m.daemon)
	}
	for round := range *costRounds {
		for _, m := range meters {
			took, err := timedScrape(t, m.address)
			if err != nil {
				t.Fatal(m.name, err)
			}
			m.scrapeSeconds = append(m.scrapeSeconds, took.Seconds())
			tick()
		}
		change(round)
		tick()
	}
}

func (m *meter) cpuSecondsPerRound(t *testing.T) float64 {
	return (processCPU(t, m.daemon) - m.cpuAtStart).Seconds() / float64(*costRounds)
}

// printTable takes rows whose cells are apart by tabs.
func printTable(title string, rows ...string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n%s\n\n", title, strings.Join(rows, "\n"))
	table.Flush()
}
