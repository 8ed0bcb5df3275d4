//go:build realkafka && linux

package e2e

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

var forecastSeeds = flag.Int("forecast-seeds", 0, "readers in TestForecastBesideTheTruth, which does not run without")

const (
	forecastInterval = 2 * time.Second
	// paceCommits is how many of a reader's own commits its pace spans.
	paceCommits = 8
)

// straggler is one topic with a steady producer, and a reader that keeps up until it stalls or slows.
type straggler struct {
	topic            string
	bySize           bool
	recordBytes      int
	recordsPerSecond float64
	segment, keeps   time.Duration
	// From falters on, the reader reads this share of what is written.
	falters     time.Duration
	share       float64
	commitEvery time.Duration

	sent             int64
	stored, commit   atomic.Int64
	lostAt           time.Time
	lossAtByReportAt map[time.Time]float64 // seconds from the report; +Inf if it names no loss
}

func newStraggler(seed uint64) *straggler {
	random := rand.New(rand.NewPCG(seed, 9))
	seconds := func(least, most float64) time.Duration {
		return time.Duration((least + (most-least)*random.Float64()) * float64(time.Second))
	}
	s := &straggler{
		topic: fmt.Sprint("seed-", seed), bySize: seed%2 == 0, recordBytes: 200 + random.IntN(800), recordsPerSecond: 4 + 12*random.Float64(),
		segment: seconds(3, 15), keeps: seconds(30, 60), falters: seconds(10, 40), commitEvery: seconds(1, 3), lossAtByReportAt: map[time.Time]float64{},
	}
	if seed%4 >= 2 {
		s.share = 0.2 + 0.3*random.Float64()
	}
	return s
}

func (s *straggler) kind() string {
	return map[bool]string{true: "stalled", false: "slow"}[s.share == 0] + ", by " + map[bool]string{true: "size", false: "time"}[s.bySize]
}

func (s *straggler) settings(cluster *kafkatest.Cluster) settings {
	bytesIn := func(span time.Duration) string {
		return strconv.Itoa(int(span.Seconds() * s.recordsPerSecond * float64(s.recordBytes)))
	}
	if s.bySize {
		return settings{cluster.SegmentBytesKey(): bytesIn(s.segment), "retention.bytes": bytesIn(s.keeps), "retention.ms": "-1"}
	}
	return settings{cluster.SegmentBytesKey(): bytesIn(s.segment), "retention.ms": millis(s.keeps)}
}

// settled is when the reader's new pace is all that its recent commits show.
func (s *straggler) settled() time.Duration {
	if look := max(s.commitEvery, forecastInterval); s.share > 0 {
		return s.falters + (paceCommits+1)*look + forecastInterval
	}
	return s.falters + 2*s.commitEvery + 4*forecastInterval
}

func (s *straggler) read(t *testing.T, admin *kafkatest.Client, began time.Time, done <-chan struct{}) {
	for ticks := time.Tick(s.commitEvery); ; {
		elapsed := time.Since(began)
		read := min(elapsed, s.falters).Seconds() + s.share*max(0, elapsed-s.falters).Seconds()
		offset := min(s.stored.Load(), int64(read*s.recordsPerSecond))
		if err := admin.TryCommit(s.topic, s.topic, 0, offset); err != nil {
			t.Error(err)
		}
		s.commit.Store(offset)
		select {
		case <-done:
			return
		case <-ticks:
		}
	}
}

func TestForecastBesideTheTruth(t *testing.T) {
	if *forecastSeeds == 0 {
		t.Skip("this is a benchmark: run `make bench-forecast`")
	}
	cluster := kafkatest.Start(t, kafkatest.Config{Properties: settings{"log.retention.check.interval.ms": "200"}})
	admin, broker := cluster.Client(t), cluster.Brokers[0]
	client := franzClient(t, broker.Address, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	byTopic := map[string]*straggler{}
	for seed := range uint64(*forecastSeeds) {
		s := newStraggler(seed)
		admin.CreateTopics(kafkatest.Topic{Name: s.topic, Configs: s.settings(cluster)})
		admin.Commit(s.topic, s.topic, 0, 0)
		byTopic[s.topic] = s
	}
	d := startDaemon(t, broker, agentConfig{interval: forecastInterval, actBefore: time.Minute})

	began, done := time.Now(), make(chan struct{})
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(done)
	for _, s := range byTopic {
		readers.Go(func() { s.read(t, admin, began, done) })
	}
	var lastReport time.Time
	for ticks, left := time.Tick(100*time.Millisecond), len(byTopic); left > 0; <-ticks {
		if time.Since(began) > 10*time.Minute {
			t.Fatalf("%d readers have lost nothing", left)
		}
		for _, s := range byTopic {
			for ; s.lostAt.IsZero() && float64(s.sent) < time.Since(began).Seconds()*s.recordsPerSecond; s.sent++ {
				client.Produce(t.Context(), &kgo.Record{Topic: s.topic, Value: make([]byte, s.recordBytes)}, func(record *kgo.Record, err error) {
					if err == nil {
						s.stored.Store(record.Offset + 1)
					}
				})
			}
		}
		left -= noteLosses(t, client, byTopic)
		if time.Since(lastReport) > forecastInterval {
			report := d.await(func(report.Report) error { return nil })
			lastReport = report.At
			for _, reader := range report.Readers {
				byTopic[reader.Topic].lossAtByReportAt[report.At] = reader.LossInSeconds.Or(math.Inf(1))
			}
		}
	}
	printForecastErrors(byTopic, began)
}

// noteLosses returns how many readers the log start has newly passed.
func noteLosses(t *testing.T, client *kgo.Client, byTopic map[string]*straggler) (count int) {
	earliest := kmsg.NewListOffsetsRequestTopicPartition()
	earliest.Timestamp = -2
	request := kmsg.NewPtrListOffsetsRequest()
	for topic := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{earliest}})
	}
	response, err := request.RequestWith(t.Context(), client)
	if err != nil {
		t.Fatal(err)
	}
	for _, topic := range response.Topics {
		if s := byTopic[topic.Topic]; s.lostAt.IsZero() && topic.Partitions[0].Offset > s.commit.Load() {
			s.lostAt = time.Now()
			count++
		}
	}
	return count
}

// forecastErrors sums up the reports made about some readers before their loss.
type forecastErrors struct {
	readers, tooLate int
	// shares are errors as a share of the horizon, and lateSeconds how far after the truth each forecast lay.
	shares, lateSeconds []float64
	// noticeSeconds is from a reader's faltering to the first report that names a loss.
	noticeSeconds []float64
}

func (e *forecastErrors) add(s *straggler, began time.Time) {
	e.readers++
	notice := math.Inf(1)
	for at, lossIn := range s.lossAtByReportAt {
		horizon, elapsed := s.lostAt.Sub(at).Seconds(), at.Sub(began)
		if elapsed >= s.falters && !math.IsInf(lossIn, 1) {
			notice = min(notice, (elapsed - s.falters).Seconds())
		}
		if elapsed >= s.settled() && horizon > 0 {
			e.shares, e.lateSeconds = append(e.shares, math.Abs(lossIn-horizon)/horizon), append(e.lateSeconds, lossIn-horizon)
			if lossIn-horizon > forecastInterval.Seconds() {
				e.tooLate++
			}
		}
	}
	e.noticeSeconds = append(e.noticeSeconds, notice)
}

func printForecastErrors(byTopic map[string]*straggler, began time.Time) {
	kinds := []string{"stalled, by size", "stalled, by time", "slow, by size", "slow, by time", "all"}
	rows := []string{"\treaders\tforecasts\tmedian error\tlatest, s\tlate by over a cycle\tfirst warning, s: median\tmost"}
	for _, kind := range kinds {
		var e forecastErrors
		for _, s := range byTopic {
			if kind == "all" || kind == s.kind() {
				e.add(s, began)
			}
		}
		if len(e.shares) > 0 {
			rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%.1f%%\t%+.1f\t%d\t%.1f\t%.1f", kind, e.readers, len(e.shares), 100*medianOf(e.shares),
				slices.Max(e.lateSeconds), e.tooLate, medianOf(e.noticeSeconds), slices.Max(e.noticeSeconds)))
		}
	}
	printTable(fmt.Sprintf("loss_in_seconds against the moment the log start passed the reader, a cycle every %s. Goals: a median error under 10%%, none late by over a cycle",
		forecastInterval), rows...)
}
