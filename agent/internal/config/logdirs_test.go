package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestServerPropertiesGiveDirsIDAndListener(t *testing.T) {
	logDir := t.TempDir()
	server := func(listeners string) Source {
		return Source{ServerProperties: write(t, filepath.Join(t.TempDir(), "server.properties"), "node.id=3\nlog.dirs="+logDir+"\n"+listeners)}
	}
	got := mustLoad(t, server("listeners=SSL://:9093,PLAINTEXT://:9092\nadvertised.listeners=SSL://b3:9093,PLAINTEXT://b3:9092\n"))
	if !slices.Equal(got.LogDirs, []string{logDir}) || got.BrokerID.Or(-1) != 3 || !slices.Equal(got.Bootstrap, []string{"b3:9092"}) || got.CheckLive() != nil {
		t.Errorf("got %+v", got)
	}
	wantError(t, mustLoad(t, server("listeners=SASL_SSL://b3:9093\n")).CheckLive(), "no PLAINTEXT listener", "--client-properties")
	wantError(t, mustLoad(t, Source{LogDirs: []string{logDir}}).CheckLive(), "no broker to connect to")

	write(t, filepath.Join(logDir, "meta.properties"), "version=1\nnode.id=4\ncluster.id=abc\n")
	_, err := Load(server(""))
	wantError(t, err, "meta.properties says broker 4", "server.properties says broker 3")
}

func TestLogDirsOfTwoClustersAreRefused(t *testing.T) {
	a, b := t.TempDir(), t.TempDir()
	write(t, filepath.Join(a, "meta.properties"), "version=1\nnode.id=1\ncluster.id=one\n")
	write(t, filepath.Join(b, "meta.properties"), "version=1\nnode.id=1\ncluster.id=two\n")
	_, err := Load(Source{LogDirs: []string{a, b}})
	wantError(t, err, "--log-dir: ", "says cluster two", "says cluster one")
}

func TestMissingAndHungLogDirsOnlyWarn(t *testing.T) {
	good, hung, missing := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "missing")
	write(t, filepath.Join(good, "meta.properties"), "version=1\nnode.id=5\ncluster.id=abc\n")
	inspect := func(dir string) dirFacts {
		if dir == hung {
			<-t.Context().Done()
		}
		return inspectDir(dir)
	}
	got, err := load(Source{LogDirs: []string{hung, missing, good, good + "/"}}, prober{inspect, 500 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.LogDirs, []string{hung, missing, good}) || got.BrokerID.Or(-1) != 5 {
		t.Errorf("got %+v", got)
	}
	for i, want := range []string{"no answer within 500ms", "cannot read log dir " + missing, "counts once"} {
		if len(got.Warnings) != 3 || !strings.Contains(got.Warnings[i], want) {
			t.Fatalf("warnings are %q, want %q at %d", got.Warnings, want, i)
		}
	}
}

func TestStateDirInsideALogDirIsRefused(t *testing.T) {
	root := t.TempDir()
	at := func(path string) string { return filepath.Join(root, path) }
	write(t, at("data/keep"), "")
	server := write(t, at("server.properties"), "process.roles=broker\nlog.dirs="+at("mount")+"\nmetadata.log.dir="+at("kraft")+"\n")
	for link, target := range map[string]string{"mount": "data", "dangling": "mount/new", "data/out": at("elsewhere"), "loop": "loop"} {
		if err := os.Symlink(target, at(link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, stateDir := range []string{"mount", "mount/state", "data/not/yet", "dangling/state", "data/out", "kraft/state"} {
		_, err := Load(Source{ServerProperties: server, StateDir: at(stateDir)})
		wantError(t, err, at(stateDir)+" is inside the broker's log dir", "refuses to start")
	}
	for _, stateDir := range []string{"data-state", ".", "loop/state"} {
		mustLoad(t, Source{ServerProperties: server, StateDir: at(stateDir)})
	}
}

func TestLogDirsStandInForThoseOnlyTheBrokerKnows(t *testing.T) {
	server := write(t, filepath.Join(t.TempDir(), "server.properties"), "node.id=3\nlog.dirs=data\n")
	_, err := Load(Source{ServerProperties: server})
	wantError(t, err, "--log-dir")
	if got := mustLoad(t, Source{ServerProperties: server, LogDirs: []string{t.TempDir()}}); got.BrokerID.Or(-1) != 3 {
		t.Errorf("got %+v", got)
	}
}
