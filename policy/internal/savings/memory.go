// Package savings remembers how far back a topic's readers have needed its records, and works out
// what a shorter retention would save. [Memory.Observe] runs in every cycle, and [Suggest] only when asked.
package savings

import (
	"math"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const (
	// RememberedDays spans a monthly job.
	RememberedDays = 35
	day            = 24 * time.Hour
)

// Memory is what a topic's readers have needed, by UTC day. The zero value has seen nothing.
type Memory struct {
	// Day counts from 1970. NeedSeconds is the greatest age of an unread record on that day.
	Day         int32 `json:"day"`
	NeedSeconds int32 `json:"need_seconds,omitempty"`
	WatchedMs   int32 `json:"watched_ms,omitempty"`
	// The days before it, latest first. Memories share these slices, so nobody may change them.
	PastNeedSeconds    []int32 `json:"past_need_seconds,omitempty"`
	PastWatchedSeconds []int32 `json:"past_watched_seconds,omitempty"`
	// Neediest is who needed the most, and Loser who last lost or skipped records.
	Neediest Mark `json:"neediest,omitzero"`
	Loser    Mark `json:"loser,omitzero"`
	// SeenMs is the last look, or 0 if that missed a reader.
	SeenMs int64 `json:"seen_ms,omitempty"`

	// The rest is of the last look, and is not stored.
	hasReader bool
	// inDoubt names a group whose need was not known.
	inDoubt string
	// lacking is nil unless groups may have gone unseen.
	lacking *hold.Evidence
}

// Mark names a group, and the day on which it stood out.
type Mark struct {
	Group string `json:"group"`
	Day   int32  `json:"day"`
}

// Observe folds in one more look. known has the groups of the one before.
func (m Memory) Observe(t *demand.Topic, known readers.Memory) Memory {
	s := t.Scene
	if m.restsOnIgnoredGroup(t) {
		m = Memory{}
	}
	m.turnTo(int32(s.Earliest.UnixMilli() / day.Milliseconds()))
	m.hasReader, m.inDoubt, m.lacking = false, "", nil
	for _, group := range t.Readers.Groups {
		_, isKnown := known[group.Name]
		m.addGroup(t, group, !isKnown && m.SeenMs != 0 && group.IsConsumerGroup())
	}
	for index := range t.Readers.Losses {
		m.Loser = Mark{t.Readers.Losses[index].Name, m.Day}
	}
	if evidence := t.EveryoneSeen(); !evidence.IsComplete() {
		m.lacking = new(evidence)
	}
	if m.lacking != nil || m.inDoubt != "" {
		m.SeenMs = 0
		return m
	}
	// A longer pause is one in which the daemon was down.
	if seconds := s.SecondsSince(m.SeenMs); s.Daemon && m.hasReader && seconds > 0 && seconds <= s.FreshSeconds() {
		m.WatchedMs = int32(min(int64(m.WatchedMs)+s.NowMs-m.SeenMs, math.MaxInt32))
	}
	m.SeenMs = s.NowMs
	return m
}

// restsOnIgnoredGroup is true once the operator has disowned a group that stood out. What the others needed meanwhile is not known.
func (m *Memory) restsOnIgnoredGroup(t *demand.Topic) bool {
	return slices.ContainsFunc([]string{m.Neediest.Group, m.Loser.Group}, func(name string) bool {
		isListed := slices.ContainsFunc(t.Readers.Groups, func(group *readers.Group) bool { return group.Name == name })
		return name != "" && !isListed && t.Ignores(name)
	})
}

// turnTo starts a new day. If the clock has gone back, the old one goes on.
func (m *Memory) turnTo(today int32) {
	if today <= m.Day {
		return
	}
	days := int(today) - int(m.Day)
	m.PastNeedSeconds = shifted(m.NeedSeconds, m.PastNeedSeconds, days)
	m.PastWatchedSeconds = shifted(m.WatchedMs/1000, m.PastWatchedSeconds, days)
	m.Day, m.NeedSeconds, m.WatchedMs = today, 0, 0
	for _, mark := range []*Mark{&m.Neediest, &m.Loser} {
		if mark.Day <= today-RememberedDays {
			*mark = Mark{}
		}
	}
}

// shifted returns the past as it is some days later, without the empty days at its far end.
func shifted(latest int32, past []int32, days int) []int32 {
	if days >= RememberedDays {
		return nil
	}
	past = slices.Concat(make([]int32, days-1), []int32{latest}, past[:min(len(past), RememberedDays-1-days)])
	for len(past) > 0 && past[len(past)-1] == 0 {
		past = past[:len(past)-1]
	}
	return past
}

func (m *Memory) addGroup(t *demand.Topic, group *readers.Group, isNewcomer bool) {
	seconds := 0.0
	for _, reader := range group.Readers {
		m.hasReader = true
		if reader.IsLost {
			m.Loser = Mark{group.Name, m.Day}
		}
		age, isKnown := neededSeconds(reader, t.Scene.Earliest.UnixMilli())
		if !isKnown {
			m.inDoubt = group.Name
		}
		if isNewcomer && age > t.Scene.CycleSeconds(model.FreshIntervals) {
			// It is among records older than itself, so it may have begun with the oldest.
			age = max(age, units.SecondsBetween(oldestMs(reader), t.Scene.Earliest.UnixMilli()))
		}
		seconds = max(seconds, age)
	}
	if need := int32(min(math.Ceil(seconds), math.MaxInt32)); need > m.NeedSeconds {
		if need >= m.needSeconds() {
			m.Neediest = Mark{group.Name, m.Day}
		}
		m.NeedSeconds = need
	}
}

func (m *Memory) needSeconds() int32 {
	most := m.NeedSeconds
	for _, seconds := range m.PastNeedSeconds {
		most = max(most, seconds)
	}
	return most
}

func (m *Memory) watched() time.Duration {
	total := time.Duration(m.WatchedMs) * time.Millisecond
	for _, seconds := range m.PastWatchedSeconds {
		total += time.Duration(seconds) * time.Second
	}
	return total
}
