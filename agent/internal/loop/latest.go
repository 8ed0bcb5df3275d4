package loop

import "sync"

// latest has the last result, for questions from other goroutines.
type latest struct {
	mutex  sync.Mutex
	result Result
}

// replace lets go of the old result before the next is made, as the two together would be the daemon's peak of memory.
// A question waits meanwhile, so next must wait for nothing.
func (l *latest) replace(next func() Result) Result {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.result = Result{}
	l.result = next()
	return l.result
}

// Latest returns the last look with its evaluation, or the zero value before the first. It may be called at any time.
// Its report lacks the agent's health, and may be about to be published.
func (l *Loop) Latest() Result {
	l.latest.mutex.Lock()
	defer l.latest.mutex.Unlock()
	return l.latest.result
}
