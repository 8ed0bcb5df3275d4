package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/retaind/retaind/agent"
)

const (
	// garbageBytes is how far the heap may grow between collections, within these shares of what is live.
	garbageBytes                  = 4 << 20
	leastGCPercent, mostGCPercent = 15, 100
	// firstCycleThreads is for the first scan, which reads every segment's index.
	firstCycleThreads = 4
)

// keepSmall sets the runtime up for a guest on the broker's host, unless the environment has.
func keepSmall(ctx context.Context, daemon *agent.Agent) {
	if os.Getenv("GOGC") == "" {
		boundGarbage(ctx)
	}
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), firstCycleThreads))
	defer runtime.SetDefaultGOMAXPROCS()
	for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-ticks {
		if _, reported := daemon.Report(); reported {
			// A later cycle is short, and a second thread costs it an eighth more CPU.
			runtime.GOMAXPROCS(1)
			<-ctx.Done()
		}
	}
}

// boundGarbage sets the collector's pace now, and again after each collection.
func boundGarbage(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), boundGarbage, ctx)
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*garbageBytes/max(liveBytes, 1), leastGCPercent), mostGCPercent))
}
