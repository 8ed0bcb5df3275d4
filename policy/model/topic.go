package model

import (
	"slices"

	"github.com/retaind/retaind/policy/retention"
)

// SameTopic is false when two ids show that a topic was deleted and created again.
func SameTopic(id, otherID string) bool { return id == "" || otherID == "" || id == otherID }

// KnowsInherited is true if every replica's broker has told its defaults.
func (t *Topic) KnowsInherited() bool { return len(t.Inherited) > 0 && !t.InheritedIsPartial }

// SmallestInherited needs at least one of Inherited.
func (t *Topic) SmallestInherited(key string) retention.Limit {
	smallest := slices.MinFunc(t.Inherited, func(a, b retention.Settings) int { return retention.Compare(a.Limit(key).Value, b.Limit(key).Value) })
	return *smallest.Limit(key)
}

// LeastInherited replaces each limit that is inherited with the smallest on any replica's broker.
func (t *Topic) LeastInherited(settings retention.Settings) retention.Settings {
	for _, key := range retention.Keys {
		if limit := settings.Limit(key); !limit.Override && len(t.Inherited) > 0 {
			*limit = t.SmallestInherited(key)
		}
	}
	return settings
}

// MostKeptBy is the greatest amount that a limit stands for on any replica's broker.
func (t *Topic) MostKeptBy(key string, limit retention.Limit) int64 {
	most := retention.AmountOf(limit.Value)
	for _, inherited := range t.Inherited {
		if !limit.Override {
			most = max(most, retention.AmountOf(inherited.Limit(key).Value))
		}
	}
	return most
}

// Lowers reports whether an override would keep less than a limit does on any broker with a replica.
func (t *Topic) Lowers(key string, limit retention.Limit, value int64) bool {
	return t.MostKeptBy(key, limit) > retention.AmountOf(value)
}

// trialOf returns changes that Kafka refuses if it would refuse to raise a limit to a ceiling.
func (t *Topic) trialOf(key string, ceiling int64) []Change {
	set := func(key string, value int64) Change {
		return Change{Key: key, From: *t.Settings.Limit(key), To: retention.Limit{Value: value, Override: true}}
	}
	least, current := t.LeastInherited(t.Settings), t.Settings.Limit(key).Value
	switch {
	case t.Settings.RemoteStorage && retention.Compare(ceiling, current) <= 0:
		return []Change{set(key, current)} // the ceiling may be below the local limit
	case t.Settings.IsBoundToLocal(key):
		return []Change{set(key, ceiling), set(retention.LocalKey(key), retention.SameAsTotal)}
	case t.Settings.IsKafkaTiered() && t.Settings.FollowsTotal(key):
		return []Change{set(key, ceiling), set(retention.LocalKey(key), least.Limit(key).Value)}
	}
	return []Change{set(key, ceiling)}
}

// HasSettings is false while Problem says why they are not known.
func (t *Topic) HasSettings() bool { return t.Problem == "" }

// Partition looks by position first, since partitions come sorted and without gaps from a cluster.
func (t *Topic) Partition(id int32) (Partition, bool) {
	if id >= 0 && int(id) < len(t.Partitions) && t.Partitions[id].ID == id {
		return t.Partitions[id], true
	}
	if index := slices.IndexFunc(t.Partitions, func(p Partition) bool { return p.ID == id }); index >= 0 {
		return t.Partitions[index], true
	}
	return Partition{}, false
}

// Bar is why retaind leaves a topic as it is.
type Bar uint8

// The bars to any change, then that to any but a hold, and from BarCompacted on those to cutting a topic by a glob.
const (
	NoBar Bar = iota
	BarInternal
	BarNoDelete
	BarVendorTiered
	BarLocalAboveTotal
	BarTiered
	BarCompacted
	BarUnlimited
	BarReplayed
)

// BarToChange says why the topic's settings are never written.
func (t *Topic) BarToChange() Bar {
	switch {
	case t.Internal:
		return BarInternal
	case !t.HasSettings():
	case !t.Settings.Delete:
		return BarNoDelete
	case t.Settings.IsVendorTiered():
		return BarVendorTiered
	case t.Settings.LocalAboveTotal() != "":
		return BarLocalAboveTotal
	}
	return NoBar
}

// BarToAllButHolds says why the topic is never reclaimed from, and gets no declared retention.
func (t *Topic) BarToAllButHolds() Bar {
	bar := t.BarToChange()
	if bar == NoBar && t.Settings.RemoteStorage {
		return BarTiered
	}
	return bar
}
