package policy

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// byPartition is a map from a partition's id, kept as a sorted slice: a broker
// has thousands of these, and Go's map takes three times the memory. In JSON it is an object.
type byPartition[V inflow | progress | overdue] []ofPartition[V]

type ofPartition[V inflow | progress | overdue] struct {
	id    int32
	value V
}

func (b byPartition[V]) find(id int32) (index int, found bool) {
	if id >= 0 && int(id) < len(b) && b[id].id == id {
		return int(id), true
	}
	if len(b) == 0 || b[len(b)-1].id < id {
		return len(b), false
	}
	return slices.BinarySearchFunc(b, id, func(entry ofPartition[V], id int32) int { return cmp.Compare(entry.id, id) })
}

func (b byPartition[V]) get(id int32) (value V, found bool) {
	index, found := b.find(id)
	if found {
		value = b[index].value
	}
	return value, found
}

// put takes the number of entries that b is likely to end with.
func (b *byPartition[V]) put(id int32, value V, expected int) {
	if *b == nil {
		*b = make(byPartition[V], 0, expected)
	}
	if index, found := b.find(id); found {
		(*b)[index].value = value
	} else {
		*b = slices.Insert(*b, index, ofPartition[V]{id, value})
	}
}

func (b byPartition[V]) MarshalJSON() ([]byte, error) {
	object := make(map[int32]*V, len(b))
	for index := range b {
		object[b[index].id] = &b[index].value
	}
	return json.Marshal(object)
}

func (b *byPartition[V]) UnmarshalJSON(data []byte) error {
	var object map[int32]V
	if err := json.Unmarshal(data, &object); err != nil {
		return err
	}
	*b = nil
	for _, id := range slices.Sorted(maps.Keys(object)) {
		b.put(id, object[id], len(object))
	}
	return nil
}
