package render

import "slices"

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return !wanted(item) })
}

// each converts every item. Its result is never nil.
func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for index, item := range items {
		converted[index] = convert(item)
	}
	return converted
}

// groupBy gathers the items that share a key, in the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := places[key]; !seen {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], item)
	}
	return groups
}
