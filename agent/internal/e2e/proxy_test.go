//go:build realkafka

package e2e

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// proxy stands between a broker and all its clients, once the broker advertises its address.
type proxy struct {
	listener net.Listener
	trap     atomic.Pointer[trap]
}

// trap catches one IncrementalAlterConfigs request, and leaves its sender waiting.
type trap struct {
	// deliver lets the request reach the broker, and stops its response instead.
	deliver bool
	sprung  chan struct{}
}

func newProxy(t *testing.T) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return &proxy{listener: listener}
}

func (p *proxy) address() string { return p.listener.Addr().String() }

func (p *proxy) forwardTo(address string) {
	go func() {
		for {
			client, err := p.listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, address)
		}
	}()
}

func (p *proxy) setTrap(deliver bool) *trap {
	set := &trap{deliver: deliver, sprung: make(chan struct{})}
	p.trap.Store(set)
	return set
}

func (tr *trap) await(t *testing.T) {
	t.Helper()
	select {
	case <-tr.sprung:
	case <-time.After(patience):
		t.Fatal("nobody tried to change a topic")
	}
}

func (p *proxy) serve(client net.Conn, address string) {
	defer client.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()

	var awaited sync.Map // correlation id to *trap
	go func() {
		defer client.Close()
		relay(broker, client, func(response []byte) bool {
			caught, ok := awaited.LoadAndDelete(binary.BigEndian.Uint32(response))
			if ok {
				close(caught.(*trap).sprung)
			}
			return !ok
		})
	}()
	relay(client, broker, func(request []byte) bool {
		if int16(binary.BigEndian.Uint16(request)) != kmsg.IncrementalAlterConfigs.Int16() {
			return true
		}
		switch caught := p.trap.Swap(nil); {
		case caught == nil:
		case caught.deliver:
			const correlationIDAt = 4
			awaited.Store(binary.BigEndian.Uint32(request[correlationIDAt:]), caught)
		default:
			close(caught.sprung)
			return false
		}
		return true
	})
}

// relay copies the messages that pass accepts, until either side closes.
func relay(from io.Reader, to io.Writer, pass func(message []byte) bool) {
	const lengthBytes = 4
	for {
		frame := make([]byte, lengthBytes)
		if _, err := io.ReadFull(from, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(from, frame[lengthBytes:]); err != nil {
			return
		}
		if pass(frame[lengthBytes:]) {
			if _, err := to.Write(frame); err != nil {
				return
			}
		}
	}
}
