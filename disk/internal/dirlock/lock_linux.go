package dirlock

import "golang.org/x/sys/unix"

// A classic lock would go as soon as any descriptor on the file is closed.
const setLock = unix.F_OFD_SETLK
