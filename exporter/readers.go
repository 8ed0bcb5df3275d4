package exporter

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// readerKey has partition 0 throughout unless partitions are exported.
type readerKey struct {
	group string
	model.TopicPartition
}

// rolledReader is a group's partitions that share their labels.
type rolledReader struct {
	readerKey
	// rollup is empty for a group that is gone and has left only its losses or skips.
	rollup         report.Rollup
	state          report.State
	lostOffsets    int64
	lastLossAt     time.Time
	skippedOffsets int64

	margin, lossIn units.Quantity[float64]
}

// readersToExport adds the losses and skips to the report's roll-up. The cap on series drops its readers from the end.
func readersToExport(status report.Report, perPartition bool) []*rolledReader {
	byKey := map[readerKey]*rolledReader{}
	find := func(key readerKey) *rolledReader {
		if !perPartition {
			key.Partition = 0
		}
		if byKey[key] == nil {
			byKey[key] = &rolledReader{readerKey: key, state: report.StateSafe}
		}
		return byKey[key]
	}
	rollups := report.RollUp(status.Readers)
	if perPartition {
		rollups = eachPart(rollups)
	}
	for _, rollup := range rollups {
		reader := find(readerKey{rollup.Name, rollup.TopicPartition})
		reader.rollup, reader.state = rollup, rollup.State
		reader.margin = reader.soonest(func(part *report.Reader) units.Quantity[float64] { return part.MarginSeconds })
		reader.lossIn = reader.soonest(func(part *report.Reader) units.Quantity[float64] { return part.LossInSeconds })
	}
	for _, loss := range status.Losses {
		if loss.Evidence == model.LossOld {
			continue
		}
		reader := find(readerKey{loss.Name, loss.TopicPartition})
		reader.lostOffsets += loss.ToOffset - loss.FromOffset
		if loss.UpdatedAt.After(reader.lastLossAt) {
			reader.lastLossAt = loss.UpdatedAt
		}
	}
	for _, skip := range status.Skips {
		find(readerKey{skip.Name, skip.TopicPartition}).skippedOffsets += skip.ToOffset - skip.FromOffset
	}
	return slices.SortedFunc(maps.Values(byKey), worstFirst)
}

func eachPart(rollups []report.Rollup) (parts []report.Rollup) {
	for _, rollup := range rollups {
		for i, part := range rollup.Parts {
			parts = append(parts, report.Rollup{Reader: part, Parts: rollup.Parts[i : i+1]})
		}
	}
	return parts
}

func worstFirst(a, b *rolledReader) int {
	return cmp.Or(
		cmp.Compare(slices.Index(report.ReaderStates, a.state), slices.Index(report.ReaderStates, b.state)),
		cmp.Compare(b.lostOffsets, a.lostOffsets),
		cmp.Compare(b.skippedOffsets, a.skippedOffsets),
		cmp.Compare(orInf(a.lossIn), orInf(b.lossIn)),
		cmp.Compare(orInf(a.margin), orInf(b.margin)),
		cmp.Compare(a.group, b.group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition),
	)
}

func (r *rolledReader) troubled() bool {
	return r.state != report.StateSafe || r.lostOffsets > 0 || r.skippedOffsets > 0
}

// soonest is the least of the parts' times. Good news needs every part; bad
// news is told even while another part is unknown.
func (r *rolledReader) soonest(timeOf func(*report.Reader) units.Quantity[float64]) units.Quantity[float64] {
	var least units.Quantity[float64]
	for _, part := range r.rollup.Parts {
		switch seconds := timeOf(part); {
		case seconds.IsUnknown() && !r.state.WorseThan(report.StateUnknown):
			return seconds
		case seconds.IsUnknown():
		case least.IsUnknown() || orInf(seconds) < orInf(least):
			least = seconds
		}
	}
	return least
}

// unreadAgeSeconds is that of the oldest part, and unknown if any part's is.
func (r *rolledReader) unreadAgeSeconds() units.Quantity[float64] {
	var oldest float64
	for _, part := range r.rollup.Parts {
		age, isKnown := part.UnreadAgeSeconds.Get()
		if !isKnown {
			return units.Quantity[float64]{}
		}
		oldest = max(oldest, age)
	}
	return units.Known(oldest)
}

func (r *rolledReader) samples(perPartition bool, ruleLabels topicLabels) samples {
	labels := []label{{"consumergroup", r.group}, {"topic", r.Topic}}
	if perPartition {
		labels = append(labels, label{"partition", strconv.Itoa(int(r.Partition))})
	}
	const usualSeries = 15
	s := make(samples, 0, usualSeries)
	// Present at 0, or increase() would miss the first loss.
	s.add(readerLostOffsets, float64(r.lostOffsets), labels...)
	s.add(readerSkipped, float64(r.skippedOffsets), labels...)
	if ofRule := ruleLabels.byTopic[r.Topic]; len(ofRule) > 0 {
		s.add(readerInfo, 1, withRuleLabels(ofRule, labels...)...)
	}
	if r.lostOffsets > 0 {
		s.addTime(readerLastLoss, r.lastLossAt, labels...)
	}
	if len(r.rollup.Parts) == 0 {
		return s
	}
	for _, state := range report.ReaderStates {
		s.addFlag(readerState, state == r.state, append(slices.Clip(labels), label{"state", string(state)})...)
	}
	addQuantity(&s, readerMargin, r.margin, labels...)
	addQuantity(&s, readerLossIn, r.lossIn, labels...)
	addQuantity(&s, readerUnreadBytes, r.rollup.TotalUnreadBytes(), labels...)
	addQuantity(&s, readerUnreadOffsets, r.rollup.TotalUnreadOffsets(), labels...)
	addQuantity(&s, readerUnreadAge, r.unreadAgeSeconds(), labels...)
	s.addFlag(readerDormant, !slices.ContainsFunc(r.rollup.Parts, func(part *report.Reader) bool { return !part.Dormant }), labels...)
	s.addFlag(readerProtected, slices.ContainsFunc(r.rollup.Parts, func(part *report.Reader) bool { return part.Protected }), labels...)

	if !r.rollup.IsWhollyExact() {
		s.add(readerBounded, 1, labels...)
	}

	firstToExpire := slices.MinFunc(r.rollup.Parts, func(a, b *report.Reader) int {
		return cmp.Compare(orInf(a.CommitExpiresInSeconds), orInf(b.CommitExpiresInSeconds))
	})
	if seconds, ok := firstToExpire.CommitExpiresInSeconds.Get(); ok {
		s.add(readerCommitExpiry, seconds, labels...)
	}
	return s
}
