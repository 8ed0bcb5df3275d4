//go:build realkafka && linux

package e2e

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// blackHole is a proxy that can swallow all that retaind sends on its present
// connections, as a firewall does that has forgotten them. New ones work.
type blackHole struct {
	*proxy
	// Connections from an earlier era hang.
	era atomic.Int64
	// swallowed counts the connections that have lost a request, and stuck those of them still open.
	swallowed, stuck atomic.Int64
}

func newBlackHole(t *testing.T) *blackHole { return &blackHole{proxy: newProxy(t)} }

func (b *blackHole) hangConnections() { b.era.Add(1) }

func (b *blackHole) forwardTo(address string) {
	go func() {
		for {
			client, err := b.listener.Accept()
			if err != nil {
				return
			}
			go b.serve(client, address)
		}
	}()
}

func (b *blackHole) serve(client net.Conn, address string) {
	defer client.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()
	var hung atomic.Bool
	go func() {
		// Only retaind may end a connection that hangs.
		if _, _ = io.Copy(client, broker); !hung.Load() {
			client.Close()
		}
	}()
	era := b.era.Load()
	relay(client, broker, func(request []byte) bool {
		const clientIDAt = 10
		if era == b.era.Load() || !bytes.HasPrefix(request[clientIDAt:], []byte("retaind")) {
			return true
		}
		if !hung.Swap(true) {
			b.swallowed.Add(1)
			b.stuck.Add(1)
		}
		return false
	})
	if hung.Load() {
		b.stuck.Add(-1)
	}
}
