package kafkatest

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// places is how many servers' worth of tests two cores bear without making brokers late.
const places = 10

var turns = queue{free: places, running: map[string]bool{}}

// AwaitTurn returns when the machine has room for the test, which keeps its
// place until it ends. Its subtests need no turn of their own. Start calls it.
//
// This stands in for go test's -parallel, under which a test's parallel
// subtests wait behind all other tests while its broker and daemon run idle.
func AwaitTurn(t testing.TB) { turns.await(t, 0) }

type queue struct {
	mutex   sync.Mutex
	free    int
	waiting []turn
	running map[string]bool // by test name
}

type turn struct {
	test    string
	servers int
	come    chan struct{}
}

func (t turn) places() int { return min(max(t.servers, 1), places) }

// await is for a test that will start some servers of its own.
func (q *queue) await(t testing.TB, servers int) {
	mine := turn{t.Name(), servers, make(chan struct{})}
	if !q.join(mine) {
		return
	}
	<-mine.come
	started := time.Now()
	t.Cleanup(func() {
		t.Logf("ran for %s after its turn came", time.Since(started).Round(time.Second))
		q.leave(mine)
	})
}

// join reports false if the test, or one that it is part of, has its turn already.
func (q *queue) join(next turn) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for test := range q.running {
		if strings.HasPrefix(next.test+"/", test+"/") {
			return false
		}
	}
	// Tests with more servers take longer, so they go first and the short ones fill the end.
	q.waiting = append(q.waiting, next)
	slices.SortStableFunc(q.waiting, func(a, b turn) int { return b.servers - a.servers })
	q.admit()
	return true
}

func (q *queue) leave(done turn) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	delete(q.running, done.test)
	q.free += done.places()
	q.admit()
}

func (q *queue) admit() {
	for len(q.waiting) > 0 && q.waiting[0].places() <= q.free {
		next := q.waiting[0]
		q.waiting = q.waiting[1:]
		q.free -= next.places()
		q.running[next.test] = true
		close(next.come)
	}
}
