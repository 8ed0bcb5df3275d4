// Package vfs is the seam between the engine and the filesystem, so that tests
// can fail any operation and lose whatever was not synced.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/retaind/retaind/disk/internal/dirlock"
)

// TempSuffix marks a file that [Replace] has not finished.
const TempSuffix = ".tmp"

// FS is a filesystem. A name is durable only after SyncDir on its directory,
// and a file's bytes only after its Sync.
type FS interface {
	// Open opens a file for reading and writing.
	Open(path string) (File, error)
	// Create makes a file, or empties the one that is there.
	Create(path string) (File, error)
	Mkdir(path string) error
	// List returns the entries by name.
	List(dir string) ([]fs.DirEntry, error)
	Stat(path string) (fs.FileInfo, error)
	SetModified(path string, at time.Time) error
	Rename(from, to string) error
	// Remove removes a file or an empty directory.
	Remove(path string) error
	SyncDir(dir string) error
	Lock(dir string) (io.Closer, error)
}

// File is an open file. On the real filesystem it is an [*os.File].
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(sizeBytes int64) error
	Sync() error
}

// IsFull reports whether err comes from a full disk or a spent quota.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// ReadFile returns a file's bytes.
func ReadFile(fsys FS, path string) ([]byte, error) {
	info, err := fsys.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil, err
	}
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, info.Size())
	_, err = file.ReadAt(data, 0)
	return data, err
}

// WriteFile writes and syncs a file, but not its name. If it fails it removes the file.
func WriteFile(fsys FS, path string, data []byte) error {
	file, err := fsys.Create(path)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(data, 0); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = fsys.Remove(path) // only to give the space back
	}
	return err
}

// Replace writes a file durably. A crash or an error leaves the old bytes or the new.
func Replace(fsys FS, path string, data []byte) error {
	if err := WriteFile(fsys, path+TempSuffix, data); err != nil {
		return err
	}
	if err := fsys.Rename(path+TempSuffix, path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// IgnoreMissing returns nil for the error of a file that is not there.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// OS returns the real filesystem.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Open(path string) (File, error)   { return openFile(path, 0) }
func (osFS) Create(path string) (File, error) { return openFile(path, os.O_CREATE|os.O_TRUNC) }

func openFile(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flags, 0o644)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (osFS) List(dir string) ([]fs.DirEntry, error)      { return os.ReadDir(dir) }
func (osFS) Stat(path string) (fs.FileInfo, error)       { return os.Stat(path) }
func (osFS) Mkdir(path string) error                     { return os.Mkdir(path, 0o755) }
func (osFS) SetModified(path string, at time.Time) error { return os.Chtimes(path, time.Time{}, at) }
func (osFS) Rename(from, to string) error                { return os.Rename(from, to) }
func (osFS) Remove(path string) error                    { return os.Remove(path) }
func (osFS) Lock(dir string) (io.Closer, error)          { return dirlock.Acquire(dir) }

func (osFS) SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
