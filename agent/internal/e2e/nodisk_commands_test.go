//go:build realkafka

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// tenant has rights on topics and groups and none on the cluster, as on a managed service.
type tenant struct {
	*kafkatest.Broker
	admin *kafkatest.Client
	login []string
}

func tenantLogin(t *testing.T, password string) string {
	t.Helper()
	return clientProperties(t, "security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN",
		fmt.Sprintf("sasl.jaas.config=%splain.PlainLoginModule required username=tenant password=%q;", securityPackage, password))
}

func tenantMay(operation kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) kafkatest.ACL {
	return kafkatest.ACL{Principal: "User:tenant", Permission: kmsg.ACLPermissionTypeAllow, Operation: operation, Resource: resource, Name: name}
}

func (n tenant) run(t *testing.T, arguments ...string) outcome {
	t.Helper()
	return retaind(t, slices.Concat(arguments, n.login, []string{"--no-daemon", "--state-dir", t.TempDir()})...)
}

// startDaemon runs one with the config that init writes.
func (n tenant) startDaemon(t *testing.T, mode string) *daemon {
	t.Helper()
	path := filepath.Join(t.TempDir(), "retaind.yaml")
	retaind(t, slices.Concat([]string{"init", "--config", path, "--state-dir", t.TempDir()}, n.login)...).exits(0)
	written, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	// init takes this broker's file if it is the only one on the host.
	lines := slices.DeleteFunc(strings.Split(string(written), "\n"), func(line string) bool { return strings.HasPrefix(line, "server_properties") })
	d := launchDaemon(t, saveText(t, path, strings.Replace(strings.Join(lines, "\n"), "mode: observe", "mode: "+mode, 1)+
		"interval: 250ms\nact_before: 1s\nlisten: 127.0.0.1:0\nrules:\n"+guardRule+
		"- {topics: [payments], hold: {groups: [audit], max_time: 14d}}\n"))
	d.afterCycles(0)
	return d
}

func TestTenantWithNoDisk(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t, kafkatest.Config{
		Listeners: settings{"SASL": "SASL_PLAINTEXT"},
		Properties: merged(lazy, settings{
			"log.retention.bytes": unlimited, "super.users": "User:ANONYMOUS",
			"authorizer.class.name":                      "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"listener.name.sasl.sasl.enabled.mechanisms": "PLAIN",
			"listener.name.sasl.plain.sasl.jaas.config":  fmt.Sprintf("%splain.PlainLoginModule required user_tenant=%q;", securityPackage, rightPassword),
		}),
	}).Brokers[0]
	address := broker.Listeners["SASL"]
	n := tenant{broker, broker.Cluster.Client(t), []string{"--bootstrap", address, "--client-properties", tenantLogin(t, rightPassword)}}
	everyGroup := tenantMay(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, "*")
	n.admin.AddACL(everyGroup)
	n.admin.AddACL(tenantMay(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "*"))
	n.admin.AddACL(tenantMay(kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeTopic, "*"))
	l := newLaggard(t, broker, nil)
	l.catchUp()
	// Somebody else's freeze makes a ledger that the tenant may not read.
	operate(t, broker.Cluster, "freeze").exits(0)
	operate(t, broker.Cluster, "thaw").exits(0)

	n.run(t, "status").exits(0).says("OK:", "all of cluster", "at least", `Read on Topic "_retaind"`, "Describe on Cluster")
	n.run(t, "disk").says("No disk could be seen", "Describe on Cluster")
	n.run(t, "plan").exits(0)
	n.run(t, "explain", l.name, "--set", "retention.ms=1000").exits(0).says("size unknown", "the first record is 5d old", "With --set, at most")
	n.run(t, "explain", l.name, "--offline").exits(2).says("--offline reads a broker's files")
	if doctor := n.run(t, "doctor"); doctor.status == 2 {
		t.Errorf("doctor does not run: %s", doctor)
	}
	retaind(t, "status", "--no-daemon", "--bootstrap", address, "--client-properties", tenantLogin(t, wrongPassword)).exits(2).says(address, "tenant")

	d := n.startDaemon(t, "observe")
	if status := d.afterCycles(3); !status.Complete || len(status.Incidents) > 0 {
		t.Errorf("want a whole report and no incident: %s", asJSON(status))
	}
	d.ask("status").exits(0).says("From the daemon")
	retaind(t, "status", "--bootstrap", broker.Address, "--listen", d.address, "--state-dir", t.TempDir()).says("One look", "at another address")
	d.stop()

	for _, operation := range []kmsg.ACLOperation{kmsg.ACLOperationRead, kmsg.ACLOperationWrite} {
		n.admin.AddACL(tenantMay(operation, kmsg.ACLResourceTypeTopic, "_retaind"))
	}
	n.admin.AddACL(tenantMay(kmsg.ACLOperationAlterConfigs, kmsg.ACLResourceTypeTopic, "*"))
	d = n.startDaemon(t, "enforce")
	held := merged(l.baseline, settings{"retention.ms": ceilings["retention.ms"]})
	l.fallBehind()
	l.awaitHold(d, held)
	d.ask("status").says("1 of 1 agent reporting, cluster-", "makes the changes", "at least")

	// With only its own group to describe, others may be hidden.
	n.admin.AddACL(tenantMay(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, l.name))
	n.admin.RemoveACL(everyGroup)
	l.catchUp()
	d.awaitWaiting(l.name, "groups may be hidden")
	wantOverrides(t, n.admin, l.name, held)

	// A group that a rule names is asked for, as no list shows it.
	denial := tenantMay(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, "audit")
	denial.Permission = kmsg.ACLPermissionTypeDeny
	n.admin.AddACL(denial)
	n.admin.AddACL(everyGroup)
	d.awaitWaiting(l.name, `Describe on Group "audit"`)
	d.ask("status").exits(1)
	n.admin.RemoveACL(denial)
	l.awaitRelease(d)
	d.await(func(status report.Report) error {
		if !status.Complete || len(status.Incidents) > 0 {
			return fmt.Errorf("incidents %+v, and not seen %q", status.Incidents, status.Unknown)
		}
		return nil
	})
	retaind(t, slices.Concat([]string{"history", "--state-dir", t.TempDir()}, n.login)...).exits(0).says("release: " + l.name)
}
