package forecast

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/bounds"
)

// ByPartition is a map from a partition's id, kept as a sorted slice: a broker
// has thousands of these, and Go's map takes three times the memory. In JSON it is an object.
type ByPartition[V Inflow | Progress | Overdue | *bounds.Log] []ofPartition[V]

type ofPartition[V Inflow | Progress | Overdue | *bounds.Log] struct {
	ID    int32
	value V
}

func (b ByPartition[V]) find(id int32) (index int, found bool) {
	if id >= 0 && int(id) < len(b) && b[id].ID == id {
		return int(id), true
	}
	if len(b) == 0 || b[len(b)-1].ID < id {
		return len(b), false
	}
	return slices.BinarySearchFunc(b, id, func(entry ofPartition[V], id int32) int { return cmp.Compare(entry.ID, id) })
}

// Get returns the zero value for a partition that is not there.
func (b ByPartition[V]) Get(id int32) (value V, found bool) {
	index, found := b.find(id)
	if found {
		value = b[index].value
	}
	return value, found
}

// At points into b, until the next Put. It is nil for a partition that is not there.
func (b ByPartition[V]) At(id int32) *V {
	if index, found := b.find(id); found {
		return &b[index].value
	}
	return nil
}

// Put takes the number of entries that b is likely to end with.
func (b *ByPartition[V]) Put(id int32, value V, expected int) {
	if *b == nil {
		*b = make(ByPartition[V], 0, expected)
	}
	if index, found := b.find(id); found {
		(*b)[index].value = value
	} else {
		*b = slices.Insert(*b, index, ofPartition[V]{id, value})
	}
}

// MarshalJSON writes an object.
func (b ByPartition[V]) MarshalJSON() ([]byte, error) {
	object := make(map[int32]*V, len(b))
	for index := range b {
		object[b[index].ID] = &b[index].value
	}
	return json.Marshal(object)
}

// UnmarshalJSON reads an object.
func (b *ByPartition[V]) UnmarshalJSON(data []byte) error {
	var object map[int32]V
	if err := json.Unmarshal(data, &object); err != nil {
		return err
	}
	*b = nil
	for _, id := range slices.Sorted(maps.Keys(object)) {
		b.Put(id, object[id], len(object))
	}
	return nil
}
