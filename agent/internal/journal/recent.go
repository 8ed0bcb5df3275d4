package journal

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// recentPerWorth is counted for each worth, so that a flood of incidents or losses hides no change.
const recentPerWorth = 300

// tail follows the journal's file, and keeps its latest entries.
type tail struct {
	mutex sync.Mutex
	// file is nil before the first read, and readBytes is the end of its last whole line.
	file      fs.FileInfo
	readBytes int64
	// entries are in the order of the file.
	entries []Entry
}

// Recent returns the latest entries, oldest first, with each loss once. After
// its first call it reads only what has been appended.
func (j *Journal) Recent() ([]Entry, error) {
	t := &j.tail
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err := t.catchUp(filepath.Join(j.dir, journalFile)); err != nil {
		return nil, err
	}
	return Merge(t.entries, nil), nil
}

// forget is for a file that has been replaced, since a later one may get its inode.
func (t *tail) forget() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.file = nil
}

func (t *tail) catchUp(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if t.file == nil || !os.SameFile(t.file, info) || info.Size() < t.readBytes {
		t.file, t.readBytes, t.entries = info, 0, nil
	}
	defer t.trim()
	lines := bufio.NewReader(io.NewSectionReader(file, t.readBytes, info.Size()-t.readBytes))
	for {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // the rest of a half-written line comes next time
		}
		if err != nil {
			return err
		}
		entries, err := decode(path, text)
		if err != nil {
			return err
		}
		t.readBytes += int64(len(text))
		t.entries = append(t.entries, entries...)
		if len(t.entries) > 2*worths*recentPerWorth {
			t.trim()
		}
	}
}

func (t *tail) trim() {
	var counts [worths]int
	var later LossSet
	slices.Reverse(t.entries)
	t.entries = slices.DeleteFunc(t.entries, func(entry Entry) bool {
		if entry.Loss != nil && !later.Add(*entry.Loss) {
			return true
		}
		counts[worthOf(entry)]++
		return counts[worthOf(entry)] > recentPerWorth
	})
	slices.Reverse(t.entries)
}
