package inspect

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/retaind/retaind/disk/inspect/internal/javatext"
)

// dumpFlushBytes is what a pipe holds, and stays in the processor's cache.
const dumpFlushBytes = 64 << 10

// dumpOutput builds lines in one buffer, which it writes between lines.
type dumpOutput struct {
	to        io.Writer
	err       error
	buffer    []byte
	lineAt    int
	escape    bool
	unescaped []byte
}

func (o *dumpOutput) text(text string) { o.buffer = append(o.buffer, text...) }

func (o *dumpOutput) number(label string, value int64) {
	o.buffer = strconv.AppendInt(append(o.buffer, label...), value, 10)
}

func (o *dumpOutput) truth(label string, value bool) {
	o.buffer = strconv.AppendBool(append(o.buffer, label...), value)
}

func (o *dumpOutput) line(text string) {
	o.text(text)
	o.endLine()
}

func (o *dumpOutput) dropLine() { o.buffer = o.buffer[:o.lineAt] }

func (o *dumpOutput) endLine() {
	if o.escape {
		o.unescaped = append(o.unescaped[:0], o.buffer[o.lineAt:]...)
		o.buffer = appendForTerminal(o.buffer[:o.lineAt], o.unescaped)
	}
	o.buffer = append(o.buffer, '\n')
	if o.lineAt = len(o.buffer); o.lineAt >= dumpFlushBytes {
		o.flush()
	}
}

func (o *dumpOutput) flush() {
	if o.err == nil && len(o.buffer) > 0 {
		_, o.err = o.to.Write(o.buffer)
	}
	o.buffer, o.lineAt = o.buffer[:0], 0
}

// appendForTerminal uses JSON's escapes, so that a line of JSON keeps its meaning.
func appendForTerminal(to, line []byte) []byte {
	for _, r := range string(line) {
		if unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, r) {
			to = javatext.AppendEscape(to, r)
		} else {
			to = utf8.AppendRune(to, r)
		}
	}
	return to
}

// dumpFinding is a kind of disagreement, which Kafka's tool lists after all files.
type dumpFinding struct {
	heading, format string
	lastFirst       bool
}

// dumpFindings are in the order in which they print.
var dumpFindings = [...]dumpFinding{
	{"Mismatches in :", "  Index offset: %d, log offset: %d\n", true},
	{"Found timestamp mismatch in :", "  Index timestamp: %d, log timestamp: %d\n", false},
	{"Found out of order timestamp in :", "  Index timestamp: %d, Previously indexed timestamp: %d\n", false},
	{"The following indexed offsets are not found in :", "Indexed offset: %d, found log offset: %d\n", false},
	{"Non-consecutive offsets in ", "  %d is followed by %d\n", false},
}

const (
	foundWrongOffset = iota
	foundWrongTimestamp
	foundFallingTimestamp
	foundMissingOffset
	foundOffsetGap

	// mostHeldFindings bounds memory: a compacted log has a gap after most records.
	mostHeldFindings = 1 << 16
)

type findingsOfFile struct {
	path  string
	pairs [][2]int64
}

// dumpNotes writes to standard error, in step with the output.
type dumpNotes struct {
	to        io.Writer
	out       *dumpOutput
	held      [len(dumpFindings)][]findingsOfFile
	heldCount int
}

func (n *dumpNotes) say(text string) {
	n.out.flush()
	_, _ = n.to.Write(append(appendForTerminal(nil, []byte(text)), '\n')) // there is nowhere to report a failure
}

func (n *dumpNotes) warn(path, text string) { n.say("retaind: " + path + ": " + text) }

func (n *dumpNotes) found(kind int, path string, first, second int64) {
	files := n.held[kind]
	if len(files) == 0 || files[len(files)-1].path != path {
		files = append(files, findingsOfFile{path: path})
	}
	last := &files[len(files)-1]
	last.pairs = append(last.pairs, [2]int64{first, second})
	n.held[kind] = files
	if n.heldCount++; n.heldCount == mostHeldFindings {
		n.flushFindings()
	}
}

func (n *dumpNotes) flushFindings() {
	n.out.flush()
	for kind, finding := range dumpFindings {
		for _, file := range n.held[kind] {
			if absolute, err := filepath.Abs(file.path); err == nil {
				file.path = absolute
			}
			if finding.lastFirst {
				slices.Reverse(file.pairs)
			}
			var lines []byte
			for _, pair := range file.pairs {
				lines = fmt.Appendf(lines, finding.format, pair[0], pair[1])
			}
			n.say(finding.heading + file.path)
			_, _ = n.to.Write(lines)
		}
		n.held[kind] = nil
	}
	n.heldCount = 0
}
