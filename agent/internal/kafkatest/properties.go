package kafkatest

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	kraftReady   = "Kafka Server started"
	controllerID = 1000
)

// A layout is what the servers of one cluster must agree on.
type layout struct {
	Config
	size              int
	zooKeeper         bool
	controllerAddress string
}

// combined reports whether one process is both broker and controller.
func (l layout) combined() bool { return !l.zooKeeper && l.size == 1 }

func (l layout) zooKeeperProperties(dir string) map[string]string {
	host, port, _ := strings.Cut(l.controllerAddress, ":")
	return map[string]string{
		"dataDir":            filepath.Join(dir, "data"),
		"clientPortAddress":  host,
		"clientPort":         port,
		"admin.enableServer": "false",
		"forceSync":          "no",
	}
}

func (l layout) kraftProperties() map[string]string {
	voter := controllerID
	if l.combined() {
		voter = 1
	}
	return map[string]string{
		"controller.quorum.voters":       fmt.Sprintf("%d@%s", voter, l.controllerAddress),
		"controller.listener.names":      "CONTROLLER",
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"broker.heartbeat.interval.ms":   "500",
		"broker.session.timeout.ms":      "6000",
	}
}

func (l layout) controllerProperties(dir string) map[string]string {
	properties := l.kraftProperties()
	// The controller checks topic settings and ACLs, so it needs the brokers' own.
	maps.Copy(properties, l.Properties)
	maps.Copy(properties, map[string]string{
		"node.id":       strconv.Itoa(controllerID),
		"process.roles": "controller",
		"listeners":     "CONTROLLER://" + l.controllerAddress,
		"log.dirs":      filepath.Join(dir, "meta"),
	})
	return properties
}

func (l layout) brokerProperties(dir string, id int32, address string) map[string]string {
	logDirs := make([]string, max(l.LogDirs, 1))
	for i := range logDirs {
		logDirs[i] = filepath.Join(dir, fmt.Sprintf("logs%d", i+1))
	}
	replicas := strconv.Itoa(min(l.size, 3))
	properties := map[string]string{
		"listeners":            "PLAINTEXT://" + address,
		"advertised.listeners": "PLAINTEXT://" + address,
		"log.dirs":             strings.Join(logDirs, ","),

		"offsets.topic.num.partitions":                     "3",
		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.num.partitions":             "1",
		"transaction.state.log.replication.factor":         replicas,
		"transaction.state.log.min.isr":                    "1",
		"share.coordinator.state.topic.num.partitions":     "1",
		"share.coordinator.state.topic.replication.factor": replicas,
		"share.coordinator.state.topic.min.isr":            "1",

		"group.initial.rebalance.delay.ms": "0",
		"log.initial.task.delay.ms":        "0",
		"log.retention.check.interval.ms":  "500",
		"log.segment.delete.delay.ms":      "500",
		"log.cleaner.backoff.ms":           "500",
		"log.cleaner.dedupe.buffer.size":   "4194304",
	}
	if l.zooKeeper {
		properties["broker.id"] = strconv.Itoa(int(id))
		properties["zookeeper.connect"] = l.controllerAddress
		properties["zookeeper.connection.timeout.ms"] = "60000"
	} else {
		maps.Copy(properties, l.kraftProperties())
		properties["node.id"] = strconv.Itoa(int(id))
		properties["process.roles"] = "broker"
		if !l.MetadataInLogDir {
			properties["metadata.log.dir"] = filepath.Join(dir, "meta")
		}
	}
	if l.combined() {
		properties["process.roles"] = "broker,controller"
		properties["listeners"] += ",CONTROLLER://" + l.controllerAddress
	}
	maps.Copy(properties, l.Properties)
	maps.Copy(properties, l.BrokerProperties[id])
	return properties
}

// addListeners returns the address that it gave to each.
func addListeners(properties, protocols map[string]string) (map[string]string, error) {
	const mapKey = "listener.security.protocol.map"
	addresses := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(protocols)) {
		free, err := freeAddresses(1)
		if err != nil {
			return nil, err
		}
		addresses[name] = free[0]
		properties["listeners"] += "," + name + "://" + free[0]
		properties["advertised.listeners"] += "," + name + "://" + free[0]
		properties[mapKey] = cmp.Or(properties[mapKey], "PLAINTEXT:PLAINTEXT") + "," + name + ":" + protocols[name]
	}
	return addresses, nil
}

func tieredProperties(dir string, brokers int) map[string]string {
	return map[string]string{
		"remote.log.storage.system.enable":                         "true",
		"remote.log.storage.manager.class.name":                    "org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
		"rsm.config.dir":                                           dir,
		"remote.log.manager.task.interval.ms":                      "500",
		"remote.log.metadata.manager.listener.name":                "PLAINTEXT",
		"rlmm.config.remote.log.metadata.topic.num.partitions":     "1",
		"rlmm.config.remote.log.metadata.topic.replication.factor": strconv.Itoa(min(brokers, 3)),
	}
}

func formatProperties(properties map[string]string) []byte {
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		text = fmt.Appendf(text, "%s=%s\n", key, strings.ReplaceAll(properties[key], `\`, `\\`))
	}
	return text
}

// takenPorts holds the ports that this process has handed out.
var takenPorts sync.Map

// freeAddresses picks ports below the ephemeral range, where no outgoing
// connection can take one while its server is starting or stopped.
func freeAddresses(n int) ([]string, error) {
	const firstPort, ports, attempts = 20000, 12000, 1000
	var addresses []string
	for range attempts {
		port := firstPort + rand.IntN(ports)
		if _, taken := takenPorts.LoadOrStore(port, true); taken {
			continue
		}
		address := fmt.Sprintf("127.0.0.1:%d", port)
		listener, err := net.Listen("tcp", address)
		if err != nil {
			continue
		}
		listener.Close()
		if addresses = append(addresses, address); len(addresses) == n {
			return addresses, nil
		}
	}
	return nil, fmt.Errorf("found no %d free ports on 127.0.0.1 from %d up", n, firstPort)
}
