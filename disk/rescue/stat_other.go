//go:build !linux && !darwin

package rescue

import (
	"errors"
	"io/fs"
)

// Nothing here is reached: without a lock that a broker would see, a rescue is refused at the start.

type owner struct{ uid int }

func ownerOf(fs.FileInfo) owner       { return owner{} }
func (owner) give(string) error       { return errors.ErrUnsupported }
func gainOf(info fs.FileInfo) int64   { return info.Size() }
func deviceOf(string) (uint64, error) { return 0, errors.ErrUnsupported }
func freeBytes(string) (int64, error) { return 0, errors.ErrUnsupported }
