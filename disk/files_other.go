//go:build !linux && !darwin

package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// pathDirectory knows neither inodes nor sparse files, which the offline commands can do without.
type pathDirectory string

func openRoot(path string) (directory, error) { return pathDirectory("").openDirectory(path) }

func filesystemID(path string, _ fileInfo) string {
	if absolute, err := filepath.Abs(path); err == nil && filepath.VolumeName(absolute) != "" {
		return filepath.VolumeName(absolute)
	}
	return path
}

func (d pathDirectory) join(name string) string { return filepath.Join(string(d), name) }

func (d pathDirectory) openDirectory(name string) (directory, error) {
	info, err := d.stat(name)
	if err != nil {
		return nil, err
	}
	if !info.isDir {
		return nil, &fs.PathError{Op: "open", Path: d.join(name), Err: syscall.ENOTDIR}
	}
	return pathDirectory(d.join(name)), nil
}

func (d pathDirectory) open(name string) (file, error) {
	opened, err := os.Open(d.join(name))
	if err != nil {
		return nil, err
	}
	return osFile{opened}, nil
}

func (d pathDirectory) names() ([]string, error) {
	opened, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	defer osFile{opened}.close()
	return opened.Readdirnames(-1)
}

func (d pathDirectory) stat(name string) (fileInfo, error)  { return infoOf(os.Stat(d.join(name))) }
func (d pathDirectory) lstat(name string) (fileInfo, error) { return infoOf(os.Lstat(d.join(name))) }
func (pathDirectory) close()                                {}

type osFile struct{ *os.File }

func (f osFile) stat() (fileInfo, error) { return infoOf(f.Stat()) }
func (f osFile) close()                  { _ = f.Close() }

func infoOf(info fs.FileInfo, err error) (fileInfo, error) {
	if err != nil {
		return fileInfo{}, err
	}
	return fileInfo{
		stamp:     stamp{sizeBytes: info.Size(), modifiedNs: info.ModTime().UnixNano()},
		diskBytes: info.Size(),
		isDir:     info.IsDir(),
	}, nil
}
