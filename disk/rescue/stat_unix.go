//go:build linux || darwin

package rescue

import (
	"io/fs"
	"os"
	"syscall"
)

const statBlockBytes = 512

type owner struct{ uid, gid int }

func ownerOf(info fs.FileInfo) owner {
	stat := info.Sys().(*syscall.Stat_t)
	return owner{int(stat.Uid), int(stat.Gid)}
}

// give hands over a file that root has made. No other user can, or needs to.
func (o owner) give(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Lstat(path)
	if err != nil || ownerOf(info).uid != 0 || ownerOf(info) == o {
		return err
	}
	return os.Lchown(path, o.uid, o.gid)
}

// gainOf is the space that unlinking a file gives back: none while it has another name.
func gainOf(info fs.FileInfo) int64 {
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Nlink > 1 {
		return 0
	}
	return stat.Blocks * statBlockBytes
}

func deviceOf(path string) (uint64, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return uint64(stat.Dev), nil //nolint:unconvert // it is an int32 on macOS
}

// freeBytes leaves out the blocks reserved for root, which the broker cannot use.
func freeBytes(dir string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, err
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // it is a uint32 on macOS
}
