package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// smallFrameBytes is each connection's own buffer. A frame that fits is
	// handled in place and never waits for memory, so heartbeats always get through.
	smallFrameBytes = 64 << 10
	sizeBytes       = 4
	keyBytes        = 2
	// headerBytes covers key, version and correlation id.
	headerBytes = 8
)

var errIdle = errors.New("the connection is idle")

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, smallFrameBytes) }}

type connection struct {
	server *Server
	socket net.Conn
	reader *bufio.Reader
	// output is kept between responses to save allocations.
	output []byte

	// mu keeps a deadline from replacing those of an interruption.
	mu          sync.Mutex
	interrupted bool
}

func newConnection(server *Server, socket net.Conn) *connection {
	reader := readers.Get().(*bufio.Reader)
	reader.Reset(socket)
	return &connection{server: server, socket: socket, reader: reader}
}

func (c *connection) close() {
	c.reader.Reset(nil)
	readers.Put(c.reader)
}

// interrupt ends reading at once, and writing after a grace.
func (c *connection) interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupted = true
	_ = c.socket.SetReadDeadline(time.Now())
	_ = c.socket.SetWriteDeadline(time.Now().Add(stopGrace))
}

// allow sets a deadline. That fails only on a closed socket, as will the next call.
func (c *connection) allow(set func(time.Time) error, limit time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.interrupted {
		_ = set(time.Now().Add(limit))
	}
}

// peek returns the next count bytes, waiting for them no longer than limit.
func (c *connection) peek(count int, limit time.Duration) ([]byte, error) {
	if c.reader.Buffered() < count {
		c.allow(c.socket.SetReadDeadline, limit)
	}
	return c.reader.Peek(count)
}

// exchange reads one request and answers it.
func (c *connection) exchange(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	frameBytes, err := c.awaitFrame()
	if err != nil {
		return err
	}
	correlationID, reply, err := c.handleFrame(ctx, frameBytes)
	defer reply.Release()
	if err != nil || reply.Body == nil {
		return err
	}
	c.allow(c.socket.SetWriteDeadline, c.server.limits.Transfer)
	return c.send(correlationID, reply)
}

// awaitFrame checks the next frame's size before anything is allocated for it.
func (c *connection) awaitFrame() (frameBytes int, err error) {
	limits := c.server.limits
	start, err := c.peek(sizeBytes, limits.Idle)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return 0, errIdle
	} else if err != nil {
		return 0, err
	}
	const tlsHandshake = 0x1603
	switch frameBytes = int(int32(binary.BigEndian.Uint32(start))); {
	case frameBytes > limits.FrameBytes && frameBytes>>16 == tlsHandshake:
		return 0, errors.New("the client speaks TLS, and this listener does not: set security.protocol=PLAINTEXT")
	case frameBytes > limits.FrameBytes:
		return 0, fmt.Errorf("a request of %d bytes is over the limit of %d: if this is a Kafka client, raise socket.request.max.bytes", frameBytes, limits.FrameBytes)
	case frameBytes < headerBytes:
		return 0, fmt.Errorf("a frame of %d bytes is not a Kafka request", frameBytes)
	}
	if start, err = c.peek(sizeBytes+keyBytes, limits.Transfer); err != nil {
		return 0, err
	}
	if key := kmsg.Key(binary.BigEndian.Uint16(start[sizeBytes:])); key != kmsg.Produce && frameBytes > maxStructureBytes {
		return 0, tooIntricate(key)
	}
	_, err = c.reader.Discard(sizeBytes)
	return frameBytes, err
}

func (c *connection) handleFrame(ctx context.Context, frameBytes int) (correlationID int32, reply Reply, err error) {
	if frameBytes <= smallFrameBytes {
		frame, err := c.peek(frameBytes, c.server.limits.Transfer)
		if err != nil {
			return 0, Reply{}, err
		}
		defer func() { _, _ = c.reader.Discard(frameBytes) }()
		return c.handle(ctx, frame)
	}
	buffer, err := c.server.memory.take(ctx, frameBytes)
	if err != nil {
		return 0, Reply{}, err
	}
	defer c.server.memory.give(buffer)
	c.allow(c.socket.SetReadDeadline, c.server.limits.Transfer)
	if _, err := io.ReadFull(c.reader, *buffer); err != nil {
		return 0, Reply{}, err
	}
	return c.handle(ctx, *buffer)
}

func (c *connection) handle(ctx context.Context, frame []byte) (correlationID int32, reply Reply, err error) {
	correlationID, request, err := c.server.routes.decode(frame)
	switch {
	case errors.Is(err, errNewerHandshake):
		return correlationID, Reply{Body: handshakeFallback}, nil
	case err != nil:
		return 0, Reply{}, err
	}
	request.Local, request.Remote = c.socket.LocalAddr(), c.socket.RemoteAddr()
	reply, err = c.server.routes[kmsg.Key(request.Body.Key())].Handle(ctx, request)
	if reply.Body != nil {
		reply.Body.SetVersion(request.Body.GetVersion())
	}
	return correlationID, reply, err
}
