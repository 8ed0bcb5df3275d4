// Package standalone serves a data directory to Kafka clients, as a cluster of
// one node. It has no authentication. docs/standalone.md lists what it supports.
package standalone

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/retaind/retaind/agent/standalone/internal/broker"
	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

// Property is a line of server.properties, such as log.retention.hours=48.
type Property struct {
	Key, Value string
}

// Options say what to serve, and where.
type Options struct {
	// DataDir is made if it does not exist.
	DataDir string
	// Listen is host:port. With port 0 the system picks one.
	Listen string
	// Advertise is the host:port that clients are told to use. If it is empty,
	// each is told the address at which its connection arrived.
	Advertise string
	// Properties are the broker's defaults. Of two with the same key, the later counts.
	Properties []Property
	// Log may be nil.
	Log *slog.Logger
}

func (o Options) lookup(key string) (string, bool) {
	for _, property := range slices.Backward(o.Properties) {
		if property.Key == key {
			return property.Value, true
		}
	}
	return "", false
}

// Server is a running log.
type Server struct {
	address   *net.TCPAddr
	clusterID string
	close     func() error
}

// Start recovers the data directory, and returns once clients are served.
func Start(options Options) (*Server, error) {
	if options.DataDir == "" || options.Listen == "" {
		return nil, errors.New("a data directory and an address to listen on are both needed")
	}
	settings, err := broker.ReadSettings(options.lookup)
	if err != nil {
		return nil, err
	}
	advertised, err := parseAdvertised(options.Advertise)
	if err != nil {
		return nil, err
	}
	// The port comes first, so that a start that cannot work leaves no directory behind.
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another host:port for Kafka clients", err)
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	store, err := engine.Open(options.DataDir, engine.Options{Lookup: options.lookup, Logger: log})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	node, err := broker.Open(store, settings, advertised, log)
	if err != nil {
		return nil, errors.Join(err, listener.Close(), store.Close())
	}
	connections := wire.Serve(listener, node.Routes(), settings.Limits, log)
	server := &Server{address: listener.Addr().(*net.TCPAddr), clusterID: store.ClusterID(), close: sync.OnceValue(func() error {
		connections.Close()
		node.Close()
		return store.Close()
	})}

	if unread := unreadKeys(options.Properties, node.BrokerConfigs()); len(unread) > 0 {
		log.Warn("these properties have no effect here", "keys", strings.Join(unread, " "))
	}
	if !server.address.IP.IsLoopback() {
		log.Warn("the Kafka listener is not on loopback, and has no authentication or encryption: whoever reaches it can read and delete everything")
	}
	log.Info("serving Kafka clients", "address", server.address.String(), "cluster_id", server.clusterID, "data_dir", store.Dir())
	return server, nil
}

// Address returns a host:port at which this host reaches the server.
func (s *Server) Address() string {
	if s.address.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.address.Port))
	}
	return s.address.String()
}

// ClusterID returns the id that the data directory got when it was made.
func (s *Server) ClusterID() string { return s.clusterID }

// Close answers the requests in progress, syncs the data and gives the directory up.
func (s *Server) Close() error { return s.close() }

func parseAdvertised(address string) (broker.Endpoint, error) {
	if address == "" {
		return broker.Endpoint{}, nil
	}
	host, portText, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil || port == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return broker.Endpoint{}, fmt.Errorf("cannot advertise %q: give the host:port that clients can dial, as in log.example.com:9092", address)
	}
	return broker.Endpoint{Host: host, Port: int32(port)}, nil
}

func unreadKeys(properties []Property, read []engine.Config) (keys []string) {
	for _, property := range properties {
		if !slices.ContainsFunc(read, func(config engine.Config) bool { return config.Name == property.Key }) {
			keys = append(keys, property.Key)
		}
	}
	return keys
}
