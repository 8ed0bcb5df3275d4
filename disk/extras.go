package disk

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/retaind/retaind/policy/model"
)

// A foreign directory can hold anything, and must not hold up the scan.
const (
	maxExtraFiles = 200_000
	maxExtraDepth = 16
)

var errTooLarge = errors.New("it has too many files or levels to count")

// usage is the disk space of a directory that is not a replica.
type usage struct {
	lease     lease
	diskBytes int64
	err       error
}

func (d *logDir) readExtras(root directory, into *model.LogDir) {
	for _, next := range d.entries {
		if next.extra == "" {
			continue
		}
		now := d.now()
		info, err := root.stat(next.name)
		if err != nil || !info.isDir {
			continue
		}
		// The KRaft log grows without a change to its directory.
		if next.usage == nil || next.extra == model.ExtraMetadata || !next.usage.lease.use(info.stamp) {
			next.usage = measure(root, next.name, info, now)
		}
		if isGone(next.usage.err) {
			continue
		}
		into.Extras = append(into.Extras, model.Extra{Name: next.name, Kind: next.extra, Bytes: next.usage.diskBytes})
		// lost+found is for root alone, and no reason to ask for more rights.
		if next.usage.err != nil && next.name != "lost+found" {
			into.Warnings = append(into.Warnings, fmt.Sprintf("%s may use more space than shown: %s",
				filepath.Join(d.path, next.name), describe(next.usage.err)))
		}
	}
}

func measure(root directory, name string, info fileInfo, now time.Time) *usage {
	tree := treeSize{device: info.device}
	err := tree.add(root, name, 0)
	return &usage{lease: newLease(info.stamp, now), diskBytes: tree.diskBytes, err: err}
}

// treeSize adds up files as du -x does: it follows no link and stays on one filesystem.
type treeSize struct {
	device    uint64
	files     int
	diskBytes int64
}

// add counts all that it can, and returns the first obstacle.
func (t *treeSize) add(parent directory, name string, depth int) error {
	if depth > maxExtraDepth {
		return errTooLarge
	}
	dir, err := parent.openDirectory(name)
	if err != nil {
		return err
	}
	defer dir.close()
	names, obstacle := dir.names()
	for _, child := range names {
		if t.files++; t.files > maxExtraFiles {
			return errTooLarge
		}
		info, err := dir.lstat(child)
		if err == nil && !info.isDir {
			t.diskBytes += info.diskBytes
		} else if err == nil && info.device == t.device {
			err = t.add(dir, child, depth+1)
		}
		if !isGone(err) {
			obstacle = cmp.Or(obstacle, err)
		}
	}
	return obstacle
}
