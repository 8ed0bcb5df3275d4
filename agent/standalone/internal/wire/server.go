// Package wire carries Kafka's requests and responses over TCP, within limits.
// It knows the framing and the headers; kmsg knows the messages.
package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/retaind/retaind/agent/standalone/internal/quiet"
)

const (
	acceptPause = 100 * time.Millisecond
	// stopGrace is how long a client has to take its last response.
	stopGrace = time.Second
)

// Limits bound what clients can make the server hold.
type Limits struct {
	FrameBytes int
	// PendingBytes bounds the large frames of all connections together. It is at least FrameBytes.
	PendingBytes int
	Connections  int
	// Idle is the longest wait for the start of a request.
	Idle time.Duration
	// Transfer is the longest that one request or response may take to cross the socket.
	Transfer time.Duration
}

// Request is a decoded request. The byte fields of its Body last until the handler returns.
type Request struct {
	Body     kmsg.Request
	ClientID string
	// Local and Remote are the ends of the connection.
	Local, Remote net.Addr
}

// Handler answers requests, one at a time for each connection. It must return
// soon after ctx ends. An error closes the connection.
type Handler func(ctx context.Context, request Request) (Reply, error)

// Routes are the requests that a server takes. It answers ApiVersions itself.
type Routes map[kmsg.Key]Route

// Route is the versions of a request that are offered, and who answers them.
type Route struct {
	Oldest, Newest int16
	Handle         Handler
}

// Server serves one listener.
type Server struct {
	listener net.Listener
	routes   Routes
	limits   Limits
	memory   budget
	log      quiet.Log

	stop    context.CancelFunc
	running sync.WaitGroup
	seats   chan struct{}
}

// Serve takes over listener, and serves it until Close.
func Serve(listener net.Listener, routes Routes, limits Limits, log *slog.Logger) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{
		listener: listener, routes: routes.withHandshake(), limits: limits,
		memory: budget{freeBytes: semaphore.NewWeighted(int64(limits.PendingBytes))},
		log:    quiet.Log{To: log}, stop: stop, seats: make(chan struct{}, limits.Connections),
	}
	s.running.Go(func() { s.accept(ctx) })
	return s
}

// Close answers the requests in progress, and closes every connection.
func (s *Server) Close() {
	s.stop()
	s.listener.Close()
	s.running.Wait()
}

func (s *Server) accept(ctx context.Context) {
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.warn("cannot accept a connection", s.listener.Addr(), err)
			time.Sleep(acceptPause)
			continue
		}
		select {
		case s.seats <- struct{}{}:
			s.running.Go(func() {
				defer socket.Close()
				defer func() { <-s.seats }()
				s.serve(ctx, socket)
			})
		default:
			s.warn("connection refused", socket.RemoteAddr(), fmt.Errorf("%d are open: raise max.connections", s.limits.Connections))
			socket.Close()
		}
	}
}

func (s *Server) serve(ctx context.Context, socket net.Conn) {
	defer func() {
		if fault := recover(); fault != nil {
			s.log.To.Error("a request hit a bug in retaind; its connection is closed", "panic", fault, "stack", string(debug.Stack()))
		}
	}()
	c := newConnection(s, socket)
	defer c.close()
	defer context.AfterFunc(ctx, c.interrupt)()
	var err error
	for err == nil {
		err = c.exchange(ctx)
	}
	if ctx.Err() == nil && !isHangUp(err) {
		s.warn("connection closed", socket.RemoteAddr(), err)
	}
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errIdle) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func (s *Server) warn(message string, address net.Addr, err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("the client took over %s to send a request or read a response", s.limits.Transfer)
	}
	s.log.Warn(message, slog.String("address", address.String()), err)
}
