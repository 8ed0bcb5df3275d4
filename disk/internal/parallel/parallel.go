// Package parallel spreads work over a few goroutines.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Each calls do with every index below count, in rising order and at most workers at a time.
func Each(count, workers int, do func(at int)) {
	var taken atomic.Int64
	var running sync.WaitGroup
	for range min(workers, count) {
		running.Go(func() {
			for at := int(taken.Add(1)) - 1; at < count; at = int(taken.Add(1)) - 1 {
				do(at)
			}
		})
	}
	running.Wait()
}
