package rescue

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/policy/units"
)

const (
	partSuffix     = ".part"
	copyChunkBytes = 64 << 20
)

func checkDestination(destination string, broker *broker, steps []step, sys system) error {
	if info, err := os.Stat(destination); err != nil || !info.IsDir() {
		return fmt.Errorf("--move-to: %s is not a directory: create it first, on another filesystem", destination)
	}
	resolved, err := filepath.Abs(destination)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return err
	}
	for dir, child := resolved, ""; dir != child; dir, child = filepath.Dir(dir), dir {
		_, metaErr := os.Stat(filepath.Join(dir, metaFile))
		for _, logDir := range broker.dirs() {
			if metaErr == nil || isSameDir(dir, logDir) {
				return fmt.Errorf("--move-to: %s is in the log dir %s, where Kafka would load the copies or refuse to start: choose a place outside it", destination, dir)
			}
		}
	}
	from, fromErr := sys.device(broker.dir)
	to, toErr := sys.device(destination)
	free, freeErr := sys.freeBytes(destination)
	if err := errors.Join(fromErr, toErr, freeErr); err != nil {
		return fmt.Errorf("--move-to: %w", err)
	}
	if from == to {
		return fmt.Errorf("--move-to: %s is on the same filesystem as %s, so moving frees nothing: choose another disk", destination, broker.dir)
	}
	var neededBytes int64
	for _, next := range steps {
		for _, file := range next.files {
			if _, err := os.Stat(filepath.Join(destination, next.dir, file.name)); next.isKept() && err != nil {
				neededBytes += file.sizeBytes
			}
		}
	}
	if neededBytes > free {
		return fmt.Errorf("--move-to: %s has %s free, and the plan moves %s: make room, or ask for less with --free", destination, units.FormatBytes(free), units.FormatBytes(neededBytes))
	}
	return nil
}

// keep returns once a step's files are durable at the destination.
func (a *applier) keep(ctx context.Context, next step) error {
	dir := filepath.Join(a.request.MoveTo, next.dir)
	if err := a.sys.change("mkdir", dir, func(string) error { return os.Mkdir(dir, 0o750) }); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a plain directory: give --move-to an empty one", dir)
	}
	if err := a.sys.change("chown", dir, a.lock.broker.owner.give); err != nil {
		return err
	}
	for _, file := range next.files {
		if err := a.copyFile(ctx, filepath.Join(a.request.LogDir, next.dir, file.name), filepath.Join(dir, file.name)); err != nil {
			return err
		}
	}
	if err := a.sync(dir); err != nil {
		return err
	}
	return a.sync(a.request.MoveTo)
}

// copyFile never overwrites: a file that is there is from an earlier run, or is somebody else's only copy.
func (a *applier) copyFile(ctx context.Context, from, to string) error {
	if info, err := os.Lstat(to); err == nil {
		return a.adoptCopy(from, to, info)
	}
	part := to + partSuffix
	err := a.sys.change("copy", part, func(string) error { return writeCopy(ctx, from, part) })
	if err == nil {
		err = a.sys.change("chown", part, a.lock.broker.owner.give)
	}
	if err == nil {
		err = a.sys.change("rename", part, func(string) error { return os.Rename(part, to) })
	}
	if err != nil {
		_ = a.sys.change("remove", part, os.Remove) // the next run replaces it
	}
	return err
}

// adoptCopy accepts a file that is there only if it outlives the original, and a power cut.
func (a *applier) adoptCopy(from, to string, found fs.FileInfo) error {
	original, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !found.Mode().IsRegular() || os.SameFile(original, found) {
		return fmt.Errorf("%s is no copy, but a link or the original itself: give --move-to an empty directory", to)
	}
	ours, oursErr := digest(from)
	theirs, theirsErr := digest(to)
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return err
	}
	if !bytes.Equal(ours, theirs) {
		return fmt.Errorf("%s is there already, with other bytes: give --move-to an empty directory", to)
	}
	return a.sync(to)
}

// writeCopy keeps the modification time, by which Kafka ages a segment that has no timestamps.
func writeCopy(ctx context.Context, from, to string) error {
	source, err := replay.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	_ = os.Remove(to) // creating it reports what is in the way
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, source.Info.Mode().Perm())
	if err != nil {
		return err
	}
	for leftBytes := source.SizeBytes; leftBytes > 0 && err == nil; leftBytes -= copyChunkBytes {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(target, source.File, min(leftBytes, copyChunkBytes))
		}
	}
	if err == nil {
		err = errors.Join(os.Chtimes(to, time.Time{}, source.Info.ModTime()), target.Sync())
	}
	return errors.Join(err, target.Close())
}

func digest(path string) ([]byte, error) {
	file, err := replay.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}
