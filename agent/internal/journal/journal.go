// Package journal keeps state_dir: a journal of changes, losses and incidents,
// and the memory that lets a restarted agent go on where it was.
package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	journalFile = "journal.jsonl"
	lockFile    = "lock"

	// defaultMaxBytes is the size at which the journal is cut back to half.
	defaultMaxBytes = 16 << 20
)

// Journal is the daemon's hold on its state_dir. Only Recent is safe for concurrent use.
type Journal struct {
	dir      string
	lock     *flock.Flock
	maxBytes int64
	// pending waits while state_dir cannot be written.
	pending lines
	tail    tail
}

// Open creates the directory if need be, and keeps other daemons out of it.
func Open(dir string) (*Journal, error) {
	const fix = "make it writable for this user, or set state_dir"
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("state_dir: %w; %s", err, fix)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("state_dir: %w; %s", err, fix)
	} else if !locked {
		return nil, fmt.Errorf("state_dir %s is in use by another retaind: stop that one, or give this one a state_dir of its own", dir)
	}
	journal := &Journal{dir: dir, lock: lock, maxBytes: defaultMaxBytes}
	if _, err := journal.appendLines(nil); err != nil {
		return nil, errors.Join(fmt.Errorf("state_dir: %w; %s", err, fix), journal.Close())
	}
	return journal, nil
}

// Close lets another daemon use the directory.
func (j *Journal) Close() error { return j.lock.Unlock() }

// Append makes the entries durable. After an error they are tried again with the next call.
func (j *Journal) Append(entries ...Entry) error {
	added, err := encode(entries)
	j.pending = append(j.pending, added...)
	if err != nil || len(j.pending) == 0 {
		return err
	}
	sizeBytes, err := j.appendLines(j.pending.text())
	if err != nil {
		j.pending = j.pending.within(j.maxBytes / 2)
		return err
	}
	j.pending = nil
	if sizeBytes > j.maxBytes {
		return j.cutBack()
	}
	return nil
}

func (j *Journal) appendLines(text []byte) (sizeBytes int64, err error) {
	file, err := os.OpenFile(filepath.Join(j.dir, journalFile), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	// A crash or a full disk may have left half a line, which must not swallow the next.
	last := []byte{'\n'}
	if _, err := file.ReadAt(last, max(info.Size()-1, 0)); err == nil && last[0] != '\n' {
		text = append([]byte{'\n'}, text...)
	}
	if _, err := file.Write(text); err != nil {
		return 0, err
	}
	return info.Size() + int64(len(text)), file.Sync()
}

// cutBack writes each loss once and a group's together, and then drops what does not fit.
func (j *Journal) cutBack() error {
	entries, err := Read(j.dir)
	if err != nil {
		return err
	}
	all, err := encode(entries)
	if err != nil {
		return err
	}
	defer j.tail.forget()
	return ReplaceFile(filepath.Join(j.dir, journalFile), func(out io.Writer) error {
		_, err := out.Write(all.within(j.maxBytes / 2).text())
		return err
	})
}

// Read returns the entries in the order of the file, with each loss once, at its full
// extent. It needs no lock, and passes over a line that a crash cut short.
func Read(dir string) ([]Entry, error) {
	entries, _, err := read(dir)
	return entries, err
}

func read(dir string) (entries []Entry, damagedLines int, err error) {
	path := filepath.Join(dir, journalFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return nil, 0, err
	}
	var all collection
	for text := range bytes.Lines(text) {
		decoded, err := decode(path, text)
		if err != nil {
			return nil, 0, err
		}
		if len(decoded) == 0 {
			damagedLines++
		}
		all.add(decoded...)
	}
	return all.list(), damagedLines, nil
}

// ReplaceFile leaves either the old content or the new, whenever the power goes.
func ReplaceFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
