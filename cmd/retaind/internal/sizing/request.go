// Package sizing works out a topic's retention settings and disk use from its
// inflow, before the topic exists. It reads no file and asks no broker.
package sizing

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// Unlimited turns a retention limit off, as in Kafka.
const Unlimited = -1

// Past these a figure is a typing mistake, and would soon overflow.
const (
	maxCount    = 1_000_000
	maxBytes    = 1 << 60
	maxDuration = 100 * 365 * 24 * time.Hour
)

// The range of segment.bytes that current brokers take.
const (
	minSegmentBytes = 1 << 20
	maxSegmentBytes = math.MaxInt32
)

// Request describes a topic and its cluster. Rates are in bytes per second of
// one copy, as stored. Zero means "not given", unless a field says otherwise.
type Request struct {
	Topic                         string
	Rate                          float64
	Partitions, Replicas, Brokers int64
	// Skew is the busiest partition's inflow over the average.
	Skew float64
	// ProducerRate and ConsumerRate are what one partition can take and give.
	ProducerRate, ConsumerRate float64

	// Time and PartitionBytes may be Unlimited.
	Time           time.Duration
	PartitionBytes int64
	SegmentBytes   int64
	SegmentTime    time.Duration
	// CheckInterval and DeleteDelay are the brokers' own settings, and always given.
	CheckInterval, DeleteDelay time.Duration

	// DiskBytes is what each broker has for this topic. The reserve is a share of it or a size.
	DiskBytes    int64
	ReserveShare float64
	ReserveBytes int64

	Backfill *BackfillRequest
}

// BackfillRequest is a load written on top of the topic's usual inflow.
type BackfillRequest struct {
	Bytes float64
	// Age is that of the oldest timestamp at the start; 0 if records are stamped as they are written.
	Age time.Duration
	// WriteRate is the backfill's alone. ReadRate is all that the group reads, the usual inflow included.
	WriteRate, ReadRate float64
	Group               string
}

func (r Request) check() error {
	for _, count := range []struct {
		flag         string
		value, least int64
	}{{"--brokers", r.Brokers, 1}, {"--replicas", r.Replicas, 1}, {"--partitions", r.Partitions, 0}} {
		if count.value < count.least || count.value > maxCount {
			return fmt.Errorf("%s is %d: give a number from 1 to %d", count.flag, count.value, maxCount)
		}
	}
	switch {
	case r.Rate <= 0 && r.Backfill == nil:
		return errors.New("give the topic's inflow, as in --rate 20MiB/s")
	case r.Replicas > r.Brokers:
		return fmt.Errorf("%d replicas need as many brokers, not %d: lower --replicas", r.Replicas, r.Brokers)
	case !(r.Skew >= 1 && r.Skew <= maxCount):
		return fmt.Errorf("--skew is %v: give the busiest partition's inflow over the average, such as 2.5; 1 is even", r.Skew)
	case r.Partitions == 0 && !r.suggestsPartitions():
		return errors.New("give --partitions, or --rate with --producer-rate and --consumer-rate to have a count suggested")
	case r.Partitions > 0 && r.Skew > float64(r.Partitions):
		return fmt.Errorf("--skew %v is more than the whole inflow: with %d partitions the most is %d", r.Skew, r.Partitions, r.Partitions)
	case r.Time != Unlimited && (r.Time < time.Millisecond || r.Time > maxDuration):
		return errors.New("give --time from 1ms to 100 years, as in --time 72h, or --time unlimited")
	case r.Time == Unlimited && (r.PartitionBytes == Unlimited || r.PartitionBytes == 0 && r.DiskBytes == 0):
		return errors.New("with --time unlimited the topic grows for ever: give a size with --partition-bytes, or --disk to have one chosen")
	case r.SegmentBytes != 0 && (r.SegmentBytes < minSegmentBytes || r.SegmentBytes > maxSegmentBytes):
		return errors.New("--segment-bytes must be 1MiB or more and below 2GiB, as Kafka requires")
	case r.SegmentTime != 0 && r.SegmentTime < time.Millisecond:
		return errors.New("--segment-time must be 1ms or more, as Kafka requires")
	case max(r.PartitionBytes, r.DiskBytes, r.ReserveBytes) > maxBytes:
		return errors.New("a size of over 1EiB is past what size can work with: check the units")
	case r.DiskBytes > 0 && r.usableBytes() <= 0:
		return fmt.Errorf("--reserve leaves nothing of a disk of %s", units.FormatBytes(r.DiskBytes))
	}
	return nil
}

func (r Request) suggestsPartitions() bool {
	return r.Rate > 0 && (r.ProducerRate > 0 || r.ConsumerRate > 0)
}

// usableBytes is a broker's disk outside its reserve.
func (r Request) usableBytes() float64 {
	return math.Floor(float64(r.DiskBytes)*(1-r.ReserveShare)) - float64(r.ReserveBytes)
}

// leastPartitions is the count at which the busiest partition is within both throughputs.
func (r Request) leastPartitions() float64 {
	least := r.Skew
	for _, throughput := range []float64{r.ProducerRate, r.ConsumerRate} {
		if throughput > 0 {
			least = max(least, r.Skew*r.Rate/throughput)
		}
	}
	// 1.1 x 50 is 55, not the 55.00000000000001 of floats.
	return math.Ceil(least * (1 - 1e-12))
}
