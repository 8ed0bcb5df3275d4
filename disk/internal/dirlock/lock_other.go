//go:build !linux && !darwin

package dirlock

import (
	"errors"
	"fmt"
	"io"
	"runtime"
)

var errNoLock = fmt.Errorf("locking a log directory on %s: %w; use Linux or macOS", runtime.GOOS, errors.ErrUnsupported)

// Acquire fails: this system has no lock that a broker would see.
func Acquire(string) (io.Closer, error) { return nil, errNoLock }

// Held fails for the same reason.
func Held(string) (bool, error) { return false, errNoLock }
