package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"
)

// directory is all the access that the scanner has to files, so it cannot
// write. Names are relative to it.
type directory interface {
	names() ([]string, error)
	// stat follows symbolic links, as the broker does; lstat does not.
	stat(name string) (fileInfo, error)
	lstat(name string) (fileInfo, error)
	open(name string) (file, error)
	openDirectory(name string) (directory, error)
	close()
}

type file interface {
	io.ReaderAt
	stat() (fileInfo, error)
	close()
}

type fileInfo struct {
	stamp
	// diskBytes is less than sizeBytes for a sparse file, such as an active index.
	diskBytes int64
	device    uint64
	isDir     bool
}

// stamp differs after a change to a file, provided that it had settled before.
type stamp struct {
	inode      uint64
	sizeBytes  int64
	modifiedNs int64
}

// settleTime exceeds the coarsest step in which a filesystem records times.
const settleTime = 3 * time.Second

// settled reports whether a change after now must alter the stamp. A second
// change within one step of the filesystem's clock leaves the time as it was.
func (s stamp) settled(now time.Time) bool {
	modified := time.Unix(0, s.modifiedNs)
	// A time ahead of now is a fresh one if the scan has stalled since, so only the clock itself can call it the future.
	return now.Sub(modified) > settleTime || time.Until(modified) > settleTime
}

func (s stamp) foldedInode() uint32 { return uint32(s.inode ^ s.inode>>32) }

func (s stamp) modifiedMs() int64 { return s.modifiedNs / int64(time.Millisecond) }

// openWithInfo opens a file and describes that very file, whatever is renamed meanwhile.
func openWithInfo(dir directory, name string) (file, fileInfo, error) {
	opened, err := dir.open(name)
	if err != nil {
		return nil, fileInfo{}, err
	}
	info, err := opened.stat()
	if err != nil {
		opened.close()
		return nil, fileInfo{}, err
	}
	return opened, info, nil
}

func readFile(dir directory, name string, maxBytes int64) ([]byte, error) {
	opened, info, err := openWithInfo(dir, name)
	if err != nil {
		return nil, err
	}
	defer opened.close()
	if info.sizeBytes > maxBytes {
		return nil, fmt.Errorf("larger than the limit of %d bytes", maxBytes)
	}
	data := make([]byte, info.sizeBytes)
	count, err := opened.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:count], nil
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) }
