//go:build realkafka

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// A job reads up to stoppedAt, and misses the records from there to expiredTo unless they are held.
const stoppedAt, expiredTo, weekendEnd = 6, 18, 22

// weekend is a job that stops for longer than two topics keep their records. A rule covers one of them.
type weekend struct {
	t                  *testing.T
	broker             *kafkatest.Broker
	admin              *kafkatest.Client
	guarded, unguarded string
	baseline           settings
}

func newWeekend(t *testing.T, broker *kafkatest.Broker) weekend {
	name := uniqueName(t)
	w := weekend{t, broker, broker.Cluster.Client(t), name + "-guarded", name + "-bare", merged(tinySegments(broker), settings{"retention.ms": millis(day)})}
	for _, topic := range w.topics() {
		// The limit comes once the job has stopped, however long it takes to start.
		w.admin.CreateTopics(kafkatest.Topic{Name: topic, On: []int32{broker.ID}, Configs: merged(w.baseline, settings{"retention.ms": unlimited})})
		w.admin.Produce(topic, 0, aged(stoppedAt, 2*day)...)
	}
	return w
}

func (w weekend) topics() []string { return []string{w.guarded, w.unguarded} }

// passes checks the hold and the loss of the readers, all of which are the one job.
func (w weekend) passes(d *daemon, readers map[string]model.ReaderKind) {
	w.t.Helper()
	for name, kind := range readers {
		for _, topic := range w.topics() {
			if reader, _ := d.awaitReader(name, topic, stoppedAt, report.StateSafe); reader.Kind != kind {
				w.t.Errorf("%s is a %s, want %s", name, reader.Kind, kind)
			}
		}
	}
	for _, topic := range w.topics() {
		w.admin.Produce(topic, 0, aged(expiredTo-stoppedAt, day-lead)...)
		w.admin.SetConfigs(topic, w.baseline)
	}
	awaitStartOffset(w.t, w.admin, w.unguarded, expiredTo)
	for _, topic := range w.topics() {
		w.admin.Produce(topic, 0, aged(weekendEnd-expiredTo, 0)...)
	}
	for name := range readers {
		d.awaitReader(name, w.guarded, stoppedAt, report.StateHeld)
		d.awaitReader(name, w.unguarded, stoppedAt, report.StateLost)
	}
	d.awaitIncident(report.IncidentLoss, w.unguarded)
	d.afterCycles(4)
}

// ends takes the number of records that the job has got of each topic, before and after.
func (w weekend) ends(d *daemon, readers map[string]model.ReaderKind, guarded, unguarded int64) {
	w.t.Helper()
	if guarded != weekendEnd || unguarded != weekendEnd-(expiredTo-stoppedAt) {
		w.t.Errorf("of %d records the job got %d with a hold, and %d without", weekendEnd, guarded, unguarded)
	}
	awaitOverrides(w.t, w.admin, w.guarded, w.baseline)
	status := d.fresh()
	var losers []string
	for _, loss := range slices.Concat(lossesIn(status, w.guarded), lossesIn(status, w.unguarded), only(status.Skips, func(skip model.Loss) bool {
		return slices.Contains(w.topics(), skip.Topic)
	})) {
		if losers = append(losers, loss.Name); loss.Topic != w.unguarded || loss.FromOffset != stoppedAt || loss.ToOffset != expiredTo || loss.Evidence != model.LossSeen {
			w.t.Errorf("it missed %d to %d of %s, but on record is %s", stoppedAt, expiredTo, w.unguarded, asJSON(loss))
		}
	}
	if slices.Sort(losers); !slices.Equal(losers, slices.Sorted(maps.Keys(readers))) {
		w.t.Errorf("the losses on record are those of %v", losers)
	}
}

type sight bool

const withDisk, withNoDisk sight = true, false

// lead is how long before their deletion a hold is taken for records, and how long a release waits.
const lead = 10 * time.Second

func (s sight) config(readers ...string) agentConfig {
	return agentConfig{enforce: true, noDisk: s == withNoDisk, actBefore: lead, rules: guardRule, more: "readers: [" + strings.Join(readers, ", ") + "]\n"}
}

// The subtests share a broker, on which one at a time enforces. TestProgramsWithTheDiskSwapped has the other two cases.
func TestReadersOutsideConsumerGroups(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	t.Run("share group", func(t *testing.T) { shareGroupOutlastsAWeekend(t, broker, withDisk) })
	t.Run("failing source", func(t *testing.T) { failingSourceBlocksItsOwnTopic(t, broker, withNoDisk) })
	t.Run("aborted offsets", func(t *testing.T) { abortedOffsetsDoNotCount(t, broker) })
}

func shareGroupOutlastsAWeekend(t *testing.T, broker *kafkatest.Broker, agent sight) {
	w, group := newWeekend(t, broker), uniqueName(t)
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	if err := kerr.ErrorForCode(w.admin.Request(request).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode); err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	work := func(end int64) {
		member := newConsumer(t, broker, w.guarded, kgo.ShareGroup(group))
		defer member.Close()
		member.AddConsumeTopics(w.unguarded)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		for done := 0; done < len(w.topics()); {
			fetches := member.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				t.Fatalf("after %v: %v", got, err)
			}
			for record := range fetches.RecordsAll() {
				record.Ack(kgo.AckAccept)
				if got[record.Topic]++; record.Offset == end-1 {
					done++
				}
			}
			if err := member.FlushAcks(ctx); err != nil {
				t.Fatal(err)
			}
		}
	}
	d, readers := startDaemon(t, broker, agent.config()), map[string]model.ReaderKind{group: model.KindShareGroup}
	work(stoppedAt)
	w.passes(d, readers)

	// It stands in the way of its own topics, and of no other.
	_, other := newTopic(t, broker, nil)
	retaind(t, "pin", other, "--for", "1h", "--max-time", "30d", "--config", d.configPath).exits(0)
	retaind(t, "release", other, "--apply", "--config", d.configPath).exits(0)
	retaind(t, "release", w.guarded, "--apply", "--config", d.configPath).exits(2).says("could lose data", group)

	work(weekendEnd)
	w.ends(d, readers, got[w.guarded], got[w.unguarded])
}

func writePositions(t *testing.T, path, topic string, offset int64) {
	t.Helper()
	if err := os.WriteFile(path+".new", fmt.Appendf(nil, `{%q: {"0": %d}}`, topic, offset), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}

func failingSourceBlocksItsOwnTopic(t *testing.T, broker *kafkatest.Broker, agent sight) {
	const secret = "hunter2"
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	job, other := newLaggard(t, broker, settings{"retention.ms": unlimited}), newLaggard(t, broker, settings{"retention.ms": unlimited})
	writtenAt := time.Now()
	path := filepath.Join(t.TempDir(), "offsets.json")
	config := agent.config(fmt.Sprintf("{name: druid, positions: %q}", path), fmt.Sprintf("{name: hung, positions: 'http://%s/?key=%s'}", silent.Addr(), secret))

	writePositions(t, path, job.name, laggardCommit)
	other.fallBehind()
	d := startDaemon(t, broker, config)
	d.awaitReader("druid", job.name, laggardCommit, report.StateSafe)
	baseline := merged(job.baseline, settings{"retention.ms": millis(5*day + time.Since(writtenAt) + lead)})
	held := merged(baseline, settings{"retention.ms": ceilings["retention.ms"]})
	job.baseline, other.baseline = baseline, baseline
	job.admin.SetConfigs(job.name, baseline)
	job.admin.SetConfigs(other.name, baseline)
	job.awaitHold(d, held)
	other.awaitHold(d, held)

	// An agent that cannot reach the file, and a command with no config, learn the position from the ledger.
	afar := startDaemon(t, broker, agentConfig{more: "readers: {name: druid, positions: elsewhere.json}\n"})
	afar.await(func(status report.Report) error {
		if reader := readerIn(status, "druid", job.name, 0); reader.State == report.StateUnknown || reader.Offset.Or(-1) != laggardCommit {
			return fmt.Errorf("the other agent has %s", asJSON(reader))
		}
		return nil
	})
	retaind(t, "release", job.name, "--bootstrap", broker.Address).exits(2).says("could lose data", "druid")

	// The last position outlasts the file and the agent's memory.
	if err := os.WriteFile(path, []byte(`{"`), 0o644); err != nil {
		t.Fatal(err)
	}
	afar.await(func(status report.Report) error {
		if reader := readerIn(status, "druid", job.name, 0); reader.State != report.StateUnknown || !strings.Contains(reader.Reason, "half written") {
			return fmt.Errorf("the other agent has %s", asJSON(reader))
		}
		return nil
	})
	d.stop()
	d = startDaemon(t, broker, config)
	other.catchUp()
	other.awaitRelease(d)
	wantOverrides(t, job.admin, job.name, held)
	wantPhrases(t, d.awaitIncident(report.IncidentBlind, "").Message, "position of druid", "half written", "position of hung")

	writePositions(t, path, job.name, laggardEnd)
	job.awaitRelease(d)
	_, page := d.get("/")
	for _, output := range []string{d.log(), page, asJSON(d.fresh()), d.ask("status").String(), retaind(t, "check-config", d.configPath, "-o", "json").exits(0).String()} {
		if strings.Contains(output, secret) {
			t.Errorf("the secret is in %s", output)
		}
	}
}

// A mirror that copies exactly once saves its offsets in transactions.
func abortedOffsetsDoNotCount(t *testing.T, broker *kafkatest.Broker) {
	admin, topic := newTopic(t, broker, nil)
	admin.Produce(topic, 0, aged(9, 0)...)
	const offsets = "mm2-offsets.eu.internal"
	admin.CreateTopics(kafkatest.Topic{Name: offsets, Partitions: 3, Configs: settings{"cleanup.policy": "compact"}})
	save := func(offset int, commit bool) {
		admin.ProduceTransaction(offsets, 2, commit, kafkatest.Record{
			Key:   fmt.Appendf(nil, `["MirrorSourceConnector",{"cluster":"eu","partition":0,"topic":%q}]`, topic),
			Value: fmt.Appendf(nil, `{"offset":%d}`, offset),
		})
	}
	save(1, true)
	save(7, false)
	d := startDaemon(t, broker, agentConfig{more: fmt.Sprintf("readers: {name: dr, mirror_maker: {source_alias: eu, bootstrap: %q}}\n", broker.Address)})
	d.awaitReader("dr", topic, 2, report.StateSafe)
	save(4, true)
	save(8, false)
	d.awaitReader("dr", topic, 5, report.StateSafe)
	if reader := readerIn(d.afterCycles(4), "dr", topic, 0); reader.Offset.Or(-1) != 5 {
		t.Errorf("an aborted offset counts: %s", asJSON(reader))
	}
}
