package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/retaind/retaind/disk/engine"
)

var errRepeated = engine.Refuse(kerr.InvalidRequest, "the request names this more than once")

// repeats counts what a request names. Kafka refuses what is named twice, and carries out the rest.
type repeats[K comparable] map[K]int

func countRepeats[T any, K comparable](list []T, key func(T) K) repeats[K] {
	counts := make(repeats[K], len(list))
	for _, item := range list {
		counts[key(item)]++
	}
	return counts
}

func (r repeats[K]) check(key K) error {
	if r[key] > 1 {
		return errRepeated
	}
	return nil
}

// checkKeys refuses a change that names a config key twice.
func checkKeys[T any](configs []T, name func(T) string) error {
	counts := countRepeats(configs, name)
	for _, config := range configs {
		if counts[name(config)] > 1 {
			return engine.Refuse(kerr.InvalidRequest, "%s is given twice", name(config))
		}
	}
	return nil
}
