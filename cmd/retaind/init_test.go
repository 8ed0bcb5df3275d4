package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent"
)

// initHost is a broker's files, with a fake behind its listener.
type initHost struct {
	t                                *testing.T
	cluster                          *kfake.Cluster
	serverProperties, logDir, config string
}

func newInitHost(t *testing.T, moreProperties string) initHost {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ClusterID("c1"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	dir := t.TempDir()
	h := initHost{t: t, cluster: cluster, logDir: filepath.Join(dir, "logs"), config: filepath.Join(dir, "etc", "retaind.yaml")}
	writeFile(t, filepath.Join(h.logDir, "meta.properties"), "version=1\nnode.id=0\ncluster.id=c1\n")
	h.serverProperties = writeFile(t, filepath.Join(dir, `a "b": #é\`, "server.properties"),
		"log.dirs="+h.logDir+"\nlisteners=PLAINTEXT://"+cluster.ListenAddrs()[0]+"\n"+moreProperties)
	return h
}

func (h initHost) init(args ...string) result {
	useDefaultConfig(h.t, h.config)
	return retaindHere(h.t, append([]string{"init", "--server-properties", h.serverProperties}, args...)...)
}

func (h initHost) wantConfig(path, part string) {
	h.t.Helper()
	if text, err := os.ReadFile(path); !strings.Contains(string(text), part) || (part == "") != os.IsNotExist(err) {
		h.t.Errorf("%s has %q (%v), want %q", path, text, err, part)
	}
}

func TestInitWritesAConfigThatLoads(t *testing.T) {
	h := newInitHost(t, "")
	h.init("--dry-run").want(t, exitOK, "Would write", `cluster_id: "c1"`)
	h.wantConfig(h.config, "")
	h.init().want(t, exitOK, "Wrote "+h.config, "is readable", "No ACLs are needed")

	// The commented rule and enforce must work as they stand.
	text, err := os.ReadFile(h.config)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, h.config, strings.NewReplacer("# rules:", "rules:", "#   ", "  ", "mode: observe", "mode: enforce").Replace(string(text)))
	config, err := agent.LoadConfig(agent.Source{File: h.config})
	if err != nil || config.ServerProperties != h.serverProperties || config.ClusterID != "c1" || len(config.Rules.Topics) != 1 ||
		!slices.Equal(config.Bootstrap, h.cluster.ListenAddrs()) {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestInitReplacesOnlyWhenTold(t *testing.T) {
	h := newInitHost(t, "")
	if err := os.Chmod(writeFile(t, h.config, "# first"), 0o640); err != nil {
		t.Fatal(err)
	}
	h.init().want(t, exitFailed, "exists: give --force")
	h.wantConfig(h.config, "# first")
	h.init("--force").want(t, exitOK, h.config+".old1")
	writeFile(t, h.config, "# second")
	h.init("--force").want(t, exitOK, h.config+".old2")
	h.wantConfig(h.config+".old1", "# first")
	h.wantConfig(h.config+".old2", "# second")
	h.wantConfig(h.config, "mode: observe")
	if info, err := os.Stat(h.config); err != nil || info.Mode() != 0o640 {
		t.Errorf("the mode has changed: %v, %v", info, err)
	}
	h.init("--force", "--config", h.logDir).want(t, exitFailed, "not a regular file")
}

func TestInitWritesDespiteFailedChecks(t *testing.T) {
	h := newInitHost(t, "")
	h.cluster.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		h.cluster.KeepControl()
		return nil, errors.New("hang up"), true
	})
	h.init("--log-dir", h.logDir, "--log-dir", h.logDir+"-absent").want(t, exitUnhealthy, "FAILED  cluster", "FAILED  log dir  "+h.logDir+"-absent")
	h.wantConfig(h.config, `cluster_id: "c1"`)
}

func TestInitRefusesWhatCannotWork(t *testing.T) {
	h := newInitHost(t, "listener.security.protocol.map=PLAINTEXT:SASL_SSL")
	h.init().want(t, exitFailed, "--client-properties FILE")
	h.init("--principal", "retaind").want(t, exitFailed, "as in User:retaind")
	h.init("--principal", "User:a\nb").want(t, exitFailed, "is not a principal")
	writeFile(t, filepath.Join(h.logDir, "meta.properties"), "version=1\nnode.id=0\ncluster.id=c2\n")
	h.init("--bootstrap", h.cluster.ListenAddrs()[0]).want(t, exitFailed, `belong to cluster "c2"`)
	h.wantConfig(h.config, "")
}

func TestInitPrintsACLs(t *testing.T) {
	h := newInitHost(t, "authorizer.class.name=a.B")
	observe := h.init("--acls", "observe", "--principal", "User:it's $(me)")
	observe.want(t, exitOK, `--allow-principal 'User:it'\''s $(me)' --operation Read --topic _retaind`)
	if strings.Contains(observe.stdout, "Write") {
		t.Errorf("observing writes nothing:\n%s", observe.stdout)
	}
	h.wantConfig(h.config, "")
	h.init().want(t, exitOK, "User:ANONYMOUS", "DescribeConfigs", "AlterConfigs", "Delete")
}

func TestInitPrintsNoCommandThatShutsOthersOut(t *testing.T) {
	printed := newInitHost(t, "authorizer.class.name=a.B\nallow.everyone.if.no.acl.found=true").init("--acls", "reclaim")
	printed.want(t, exitOK, "CAUTION", "--operation Delete")
	for line := range strings.Lines(printed.stdout) {
		if line != "\n" && line[0] != '#' {
			t.Errorf("a shell would run %q", line)
		}
	}
}
