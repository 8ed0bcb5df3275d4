package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/internal/vfs"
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
func (f dumpedFile) openSibling(ext string) (replay.Opened, error) {
	path := filepath.Join(filepath.Dir(f.path), f.stem()+ext)
	file, err := replay.Open(path + f.suffix)
	if errors.Is(err, fs.ErrNotExist) && f.suffix != "" {
		return replay.Open(path)
	}
	return file, err
}

func hasGrown(f replay.Opened) bool {
	info, err := f.Stat()
	return err == nil && info.Size() > f.SizeBytes
}

// dumpPath prints a file, or those of a directory.
func (d *dumper) dumpPath(path string) {
	// Java tidies a path only this far.
	for strings.Contains(path, "//") {
		path = strings.ReplaceAll(path, "//", "/")
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		d.dumpDirectory(path)
	} else {
		d.keep(d.dumpFile(newDumpedFile(path, false)))
	}
}

// dumpDirectory prints the logs in use below dir, or the indexes if a flag asks to check those.
func (d *dumper) dumpDirectory(dir string) {
	wanted := []string{segment.LogExt}
	if d.IndexSanityCheck || d.VerifyIndexOnly {
		wanted = []string{segment.OffsetIndexExt, segment.TimeIndexExt}
	}
	var found, marked int
	// The separator makes the walk follow a link that was named.
	stopped := filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch name, _ := segment.ParseName(filepath.Base(path)); {
		case entry != nil && entry.Name() == "lost+found" && entry.IsDir():
			return fs.SkipDir // only root may read it
		case err != nil:
			d.keep(vfs.IgnoreMissing(err))
		case entry.IsDir() || !slices.Contains(wanted, name.Ext):
		case name.Suffix != "":
			marked++
		default:
			found++
			d.keep(d.dumpFile(newDumpedFile(path, true)))
		}
		return d.stopped()
	})
	if stopped == nil && marked > 0 {
		d.notes.warn(dir, fmt.Sprintf("files that the broker has marked, as with .deleted, are left out (%d); name them to print them", marked))
	}
	if found+marked == 0 {
		d.keep(fmt.Errorf("%s: no segment files are in it; name a log dir, a partition's directory or a file", dir))
	}
}

func (d *dumper) dumpFile(file dumpedFile) error {
	var dump func(dumpedFile, replay.Opened) error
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
	opened, err := replay.Open(file.path)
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
	if opened.File == nil && errors.Is(err, replay.ErrNotRegular) {
		return fmt.Errorf("%s: %w; copy its bytes to one", file.path, err)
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
