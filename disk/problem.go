package disk

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
)

// describe words an error as its cause and, where one is known, its fix.
func describe(err error) string {
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return "the scan was stopped before it finished: " + err.Error()
	case errors.Is(err, fs.ErrPermission):
		return err.Error() + "; run retaind as the broker's user, or give its user r-x on the directories and r-- on their files"
	case isGone(err):
		return err.Error() + "; check the path, and that its disk is mounted"
	case errors.Is(err, syscall.ENOTDIR):
		return err.Error() + "; name a directory from the broker's log.dirs"
	case errors.Is(err, syscall.EIO):
		return err.Error() + "; the disk may be failing: see the kernel log"
	case errors.Is(err, syscall.EMFILE):
		return err.Error() + "; raise retaind's limit on open files"
	}
	return err.Error()
}
