package kafkatest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = time.Minute
	pollInterval = 20 * time.Millisecond
)

var errNotRunning = errors.New("it is not running")

// A server is a JVM that can be stopped, and started again on the same files.
type server struct {
	java           jvm
	class          string
	readyLine      string
	properties     map[string]string
	propertiesPath string
	logPath        string

	process *process // nil before the first start
}

func newServer(java jvm, dir, class, readyLine string, properties map[string]string) (*server, error) {
	s := &server{
		java: java, class: class, readyLine: readyLine, properties: properties,
		propertiesPath: filepath.Join(dir, "server.properties"),
		logPath:        filepath.Join(dir, "server.log"),
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return s, os.WriteFile(s.propertiesPath, formatProperties(properties), 0o644)
}

// ZooKeeper keeps a killed broker's id until its session expires, and on a busy machine may end a starting one's.
var zooKeeperMishap = regexp.MustCompile(`NodeExistsException|Session expired`)

// start returns once the server has logged that it is ready.
func (s *server) start() error {
	deadline := time.Now().Add(startTimeout)
	for {
		output, err := s.startOnce(deadline)
		if err == nil || !zooKeeperMishap.Match(output) || time.Now().After(deadline) {
			return err
		}
	}
}

func (s *server) startOnce(deadline time.Time) (output []byte, err error) {
	log, err := os.OpenFile(s.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	earlier, err := log.Stat()
	if err != nil {
		return nil, err
	}
	command := exec.Command("java", s.java.arguments(s.class, s.propertiesPath)...)
	command.Stdout, command.Stderr = log, log
	if s.process, err = spawn(command); err != nil {
		return nil, err
	}
	for ; ; time.Sleep(pollInterval) {
		running := s.running()
		if output, err = os.ReadFile(s.logPath); err != nil {
			return nil, err
		}
		output = output[earlier.Size():]
		switch {
		case !running:
			return output, fmt.Errorf("%s exited while starting (%s)\n%s", s.class, command.ProcessState, s.logTail())
		case bytes.Contains(output, []byte(s.readyLine)):
			return output, nil
		case time.Now().After(deadline):
			return output, fmt.Errorf("%s was not ready within %s\n%s", s.class, startTimeout, s.logTail())
		}
	}
}

func (s *server) running() bool {
	if s.process == nil {
		return false
	}
	select {
	case <-s.process.exited:
		return false
	default:
		return true
	}
}

func (s *server) signal(signal syscall.Signal) error {
	if !s.running() {
		return errNotRunning
	}
	return s.process.command.Process.Signal(signal)
}

func (s *server) stop() error {
	if err := s.signal(syscall.SIGTERM); err != nil {
		return err
	}
	_ = s.signal(syscall.SIGCONT) // in case it is paused; it may be gone already
	select {
	case <-s.process.exited:
		return nil
	case <-time.After(stopTimeout):
		s.kill()
		return fmt.Errorf("it did not stop within %s", stopTimeout)
	}
}

func (s *server) kill() {
	if s.signal(syscall.SIGKILL) == nil {
		<-s.process.exited
	}
}

func (s *server) logTail() string {
	const maxLines, maxLineBytes = 30, 300
	log, err := os.ReadFile(s.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), maxLineBytes)]
	}
	return fmt.Sprintf("the end of %s:\n%s", s.logPath, strings.Join(lines, "\n"))
}

// A process is a child that does not outlive the tests.
type process struct {
	command *exec.Cmd
	exited  chan struct{}
	err     error // set before exited is closed
}

func spawn(command *exec.Cmd) (*process, error) {
	command.SysProcAttr = dieWithParent()
	p := &process{command: command, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent that Linux watches is the thread, which Go may end at any
		// time unless a goroutine holds on to it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			p.err = command.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("%w: real brokers need Java 17 or later and Maven (on Debian: apt-get install default-jre-headless maven)", err)
	}
	return p, nil
}

// run is spawn for a command that ends by itself.
func run(command *exec.Cmd) error {
	p, err := spawn(command)
	if err != nil {
		return err
	}
	<-p.exited
	return p.err
}
