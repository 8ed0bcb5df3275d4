// Package faultfs is a filesystem in memory, for tests. It can fail any
// operation, fill up, and show what a crash at any moment would leave.
package faultfs

import (
	"cmp"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/retaind/retaind/disk/internal/vfs"
)

// Op is an operation that is about to run.
type Op struct {
	Name, Path string
	// Changes is false for one that only reads.
	Changes bool
}

// FS implements [vfs.FS]. Set its fields while it is not in use.
type FS struct {
	// Before sees each operation, one at a time, and fails it by returning an
	// error; a write that fails is half done. Of the methods it may call only Crash.
	Before func(Op) error
	// CapacityBytes, unless 0, bounds the sum of the files' sizes.
	CapacityBytes int64

	mu             sync.Mutex
	root           *node
	open, mostOpen int
	totalReadBytes int64
}

// node is a file, or a directory if it has entries.
type node struct {
	// data is appended to or replaced but never overwritten, so copies can share it.
	data, synced []byte
	modified     time.Time

	entries, syncedEntries map[string]*node
	// unsynced are the changes that lead from syncedEntries to entries.
	unsynced []rename
}

// rename is a change to a directory: a creation has no from, and a removal no to.
type rename struct {
	from, to string
	node     *node
}

func (r rename) apply(entries map[string]*node) {
	if entries[r.from] == r.node {
		delete(entries, r.from)
	}
	if r.to != "" {
		entries[r.to] = r.node
	}
}

func (n *node) change(r rename) {
	r.apply(n.entries)
	n.unsynced = append(n.unsynced, r)
}

func newDir() *node { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }

// New returns an empty filesystem.
func New() *FS { return &FS{root: newDir()} }

// Usage is what a filesystem's user has taken.
type Usage struct {
	UsedBytes, ReadBytes     int64
	OpenFiles, MostOpenFiles int
}

// Usage returns the counts so far.
func (f *FS) Usage() Usage {
	f.mu.Lock()
	defer f.mu.Unlock()
	return Usage{f.root.sizeBytes(), f.totalReadBytes, f.open, f.mostOpen}
}

func (n *node) sizeBytes() int64 {
	total := int64(len(n.data))
	for _, child := range n.entries {
		total += child.sizeBytes()
	}
	return total
}

func (f *FS) before(op Op) error {
	if f.Before == nil {
		return nil
	}
	return f.Before(op)
}

func (op Op) wrap(err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op.Name, Path: op.Path, Err: err}
}

// at runs an operation on a name; found is nil if its directory does not have it.
func (f *FS) at(op Op, mustExist bool, do func(dir *node, name string, found *node) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.before(op); err != nil {
		return op.wrap(err)
	}
	var dir *node
	found, name := f.root, ""
	for name = range strings.FieldsFuncSeq(filepath.ToSlash(op.Path), func(r rune) bool { return r == '/' }) {
		if dir = found; dir == nil {
			return op.wrap(fs.ErrNotExist)
		}
		found = dir.entries[name]
	}
	if found == nil && mustExist {
		return op.wrap(fs.ErrNotExist)
	}
	return op.wrap(do(dir, name, found))
}

// Open implements [vfs.FS].
func (f *FS) Open(path string) (opened vfs.File, err error) {
	err = f.at(Op{"open", path, false}, true, func(_ *node, _ string, found *node) error {
		opened = f.newFile(path, found)
		return nil
	})
	return opened, err
}

// Create implements [vfs.FS].
func (f *FS) Create(path string) (opened vfs.File, err error) {
	err = f.at(Op{"create", path, true}, false, func(dir *node, name string, found *node) error {
		if found == nil {
			found = new(node)
			dir.change(rename{to: name, node: found})
		}
		found.data, opened = nil, f.newFile(path, found)
		return nil
	})
	return opened, err
}

// Mkdir implements [vfs.FS].
func (f *FS) Mkdir(path string) error {
	return f.at(Op{"mkdir", path, true}, false, func(dir *node, name string, found *node) error {
		if found != nil {
			return fs.ErrExist
		}
		dir.change(rename{to: name, node: newDir()})
		return nil
	})
}

// List implements [vfs.FS].
func (f *FS) List(dir string) (entries []fs.DirEntry, err error) {
	err = f.at(Op{"list", dir, false}, true, func(_ *node, _ string, found *node) error {
		for name, child := range found.entries {
			entries = append(entries, fs.FileInfoToDirEntry(child.describe(name)))
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	return entries, err
}

// Stat implements [vfs.FS].
func (f *FS) Stat(path string) (info fs.FileInfo, err error) {
	err = f.at(Op{"stat", path, false}, true, func(_ *node, name string, found *node) error {
		info = found.describe(name)
		return nil
	})
	return info, err
}

// SetModified implements [vfs.FS]. Nothing else changes the time.
func (f *FS) SetModified(path string, at time.Time) error {
	return f.at(Op{"chtimes", path, true}, true, func(_ *node, _ string, found *node) error {
		found.modified = at
		return nil
	})
}

// Rename implements [vfs.FS], within one directory.
func (f *FS) Rename(from, to string) error {
	return f.at(Op{"rename", from, true}, true, func(dir *node, name string, found *node) error {
		if filepath.Dir(from) != filepath.Dir(to) {
			return syscall.EXDEV
		}
		dir.change(rename{name, filepath.Base(to), found})
		return nil
	})
}

// Remove implements [vfs.FS].
func (f *FS) Remove(path string) error {
	return f.at(Op{"remove", path, true}, true, func(dir *node, name string, found *node) error {
		if len(found.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		dir.change(rename{from: name, node: found})
		return nil
	})
}

// SyncDir implements [vfs.FS].
func (f *FS) SyncDir(dir string) error {
	return f.at(Op{"syncdir", dir, true}, true, func(_ *node, _ string, found *node) error {
		for _, change := range found.unsynced {
			change.apply(found.syncedEntries)
		}
		found.unsynced = nil
		return nil
	})
}

// Lock implements [vfs.FS], and keeps nobody out.
func (f *FS) Lock(dir string) (io.Closer, error) {
	return io.NopCloser(nil), f.at(Op{"lock", dir, false}, true, func(*node, string, *node) error { return nil })
}

// fileInfo has the methods that the engine calls.
type fileInfo struct {
	fs.FileInfo
	name      string
	sizeBytes int64
	modified  time.Time
	isDir     bool
}

func (n *node) describe(name string) fileInfo {
	return fileInfo{name: name, sizeBytes: int64(len(n.data)), modified: n.modified, isDir: n.entries != nil}
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.sizeBytes }
func (i fileInfo) ModTime() time.Time { return i.modified }
func (i fileInfo) IsDir() bool        { return i.isDir }
