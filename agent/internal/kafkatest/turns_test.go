package kafkatest

import (
	"maps"
	"slices"
	"testing"
)

func TestTurnsGoToTheLargestThatWaits(t *testing.T) {
	q := queue{free: 4, running: map[string]bool{}}
	join := func(test string, servers int) turn {
		next := turn{test, servers, make(chan struct{})}
		if !q.join(next) {
			t.Fatalf("%s needs no turn", test)
		}
		return next
	}
	wantRunning := func(want ...string) {
		t.Helper()
		if got := slices.Sorted(maps.Keys(q.running)); !slices.Equal(got, want) {
			t.Fatalf("%v run, want %v", got, want)
		}
	}
	first := join("Fleet", 4)
	join("Shared", 0)
	join("Single", 1)
	second := join("FleetToo", 4)
	wantRunning("Fleet")
	for _, part := range []string{"Fleet", "Fleet/step"} {
		if q.join(turn{test: part, servers: 1}) {
			t.Errorf("%s waits for its own test to end", part)
		}
	}
	q.leave(first)
	wantRunning("FleetToo")
	q.leave(second)
	wantRunning("Shared", "Single")
}
