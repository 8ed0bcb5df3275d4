package main

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestTheCollectorsPaceFollowsTheLiveHeap(t *testing.T) {
	for liveBytes, want := range map[uint64]int{0: mostGCPercent, 2 * garbageBytes: 50, 1 << 40: leastGCPercent} {
		if got := gcPercent(liveBytes); got != want {
			t.Errorf("%d live bytes give %d%%, want %d%%", liveBytes, got, want)
		}
	}

	const neverChosen = mostGCPercent + 1
	defer debug.SetGCPercent(debug.SetGCPercent(neverChosen))
	boundGarbage(t.Context())
	deadline := time.Now().Add(10 * time.Second)
	for changes := 0; changes < 3; runtime.GC() {
		if debug.SetGCPercent(neverChosen) != neverChosen {
			changes++
		} else if time.Now().After(deadline) {
			t.Fatalf("the pace was set only %d times", changes)
		}
	}
}
