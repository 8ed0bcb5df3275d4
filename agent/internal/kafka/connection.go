package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
)

func init() {
	// Nothing reads sarama's meters, and they triple the cost of a connection.
	metrics.UseNilMetrics = true
}

// An api is a kind of request, and the versions of it that this package uses.
type api struct {
	name           string
	key            int16
	oldest, newest int16
	since          string // the first Kafka release with the oldest version
}

var (
	apiProduce          = api{"Produce", 0, 3, 7, "0.11"}
	apiFetch            = api{"Fetch", 1, 4, 10, "0.11"}
	apiListOffsets      = api{"ListOffsets", 2, 1, 5, "0.10.1"}
	apiMetadata         = api{"Metadata", 3, 4, 11, "0.11"} // before v4 it cannot be kept from creating topics
	apiOffsetFetch      = api{"OffsetFetch", 9, 2, 8, "0.10.2"}
	apiListGroups       = api{"ListGroups", 16, 0, 5, "0.9"}
	apiCreateTopics     = api{"CreateTopics", 19, 2, 4, "0.11"}
	apiDescribeConfigs  = api{"DescribeConfigs", 32, 1, 2, "1.1"} // v0 does not say where a value comes from
	apiDescribeLogDirs  = api{"DescribeLogDirs", 35, 0, 4, "1.0"}
	apiIncrementalAlter = api{"IncrementalAlterConfigs", 44, 0, 1, "2.3"}
)

// A connection is one socket to one broker, used by one request at a time.
type connection struct {
	broker   *sarama.Broker
	socket   *socket
	versions map[int16]sarama.ApiVersionsResponseKey
	served   bool // it has answered more than the handshake
}

// connect dials a broker and learns which requests it understands.
func connect(ctx context.Context, address string, options Options) (*connection, error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("%w: check that the broker is running and listens on this address", err)
	}
	conn := &connection{broker: sarama.NewBroker(address), socket: &socket{Conn: raw}}

	config := sarama.NewConfig()
	config.Version = sarama.MaxVersion
	config.ClientID = options.ClientID
	config.Net.Proxy.Enable = true
	config.Net.Proxy.Dialer = conn.socket
	// The context is the real limit; sarama's own must not come first.
	config.Net.ReadTimeout = 2 * options.Timeout
	config.Net.WriteTimeout = 2 * options.Timeout
	if err := conn.broker.Open(config); err != nil {
		raw.Close()
		return nil, err
	}
	if err := conn.run(ctx, conn.learnVersions); err != nil {
		return nil, err
	}
	return conn, nil
}

// learnVersions asks again what sarama has just asked, and keeps to itself.
func (conn *connection) learnVersions() error {
	response, err := conn.broker.ApiVersions(&sarama.ApiVersionsRequest{Version: 0})
	if err != nil {
		return err
	}
	if err := refusal(sarama.KError(response.ErrorCode), "", ""); err != nil {
		return err
	}
	conn.versions = make(map[int16]sarama.ApiVersionsResponseKey, len(response.ApiKeys))
	for _, key := range response.ApiKeys {
		conn.versions[key.ApiKey] = key
	}
	return nil
}

// version returns the newest version of a request that both sides know.
func (conn *connection) version(a api) (int16, error) {
	theirs, ok := conn.versions[a.key]
	if !ok || theirs.MaxVersion < a.oldest {
		return 0, fmt.Errorf("%w: it lacks %s, which needs Kafka %s or later", ErrTooOld, a.name, a.since)
	}
	if theirs.MinVersion > a.newest {
		return 0, fmt.Errorf("it wants %s v%d or later, and retaind speaks up to v%d: upgrade retaind", a.name, theirs.MinVersion, a.newest)
	}
	return min(a.newest, theirs.MaxVersion), nil
}

// run calls request, and closes the connection if it fails or ctx ends.
// Closing the socket is the only way to interrupt sarama.
func (conn *connection) run(ctx context.Context, request func() error) error {
	stop := context.AfterFunc(ctx, conn.close)
	err := request()
	if !stop() {
		// Close it now, not later under the next request. The pool refuses it.
		conn.close()
	}
	if err == nil {
		return nil
	}
	conn.close()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return conn.diagnose(err)
}

func (conn *connection) close() {
	conn.socket.Close()
	conn.broker.Close()
}

// diagnose names the likely cause of a failure. A listener that wants TLS or
// SASL does not say so; it can only be told from when it hangs up.
func (conn *connection) diagnose(err error) error {
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	switch {
	case conn.socket.sawTLS.Load():
		return errors.New("this is a TLS listener, and retaind spoke plaintext to it: use a PLAINTEXT listener")
	case conn.versions == nil && hungUp:
		return fmt.Errorf("the connection was closed before any answer (%w): the broker is stopping, or this listener needs TLS", err)
	case conn.versions == nil:
		return fmt.Errorf("the answer is not Kafka's (%w): check that this is a broker's client port", err)
	case hungUp && !conn.served:
		return fmt.Errorf("the connection was closed at the first request (%w): the broker is stopping, or this listener needs SASL", err)
	case hungUp:
		return fmt.Errorf("the connection was closed (%w): see whether the broker is restarting", err)
	}
	return err
}

// A socket is a connection that is already dialled, posing as sarama's dialer.
type socket struct {
	net.Conn
	started atomic.Bool
	sawTLS  atomic.Bool
}

func (s *socket) Dial(_, _ string) (net.Conn, error) { return s, nil }

func (s *socket) Read(p []byte) (int, error) {
	const tlsAlert, tlsMajorVersion = 0x15, 0x03
	n, err := s.Conn.Read(p)
	if n >= 2 && !s.started.Swap(true) && p[0] == tlsAlert && p[1] == tlsMajorVersion {
		s.sawTLS.Store(true)
		return 0, io.EOF
	}
	return n, err
}
