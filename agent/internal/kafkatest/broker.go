package kafkatest

import (
	"os"
	"syscall"
	"testing"
)

// Broker is one broker of a cluster. Stop, kill or pause it only in a cluster
// that the test has to itself.
type Broker struct {
	Cluster        *Cluster
	ID             int32
	Address        string
	Listeners      map[string]string // the addresses of Config.Listeners, by name
	LogDirs        []string
	PropertiesPath string // its server.properties

	server *server
}

// Stop shuts the broker down cleanly.
func (b *Broker) Stop(t testing.TB) {
	t.Helper()
	b.check(t, "stop", b.server.stop())
}

// Kill ends the broker with SIGKILL. The cluster notices within 6 s, or 18 s with ZooKeeper.
func (b *Broker) Kill(t testing.TB) {
	t.Helper()
	if !b.Running() {
		b.check(t, "kill", errNotRunning)
	}
	b.server.kill()
}

// Restart starts the broker again on the same address and files, stopping it
// first if it is running.
func (b *Broker) Restart(t testing.TB) {
	t.Helper()
	if b.Running() {
		b.Stop(t)
	}
	b.check(t, "restart", b.server.start())
}

// Pause freezes the broker with SIGSTOP: it accepts connections and answers none.
func (b *Broker) Pause(t testing.TB) {
	t.Helper()
	b.check(t, "pause", b.server.signal(syscall.SIGSTOP))
}

// Resume undoes Pause.
func (b *Broker) Resume(t testing.TB) {
	t.Helper()
	b.check(t, "resume", b.server.signal(syscall.SIGCONT))
}

// Running reports whether the broker's process is there, paused or not.
func (b *Broker) Running() bool { return b.server.running() }

// PID is that of the broker's latest process.
func (b *Broker) PID() int { return b.server.process.command.Process.Pid }

// Log returns all that the broker has printed.
func (b *Broker) Log(t testing.TB) string {
	t.Helper()
	log, err := os.ReadFile(b.server.logPath)
	b.check(t, "read the log of", err)
	return string(log)
}

func (b *Broker) check(t testing.TB, action string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s broker %d: %v", action, b.ID, err)
	}
}
