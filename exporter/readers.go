package exporter

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy"
)

var states = []policy.State{policy.StateLost, policy.StateAtRisk, policy.StateUnknown, policy.StateHeld, policy.StateSafe}

// readerKey has partition 0 throughout unless partitions are exported.
type readerKey struct {
	group string
	policy.TopicPartition
}

// rolledReader is a group's partitions that share their labels.
type rolledReader struct {
	readerKey
	// parts is empty for a group that is gone and has left only its losses.
	parts       []*policy.Reader
	state       policy.State
	lostOffsets int64
	lastLossAt  time.Time

	margin, lossIn policy.Quantity[float64]
}

// rollUp returns the readers worst first.
func rollUp(report policy.Report, perPartition bool) []*rolledReader {
	var all []*rolledReader
	byKey := map[readerKey]*rolledReader{}
	find := func(key readerKey) *rolledReader {
		if !perPartition {
			key.Partition = 0
		}
		if byKey[key] == nil {
			byKey[key] = &rolledReader{readerKey: key, state: policy.StateSafe}
			all = append(all, byKey[key])
		}
		return byKey[key]
	}
	for i := range report.Readers {
		part := &report.Readers[i]
		reader := find(readerKey{part.Name, part.TopicPartition})
		reader.parts = append(reader.parts, part)
		if part.State.WorseThan(reader.state) {
			reader.state = part.State
		}
	}
	for _, loss := range report.Losses {
		if loss.Evidence == policy.LossOld {
			continue
		}
		reader := find(readerKey{loss.Name, loss.TopicPartition})
		reader.lostOffsets += loss.ToOffset - loss.FromOffset
		if loss.UpdatedAt.After(reader.lastLossAt) {
			reader.lastLossAt = loss.UpdatedAt
		}
	}
	for _, reader := range all {
		reader.margin = reader.soonest(func(part *policy.Reader) policy.Quantity[float64] { return part.MarginSeconds })
		reader.lossIn = reader.soonest(func(part *policy.Reader) policy.Quantity[float64] { return part.LossInSeconds })
	}
	slices.SortFunc(all, worstFirst)
	return all
}

func worstFirst(a, b *rolledReader) int {
	return cmp.Or(
		cmp.Compare(slices.Index(states, a.state), slices.Index(states, b.state)),
		cmp.Compare(b.lostOffsets, a.lostOffsets),
		cmp.Compare(orInf(a.lossIn), orInf(b.lossIn)),
		cmp.Compare(orInf(a.margin), orInf(b.margin)),
		cmp.Compare(a.group, b.group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition),
	)
}

func (r *rolledReader) troubled() bool { return r.state != policy.StateSafe || r.lostOffsets > 0 }

// soonest is the least of the parts' times. Good news needs every part; bad
// news is told even while another part is unknown.
func (r *rolledReader) soonest(timeOf func(*policy.Reader) policy.Quantity[float64]) policy.Quantity[float64] {
	var least policy.Quantity[float64]
	for _, part := range r.parts {
		switch seconds := timeOf(part); {
		case seconds.IsUnknown() && !r.state.WorseThan(policy.StateUnknown):
			return seconds
		case seconds.IsUnknown():
		case least.IsUnknown() || orInf(seconds) < orInf(least):
			least = seconds
		}
	}
	return least
}

func (r *rolledReader) sum(amountOf func(*policy.Reader) policy.Quantity[int64]) policy.Quantity[int64] {
	var total int64
	for _, part := range r.parts {
		amount, ok := amountOf(part).Get()
		if !ok {
			return policy.Quantity[int64]{}
		}
		total += amount
	}
	return policy.Known(total)
}

func (r *rolledReader) samples(perPartition bool) samples {
	labels := []label{{"consumergroup", r.group}, {"topic", r.Topic}}
	if perPartition {
		labels = append(labels, label{"partition", strconv.Itoa(int(r.Partition))})
	}
	const usualSeries = 12
	s := make(samples, 0, usualSeries)
	// Present at 0, or increase() would miss the first loss.
	s.add(readerLostOffsets, float64(r.lostOffsets), labels...)
	if r.lostOffsets > 0 {
		s.addTime(readerLastLoss, r.lastLossAt, labels...)
	}
	if len(r.parts) == 0 {
		return s
	}
	for _, state := range states {
		s.addFlag(readerState, state == r.state, append(slices.Clip(labels), label{"state", string(state)})...)
	}
	addQuantity(&s, readerMargin, r.margin, labels...)
	addQuantity(&s, readerLossIn, r.lossIn, labels...)
	addQuantity(&s, readerUnreadBytes, r.sum(func(part *policy.Reader) policy.Quantity[int64] { return part.UnreadBytes }), labels...)
	addQuantity(&s, readerUnreadOffsets, r.sum(func(part *policy.Reader) policy.Quantity[int64] { return part.UnreadOffsets }), labels...)
	s.addFlag(readerProtected, slices.ContainsFunc(r.parts, func(part *policy.Reader) bool { return part.Protected }), labels...)

	firstToExpire := slices.MinFunc(r.parts, func(a, b *policy.Reader) int {
		return cmp.Compare(orInf(a.CommitExpiresInSeconds), orInf(b.CommitExpiresInSeconds))
	})
	if seconds, ok := firstToExpire.CommitExpiresInSeconds.Get(); ok {
		s.add(readerCommitExpiry, seconds, labels...)
	}
	return s
}
