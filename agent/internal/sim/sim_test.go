package sim

import (
	"flag"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

var (
	seeds      = flag.Uint64("seeds", 30, "how many seeds to run")
	firstSeed  = flag.Uint64("first-seed", 1, "the first of them")
	traceLines = flag.Int("trace-lines", 30, "how many lines of a failure's trace to show")
)

// healthyEvery so many seeds are also played with nothing wrong.
const healthyEvery = 5

// rareSeeds reach the counters that the first seeds do not, or once found a bug.
var rareSeeds = []uint64{
	38, 45, 47, 64, 77, 88, 90, 155, 169, 179, 209, 325, 350, 429, 479, 497, 523, 703, 935, 1040, 1278, 3629, 3768, 5619, 9306,
	458, 487, 653, 771, 1350, 1416, 1750, 1845, 2214, 2499, 2588, 2955, 2982, 3606, 4365, 5146, 5167, 6233, 6496, 6549, 6732, 7484, 7635, 8242, 8482,
}

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	var (
		todo     = make(chan uint64)
		workers  sync.WaitGroup
		mutex    sync.Mutex
		totals   = map[Counter]int{}
		examples = map[Counter][]uint64{}
	)
	note := func(result Result) {
		if result.Broken != "" {
			t.Errorf("%s\nreplay: make sim FIRST_SEED=%d SEEDS=1", result.Failure(*traceLines), result.Seed)
		}
		mutex.Lock()
		defer mutex.Unlock()
		for counter, count := range result.Counts {
			totals[counter] += count
			if len(examples[counter]) < 3 {
				examples[counter] = append(examples[counter], result.Seed)
			}
		}
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := range todo {
				note(Run(seed, Sabotage{}))
				if seed%healthyEvery == 0 {
					note(RunHealthy(seed, Sabotage{}))
				}
			}
		})
	}
	for offset := range *seeds {
		todo <- *firstSeed + offset
	}
	whole := *firstSeed == 1 && *seeds > 1
	for _, seed := range rareSeeds {
		if whole && seed > *seeds {
			todo <- seed
		}
	}
	close(todo)
	workers.Wait()

	var table strings.Builder
	for _, counter := range Counters {
		fmt.Fprintf(&table, "\n%8d  %-74s e.g. seeds %d", totals[counter], counter, examples[counter])
		if whole && totals[counter] == 0 {
			t.Errorf("no seed reached %q, so a check may be vacuous; add one that `make sim` names to rareSeeds", counter)
		}
	}
	t.Log(table.String())
}

func TestSeedReplays(t *testing.T) {
	for seed := range uint64(6) {
		if first, second := Run(seed, Sabotage{}), Run(seed, Sabotage{}); !reflect.DeepEqual(first, second) {
			t.Errorf("seed %d ran in two ways:\n%s\n\n%s", seed, strings.Join(first.Trace, "\n"), strings.Join(second.Trace, "\n"))
		}
	}
}
