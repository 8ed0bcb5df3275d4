package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/retaind/retaind/agent/internal/login"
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
	apiListLocalOffsets = api{"ListOffsets", 2, 8, 8, "3.5"} // on the wire as v6, the last that sarama names
	apiMetadata         = api{"Metadata", 3, 4, 11, "0.11"}  // before v4 it cannot be kept from creating topics
	apiOffsetFetch      = api{"OffsetFetch", 9, 2, 8, "0.10.2"}
	apiListGroups       = api{"ListGroups", 16, 0, 5, "0.9"}
	apiCreateTopics     = api{"CreateTopics", 19, 2, 4, "0.11"}
	apiDescribeConfigs  = api{"DescribeConfigs", 32, 1, 2, "1.1"} // v0 does not say where a value comes from
	apiDescribeLogDirs  = api{"DescribeLogDirs", 35, 0, 4, "1.0"}
	apiIncrementalAlter = api{"IncrementalAlterConfigs", 44, 0, 1, "2.3"}
)

// A connection is one socket to one broker, used by one request at a time.
type connection struct {
	broker      *sarama.Broker
	socket      *socket
	credentials *login.Credentials
	versions    map[int16]sarama.ApiVersionsResponseKey
	served      bool      // it has answered more than the handshake
	retireAt    time.Time // zero unless the broker limits the SASL session, or has throttled a fetch
}

// connect dials a broker, logs in, and learns which requests it understands.
func connect(ctx context.Context, address string, options Options) (*connection, error) {
	credentials, err := options.Login.Credentials()
	if err != nil {
		return nil, err
	}
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("%w: check that the broker is running and listens on this address", err)
	}
	conn := &connection{broker: sarama.NewBroker(address), socket: &socket{Conn: raw, raw: raw}, credentials: credentials}
	if err := conn.logIn(ctx, address, options); err != nil {
		raw.Close()
		return nil, err
	}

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

// logIn does TLS and SASL, as far as the credentials ask for them.
func (conn *connection) logIn(ctx context.Context, address string, options Options) error {
	defer context.AfterFunc(ctx, func() { conn.socket.Close() })()
	host, _, _ := net.SplitHostPort(address)
	secured, err := conn.credentials.Secure(ctx, conn.socket.raw, host)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the TLS handshake did not end, as on a plaintext listener: %w", context.Cause(ctx))
	} else if err != nil {
		return err
	}
	if conn.socket.Conn = secured; conn.credentials.Mechanism == "" {
		return nil
	}
	err = conn.authenticate(ctx, host, options)
	if errors.Is(err, net.ErrClosed) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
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
	answered := conn.socket.answered.Load()
	// sarama may report only what followed from the socket's first error.
	if first := conn.socket.firstReadErr.Load(); first != nil && conn.versions == nil {
		err = *first
	}
	if refused := conn.credentials.WhyTLSRefused(err); refused != nil && !answered {
		return refused
	}
	hungUp := login.HungUp(err)
	const fix = "set security.protocol in the file that kafka.client_properties or --client-properties names"
	switch {
	case conn.socket.sawTLS.Load():
		return errors.New("this is a TLS listener, and retaind spoke plaintext to it: " + fix)
	case hungUp && !answered && !strings.HasSuffix(conn.credentials.Protocol, "SSL"):
		return fmt.Errorf("the connection was closed before any answer (%w): the broker is stopping, or this listener needs TLS", err)
	case hungUp && answered && !conn.served && conn.credentials.Mechanism == "":
		return fmt.Errorf("the connection was closed at the first request (%w): the broker is stopping, or this listener needs SASL; if so, %s", err, fix)
	case hungUp:
		return fmt.Errorf("the connection was closed (%w): see whether the broker is restarting", err)
	case conn.versions == nil:
		return fmt.Errorf("the answer is not Kafka's (%w): check that this is a broker's client port", err)
	}
	return err
}

// A socket is a connection that is already dialled, posing as sarama's dialer.
type socket struct {
	net.Conn
	// raw is Conn without its TLS.
	raw          net.Conn
	answered     atomic.Bool
	sawTLS       atomic.Bool
	firstReadErr atomic.Pointer[error]
}

func (s *socket) Dial(_, _ string) (net.Conn, error) { return s, nil }

// Close skips TLS's farewell, which can block for seconds on a broker that hangs.
func (s *socket) Close() error { return s.raw.Close() }

func (s *socket) Read(p []byte) (int, error) {
	const tlsAlert, tlsMajorVersion = 0x15, 0x03
	n, err := s.Conn.Read(p)
	if n >= 2 && !s.answered.Swap(true) && p[0] == tlsAlert && p[1] == tlsMajorVersion {
		s.sawTLS.Store(true)
		return 0, io.EOF
	}
	if err != nil && !errors.Is(err, net.ErrClosed) {
		s.firstReadErr.CompareAndSwap(nil, new(err))
	}
	return n, err
}
