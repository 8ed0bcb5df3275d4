package vfs

import (
	"io/fs"
	"sync"
)

// Cache keeps recently used files open, up to a limit. Only files that are in
// use at one moment can take it beyond that.
type Cache struct {
	fs    FS
	limit int

	mu   sync.Mutex
	open int
	// idle heads a ring of the open files that nobody uses, most recent first.
	idle Handle
}

// NewCache returns a cache that keeps up to limit files open.
func NewCache(fsys FS, limit int) *Cache {
	cache := &Cache{fs: fsys, limit: limit}
	cache.idle.next, cache.idle.previous = &cache.idle, &cache.idle
	return cache
}

// Handle stands for one file, open or not, whatever it is renamed to.
type Handle struct {
	cache          *Cache
	path           string
	file           File
	users          int
	retired        bool
	next, previous *Handle
}

// Handle returns a handle for the file that is now at path. It opens nothing.
func (c *Cache) Handle(path string) *Handle { return &Handle{cache: c, path: path} }

// Acquire returns the open file, which stays open and keeps its bytes until Release.
func (h *Handle) Acquire() (File, error) {
	c := h.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case h.retired:
		return nil, &fs.PathError{Op: "open", Path: h.path, Err: fs.ErrNotExist}
	case h.file == nil:
		c.trim(c.limit - 1)
		file, err := c.fs.Open(h.path)
		if err != nil {
			return nil, err
		}
		h.file = file
		c.open++
	case h.users == 0:
		h.unlink()
	}
	h.users++
	return h.file, nil
}

// Release ends one Acquire.
func (h *Handle) Release() {
	c := h.cache
	c.mu.Lock()
	var last File
	if h.users--; h.users == 0 && h.retired {
		last = h.detach()
	} else if h.users == 0 {
		h.previous, h.next = &c.idle, c.idle.next
		h.previous.next, h.next.previous = h, h
		c.trim(c.limit)
	}
	c.mu.Unlock()
	// The last close of an unlinked file frees its blocks, which takes too long for the lock.
	if last != nil {
		last.Close()
	}
}

// Use calls use with the open file.
func (h *Handle) Use(use func(File) error) error {
	file, err := h.Acquire()
	if err != nil {
		return err
	}
	defer h.Release()
	return use(file)
}

// Path returns where the file is now.
func (h *Handle) Path() string {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	return h.path
}

// Rename moves the file. The caller keeps Acquire from running meanwhile.
func (h *Handle) Rename(to string) error {
	if err := h.cache.fs.Rename(h.Path(), to); err != nil {
		return err
	}
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	h.path = to
	return nil
}

// Retire makes Acquire fail from now on, and closes the file after its last user.
func (h *Handle) Retire() {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	h.retired = true
	if h.file != nil && h.users == 0 {
		h.unlink()
		h.detach().Close()
	}
}

func (c *Cache) trim(keep int) {
	for c.open > keep && c.idle.previous != &c.idle {
		oldest := c.idle.previous
		oldest.unlink()
		oldest.detach().Close() // a failed write-back shows at the next Sync
	}
}

func (h *Handle) unlink() {
	h.previous.next, h.next.previous = h.next, h.previous
	h.next, h.previous = nil, nil
}

func (h *Handle) detach() File {
	file := h.file
	h.file = nil
	h.cache.open--
	return file
}
