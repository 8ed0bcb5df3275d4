package disk

// macOS has no way to read a file and leave its access time alone.
const noAtime = 0
