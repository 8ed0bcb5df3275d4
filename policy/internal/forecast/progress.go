package forecast

import (
	"math"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	// NoCommit stands for the commit of a reader that has none.
	NoCommit = -1
	// PaceSteps is how many of a reader's own commits its pace spans.
	PaceSteps = 8
	// autoCommitSeconds is the Java consumer's default time between commits.
	autoCommitSeconds = 5
)

// Progress follows one reader from look to look.
type Progress struct {
	Commit int64 `json:"commit"`
	// Position is the commit, moved past markers and gaps that hold nothing to
	// read. It outlives their deletion, which must not look like a loss.
	Position int64 `json:"position"`
	// SeenMs is the last look, and StartOffset the log start then.
	SeenMs      int64 `json:"seen_ms"`
	StartOffset int64 `json:"start_offset"`
	MovedMs     int64 `json:"moved_ms,omitempty"`
	// WaitingStart is a later log start, which has passed a source's position and waits for a newer one.
	WaitingStart *SeenStart `json:"waiting_start,omitempty"`
	// WaitingSinceMs is when the reader last moved or first had something to
	// read, and 0 while it is caught up. EndThen is the log end at that time.
	WaitingSinceMs int64 `json:"waiting_since_ms,omitempty"`
	EndThen        int64 `json:"end_then"`
	// OwedFrom is where the records of a reader with no commit begin.
	OwedFrom units.Quantity[int64] `json:"owed_from,omitzero"`
	// VanishedMs is when Kafka had forgotten the commit.
	VanishedMs int64 `json:"vanished_ms,omitempty"`
	// TombstonesSafeMs is the last time at which the cleaner could not yet be timing a tombstone that the reader needs.
	TombstonesSafeMs int64 `json:"tombstones_safe_ms,omitempty"`
	// Skip is its latest, for as long as it is worth undoing.
	Skip *Skip `json:"skip,omitempty"`
	// Suspected are lost, unless its next commit shows that it had sped up just in time.
	Suspected *Skip `json:"suspected,omitempty"`
	// WasUnread is true once its source has failed, until the next sighting.
	WasUnread bool `json:"was_unread,omitempty"`
	// IsExpiring is true once Kafka is about to forget the commit.
	IsExpiring bool `json:"is_expiring,omitempty"`
	// KeptUp is true when its last commit covered all that had been waiting.
	KeptUp bool   `json:"kept_up,omitempty"`
	Steps  []step `json:"steps,omitempty"`

	// NextTimestampMs is that of its next record at the last look, and Limits were in force then. They are not stored.
	NextTimestampMs units.Quantity[int64] `json:"-"`
	Limits          retention.Limits      `json:"-"`
}

// Skip is a range of offsets that a commit has jumped over.
type Skip struct {
	FromOffset int64 `json:"from_offset"`
	ToOffset   int64 `json:"to_offset"`
	AtMs       int64 `json:"at_ms"`
}

// SeenStart is a log start, and when it was seen.
type SeenStart struct {
	Offset int64 `json:"offset"`
	AtMs   int64 `json:"at_ms"`
}

// step is one commit: how far it went, after how long with something to read.
type step struct {
	Offsets int64   `json:"offsets"`
	Seconds float64 `json:"seconds"`
	// Partial marks a wait that began before the first look.
	Partial bool `json:"partial,omitempty"`
}

// Sighting is one look at a reader.
type Sighting struct {
	AtMs             int64
	Commit, Position int64
	Start, End       int64
}

// IsNew is true before the first look.
func (p Progress) IsNew() bool { return p.SeenMs == 0 }

// RewoundBy is true when the commit went back, which makes the past no guide.
func (p Progress) RewoundBy(commit int64) bool { return commit < p.Commit }

// Observe folds in one more look.
func (p Progress) Observe(look Sighting, interval time.Duration) Progress {
	next := p
	next.Commit, next.Position, next.SeenMs, next.StartOffset = look.Commit, look.Position, look.AtMs, look.Start
	next.NextTimestampMs, next.WasUnread = units.Quantity[int64]{}, false

	moved := !p.IsNew() && look.Commit != p.Commit
	if moved {
		next.MovedMs = look.AtMs
		next.KeptUp = look.Position >= p.EndThen
		switch {
		case p.RewoundBy(look.Commit):
			next.KeptUp, next.Steps = false, nil
		case p.Commit == NoCommit || p.VanishedMs != 0 || p.Position < p.StartOffset || p.OvertakenUnseen(look, interval):
			// A reset is no pace.
		case look.Position > p.Position:
			next.Steps = p.stepsWith(look)
		}
	}

	switch {
	case look.Position >= look.End:
		next.WaitingSinceMs, next.EndThen, next.KeptUp = 0, look.End, true
	case moved || p.WaitingSinceMs == 0 || p.WaitingSinceMs > look.AtMs:
		next.WaitingSinceMs, next.EndThen = look.AtMs, look.End
	}
	return next
}

func (p Progress) stepsWith(look Sighting) []step {
	sinceMs := p.WaitingSinceMs
	if sinceMs == 0 {
		sinceMs = p.SeenMs
	}
	latest := step{Offsets: look.Position - p.Position, Seconds: units.SecondsBetween(sinceMs, look.AtMs), Partial: p.MovedMs == 0 && !p.KeptUp}
	if latest.Seconds <= 0 {
		return p.Steps
	}
	if len(p.Steps) == 1 && p.Steps[0].Partial {
		return []step{latest}
	}
	return slices.Concat(p.Steps[max(0, len(p.Steps)-PaceSteps+1):], []step{latest})
}

// OvertakenUnseen reports whether the reader's pace cannot explain how it got past the new log start.
func (p Progress) OvertakenUnseen(look Sighting, interval time.Duration) bool {
	reached := float64(max(p.Position, p.StartOffset))
	switch p.Pace(p.SeenMs, interval) {
	case report.PaceBehind:
		reached = max(reached, float64(p.Position)+p.OffsetsPerSecond()*p.WaitedSeconds(look.AtMs))
	case report.PaceStalled:
	default:
		return false
	}
	return reached < float64(look.Start)
}

// JumpedBy reports whether a commit has gone most of the way to the log end, as a reset to the latest offset does.
// Its pace is no excuse: one that could have read that far in the time could as well have reset.
func (p Progress) JumpedBy(look Sighting) bool {
	from := max(p.Position, look.Start)
	return look.Commit > p.Commit && look.Position > from && look.Position-from >= (look.End-from)/2
}

// SeemsToHaveReset is for a reader that was overtaken unseen. It is true if that was moving too slowly by far, and has
// gone on at its pace from the new log start. Any other may have started, or sped up, just in time.
func (p Progress) SeemsToHaveReset(look Sighting, interval time.Duration) bool {
	isPaceKnown := len(p.Steps) > 1 && units.SecondsBetween(p.SeenMs, look.AtMs) <= model.FreshIntervals*interval.Seconds()
	return isPaceKnown && p.Pace(p.SeenMs, interval) == report.PaceBehind && look.Start > p.Position+p.reach(look) && p.KeepsItsPace(look)
}

// KeepsItsPace is true if the reader has moved, and from the log start on no further than it usually does.
func (p Progress) KeepsItsPace(look Sighting) bool {
	return look.Commit > p.Commit && look.Position <= max(p.Position, look.Start)+p.reach(look)
}

// reach is twice the offsets that its pace explains.
func (p Progress) reach(look Sighting) int64 {
	return int64(math.Ceil(2 * p.OffsetsPerSecond() * p.WaitedSeconds(look.AtMs)))
}

// IsFollowedBy is true if a look continues from a commit that was seen.
func (p Progress) IsFollowedBy(look Sighting) bool {
	return !p.IsNew() && p.Commit != NoCommit && !p.RewoundBy(look.Commit)
}

// HasRhythm is true once a whole wait between two commits has been seen.
func (p Progress) HasRhythm() bool { return len(p.Steps) > 0 && !p.Steps[len(p.Steps)-1].Partial }

func (p Progress) sumSteps() (offsets, seconds float64) {
	for _, each := range p.Steps {
		offsets += float64(each.Offsets)
		seconds += each.Seconds
	}
	return offsets, seconds
}

// TrailingOffsets is how far a slow reader's commit can be behind its reading: one step.
func (p Progress) TrailingOffsets() float64 {
	offsets, _ := p.sumSteps()
	return offsets / float64(max(len(p.Steps), 1))
}

// OffsetsPerSecond is the pace over its last steps.
func (p Progress) OffsetsPerSecond() float64 {
	offsets, seconds := p.sumSteps()
	if seconds == 0 {
		return 0
	}
	return offsets / seconds
}

// PatienceSeconds is how long the reader may stand still before it counts as
// stalled: twice its own usual wait. One long stall is not usual.
func (p Progress) PatienceSeconds(interval time.Duration) float64 {
	var longest, second float64
	for _, each := range p.Steps {
		second = max(second, min(longest, each.Seconds))
		longest = max(longest, each.Seconds)
	}
	if len(p.Steps) > 2 {
		longest = second
	}
	return max(2*longest+interval.Seconds()/2, min(autoCommitSeconds, 1.5*interval.Seconds()))
}

// WaitedSeconds is how long it has stood still with something to read.
func (p Progress) WaitedSeconds(nowMs int64) float64 {
	if p.WaitingSinceMs == 0 {
		return 0
	}
	return units.SecondsBetween(p.WaitingSinceMs, nowMs)
}

// Pace sums up how the reader moves.
func (p Progress) Pace(nowMs int64, interval time.Duration) report.Pace {
	switch {
	case p.WaitingSinceMs == 0:
		return report.PaceCaughtUp
	case p.WaitedSeconds(nowMs) > p.PatienceSeconds(interval):
		return report.PaceStalled
	case p.KeptUp:
		return report.PaceKeepingUp
	case len(p.Steps) == 0:
		return report.PaceUnknown
	}
	return report.PaceBehind
}
