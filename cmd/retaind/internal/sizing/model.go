package sizing

import (
	"math"
	"time"
)

// model is a topic under Kafka's deletion rule, in bytes and seconds. A limit
// that is off is +Inf. Floats cannot overflow, and Plan checks what comes out.
//
// A share is a partition's part of the topic's traffic. One partition has
// hotShare, and each of the others otherShare.
type model struct {
	rate                         float64
	partitions, replicas         float64
	replicasPerBroker            float64
	hotShare, otherShare         float64
	keepSeconds, keepBytes       float64
	segmentBytes, segmentSeconds float64
	// lateSeconds is the wait for the broker's next check, and then for the unlink.
	lateSeconds float64
}

const (
	defaultSegmentBytes = 1 << 30
	defaultSegmentTime  = 7 * 24 * time.Hour
	// A chosen segment is a tenth of its limit, within bounds that keep files few and batches fitting.
	segmentsPerLimit    = 10
	leastChosenSegment  = 16 << 20
	leastChosenRollTime = 10 * time.Minute
	mebibyte            = 1 << 20
)

func newModel(request Request) model {
	partitions := float64(request.Partitions)
	m := model{
		rate: request.Rate, partitions: partitions, replicas: float64(request.Replicas),
		replicasPerBroker: math.Ceil(partitions * float64(request.Replicas) / float64(request.Brokers)),
		hotShare:          request.Skew / partitions,
		keepSeconds:       math.Inf(1), keepBytes: math.Inf(1),
		segmentBytes: float64(request.SegmentBytes), segmentSeconds: wholeMs(request.SegmentTime),
		lateSeconds: request.CheckInterval.Seconds() + request.DeleteDelay.Seconds(),
	}
	m.otherShare = (1 - m.hotShare) / max(1, partitions-1)
	if request.Time != Unlimited {
		m.keepSeconds = wholeMs(request.Time)
	}
	if request.PartitionBytes > 0 {
		m.keepBytes = float64(request.PartitionBytes)
	}
	if request.SegmentTime == 0 {
		m.segmentSeconds = chooseSegmentTime(request.Time).Seconds()
	}
	choosesKeepBytes := request.PartitionBytes == 0 && request.DiskBytes > 0
	if request.SegmentBytes == 0 {
		room := m.keepBytes
		if choosesKeepBytes {
			room = request.usableBytes() / m.replicasPerBroker
		}
		for m.segmentBytes = defaultSegmentBytes; m.segmentBytes > max(leastChosenSegment, room/segmentsPerLimit); {
			m.segmentBytes /= 2
		}
	}
	if choosesKeepBytes {
		m.keepBytes = m.chooseKeepBytes(request.usableBytes())
	}
	return m
}

// wholeMs is in seconds, cut to what a setting can hold.
func wholeMs(duration time.Duration) float64 { return duration.Truncate(time.Millisecond).Seconds() }

func chooseSegmentTime(keep time.Duration) time.Duration {
	if keep == Unlimited {
		return defaultSegmentTime
	}
	tenth := keep / segmentsPerLimit
	if tenth > time.Hour {
		return min(tenth.Truncate(time.Hour), defaultSegmentTime)
	}
	return max(tenth.Truncate(time.Minute), leastChosenRollTime)
}

// chooseKeepBytes returns the size limit at which a broker's replicas fit even
// if all reach it. If that would cut the busiest partition's time short, it goes
// as far beyond as the quieter ones leave room for. With no room at all it is 1 MiB.
func (m model) chooseKeepBytes(usableBytes float64) float64 {
	hotRate := m.rate * m.hotShare
	allAtLimit := usableBytes/m.replicasPerBroker - m.segmentBytes - hotRate*m.lateSeconds
	wanted := min(hotRate*m.keepSeconds, usableBytes)
	fitting := largest(math.Ceil(wanted/mebibyte), func(mebibytes float64) bool {
		m.keepBytes = mebibytes * mebibyte
		return m.perBroker(m.peak) <= usableBytes
	})
	mebibytes := max(1, math.Floor(allAtLimit/mebibyte), fitting)
	// Whole GiB are easier to read and check, where they cost next to nothing.
	if round := math.Floor(mebibytes/1024) * 1024; round >= 100*1024 && (round*mebibyte >= wanted || mebibytes*mebibyte < wanted) {
		mebibytes = round
	}
	return mebibytes * mebibyte
}

// largest returns the greatest whole number up to most that fits, or 0. Whatever is below one that fits must fit too.
func largest(most float64, fits func(float64) bool) float64 {
	low, high := int64(0), int64(min(most, maxBytes))
	for low < high {
		if middle := high - (high-low)/2; fits(float64(middle)) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return float64(low)
}

// segment is the size at which a partition's segments roll.
func (m model) segment(share float64) float64 {
	return min(m.segmentBytes, m.rate*share*m.segmentSeconds)
}

// kept is what the limits alone would leave of a partition.
func (m model) kept(share float64) float64 { return min(m.keepBytes, m.keptByTime(share)) }

func (m model) keptByTime(share float64) float64 {
	if m.rate*share == 0 {
		return 0
	}
	return m.rate * share * m.keepSeconds
}

// overshoot is what a partition holds beyond its limits: only whole segments go, and they go late.
func (m model) overshoot(share float64) float64 {
	return m.segment(share) + m.rate*share*m.lateSeconds
}

func (m model) peak(share float64) float64 { return m.kept(share) + m.overshoot(share) }

// outageSeconds is the life of the last record of a segment. The wait for the broker's check is no safety.
func (m model) outageSeconds(share float64) float64 {
	return min(m.keepSeconds, m.keepBytes/(m.rate*share))
}

// perBroker adds a figure up over the fullest broker, which has the busiest partition.
func (m model) perBroker(figure func(share float64) float64) float64 {
	return figure(m.hotShare) + (m.replicasPerBroker-1)*figure(m.otherShare)
}

func (m model) perCluster(figure func(share float64) float64) float64 {
	return m.replicas * (figure(m.hotShare) + (m.partitions-1)*figure(m.otherShare))
}
