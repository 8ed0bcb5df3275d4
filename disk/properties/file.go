// Package properties reads Java properties files as a Kafka broker does, and
// finds in them what a sidecar needs: log directories, ids and listeners.
package properties

import (
	"fmt"
	"io"
	"os"
	"slices"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 << 20

// Entry is one key and its value, unescaped. As in Java, the value keeps its
// trailing spaces.
type Entry struct {
	Key, Value string
	// Line is where the entry starts, counted from 1.
	Line int
}

// File is a parsed properties file. The zero value is an empty one.
type File struct {
	entries []Entry
}

// ReadPast reads at most one byte more than limitBytes, which shows a file to be too large.
func ReadPast(path string, limitBytes int64) ([]byte, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(io.LimitReader(source, limitBytes+1))
}

// Load parses the file at path. A missing file matches [io/fs.ErrNotExist].
func Load(path string) (File, error) {
	data, err := ReadPast(path, MaxBytes)
	if err != nil {
		return File{}, err
	}
	file, err := Parse(data)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Get returns the last entry for key, which is the one that Java keeps.
func (f File) Get(key string) (Entry, bool) {
	for _, entry := range slices.Backward(f.entries) {
		if entry.Key == key {
			return entry, true
		}
	}
	return Entry{}, false
}

// Entries returns all entries in the file's order, repeated keys included.
func (f File) Entries() []Entry { return slices.Clone(f.entries) }
