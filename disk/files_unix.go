//go:build linux || darwin

package disk

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// handle is a bare descriptor of a directory or a file. Beside os.File it
// saves a path lookup and several system calls for each segment.
type handle struct {
	fd int
	// parent and name are joined only for an error.
	parent, name string
	// atimeFlag is dropped below a directory that refused it.
	atimeFlag int
}

var listingBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func openRoot(path string) (directory, error) {
	return (&handle{fd: unix.AT_FDCWD, atimeFlag: noAtime}).openDirectory(path)
}

func filesystemID(_ string, info fileInfo) string {
	return strconv.Itoa(int(unix.Major(info.device))) + ":" + strconv.Itoa(int(unix.Minor(info.device)))
}

func (h *handle) openDirectory(name string) (directory, error) {
	opened, err := h.openAt(name, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (h *handle) open(name string) (file, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for its writer.
	opened, err := h.openAt(name, unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return fileHandle{opened}, nil
}

func (h *handle) openAt(name string, flags int) (*handle, error) {
	opened := &handle{parent: h.path(), name: name, atimeFlag: h.atimeFlag}
	open := func() (err error) {
		opened.fd, err = unix.Openat(h.fd, name, unix.O_RDONLY|unix.O_CLOEXEC|flags|opened.atimeFlag, 0)
		return err
	}
	err := uninterrupted(open)
	// Only a file's owner may leave its access time alone.
	if errors.Is(err, unix.EPERM) && opened.atimeFlag != 0 {
		opened.atimeFlag = 0
		err = uninterrupted(open)
	}
	if err != nil {
		return nil, opened.failure("open", "", err)
	}
	if flags&unix.O_DIRECTORY != 0 {
		opened.parent, opened.name = "", opened.path()
	}
	return opened, nil
}

func (h *handle) names() ([]string, error) {
	if _, err := unix.Seek(h.fd, 0, io.SeekStart); err != nil {
		return nil, h.failure("list", "", err)
	}
	buffer, _ := listingBuffers.Get().(*[32 << 10]byte)
	defer listingBuffers.Put(buffer)
	var names []string
	for {
		var count int
		err := uninterrupted(func() (err error) {
			count, err = unix.ReadDirent(h.fd, buffer[:])
			return err
		})
		if err != nil {
			return nil, h.failure("list", "", err)
		}
		if count <= 0 {
			return names, nil
		}
		const leastEntryBytes = 48 // that of a segment's file
		names = slices.Grow(names, count/leastEntryBytes+1)
		_, _, names = unix.ParseDirent(buffer[:count], -1, names)
	}
}

func (h *handle) stat(name string) (fileInfo, error) { return h.statAt(name, 0) }

func (h *handle) lstat(name string) (fileInfo, error) {
	return h.statAt(name, unix.AT_SYMLINK_NOFOLLOW)
}

func (h *handle) statAt(name string, flags int) (fileInfo, error) {
	var raw unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstatat(h.fd, name, &raw, flags) }); err != nil {
		return fileInfo{}, h.failure("stat", name, err)
	}
	return infoOf(&raw), nil
}

// close has nothing to report: no write can have been lost.
func (h *handle) close() { _ = unix.Close(h.fd) }

func (h *handle) path() string {
	if h.parent == "" {
		return h.name
	}
	return filepath.Join(h.parent, h.name)
}

func (h *handle) failure(op, name string, err error) error {
	return &fs.PathError{Op: op, Path: filepath.Join(h.path(), name), Err: err}
}

type fileHandle struct{ *handle }

func (f fileHandle) stat() (fileInfo, error) {
	var raw unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstat(f.fd, &raw) }); err != nil {
		return fileInfo{}, f.failure("stat", "", err)
	}
	return infoOf(&raw), nil
}

func (f fileHandle) ReadAt(buffer []byte, position int64) (int, error) {
	filled := 0
	for filled < len(buffer) {
		count, err := unix.Pread(f.fd, buffer[filled:], position+int64(filled))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return filled, f.failure("read", "", err)
		case count == 0:
			return filled, io.EOF
		default:
			filled += count
		}
	}
	return filled, nil
}

func infoOf(raw *unix.Stat_t) fileInfo {
	return fileInfo{
		stamp:     stamp{inode: raw.Ino, sizeBytes: raw.Size, modifiedNs: raw.Mtim.Nano()},
		diskBytes: raw.Blocks * 512,
		device:    uint64(raw.Dev), //nolint:unconvert // It is an int32 on macOS.
		isDir:     raw.Mode&unix.S_IFMT == unix.S_IFDIR,
	}
}

// uninterrupted repeats a call that a signal cut short, as happens on network filesystems.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
