// Package dirlock takes a log directory's .lock file as a Kafka broker does.
//
// Java's lock is a POSIX record lock, which flock does not see.
package dirlock

import "errors"

// FileName is the lock file in a log directory.
const FileName = ".lock"

// ErrHeld matches the error for a directory that is in use.
var ErrHeld = errors.New("its .lock is held by a running Kafka broker or retaind")

// Holding is a directory whose lock some process holds.
type Holding struct {
	// Dir is the path as that process knows it, and Reach one that works here, also into a container.
	Dir, Reach string
}
