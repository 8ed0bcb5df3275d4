package bounds

import (
	"cmp"
	"math"
	"slices"
)

const (
	// mostSamples leaves gaps of about a sixteenth of the log, and far less near its end.
	mostSamples = 32
	// fewSamples serve where size is not limited, and only the time of arrival is wanted.
	fewSamples = 4
	// endlessBytes leaves room for sums.
	endlessBytes = 1 << 60
)

// Sample is the log end at a look.
type Sample struct {
	EndOffset int64 `json:"end"`
	// GrownBytes is the log's at the first look with this end. What comes later waits for a follower, beyond the end.
	GrownBytes int64 `json:"grown"`
	// AtMs is the last look with this end.
	AtMs int64 `json:"at"`
}

// hasUnreplicated is true if the log has grown while its end stood still.
func (l *Log) hasUnreplicated() bool { return l.GrownBytes > l.Samples[len(l.Samples)-1].GrownBytes }

func (l *Log) samplesWith(next Sample) []Sample {
	kept := l.Samples
	if last := kept[len(kept)-1]; last.EndOffset == next.EndOffset {
		kept, next.GrownBytes = kept[:len(kept)-1], last.GrownBytes
	}
	return append(slices.Clip(kept), next)
}

// samplesAround returns the index of the last sample up to an offset, and of the first from it on. Either may be out of range.
func (l *Log) samplesAround(offset int64) (before, after int) {
	after, isExact := slices.BinarySearchFunc(l.Samples, offset, func(sample Sample, offset int64) int { return cmp.Compare(sample.EndOffset, offset) })
	if isExact {
		return after, after
	}
	return after - 1, after
}

// MostBytesFrom is never less than the size of the records from an offset on. A mean size has no part in it.
func (l *Log) MostBytesFrom(offset int64) int64 {
	remoteBytes, sizedOffset := int64(0), offset
	if l.IsTiered {
		remoteBytes, sizedOffset = l.mostRemoteBytes(offset)
	}
	return min(l.inFullBatches(offset, l.EndOffset), remoteBytes+l.mostLocalBytes(sizedOffset))
}

// inFullBatches counts each record of a range as large as a batch can be.
func (l *Look) inFullBatches(fromOffset, toOffset int64) int64 {
	return int64(min(float64(max(0, toOffset-fromOffset))*float64(l.MaxBatchBytes), endlessBytes))
}

func (l *Log) mostLocalBytes(offset int64) int64 {
	sizeBytes, isSized := l.SizeBytes.Get()
	if !isSized || offset >= l.EndOffset {
		return l.inFullBatches(offset, l.EndOffset)
	}
	before, _ := l.samplesAround(offset)
	if before < 0 || l.IsCompacted {
		return sizeBytes
	}
	if sample := l.Samples[before]; sample.EndOffset >= l.MeasuredFrom {
		return min(sizeBytes, l.GrownBytes-sample.GrownBytes)
	}
	// Whatever was seen to be written between the replica's start and the offset is part of the size.
	return max(sizeBytes-l.leastBytesBetween(l.sizedFrom(), offset), l.LeastBytesFrom(offset))
}

// leastBytesBetween is what was seen to be written in a range of offsets.
func (l *Log) leastBytesBetween(fromOffset, toOffset int64) int64 {
	_, first := l.samplesAround(fromOffset)
	last, _ := l.samplesAround(toOffset)
	if last <= first {
		return 0
	}
	return l.Samples[last].GrownBytes - l.Samples[first].GrownBytes
}

// LeastBytesFrom is what is known to follow an offset.
func (l *Log) LeastBytesFrom(offset int64) int64 {
	if offset >= l.EndOffset || l.IsCompacted {
		return 0
	}
	_, after := l.samplesAround(offset)
	return l.GrownBytes - l.Samples[after].GrownBytes
}

// arrivedAfterMs is a time at which the record at an offset was not there yet, or 0.
func (l *Log) arrivedAfterMs(offset int64) int64 {
	if before, _ := l.samplesAround(offset); before >= 0 {
		return l.Samples[before].AtMs
	}
	return 0
}

// samplesFor thins the samples where that costs least, which is never at a reader.
func (l *Log) samplesFor(positions []int64, isSizeLimited bool) []Sample {
	thinned := Log{Samples: l.Samples}
	if before, _ := l.samplesAround(l.StartOffset); before > 0 {
		thinned.Samples = l.Samples[before:]
	}
	most := fewSamples
	if isSizeLimited {
		most = mostSamples
	}
	for len(thinned.Samples) > most {
		cheapest, leastCost := -1, math.Inf(1)
		for index := 1; index < len(thinned.Samples)-1; index++ {
			from, to := thinned.Samples[index-1].EndOffset, thinned.Samples[index+1].EndOffset
			hasReader := slices.ContainsFunc(positions, func(position int64) bool { return from <= position && position < to })
			cost := float64(to-from) / float64(1+min(l.EndOffset-from, (l.EndOffset-l.StartOffset)/8))
			if !hasReader && cost < leastCost && (!isSizeLimited || thinned.Samples[index].EndOffset != l.MeasuredFrom) {
				cheapest, leastCost = index, cost
			}
		}
		if cheapest < 0 {
			break
		}
		thinned.Samples = slices.Concat(thinned.Samples[:cheapest], thinned.Samples[cheapest+1:])
	}
	return thinned.Samples
}
