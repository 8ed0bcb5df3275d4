package deadline

import (
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// A look-up by time searches only the first segment whose greatest timestamp is late enough, and only from the log
// start on. If that timestamp belongs to a deleted record it can answer "none" although younger records follow.
// So an offset is proof, and "none" only where no deleted record can be that late.
// In remote storage such a miss goes on to the disk instead, past all later remote segments. That offset is as good as "none".

type stage uint8

const (
	askFirst stage = iota
	askLandmark
	askFirstAgain
	askCut
	askLatest
	askNewLandmark
	done
)

// Inquiry is the series of look-ups by time that one partition needs at one look.
type Inquiry struct {
	model.TopicPartition
	// IsTiered asks for LocalStartOffset, the first on the leader's disk, to be set before the first answer.
	IsTiered         bool
	LocalStartOffset int64

	partition *model.Partition
	past      *history
	dates     model.Dates
	stage     stage
	askedMs   int64

	cutMs, recentMs int64
	// isWhole is false while only the first record needs a date.
	isWhole     bool
	isCompacted bool
	// The latest record that can be found is stamped from latestMs on, and before noneMs.
	latestMs, noneMs int64
}

// Inquiries returns those that a topic needs: about one a step for each partition, and one before every trim.
func Inquiries(s *model.Snapshot, name string, deadline model.Deadline, interval time.Duration, now time.Time, m Memory) (all []*Inquiry) {
	topic := s.Topics[name]
	schedule := scheduleOf(s, deadline.DeleteBy, interval, &topic.Settings, now.UnixMilli())
	for index := range topic.Partitions {
		partition := &topic.Partitions[index]
		if !partition.IsJudged() || partition.Problem != "" || partition.StartOffset >= partition.HighWatermark {
			continue
		}
		past, isKnown := m.recall(partition)
		if !isKnown {
			past.Past = &history{}
		}
		h := past.Past
		mayBeReplaced := !m.isOfThisRun || past.Leader != partition.Leader || schedule.steadyMs-past.SeenMs > schedule.StepMs+interval.Milliseconds()
		isWhole := h.CutMs != schedule.CutMs || mayBeReplaced || (h.DueOffset > partition.StartOffset && (m.dueSince != 0 || !s.Daemon))
		if isWhole || h.StartOffset != partition.StartOffset || h.FirstMs.IsUnknown() {
			all = append(all, &Inquiry{
				TopicPartition: model.TopicPartition{Topic: name, Partition: partition.ID}, partition: partition, past: h,
				cutMs: schedule.CutMs, recentMs: schedule.NowMs - schedule.StepMs - interval.Milliseconds(), isWhole: isWhole, isCompacted: topic.Settings.Compact,
				IsTiered: topic.Settings.RemoteStorage,
			})
		}
	}
	return all
}

// Question returns the time to look up next, or false once the partition has its dates.
func (q *Inquiry) Question() (timestampMs int64, isNeeded bool) { return q.askedMs, q.stage != done }

// Fail ends the inquiry with nothing learnt.
func (q *Inquiry) Fail(problem string) {
	q.stage, q.partition.Dates = done, &model.Dates{Problem: problem}
}

// Learn takes the first record that is stamped at the question's time or later. Its offset is negative for none.
func (q *Inquiry) Learn(found model.Stamp) {
	if q.mayHaveSkippedRemote(found) {
		found = model.Stamp{Offset: -1}
	}
	switch q.stage {
	case askFirst:
		q.learnFirst(found)
	case askLandmark:
		q.learnLandmark(found)
	case askFirstAgain:
		q.dates.IsReplaced = found.Offset <= q.past.Landmark.Offset
		q.beginCut()
	case askCut:
		q.learnCut(found)
	case askLatest:
		q.learnLatest(found)
	case askNewLandmark:
		if found.Offset >= 0 {
			q.dates.Landmark = found
		}
		q.finish()
	case done:
	}
}

func (q *Inquiry) mayHaveSkippedRemote(found model.Stamp) bool {
	startOffset := q.partition.StartOffset
	if found.Offset < q.LocalStartOffset || startOffset >= q.LocalStartOffset {
		return false
	}
	if q.stage == askLandmark {
		return q.past.Landmark.Offset < q.LocalStartOffset
	}
	return (q.stage == askCut && !q.provesStamps()) || q.stage == askLatest
}

func (q *Inquiry) provesStamps() bool {
	startOffset := q.partition.StartOffset
	return startOffset == 0 || (!q.dates.IsReplaced && q.past.provesStamps(startOffset, q.cutMs))
}

// Discard forgets the answers, which the next look then asks for again.
func (q *Inquiry) Discard() { q.partition.Dates = nil }

func (q *Inquiry) ask(next stage, timestampMs int64) { q.stage, q.askedMs = next, timestampMs }

func (q *Inquiry) finish() { q.stage, q.partition.Dates = done, new(q.dates) }

func (q *Inquiry) learnFirst(found model.Stamp) {
	// Records before the one that was found have no timestamp, unless compaction has left a gap.
	if found.Offset == q.partition.StartOffset || (found.Offset >= 0 && q.isCompacted) {
		q.dates.FirstMs, q.dates.DueOffset = units.Known(found.TimestampMs), found.Offset
	}
	switch landmark := q.past.Landmark; {
	case !q.isWhole && q.dates.FirstMs.Or(q.cutMs) >= q.cutMs:
		q.finish()
	case landmark.TimestampMs > 0 && landmark.Offset >= q.partition.StartOffset && !q.isCompacted:
		q.ask(askLandmark, landmark.TimestampMs)
	default:
		q.beginCut()
	}
}

func (q *Inquiry) learnLandmark(found model.Stamp) {
	if found.Offset >= 0 && found != q.past.Landmark {
		q.ask(askFirstAgain, 0) // it may have been deleted just now
		return
	}
	q.dates.Landmark = q.past.Landmark
	q.beginCut()
}

func (q *Inquiry) beginCut() {
	q.dates.CutMs = q.cutMs
	if q.dates.FirstMs.Or(q.cutMs) < q.cutMs {
		q.ask(askCut, q.cutMs)
		return
	}
	q.endCut(q.partition.StartOffset)
}

func (q *Inquiry) endCut(dueOffset int64) {
	q.dates.DueOffset = min(dueOffset, q.partition.HighWatermark)
	if q.dates.Landmark.TimestampMs >= q.recentMs {
		q.finish()
		return
	}
	q.ask(askNewLandmark, q.recentMs)
}

func (q *Inquiry) learnCut(found model.Stamp) {
	switch {
	case found.Offset >= 0:
		q.endCut(found.Offset)
	case q.provesStamps():
		q.endCut(q.partition.HighWatermark)
	default:
		q.latestMs, q.noneMs = q.dates.FirstMs.Or(0), q.cutMs
		q.ask(askLatest, q.latestMs+1)
	}
}

// learnLatest halves the time to the latest record that can be found. That one is due, and so are all before it.
func (q *Inquiry) learnLatest(found model.Stamp) {
	switch {
	case found.Offset < 0:
		q.noneMs = q.askedMs
	case found.TimestampMs >= q.cutMs:
		q.endCut(found.Offset)
		return
	default:
		q.latestMs, q.dates.DueOffset = max(found.TimestampMs, q.askedMs), found.Offset
	}
	if q.noneMs-q.latestMs <= 1 || q.dates.DueOffset+1 >= q.partition.HighWatermark {
		q.endCut(q.dates.DueOffset + 1)
		return
	}
	q.ask(askLatest, q.latestMs+(q.noneMs-q.latestMs)/2)
}
