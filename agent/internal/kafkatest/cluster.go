// Package kafkatest runs real Apache Kafka brokers on loopback for tests, and
// has a client to prepare and inspect them.
//
// Brokers need Java 17 or later, and Maven the first time a version is used.
// The client is built on franz-go, so it shares no code with the adapter that
// the tests are about.
package kafkatest

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The Kafka versions that tests run against.
const (
	Kafka4 = "4.4.0"
	Kafka3 = "3.9.2"
	// Kafka2 runs with ZooKeeper. Its first retention pass comes 30 s after it starts.
	Kafka2 = "2.8.2"
)

// Versions returns every version, newest first.
func Versions() []string { return []string{Kafka4, Kafka3, Kafka2} }

// Config describes a cluster. The zero value is one Kafka4 broker that checks
// retention twice a second.
type Config struct {
	Version string
	Brokers int // ids count from 1
	LogDirs int // per broker

	// MetadataInLogDir keeps KRaft's own log in the first log dir, as most real
	// brokers do.
	MetadataInLogDir bool

	// Tiered gives Kafka4 brokers a remote storage, in a directory that they share.
	Tiered bool

	// Listeners maps the names of further listeners to their security protocols.
	Listeners map[string]string
	// JavaOptions go to the brokers' JVMs.
	JavaOptions []string

	// Properties go to every broker, and then BrokerProperties by broker id.
	Properties       map[string]string
	BrokerProperties map[int32]map[string]string
}

// Cluster is a running cluster. With several brokers the controller is a
// process of its own, so that any broker can be stopped.
type Cluster struct {
	ID      string
	Version string
	Brokers []*Broker

	dir        string
	java       jvm
	controller *server // ZooKeeper or KRaft; nil if the only broker is its own
}

// Start awaits the test's turn and launches a cluster that lasts until the test
// ends. It prints the end of its logs if the test fails.
func Start(t testing.TB, config Config) *Cluster {
	t.Helper()
	servers := 1
	if config.Brokers > 1 {
		servers = config.Brokers + 1 // the controller
	}
	turns.await(t, servers)
	cluster, err := Launch(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	cluster.LogOnFailure(t)
	return cluster
}

// Launch starts a cluster that outlasts a test. The caller closes it.
func Launch(config Config) (*Cluster, error) {
	config.Version = cmp.Or(config.Version, Kafka4)
	java, err := newJVM(config.Version, config.Tiered)
	if err != nil {
		return nil, err
	}
	return launch(java, config)
}

func launch(java jvm, config Config) (*Cluster, error) {
	c := &Cluster{Version: config.Version, java: java}
	var err error
	if c.dir, err = os.MkdirTemp("", "kafkatest-"); err != nil {
		return nil, err
	}
	if err := c.start(config); err != nil {
		c.Close()
		return nil, fmt.Errorf("start Kafka %s: %w", c.Version, err)
	}
	return c, nil
}

func (c *Cluster) start(config Config) error {
	size := max(config.Brokers, 1)
	addresses, err := freeAddresses(1 + size)
	if err != nil {
		return err
	}
	layout := layout{Config: config, size: size, zooKeeper: c.usesZooKeeper(), controllerAddress: addresses[0]}
	if !layout.zooKeeper {
		c.ID = newID()
	}
	if config.Tiered {
		layout.Properties = tieredProperties(c.dir, size)
		maps.Copy(layout.Properties, config.Properties)
	}
	if err := c.prepareController(layout); err != nil {
		return err
	}
	for i, address := range addresses[1:] {
		if err := c.prepareBroker(layout, int32(i+1), address); err != nil {
			return err
		}
	}

	// Everything starts at once: brokers wait for their controller.
	servers := c.servers()
	failures := make([]error, len(servers))
	var wg sync.WaitGroup
	for i, s := range servers {
		wg.Go(func() {
			if !layout.zooKeeper {
				failures[i] = c.format(s)
			}
			if failures[i] == nil {
				failures[i] = s.start()
			}
		})
	}
	wg.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	c.ID, err = awaitBrokers(c.Bootstrap(), size)
	return err
}

func (c *Cluster) prepareController(l layout) (err error) {
	dir := filepath.Join(c.dir, "controller")
	switch {
	case l.zooKeeper:
		c.controller, err = newServer(c.java, dir, "org.apache.zookeeper.server.ZooKeeperServerMain", "binding to port", l.zooKeeperProperties(dir))
	case !l.combined():
		c.controller, err = newServer(c.java, dir, "kafka.Kafka", kraftReady, l.controllerProperties(dir))
	}
	return err
}

func (c *Cluster) prepareBroker(l layout, id int32, address string) error {
	dir := filepath.Join(c.dir, fmt.Sprintf("broker-%d", id))
	properties := l.brokerProperties(dir, id, address)
	listeners, err := addListeners(properties, l.Listeners)
	if err != nil {
		return err
	}
	ready := kraftReady
	if l.zooKeeper {
		ready = fmt.Sprintf("[KafkaServer id=%d] started", id)
	}
	s, err := newServer(c.java.with(l.JavaOptions...), dir, "kafka.Kafka", ready, properties)
	if err != nil {
		return err
	}
	c.Brokers = append(c.Brokers, &Broker{
		Cluster: c, ID: id, Address: address, Listeners: listeners, server: s,
		LogDirs: strings.Split(properties["log.dirs"], ","), PropertiesPath: s.propertiesPath,
	})
	return nil
}

// newID avoids a leading dash, which Kafka's tools take for a flag.
func newID() string {
	var id [16]byte
	_, _ = rand.Read(id[1:]) // never fails
	return base64.RawURLEncoding.EncodeToString(id[:])
}

func (c *Cluster) usesZooKeeper() bool { return strings.HasPrefix(c.Version, "2.") }

func (c *Cluster) servers() []*server {
	var servers []*server
	if c.controller != nil {
		servers = append(servers, c.controller)
	}
	for _, broker := range c.Brokers {
		servers = append(servers, broker.server)
	}
	return servers
}

// Bootstrap returns every broker's address.
func (c *Cluster) Bootstrap() []string {
	addresses := make([]string, len(c.Brokers))
	for i, broker := range c.Brokers {
		addresses[i] = broker.Address
	}
	return addresses
}

// Broker returns the broker with an id.
func (c *Cluster) Broker(id int32) *Broker { return c.Brokers[id-1] }

// SegmentBytesKey returns the topic setting that allows tiny segments. From
// Kafka 4, segment.bytes must be 1 MiB or more.
func (c *Cluster) SegmentBytesKey() string {
	if c.beforeKafka4() {
		return "segment.bytes"
	}
	return "internal.segment.bytes"
}

func (c *Cluster) beforeKafka4() bool { return c.usesZooKeeper() || strings.HasPrefix(c.Version, "3.") }

// LogOnFailure prints the end of the cluster's logs if the test fails.
func (c *Cluster) LogOnFailure(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			for _, s := range c.servers() {
				t.Log(s.logTail())
			}
		}
	})
}

// Close kills the cluster and removes its files.
func (c *Cluster) Close() {
	for _, s := range slices.Backward(c.servers()) {
		s.kill()
	}
	os.RemoveAll(c.dir)
}
