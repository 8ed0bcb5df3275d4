package savings

import (
	"time"

	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/units"
)

// closeEnough is the widest bound that dates a record. A wider one is a search that was cut short, and would be remembered for weeks.
const closeEnough = time.Hour

// neededSeconds is the age of the reader's next record, or of its last if it has only just caught up.
func neededSeconds(reader *readers.Reader, nowMs int64) (seconds float64, isKnown bool) {
	switch {
	case reader.Doubt != readers.NoDoubt:
		return 0, false
	case reader.Position < reader.End:
		timestampMs, isKnown := nextMs(reader)
		// A timestamp in the future must not hide a wait.
		return max(units.SecondsBetween(timestampMs, nowMs), reader.Progress.WaitedSeconds(nowMs)), isKnown
	case reader.Progress.MovedMs == nowMs:
		// A reader of back-dated records needs their age, however promptly it reads them.
		return units.SecondsBetween(newestMs(reader, nowMs), nowMs), true
	}
	return 0, true
}

// nextMs is the timestamp of the reader's next record. If that is not known, it is the latest that it can be.
func nextMs(reader *readers.Reader) (timestampMs int64, isKnown bool) {
	leastMs := reader.Place.NextTimestampMs.Or(-1)
	if bounded, isBounded := reader.Timeline.(*scene.Bounded); isBounded {
		mostMs, isDated := bounded.NewestPossibleMs(reader.Position)
		if !isDated || mostMs-leastMs > closeEnough.Milliseconds() {
			return mostMs, false
		}
		return bounded.LikelyTimestampMs(reader.Position).Or(leastMs), true
	}
	if leastMs < 0 {
		return oldestMs(reader), true
	}
	return leastMs, true
}

func oldestMs(reader *readers.Reader) int64 {
	if bounded, isBounded := reader.Timeline.(*scene.Bounded); isBounded {
		return bounded.OldestMs().Or(bounded.AtMs)
	}
	replica := reader.Replica
	timestampMs := replica.Segments[0].LargestTimestampMs
	if len(replica.Segments) == 1 {
		return replica.ActiveFirstTimestampMs.Or(timestampMs)
	}
	return timestampMs
}

// newestMs is that of the last record, if the log still has it.
func newestMs(reader *readers.Reader, otherwiseMs int64) int64 {
	if bounded, isBounded := reader.Timeline.(*scene.Bounded); isBounded {
		timestampMs, _ := bounded.NewestPossibleMs(reader.End - 1)
		return timestampMs
	}
	if active := reader.Replica.Segments[len(reader.Replica.Segments)-1]; active.SizeBytes > 0 {
		return active.LargestTimestampMs
	}
	return otherwiseMs
}
