//go:build !linux

package doctor

import "time"

func renamedAt(string) (time.Time, bool) { return time.Time{}, false }
