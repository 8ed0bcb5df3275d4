package engine

import (
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/retaind/retaind/disk/internal/vfs"
)

const (
	reserveFile         = "retaind.reserve"
	defaultReserveBytes = 1 << 20
)

// reserve is a file that gives way on a full disk to the small writes by which
// space is freed: a lowered retention, a new log start, a roll before a deletion.
// Appends wait until it is back, or they would take that space for themselves.
type reserve struct {
	fs        vfs.FS
	path      string
	sizeBytes int64

	mu    sync.Mutex
	spent atomic.Bool
}

// lend runs write, and once more with the reserve's space if the disk is full.
func (r *reserve) lend(write func() error) error {
	err := write()
	if !vfs.IsFull(err) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spent.Store(true)
	if removeErr := vfs.IgnoreMissing(r.fs.Remove(r.path)); removeErr != nil {
		return explainFull(errors.Join(err, removeErr))
	}
	return explainFull(write())
}

// restore puts a spent reserve back.
func (r *reserve) restore() error {
	if !r.spent.Load() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.spent.Load() {
		return nil
	}
	if info, err := r.fs.Stat(r.path); err != nil || info.Size() != r.sizeBytes {
		filler := make([]byte, r.sizeBytes)
		_, _ = rand.Read(filler) // zeros take no space where the filesystem compresses
		if err := vfs.WriteFile(r.fs, r.path, filler); err != nil {
			return explainFull(err)
		}
	}
	r.spent.Store(false)
	return nil
}

// replace durably writes a small file, also on a full disk.
func (s *Store) replace(path string, data []byte) error {
	return s.reserve.lend(func() error { return vfs.Replace(s.fs, path, data) })
}
