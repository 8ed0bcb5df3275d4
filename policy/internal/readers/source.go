package readers

import "github.com/retaind/retaind/policy/internal/forecast"

// A source's position is older than the look's log start: by one read, and by up to a flush for a mirror.
// The reader may have moved on in between, so it has lost only what lay below a log start seen before its position was true.

// heldAgainst returns the log start that counts against a reader at position, and the later one that waits for a newer position.
func (t *Topic) heldAgainst(r *Reader, position int64, past forecast.Progress) (start int64, waiting *forecast.SeenStart) {
	latest := r.Partition.StartOffset
	if position >= latest || !r.Group.Kind.IsSource() || !t.Scene.Daemon {
		return latest, nil
	}
	start, waiting = min(past.StartOffset, latest), past.WaitingStart
	if waiting != nil && r.Group.listed.AsOf.UnixMilli() >= waiting.AtMs {
		start, waiting = min(waiting.Offset, latest), nil
	}
	if start < latest && (waiting == nil || waiting.AtMs > t.Scene.NowMs) { // the clock may have been set back
		waiting = &forecast.SeenStart{Offset: latest, AtMs: t.Scene.NowMs}
	}
	return start, waiting
}

// FailedSource returns a source that may read the topic and cannot be read, among those that count.
func (t *Topic) FailedSource(counts func(name string) bool) (*Group, bool) {
	for _, group := range t.Groups {
		if group.Kind.IsSource() && group.Problem != "" && counts(group.Name) {
			return group, true
		}
	}
	return nil, false
}

// wentWhileUnread is true if retention has passed a reader while its source failed. A job and its source often stop together.
func wentWhileUnread(r *Reader, past forecast.Progress, look forecast.Sighting) bool {
	return past.WasUnread && past.Position < look.Start && !r.startWasSetByHand()
}
