//go:build realkafka

package e2e

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

type sharedCluster struct {
	once    sync.Once
	cluster *kafkatest.Cluster
	err     error
}

// shared is filled before the tests run, and only read afterwards.
var shared = make(map[string]*sharedCluster)

func TestMain(m *testing.M) {
	// kafkatest.AwaitTurn limits how many tests run at once.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		panic(err)
	}
	for _, version := range kafkatest.Versions() {
		shared[version] = new(sharedCluster)
	}
	status := m.Run()
	for _, s := range shared {
		if s.cluster != nil {
			s.cluster.Close()
		}
	}
	os.Exit(status)
}

// sharedBroker returns the one broker of a version that all tests share, and
// starts it on first use. Keep to topics and groups of your own (uniqueName).
// To stop a broker or change its settings, use kafkatest.Start.
func sharedBroker(t testing.TB, version string) *kafkatest.Broker {
	t.Helper()
	s, ok := shared[version]
	if !ok {
		t.Fatalf("no shared broker runs Kafka %s: choose from %v", version, kafkatest.Versions())
	}
	kafkatest.AwaitTurn(t)
	s.once.Do(func() { s.cluster, s.err = kafkatest.Launch(kafkatest.Config{Version: version}) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	s.cluster.LogOnFailure(t)
	return s.cluster.Brokers[0]
}

// onEveryVersion runs test on each shared broker, in parallel.
func onEveryVersion(t *testing.T, test func(*testing.T, *kafkatest.Broker)) {
	for _, version := range kafkatest.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, sharedBroker(t, version))
		})
	}
}

var (
	namesGiven     atomic.Int64
	notInTopicName = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// uniqueName returns a topic or group name that says which test made it. A test's
// names sort in the order that it got them, whatever runs beside it.
func uniqueName(t testing.TB) string {
	return fmt.Sprintf("%s-n%04d", notInTopicName.ReplaceAllString(t.Name(), "-"), namesGiven.Add(1))
}
