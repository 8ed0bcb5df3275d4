// Package kafka is the only place where retaind speaks to Kafka.
//
// It drives sarama's broker connections directly, because sarama's Client and
// ClusterAdmin retry and sleep out of sight, create topics, and pass partial
// answers off as whole ones. Here every request is sent once, ends with its
// context, and creates nothing unasked. A request covers thousands of partitions
// or hundreds of groups. It works with Kafka 2.0 and later.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/agent/internal/login"
)

const (
	defaultClientID         = "retaind"
	defaultTimeout          = 10 * time.Second
	defaultThrottlePatience = time.Minute
)

// Options says how to reach a cluster.
type Options struct {
	Bootstrap []string      // host:port
	ClientID  string        // default "retaind"
	Timeout   time.Duration // for each request, connecting included; default 10s
	Login     *login.Login  // nil for plaintext
	// ThrottlePatience is how long one Read may wait for a fetch quota in all; default 1m.
	ThrottlePatience time.Duration
	// GreetsAll connects to every broker as soon as they are known.
	GreetsAll bool
	// NoDisk is for an agent or a command away from any broker; see CheckClusterDescribe.
	NoDisk bool
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	options  Options
	pool     pool
	silences silences

	// lifetime ends with Close, and takes the requests in flight with it.
	lifetime context.Context
	end      context.CancelFunc

	mu     sync.Mutex
	routes *routes // nil until the first metadata arrives
}

// New returns a client that connects when it is first used.
func New(options Options) *Client {
	options.Bootstrap = slices.Clone(options.Bootstrap)
	options.ClientID = cmp.Or(options.ClientID, defaultClientID)
	if options.Timeout <= 0 {
		options.Timeout = defaultTimeout
	}
	options.ThrottlePatience = cmp.Or(options.ThrottlePatience, defaultThrottlePatience)
	lifetime, end := context.WithCancel(context.Background())
	return &Client{options: options, silences: silences{byAddress: map[string]*silence{}}, lifetime: lifetime, end: end}
}

// Close ends the requests in flight and closes every connection.
func (c *Client) Close() {
	c.end()
	c.pool.close()
}

// exchange runs one request on a connection that it has to itself. After any
// failure the connection is dropped: sarama would go on writing to one that
// timed out, while reporting the old error.
func (c *Client) exchange(ctx context.Context, address string, request func(*connection) error) error {
	err := c.exchangeOnce(ctx, address, request)
	c.silences.note(ctx, address, err)
	return err
}

func (c *Client) exchangeOnce(ctx context.Context, address string, request func(*connection) error) error {
	if c.lifetime.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.lifetime, func() { cancel(errClosed) })()
	ctx, cancelTimeout := context.WithTimeoutCause(ctx, c.options.Timeout, timeoutError(c.options.Timeout))
	defer cancelTimeout()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	conn := c.pool.take(address)
	if conn == nil {
		var err error
		if conn, err = connect(ctx, address, c.options); err != nil {
			return err
		}
	}
	if err := conn.run(ctx, func() error { return request(conn) }); err != nil {
		return err
	}
	conn.served = true
	c.pool.put(address, conn)
	return nil
}

// ask is inquire with a broker known by its id.
func (c *Client) ask(ctx context.Context, brokerID int32, request func(*connection) error) error {
	routes, err := c.currentRoutes(ctx)
	if err != nil {
		return err
	}
	address, ok := routes.addresses[brokerID]
	if !ok {
		return fmt.Errorf("broker %d is not among the cluster's live brokers: check that it is running and belongs to this cluster", brokerID)
	}
	if err := c.inquire(ctx, address, request); err != nil {
		return fmt.Errorf("broker %d at %s: %w", brokerID, address, err)
	}
	return nil
}

// A sender makes one request, in a version that both sides know.
type sender[R any] = func(broker *sarama.Broker, version int16) (R, error)

// call is ask for a single request.
func call[R any](ctx context.Context, c *Client, brokerID int32, a api, request sender[R]) (response R, err error) {
	err = c.ask(ctx, brokerID, func(conn *connection) error {
		version, err := conn.version(a)
		if err == nil {
			response, err = request(conn.broker, version)
		}
		return err
	})
	return response, err
}

// write is exchange for a request that changes something: once it may have
// left this host, a failure is ErrOutcomeUnknown.
func write[R any](ctx context.Context, c *Client, address string, a api, request sender[R]) (response R, err error) {
	sent := false
	err = c.exchange(ctx, address, func(conn *connection) error {
		version, err := conn.version(a)
		if err == nil {
			sent = true
			response, err = request(conn.broker, version)
		}
		return err
	})
	err = during(address, err)
	if err != nil && sent {
		err = outcomeUnknown(err)
	}
	return response, err
}

// inChunks sends items a chunk at a time, and stops at the first failure so
// that a hung broker costs one timeout. It returns the items left unanswered.
func inChunks[T any](items []T, size int, ask func([]T) error) ([]T, error) {
	for len(items) > 0 {
		n := min(size, len(items))
		if err := ask(items[:n]); err != nil {
			return items, err
		}
		items = items[n:]
	}
	return nil, nil
}

// perBroker does each broker's share of the work in parallel, and merges the
// results.
func perBroker[T any, K comparable, V any](shares map[int32][]T, into map[K]V, work func(int32, []T) map[K]V) {
	var (
		mu sync.Mutex
		wg sync.WaitGroup
	)
	for brokerID, share := range shares {
		wg.Go(func() {
			results := work(brokerID, share)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(into, results)
		})
	}
	wg.Wait()
}
