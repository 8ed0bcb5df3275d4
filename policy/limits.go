package policy

import (
	"cmp"
	"math"
	"slices"
)

var (
	heldKeys  = []string{keyRetentionMs, keyRetentionBytes}
	unlimited = Retention{Ms: -1, Bytes: -1}
)

// amountOf turns a limit into a number that can be compared, in which unlimited is the greatest.
func amountOf(limit int64) int64 {
	if limit < 0 {
		return math.MaxInt64
	}
	return limit
}

func limitOf(amount int64) int64 {
	if amount == math.MaxInt64 {
		return -1
	}
	return amount
}

// compareLimits orders by how much is kept.
func compareLimits(a, b int64) int { return cmp.Compare(amountOf(a), amountOf(b)) }

func (r *Retention) of(key string) *int64 {
	if key == keyRetentionBytes {
		return &r.Bytes
	}
	return &r.Ms
}

func (r Retention) atLeast(other Retention) Retention {
	for _, key := range heldKeys {
		if compareLimits(*other.of(key), *r.of(key)) > 0 {
			*r.of(key) = *other.of(key)
		}
	}
	return r
}

func (r Retention) atMost(other Retention) Retention {
	for _, key := range heldKeys {
		if compareLimits(*other.of(key), *r.of(key)) < 0 {
			*r.of(key) = *other.of(key)
		}
	}
	return r
}

// standsIn reports whether current is set as l is. An inherited value may have changed since.
func (l Limit) standsIn(current Limit) bool {
	return l.Override == current.Override && (!l.Override || l.Value == current.Value)
}

func (t Topic) knowsInherited() bool { return len(t.Inherited) > 0 && !t.InheritedIsPartial }

func (t Topic) smallestInherited(key string) Limit {
	smallest := slices.MinFunc(t.Inherited, func(a, b Settings) int { return compareLimits(a.limit(key).Value, b.limit(key).Value) })
	return *smallest.limit(key)
}

// leastInherited replaces each limit that is inherited with the smallest on any replica's broker.
func (t Topic) leastInherited(settings Settings) Settings {
	for _, key := range heldKeys {
		if limit := settings.limit(key); !limit.Override && len(t.Inherited) > 0 {
			*limit = t.smallestInherited(key)
		}
	}
	return settings
}

// mostKeptBy is the greatest amount that a limit stands for on any replica's broker.
func (t Topic) mostKeptBy(key string, limit Limit) int64 {
	most := amountOf(limit.Value)
	for _, inherited := range t.Inherited {
		if !limit.Override {
			most = max(most, amountOf(inherited.limit(key).Value))
		}
	}
	return most
}

// lowers reports whether an override would keep less than a limit does on any broker with a replica.
func (t Topic) lowers(key string, limit Limit, value int64) bool {
	return t.mostKeptBy(key, limit) > amountOf(value)
}

// roundLimit moves an amount by at most 2%, to one that reads well. Pass math.Floor or math.Ceil.
func roundLimit(key string, amount int64, round func(float64) float64) int64 {
	const leastSteps = 50
	steps := []int64{24 * millisPerHour, millisPerHour, 60_000, 1000}
	if key == keyRetentionBytes {
		steps = []int64{1 << 30, 1 << 20, 1 << 10}
	}
	for _, step := range steps {
		if amount/step >= leastSteps && amount < 1<<56 {
			return int64(round(float64(amount)/float64(step))) * step
		}
	}
	return amount
}
