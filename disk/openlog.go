package disk

import (
	"sync"

	"github.com/retaind/retaind/disk/segment"
)

// openLog is a .log file that stays open for its next use, with the bytes last read. The zero value is closed.
type openLog struct {
	file file
	name string
	// info is from when it was opened.
	info    fileInfo
	headers *segment.HeaderReader
}

// headerReaders keeps their buffers, which would be most of a busy scan's garbage.
var headerReaders = sync.Pool{New: func() any { return new(segment.HeaderReader) }}

// turnTo opens a file, unless it is the one that is open.
func (l *openLog) turnTo(dir directory, name string) error {
	if l.file != nil && l.name == name {
		return nil
	}
	l.close()
	opened, info, err := openWithInfo(dir, name)
	if err != nil {
		return err
	}
	headers, _ := headerReaders.Get().(*segment.HeaderReader)
	headers.Reset(opened, info.sizeBytes)
	*l = openLog{opened, name, info, headers}
	return nil
}

func (l *openLog) close() {
	if l.file != nil {
		l.file.close()
		headerReaders.Put(l.headers)
	}
	*l = openLog{}
}

// visit has the files that are open while a scan is at one partition, so that its end and its readers' places share them.
type visit struct {
	root           directory
	active, closed openLog
}

func (v *visit) end() {
	v.active.close()
	v.closed.close()
}
