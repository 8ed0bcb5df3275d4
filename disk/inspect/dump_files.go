package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/retaind/retaind/disk/segment"
)

const raftSnapshotExt = ".checkpoint"

// dumpedFile is a file to print.
type dumpedFile struct {
	path string
	// ext says what it holds, and suffix is a broker's mark after that, such as .deleted.
	ext, suffix string
	// listed is set if it was found in a directory, and not named.
	listed bool
}

func newDumpedFile(path string, listed bool) dumpedFile {
	file := dumpedFile{path: path, ext: filepath.Ext(path), listed: listed}
	switch file.ext {
	case segment.DeletedSuffix, segment.CleanedSuffix, segment.SwapSuffix, ".part":
		file.ext, file.suffix = filepath.Ext(strings.TrimSuffix(path, file.ext)), file.ext
	}
	return file
}

func (f dumpedFile) stem() string {
	stem, _, _ := strings.Cut(filepath.Base(f.path), ".")
	return stem
}

func (f dumpedFile) baseOffset() (int64, bool) {
	offset, err := strconv.ParseInt(f.stem(), 10, 64)
	return offset, err == nil
}

// openSibling opens another file of the same segment. A broker renames them one at a time.
func (f dumpedFile) openSibling(ext string) (sizedFile, error) {
	path := filepath.Join(filepath.Dir(f.path), f.stem()+ext)
	file, err := openSized(path + f.suffix)
	if errors.Is(err, fs.ErrNotExist) && f.suffix != "" {
		return openSized(path)
	}
	return file, err
}

// sizedFile is read up to the size that it had when it was opened.
type sizedFile struct {
	*os.File
	sizeBytes int64
}

func openSized(path string) (sizedFile, error) {
	// Opening a pipe would block.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return sizedFile{}, errors.New("it is not a regular file; copy its bytes to one")
	}
	file, err := os.Open(path)
	if err != nil {
		return sizedFile{}, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return sizedFile{}, err
	}
	return sizedFile{file, info.Size()}, nil
}

func (f sizedFile) hasGrown() bool {
	info, err := f.Stat()
	return err == nil && info.Size() > f.sizeBytes
}

func (f sizedFile) index(baseOffset int64) segment.Index {
	return segment.Index{File: f, SizeBytes: f.sizeBytes, BaseOffset: baseOffset}
}

func (d *dumper) files(paths []string) iter.Seq2[dumpedFile, error] {
	return func(yield func(dumpedFile, error) bool) {
		for _, path := range paths {
			// Java tidies a path only this far.
			for strings.Contains(path, "//") {
				path = strings.ReplaceAll(path, "//", "/")
			}
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				if !d.listDirectory(path, yield) {
					return
				}
			} else if !yield(newDumpedFile(path, false), nil) {
				return
			}
		}
	}
}

// listDirectory yields the logs in use below dir, or the indexes if a flag asks to check those.
func (d *dumper) listDirectory(dir string, yield func(dumpedFile, error) bool) (more bool) {
	wantIndexes := d.IndexSanityCheck || d.VerifyIndexOnly
	var found, marked int
	more = true
	// The separator makes the walk follow a link that was named.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if entry != nil && entry.Name() == "lost+found" && entry.IsDir() {
			return fs.SkipDir // only root may read it
		}
		if err != nil {
			more = errors.Is(err, fs.ErrNotExist) || yield(dumpedFile{}, err)
		} else if name, ok := segment.ParseName(entry.Name()); ok && !entry.IsDir() {
			isIndex := name.Ext == segment.OffsetIndexExt || name.Ext == segment.TimeIndexExt
			switch {
			case wantIndexes && !isIndex || !wantIndexes && name.Ext != segment.LogExt:
			case name.Suffix != "":
				marked++
			default:
				found++
				more = yield(newDumpedFile(path, true), nil)
			}
		}
		if !more {
			return fs.SkipAll
		}
		return nil
	})
	if more && marked > 0 {
		d.notes.warn(dir, fmt.Sprintf("files that the broker has marked, as with .deleted, are left out (%d); name them to print them", marked))
	}
	if more && found+marked == 0 {
		return yield(dumpedFile{}, fmt.Errorf("%s: no segment files are in it; name a log dir, a partition's directory or a file", dir))
	}
	return more
}

func (d *dumper) dumpFile(file dumpedFile) error {
	var dump func(dumpedFile, sizedFile) error
	switch file.ext {
	case segment.LogExt, raftSnapshotExt:
		dump = d.dumpLog
	case segment.OffsetIndexExt:
		dump = d.dumpOffsetIndex
	case segment.TimeIndexExt:
		dump = d.dumpTimeIndex
	case segment.TxnIndexExt:
		dump = d.dumpTxnIndex
	case segment.SnapshotExt:
		dump = d.dumpProducers
	}
	if file.ext != segment.LogExt || !d.hidesEmpty(file) {
		d.heading("Dumping " + file.path)
	}
	if dump == nil {
		d.notes.say("Ignoring unknown file " + file.path)
		return nil
	}
	opened, err := openSized(file.path)
	if errors.Is(err, fs.ErrNotExist) && file.listed {
		d.notes.warn(file.path, "it was deleted before its turn came")
		return nil
	}
	if err == nil {
		defer opened.Close()
		err = dump(file, opened)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && pathError.Path == file.path {
		err = pathError.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.path, err)
	}
	return nil
}

// heading prints a line that JSON has no place for.
func (d *dumper) heading(text string) {
	if !d.JSON {
		d.out.line(text)
	}
}
