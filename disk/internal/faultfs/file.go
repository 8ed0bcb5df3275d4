package faultfs

import (
	"io"
	"io/fs"
	"slices"
	"syscall"
)

type file struct {
	fs     *FS
	path   string
	node   *node
	closed bool
}

func (f *FS) newFile(path string, n *node) *file {
	f.open++
	f.mostOpen = max(f.mostOpen, f.open)
	return &file{fs: f, path: path, node: n}
}

// run passes do the injected fault, if there is one.
func (f *file) run(name string, changes bool, do func(fault error) error) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	op := Op{name, f.path, changes}
	if f.closed {
		return op.wrap(fs.ErrClosed)
	}
	return op.wrap(do(f.fs.before(op)))
}

func (f *file) ReadAt(into []byte, position int64) (count int, err error) {
	err = f.run("read", false, func(fault error) error {
		if fault == nil && position < int64(len(f.node.data)) {
			count = copy(into, f.node.data[position:])
			f.fs.totalReadBytes += int64(count)
		}
		return fault
	})
	if err == nil && count < len(into) {
		err = io.EOF
	}
	return count, err
}

func (f *file) WriteAt(data []byte, position int64) (int, error) {
	err := f.run("write", true, func(fault error) error {
		n := f.node
		if fault != nil {
			data = data[:len(data)/2]
		}
		if f.fs.CapacityBytes > 0 {
			roomBytes := max(f.fs.CapacityBytes-f.fs.root.sizeBytes(), 0) + int64(len(n.data)) - position
			if int64(len(data)) > roomBytes {
				data, fault = data[:max(roomBytes, 0)], syscall.ENOSPC
			}
		}
		if position == int64(len(n.data)) {
			n.data = append(n.data, data...)
		} else {
			n.data = resized(n.data, max(int64(len(n.data)), position+int64(len(data))))
			copy(n.data[position:], data)
		}
		return fault
	})
	return len(data), err
}

func resized(data []byte, sizeBytes int64) []byte {
	copied := make([]byte, sizeBytes)
	copy(copied, data)
	return copied
}

func (f *file) Truncate(sizeBytes int64) error {
	return f.run("truncate", true, func(fault error) error {
		if fault == nil {
			f.node.data = resized(f.node.data, sizeBytes)
		}
		return fault
	})
}

func (f *file) Sync() error {
	return f.run("sync", true, func(fault error) error {
		if fault == nil {
			f.node.synced = slices.Clip(f.node.data)
		}
		return fault
	})
}

func (f *file) Close() error {
	return f.run("close", false, func(fault error) error {
		f.closed = true
		f.fs.open--
		return fault
	})
}
