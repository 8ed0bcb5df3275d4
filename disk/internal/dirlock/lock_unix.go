//go:build linux || darwin

package dirlock

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Acquire locks dir until the result is closed or the process ends. It does not
// wait. The file stays afterwards: removing it would let two holders lock two files.
func Acquire(dir string) (io.Closer, error) {
	path := filepath.Join(dir, FileName)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), setLock, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		file.Close()
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			return nil, ErrHeld
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}

// Held reports whether anyone holds dir's lock. It takes none and creates
// nothing, so it cannot get in the way of a broker that is starting.
func Held(dir string) (bool, error) {
	path := filepath.Join(dir, FileName)
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return false, &fs.PathError{Op: "test the lock", Path: path, Err: err}
	}
	return lock.Type != unix.F_UNLCK, nil
}
