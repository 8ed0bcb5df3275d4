package rescue

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/retaind/retaind/disk/internal/vfs"
)

type applier struct {
	request Request
	sys     system
	lock    *guard
}

// apply stops at the first failure: going on could leave a gap in a log.
func (a *applier) apply(ctx context.Context, steps []step) (freedBytes int64, err error) {
	for _, next := range steps {
		if err = ctx.Err(); err == nil {
			err = a.do(ctx, next)
		}
		if err != nil {
			return freedBytes, fmt.Errorf("stopped at %s: %w; every log is whole, so run this again to go on", next.dir, err)
		}
		freedBytes += next.diskBytes()
	}
	return freedBytes, nil
}

func (a *applier) do(ctx context.Context, next step) error {
	dir := filepath.Join(a.request.LogDir, next.dir)
	// All files are safe before the first goes, so a later run may drop indexes whose .log is gone.
	if a.request.MoveTo != "" && next.isKept() {
		if err := a.keep(ctx, next); err != nil {
			return err
		}
	}
	for at, file := range next.files {
		if err := a.remove(filepath.Join(dir, file.name)); err != nil {
			return err
		}
		// Else a power cut could bring this .log back, without its indexes or its successor.
		if next.isSegment && at == 0 {
			if err := a.sync(dir); err != nil {
				return err
			}
		}
	}
	if next.wholeDir {
		return a.remove(dir)
	}
	return nil
}

func (a *applier) remove(path string) error {
	if err := a.lock.hold(); err != nil {
		return err
	}
	return a.sys.change("remove", path, os.Remove)
}

// sync is for a directory or a file.
func (a *applier) sync(path string) error {
	return a.sys.change("sync", path, vfs.OS().SyncDir)
}
