//go:build realkafka

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// places has an offset for each of some partitions.
type places = map[model.TopicPartition]int64

// bulkClient asks one broker about many partitions at once. Any goroutine may use it.
type bulkClient struct {
	t      *testing.T
	client *kgo.Client
}

func newBulkClient(t *testing.T, broker *kafkatest.Broker) bulkClient {
	const lastWithTopicNames = 9
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), lastWithTopicNames)
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), lastWithTopicNames)
	broker.Cluster.Client(t).Coordinator("any")
	return bulkClient{t, franzClient(t, broker.Address, kgo.MaxVersions(versions))}
}

func (c bulkClient) commit(group string, offsets places) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = group
	for key, offset := range offsets {
		commit := kmsg.NewOffsetCommitRequestTopicPartition()
		commit.Partition, commit.Offset = key.Partition, offset
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: key.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{commit}})
	}
	response, err := request.RequestWith(c.t.Context(), c.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

const earliest, latest = -2, -1

func (c bulkClient) offsets(which int64, keys []model.TopicPartition) (places, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	for _, key := range keys {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = key.Partition, which
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: key.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}})
	}
	response, err := request.RequestWith(c.t.Context(), c.client)
	if err != nil {
		return nil, err
	}
	found := places{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			found[model.TopicPartition{Topic: topic.Topic, Partition: partition.Partition}] = partition.Offset
		}
	}
	return found, nil
}

func (c bulkClient) awaitOffsets(which int64, keys []model.TopicPartition) (found places) {
	kafkatest.Eventually(c.t, patience, func() (err error) {
		found, err = c.offsets(which, keys)
		return err
	})
	return found
}

// hasSkip is true if a single offset is listed as one that the reader may have skipped.
func hasSkip(status report.Report, key readerKey) bool {
	return slices.ContainsFunc(status.Skips, func(skip model.Loss) bool {
		return key == readerKey{skip.Name, skip.TopicPartition} && skip.ToOffset == skip.FromOffset+1
	})
}

// verdict is a reader in one report.
type verdict struct {
	report.Reader
	at time.Time
}

type readerKey struct {
	name string
	model.TopicPartition
}

func verdictsIn(status report.Report) map[readerKey]verdict {
	verdicts := map[readerKey]verdict{}
	for _, reader := range status.Readers {
		verdicts[readerKey{reader.Name, reader.TopicPartition}] = verdict{reader, status.At}
	}
	return verdicts
}

func (v verdict) String() string { return v.at.Format("15:04:05.000 ") + asJSON(v.Reader) }

// marginAt is what is left of the margin at a later time.
func (v verdict) marginAt(at time.Time) float64 {
	return v.MarginSeconds.Or(units.Forever) - at.Sub(v.at).Seconds()
}

// promisesTime is true if a record waits, and is said to be there for a while yet.
func (v verdict) promisesTime() bool {
	return !v.MarginSeconds.IsUnknown() && v.MarginSeconds.Or(units.Forever) > 0 && v.UnreadOffsets.Or(0) > 0
}

// findings counts cases, keeps figures, and fails the test with the first few faults of each kind.
type findings struct {
	t       *testing.T
	counts  map[string]int
	figures map[string][]float64
}

func newFindings(t *testing.T) findings {
	return findings{t, map[string]int{}, map[string][]float64{}}
}

func (f findings) fault(kind string, evidence ...fmt.Stringer) {
	f.t.Helper()
	const shown = 3
	if f.counts["FAULT: "+kind]++; f.counts["FAULT: "+kind] <= shown {
		f.t.Errorf("%s: %v", kind, evidence)
	}
}

func (f findings) measure(name string, figure float64) {
	f.figures[name] = append(f.figures[name], figure)
}

// conclude wants each of the cases to have come up, or the lack of faults proves little.
func (f findings) conclude(cases ...string) {
	f.t.Helper()
	for _, name := range slices.Sorted(maps.Keys(f.counts)) {
		f.t.Logf("%6d %s", f.counts[name], name)
	}
	for _, name := range slices.Sorted(maps.Keys(f.figures)) {
		figures := slices.Sorted(slices.Values(f.figures[name]))
		f.t.Logf("%6d %s: least %.2f, median %.2f, most %.2f", len(figures), name, figures[0], figures[len(figures)/2], figures[len(figures)-1])
	}
	for _, name := range cases {
		if f.counts[name]+len(f.figures[name]) == 0 {
			f.t.Errorf("the seed has no case of %q", name)
		}
	}
}

// clockSlackSeconds is for rounding to milliseconds.
const clockSlackSeconds = 0.005

// The partitions are those that prove the deletion rule: timestamps out of order, in the future or missing, and limits within a byte.
func TestBoundsAtRest(t *testing.T) {
	t.Parallel()
	onOwnBrokers(t, settings{"log.cleaner.backoff.ms": millis(day)}, func(t *testing.T, broker *kafkatest.Broker) {
		admin, bulk, found := broker.Cluster.Client(t), newBulkClient(t, broker), newFindings(t)
		seeds := seeder{rand.New(rand.NewPCG(*oracleSeed, 1)), t, broker, admin}
		topics := seeds.seedTopics()
		var keys []model.TopicPartition
		for _, topic := range topics {
			admin.SetConfigs(topic.name, merged(topic.settings, settings{"cleanup.policy": "compact,delete"}))
			for partition := range int32(oraclePartitions) {
				keys = append(keys, model.TopicPartition{Topic: topic.name, Partition: partition})
			}
		}
		starts, ends := bulk.awaitOffsets(earliest, keys), bulk.awaitOffsets(latest, keys)
		for _, group := range []string{"a", "b", "c"} {
			commits := places{}
			for _, key := range keys {
				commits[key] = starts[key] + seeds.Int64N(1+ends[key]-starts[key])
			}
			kafkatest.Eventually(t, patience, func() error { return bulk.commit(group, commits) })
		}

		sidecar := startDaemon(t, broker, agentConfig{interval: time.Second})
		distant := startDaemon(t, broker, agentConfig{interval: time.Second, noDisk: true})
		compare := func() map[readerKey]verdict {
			status := distant.afterCycles(4)
			bounds, truths := verdictsIn(status), verdictsIn(sidecar.fresh())
			if len(bounds) != 3*len(keys) {
				t.Fatalf("%d readers are reported, of %d", len(bounds), 3*len(keys))
			}
			for key, bound := range bounds {
				found.compareAtRest(bound, truths[key], hasSkip(status, key))
			}
			return bounds
		}
		before := compare()

		for _, topic := range topics {
			admin.SetConfigs(topic.name, topic.settings)
		}
		setBrokerConfig(t, admin, broker, "log.cleaner.backoff.ms", "200")
		awaitRetentionPasses(t, broker, "delete", 2)
		awaitRetentionPasses(t, broker, "compact,delete", 2)
		starts = bulk.awaitOffsets(earliest, keys)
		for key, bound := range before {
			if bound.Offset.Or(-1) >= starts[key.TopicPartition] {
				continue
			}
			found.counts["lost, having been "+string(bound.State)]++
			if bound.State == report.StateSafe || bound.promisesTime() {
				found.fault("deleted within its margin", bound)
			}
		}
		compare()
		found.conclude("lost, having been at_risk", "safe, and rightly", "early by time, hours", "no timestamps")
	})
}

func (f findings) compareAtRest(bound, truth verdict, isSkip bool) {
	f.t.Helper()
	if bound.Exact || !truth.Exact {
		f.fault("the wrong one is exact", bound, truth)
	}
	if bytes, isKnown := bound.UnreadBytes.Get(); isKnown && bytes < truth.UnreadBytes.Or(0) && truth.State != report.StateLost {
		f.fault("too few bytes", bound, truth)
	}
	if lastOffsetWent := truth.State == report.StateLost && bound.Pace == report.PaceCaughtUp; lastOffsetWent && isSkip {
		f.counts["a lone last offset went, as a skip"]++
	} else if (bound.State == report.StateLost) != (truth.State == report.StateLost) {
		f.fault("only one of them sees a loss", bound, truth)
	}
	if truth.UnreadOffsets.Or(0) == 0 || truth.State == report.StateLost {
		return
	}
	f.counts[fmt.Sprintf("%s, where the sidecar says %s", bound.State, truth.State)]++
	if bound.State == report.StateSafe && truth.State == report.StateSafe {
		f.counts["safe, and rightly"]++
	}
	if truth.UnreadAgeSeconds.IsUnknown() || bound.UnreadAgeSeconds.IsUnknown() {
		f.counts["no timestamps"]++
	}
	// Nothing is written, so a time by size is only each one's guess at an inflow.
	isDue := truth.MarginSeconds == units.Known(0.0)
	if bound.MarginSeconds.IsUnknown() || (truth.Rule != retention.RuleTime && !isDue) {
		return
	}
	earlySeconds := truth.marginAt(truth.at) - max(0, bound.marginAt(truth.at))
	if earlySeconds < -clockSlackSeconds || (isDue && bound.State == report.StateSafe) {
		f.fault("later than the sidecar", bound, truth)
	}
	if !isDue && bound.Rule == retention.RuleTime {
		f.measure("early by time, hours", earlySeconds/3600)
	}
}
