//go:build !linux && !darwin

package dirlock

import (
	"errors"
	"fmt"
	"io"
	"runtime"
)

// Acquire fails: this system has no lock that a broker would see.
func Acquire(string) (io.Closer, error) {
	return nil, fmt.Errorf("locking a log directory on %s: %w; use Linux or macOS", runtime.GOOS, errors.ErrUnsupported)
}
