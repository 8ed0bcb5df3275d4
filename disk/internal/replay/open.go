package replay

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// ErrNotRegular matches the error for a pipe, a device or a directory.
var ErrNotRegular = errors.New("it is not a regular file")

// Opened is a file to be read up to the size that it had when it was opened.
type Opened struct {
	*os.File
	Info      fs.FileInfo
	SizeBytes int64
}

// Open opens a regular file for reading.
func Open(path string) (Opened, error) {
	// Without O_NONBLOCK a named pipe would hang here.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Opened{}, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	if err != nil {
		file.Close()
		return Opened{}, err
	}
	return Opened{file, info, info.Size()}, nil
}

// Index reads the file as an index of the segment at baseOffset.
func (f Opened) Index(baseOffset int64) segment.Index {
	return segment.Index{File: f.File, SizeBytes: f.SizeBytes, BaseOffset: baseOffset}
}

// Headers reads the file as a log.
func (f Opened) Headers() *segment.HeaderReader { return segment.NewHeaderReader(f.File, f.SizeBytes) }

// Checkpoint reads a file that holds an offset per partition.
func Checkpoint(path string) (map[model.TopicPartition]int64, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.SizeBytes > maxEntryBytes {
		return nil, errors.New("it is too large for a checkpoint")
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	return segment.ParseCheckpoint(data)
}
