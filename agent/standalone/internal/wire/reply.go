package wire

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// placeholder stands for a file range while kmsg encodes a response. No client
// ever sees it, so none can make it appear in another field.
var placeholder = []byte(rand.Text())

// FileRange is bytes that go from a file to the socket without entering this process.
type FileRange struct {
	File      *os.File
	Position  int64
	SizeBytes int64
	// Release is called once the file is no longer needed.
	Release func()
}

// Reply is a response. With a nil Body nothing is sent.
type Reply struct {
	Body  kmsg.Response
	files []FileRange
}

// Attach returns the value for the byte field that file is to fill. Files must
// be attached in the order of their fields.
func (r *Reply) Attach(file FileRange) []byte {
	r.files = append(r.files, file)
	return placeholder
}

// Release gives up the files. The server calls it for the replies that it is given.
func (r *Reply) Release() {
	for _, file := range r.files {
		file.Release()
	}
	r.files = nil
}

func (c *connection) send(correlationID int32, reply Reply) error {
	output := binary.BigEndian.AppendUint32(append(c.output[:0], 0, 0, 0, 0), uint32(correlationID))
	// An ApiVersions header has no tags, as the client does not yet know what the broker can do.
	if reply.Body.IsFlexible() && kmsg.Key(reply.Body.Key()) != kmsg.ApiVersions {
		output = append(output, 0)
	}
	output = reply.Body.AppendTo(output)
	if cap(output) <= smallFrameBytes {
		c.output = output
	}
	pieces, err := cutAtFiles(output, reply)
	if err != nil {
		return err
	}
	frameBytes := int64(-sizeBytes)
	for i, piece := range pieces {
		if frameBytes += int64(len(piece)); i < len(reply.files) {
			frameBytes += reply.files[i].SizeBytes
		}
	}
	binary.BigEndian.PutUint32(output, uint32(frameBytes))

	if len(reply.files) > 0 {
		defer cork(c.socket)()
	}
	for i, piece := range pieces {
		if len(piece) > 0 {
			if _, err := c.socket.Write(piece); err != nil {
				return err
			}
		}
		if i < len(reply.files) {
			if err := sendFile(c.socket, reply.files[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// cutAtFiles returns what comes before, between and after the files. Each
// piece ends in its file's length, written over the placeholder and its length.
func cutAtFiles(output []byte, reply Reply) ([][]byte, error) {
	pieces := make([][]byte, 0, len(reply.files)+1)
	for _, file := range reply.files {
		before, after, found := bytes.Cut(output, placeholder)
		if !found {
			return nil, errors.New("a file was attached to no field of the response")
		}
		if reply.Body.IsFlexible() {
			before = binary.AppendUvarint(before[:len(before)-1], uint64(file.SizeBytes)+1)
		} else {
			before = binary.BigEndian.AppendUint32(before[:len(before)-4], uint32(file.SizeBytes))
		}
		pieces, output = append(pieces, before), after
	}
	return append(pieces, output), nil
}

var errFileShrank = errors.New("a segment file is shorter than the log recorded: check that nothing else writes to the data directory")

func copyFile(socket net.Conn, file FileRange) error {
	sent, err := io.Copy(socket, io.NewSectionReader(file.File, file.Position, file.SizeBytes))
	if err == nil && sent < file.SizeBytes {
		return errFileShrank
	}
	return err
}
