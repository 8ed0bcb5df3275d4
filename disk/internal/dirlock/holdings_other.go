//go:build !linux

package dirlock

// Holdings finds none: only Linux lists its locks.
func Holdings() []Holding { return nil }
