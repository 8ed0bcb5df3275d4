package dirlock

// F_OFD_SETLK, which macOS has had since 10.13 and x/sys does not name.
const setLock = 90
