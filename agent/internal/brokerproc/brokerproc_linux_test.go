package brokerproc

import (
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const idleVariable = "BROKERPROC_IDLE"

// TestMain lets the test binary stand in for any program, until its input closes.
func TestMain(m *testing.M) {
	if os.Getenv(idleVariable) != "" {
		fmt.Print(".")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	m.Run()
}

func startAndFind(t *testing.T, dir, variable string, args ...string) (Process, bool) {
	t.Helper()
	child := &exec.Cmd{Path: "/proc/self/exe", Args: args, Dir: dir, Env: []string{idleVariable + "=1", variable}}
	input, _ := child.StdinPipe()
	output, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _, _ = input.Close(), child.Process.Kill(), child.Wait() }()
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	brokers, err := Find(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(brokers, func(broker Process) bool { return int(broker.PID) == child.Process.Pid })
	if at < 0 {
		return Process{}, false
	}
	return brokers[at], true
}

func TestFindReadsTheCommandLine(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	broker, found := startAndFind(t, dir, "JAVA_TOOL_OPTIONS=-Xmx1g -Dpassword=hunter2", "/usr/bin/java", "-Xmx2g", "-cp", "libs/*",
		"kafka.Kafka", "config/server.properties", "--override", "log.dirs=/a", "--override=ssl.key.password=hunter2")
	if !found || broker.ServerProperties != filepath.Join(dir, "config/server.properties") {
		t.Fatalf("found %v, with the file %q", found, broker.ServerProperties)
	}
	if !slices.Equal(broker.JVMFlags, []string{"-Xmx1g", "-Xmx2g"}) || broker.HasUnseenFlags {
		t.Errorf("flags %q, unseen %v", broker.JVMFlags, broker.HasUnseenFlags)
	}
	if !maps.Equal(broker.Overrides, map[string]string{"log.dirs": "/a", "ssl.key.password": "hunter2"}) {
		t.Errorf("overrides %q", broker.Overrides)
	}
	if printed := fmt.Sprintf("%v %#v", broker, broker); strings.Contains(printed, "hunter2") {
		t.Errorf("a secret in %s", printed)
	}
}

func TestFindKnowsOfFlagsInAFile(t *testing.T) {
	if broker, _ := startAndFind(t, "", "A=b", "java", "@flags", "kafka.Kafka", "/server.properties"); !broker.HasUnseenFlags {
		t.Error("the flags count as complete")
	}
}

func TestFindPassesOverWrappersAndTools(t *testing.T) {
	for _, args := range [][]string{
		{"sudo", "java", "kafka.Kafka", "/server.properties"},
		{"java", "kafka.tools.StorageTool", "/server.properties"},
		{"java", "kafka.Kafka"},
	} {
		if _, found := startAndFind(t, "", "A=b", args...); found {
			t.Errorf("%q counts as a broker", args)
		}
	}
}
