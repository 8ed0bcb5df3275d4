//go:build realkafka

package e2e

import (
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

var streamPartitions = flag.Int("stream-partitions", 25, "partitions of each of the eight topics in TestBoundsInFlow")

// Each partition gets the same bytes at each tick, as one record or as ten. So its inflow
// stays, and its mean record misleads. The limits keep 40 s, in segments of 6 s.
const (
	streamTick                           = 500 * time.Millisecond
	streamTickBytes                      = 4000
	streamSegmentTicks, streamKeepsTicks = 12, 80
	// streamPastTicks are written before any agent starts.
	streamPastTicks, streamTicks = 50, 230
	streamKeeps                  = streamKeepsTicks * streamTick
)

// stamping gives the timestamp of a record that is written at a time.
type stamping func(random *rand.Rand, at time.Time) time.Time

func onTime(_ *rand.Rand, at time.Time) time.Time { return at }
func unstamped(*rand.Rand, time.Time) time.Time   { return noTimestamp }
func backDated(random *rand.Rand, at time.Time) time.Time {
	return at.Add(-[]time.Duration{0, streamKeeps / 4, streamKeeps / 2, 30 * day, 30 * day}[random.IntN(5)])
}

var (
	byTime = settings{"retention.ms": millis(streamKeeps)}
	bySize = settings{"retention.ms": unlimited, "retention.bytes": strconv.Itoa(streamKeepsTicks * streamTickBytes)}
	// The keys all differ, so the cleaner takes nothing, but it merges and replaces segments.
	compacted = settings{"cleanup.policy": "compact,delete"}

	streamTopics = []struct {
		name   string
		limits settings
		stamp  stamping
	}{
		{"time", byTime, onTime},
		{"time-back-dated", byTime, backDated},
		{"time-no-timestamps", byTime, unstamped},
		{"size", bySize, onTime},
		{"size-and-a-week", merged(bySize, settings{"retention.ms": millis(7 * day)}), onTime},
		{"size-no-timestamps", bySize, unstamped},
		{"both-back-dated", merged(bySize, byTime), backDated},
		{"both-compacted", merged(bySize, byTime, compacted), onTime},
	}
)

// stream is one partition, with what was written to it and what has gone.
type stream struct {
	model.TopicPartition
	stamp stamping
	// Records are large from one tick up to another.
	largeFrom, largeTo int
	// Group "behind" stays where it starts. The others keep up until these ticks.
	stallsAt, slowsAt int

	batches []writtenBatch
	starts  []seenStart
}

type writtenBatch struct {
	offset, end, bytes int64
	ackedAt            time.Time
}

type seenStart struct {
	offset int64
	at     time.Time
}

func (s *stream) end() int64 {
	if len(s.batches) == 0 {
		return 0
	}
	return s.batches[len(s.batches)-1].end
}

// bytesFrom counts whole batches that were there by a time.
func (s *stream) bytesFrom(offset int64, by time.Time) (bytes int64) {
	for _, batch := range s.batches {
		if batch.offset >= offset && batch.ackedAt.Before(by) {
			bytes += batch.bytes
		}
	}
	return bytes
}

// goneBy is when a record was first seen to be deleted.
func (s *stream) goneBy(offset int64) (at time.Time, isGone bool) {
	index := slices.IndexFunc(s.starts, func(start seenStart) bool { return start.offset > offset })
	if index < 0 {
		return at, false
	}
	return s.starts[index].at, true
}

// streams writes to all of them, moves their groups and follows their log starts.
type streams struct {
	bulkClient
	random *rand.Rand
	all    []*stream
	keys   []model.TopicPartition
	// latest is how far the writes ever fell behind their ticks.
	latest time.Duration
}

func newStreams(t *testing.T, broker *kafkatest.Broker) *streams {
	s := &streams{bulkClient: newBulkClient(t, broker), random: rand.New(rand.NewPCG(*oracleSeed, 2))}
	for _, topic := range streamTopics {
		broker.Cluster.Client(t).CreateTopics(kafkatest.Topic{Name: topic.name, Partitions: int32(*streamPartitions), Configs: merged(topic.limits, settings{
			broker.Cluster.SegmentBytesKey(): strconv.Itoa(streamSegmentTicks * streamTickBytes), "segment.ms": millis(365 * day), "segment.index.bytes": "1024",
		})})
		for partition := range int32(*streamPartitions) {
			key, largeFrom := model.TopicPartition{Topic: topic.name, Partition: partition}, s.random.IntN(streamTicks*2/3)
			s.keys = append(s.keys, key)
			s.all = append(s.all, &stream{
				TopicPartition: key, stamp: topic.stamp, largeFrom: largeFrom, largeTo: largeFrom + streamTicks/4 + s.random.IntN(streamTicks/2),
				stallsAt: streamPastTicks + s.random.IntN(streamKeepsTicks), slowsAt: streamPastTicks + s.random.IntN(streamKeepsTicks/2),
			})
		}
	}
	return s
}

func (s *streams) batch(to *stream, tick int, at time.Time) (batch segment.Batch, records int64, err error) {
	const batchOverhead, recordOverhead = 61, 16
	if records = 10; to.largeFrom <= tick && tick < to.largeTo {
		records = 1
	}
	var builder segment.Builder
	builder.Start(segment.CodecNone, mebibyte)
	timestampMs := to.stamp(s.random, at).UnixMilli()
	for index := range records {
		builder.Add(&segment.Record{
			Offset: index, TimestampMs: timestampMs, Key: []byte(strconv.FormatInt(1e6+to.end()+index, 10)),
			Value: make([]byte, (streamTickBytes-batchOverhead)/records-recordOverhead),
		})
	}
	batch, err = builder.Finish()
	return batch, records, err
}

func (s *streams) write(tick int, at time.Time) error {
	request := kmsg.NewPtrProduceRequest()
	for _, to := range s.all {
		batch, records, err := s.batch(to, tick, at)
		if err != nil {
			return err
		}
		if to.Partition == 0 {
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: to.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: to.Partition, Records: batch})
		to.batches = append(to.batches, writtenBatch{offset: to.end(), end: to.end() + records, bytes: int64(len(batch))})
	}
	response, err := request.RequestWith(s.t.Context(), s.client.Broker(1))
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	for _, to := range s.all {
		to.batches[tick].ackedAt = time.Now()
	}
	return err
}

// writePast leaves a group behind in it.
func (s *streams) writePast() error {
	began := time.Now().Add(-streamPastTicks * streamTick)
	for tick := range streamPastTicks {
		if err := s.write(tick, began.Add(time.Duration(tick)*streamTick)); err != nil {
			return err
		}
	}
	commits := places{}
	for _, to := range s.all {
		commits[to.TopicPartition] = to.batches[streamPastTicks/2+s.random.IntN(streamPastTicks/2)].offset
	}
	return s.commit("behind", commits)
}

// flow makes up for a tick that is late.
func (s *streams) flow() error {
	began := time.Now()
	for tick := streamPastTicks; tick < streamTicks; tick++ {
		due := began.Add(time.Duration(tick-streamPastTicks) * streamTick)
		time.Sleep(time.Until(due))
		if err := s.write(tick, time.Now()); err != nil {
			return err
		}
		s.latest = max(s.latest, time.Since(due))
		if tick%2 == 0 {
			if err := errors.Join(s.read(tick), s.noteStarts()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *streams) read(tick int) error {
	stalls, slows := places{}, places{}
	for _, from := range s.all {
		stalls[from.TopicPartition] = from.batches[min(tick, from.stallsAt)].offset
		slows[from.TopicPartition] = from.batches[min(tick, from.slowsAt+(tick-from.slowsAt)/4)].offset
	}
	return errors.Join(s.commit("stalls", stalls), s.commit("slows", slows))
}

func (s *streams) noteStarts() error {
	starts, err := s.offsets(earliest, s.keys)
	for _, of := range s.all {
		of.starts = append(of.starts, seenStart{starts[of.TopicPartition], time.Now()})
	}
	return err
}
