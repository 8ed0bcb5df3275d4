package policy

import (
	"slices"
	"time"
)

const (
	noCommit = -1
	// paceSteps is how many of a reader's own commits its pace spans.
	paceSteps = 8
	// autoCommitSeconds is the Java consumer's default time between commits.
	autoCommitSeconds = 5
)

// progress follows one reader from look to look.
type progress struct {
	Commit int64 `json:"commit"`
	// Position is the commit, moved past markers and gaps that hold nothing to
	// read. It outlives their deletion, which must not look like a loss.
	Position int64 `json:"position"`
	// SeenMs is the last look, and StartOffset the log start then.
	SeenMs      int64 `json:"seen_ms"`
	StartOffset int64 `json:"start_offset"`
	MovedMs     int64 `json:"moved_ms,omitempty"`
	// WaitingSinceMs is when the reader last moved or first had something to
	// read, and 0 while it is caught up. EndThen is the log end at that time.
	WaitingSinceMs int64 `json:"waiting_since_ms,omitempty"`
	EndThen        int64 `json:"end_then"`
	// FirstEnd is the log end at first sight of a reader with no commit.
	FirstEnd int64 `json:"first_end,omitempty"`
	// KeptUp is true when its last commit covered all that had been waiting.
	KeptUp bool   `json:"kept_up,omitempty"`
	Steps  []step `json:"steps,omitempty"`

	// nextTimestampMs is that of its next record at the last look, and limits were in force then. They are not stored.
	nextTimestampMs Quantity[int64]
	limits          Retention
}

// step is one commit: how far it went, after how long with something to read.
type step struct {
	Offsets int64   `json:"offsets"`
	Seconds float64 `json:"seconds"`
	// Partial marks a wait that began before the first look.
	Partial bool `json:"partial,omitempty"`
}

// sighting is one look at a reader.
type sighting struct {
	atMs             int64
	commit, position int64
	start, end       int64
}

func (p progress) isNew() bool { return p.SeenMs == 0 }

// rewoundBy is true when the commit went back, which makes the past no guide.
func (p progress) rewoundBy(commit int64) bool { return commit < p.Commit }

func (p progress) observe(look sighting, interval time.Duration) progress {
	next := p
	next.Commit, next.Position, next.SeenMs, next.StartOffset = look.commit, look.position, look.atMs, look.start
	next.nextTimestampMs = Quantity[int64]{}

	moved := !p.isNew() && look.commit != p.Commit
	if moved {
		next.MovedMs = look.atMs
		next.KeptUp = look.position >= p.EndThen
		switch {
		case p.rewoundBy(look.commit):
			next.KeptUp, next.Steps = false, nil
		case p.Commit != noCommit && look.position > p.Position && p.Position >= p.StartOffset && !p.overtakenUnseen(look, interval):
			next.Steps = p.stepsWith(look)
		}
	}

	switch {
	case look.position >= look.end:
		next.WaitingSinceMs, next.EndThen, next.KeptUp = 0, look.end, true
	case moved || p.WaitingSinceMs == 0 || p.WaitingSinceMs > look.atMs:
		next.WaitingSinceMs, next.EndThen = look.atMs, look.end
	}
	return next
}

func (p progress) stepsWith(look sighting) []step {
	sinceMs := p.WaitingSinceMs
	if sinceMs == 0 {
		sinceMs = p.SeenMs
	}
	latest := step{Offsets: look.position - p.Position, Seconds: secondsBetween(sinceMs, look.atMs), Partial: p.MovedMs == 0 && !p.KeptUp}
	if latest.Seconds <= 0 {
		return p.Steps
	}
	if len(p.Steps) == 1 && p.Steps[0].Partial {
		return []step{latest}
	}
	return slices.Concat(p.Steps[max(0, len(p.Steps)-paceSteps+1):], []step{latest})
}

// overtakenUnseen reports whether the reader's pace cannot explain how it got
// past the new log start: more likely it was overtaken, and reset.
func (p progress) overtakenUnseen(look sighting, interval time.Duration) bool {
	if pace := p.pace(p.SeenMs, interval); pace != PaceBehind && pace != PaceStalled {
		return false
	}
	reached := float64(p.Position) + p.offsetsPerSecond()*p.waitedSeconds(look.atMs)
	return look.start > max(p.Position, p.StartOffset) && reached < float64(look.start)
}

func (p progress) sumSteps() (offsets, seconds float64) {
	for _, step := range p.Steps {
		offsets += float64(step.Offsets)
		seconds += step.Seconds
	}
	return offsets, seconds
}

// trailingOffsets is how far a slow reader's commit can be behind its reading: one step.
func (p progress) trailingOffsets() float64 {
	offsets, _ := p.sumSteps()
	return offsets / float64(max(len(p.Steps), 1))
}

func (p progress) offsetsPerSecond() float64 {
	offsets, seconds := p.sumSteps()
	if seconds == 0 {
		return 0
	}
	return offsets / seconds
}

// patienceSeconds is how long the reader may stand still before it counts as
// stalled: twice its own usual wait. One long stall is not usual.
func (p progress) patienceSeconds(interval time.Duration) float64 {
	var longest, second float64
	for _, step := range p.Steps {
		second = max(second, min(longest, step.Seconds))
		longest = max(longest, step.Seconds)
	}
	if len(p.Steps) > 2 {
		longest = second
	}
	return max(2*longest+interval.Seconds()/2, min(autoCommitSeconds, 1.5*interval.Seconds()))
}

func (p progress) waitedSeconds(nowMs int64) float64 {
	if p.WaitingSinceMs == 0 {
		return 0
	}
	return secondsBetween(p.WaitingSinceMs, nowMs)
}

func (p progress) pace(nowMs int64, interval time.Duration) Pace {
	switch {
	case p.WaitingSinceMs == 0:
		return PaceCaughtUp
	case p.waitedSeconds(nowMs) > p.patienceSeconds(interval):
		return PaceStalled
	case p.KeptUp:
		return PaceKeepingUp
	case len(p.Steps) == 0:
		return PaceUnknown
	}
	return PaceBehind
}
