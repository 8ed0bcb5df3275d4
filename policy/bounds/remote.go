package bounds

import "slices"

// No request tells the size of what is in remote storage. But every record there was
// once on the broker's disk, so the sizes that the disk had, laid end to end, bound it.

// mostStretches keeps each to about a sixteenth of the log.
const mostStretches = 32

// Stretch is a run of offsets that an earlier look found on the disk, and the most that they take.
type Stretch struct {
	FromOffset int64 `json:"from"`
	ToOffset   int64 `json:"to"`
	Bytes      int64 `json:"bytes"`
}

// sizedFrom is the offset from which the size counts every record, and the log end if there is none.
func (l *Look) sizedFrom() int64 {
	switch {
	case l.SizeBytes.IsUnknown():
		return l.EndOffset
	case l.IsTiered:
		return min(max(l.LocalStartOffset.Or(l.EndOffset), l.StartOffset), l.EndOffset)
	}
	return l.latestStart()
}

// latestStart is the log start as last read. Only without tiering does the replica's start tell it.
func (l *Look) latestStart() int64 {
	if l.IsTiered {
		return l.StartOffset
	}
	return max(l.StartOffset, l.LocalStartOffset.Or(0))
}

// stretchesAt adds what the disk had at the last look, once it begins to lose records that no stretch has.
func (l *Log) stretchesAt(next Look) []Stretch {
	stretches, coveredTo := l.Stretches, l.sizedFrom()
	for len(stretches) > 0 && stretches[0].ToOffset <= next.StartOffset {
		stretches = stretches[1:]
	}
	if len(stretches) > 0 {
		coveredTo = max(coveredTo, stretches[len(stretches)-1].ToOffset)
	}
	if !next.IsTiered || next.sizedFrom() <= coveredTo || l.EndOffset <= coveredTo {
		return stretches
	}
	stretches = append(slices.Clip(stretches), Stretch{l.sizedFrom(), l.EndOffset, l.SizeBytes.Or(0)})
	if len(stretches) <= mostStretches {
		return stretches
	}
	return next.withShortestJoined(stretches)
}

func (l *Look) withShortestJoined(stretches []Stretch) []Stretch {
	length := func(index int) int64 { return stretches[index+1].ToOffset - stretches[index].FromOffset }
	shortest := 0
	for index := range len(stretches) - 1 {
		if length(index) < length(shortest) {
			shortest = index
		}
	}
	first, second := stretches[shortest], stretches[shortest+1]
	bytes := min(first.Bytes+l.inFullBatches(first.ToOffset, second.FromOffset)+second.Bytes, endlessBytes)
	return slices.Replace(stretches, shortest, shortest+2, Stretch{first.FromOffset, second.ToOffset, bytes})
}

// mostRemoteBytes bounds the records from an offset up to one that the size counts, and returns that one.
func (l *Log) mostRemoteBytes(offset int64) (bytes, sizedOffset int64) {
	sizedFrom := l.sizedFrom()
	for _, stretch := range l.Stretches {
		if offset < min(stretch.ToOffset, sizedFrom) {
			before, within := l.inFullBatches(offset, stretch.FromOffset), stretch.Bytes-l.leastBytesBetween(stretch.FromOffset, offset)
			bytes, offset = min(bytes+before+max(0, within), endlessBytes), stretch.ToOffset
		}
	}
	return bytes + l.inFullBatches(offset, sizedFrom), max(offset, sizedFrom)
}
