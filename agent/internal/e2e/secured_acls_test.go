//go:build realkafka

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/agent/survey"
	"github.com/retaind/retaind/policy/report"
)

// The name needs quoting in a shell, and escaping in SCRAM.
const aclUser, aclPrincipal = "retaind's $HOME", "User:" + aclUser

// grantee is a user of SASL_SSL and SCRAM who has only what init printed.
type grantee struct {
	secured
	t          *testing.T
	admin      *kafkatest.Client
	properties string
	commands   []string
	acls       []kafkatest.ACL
}

func (s secured) testACLs(t *testing.T) {
	g := &grantee{secured: s, t: t, admin: s.Cluster.Client(t), properties: s.password("SCRAM-SHA-512", aclUser, rightPassword)}
	g.admin.SetSCRAMPassword(aclUser, rightPassword)
	l := newLaggard(t, s.Broker, nil)
	l.fallBehind()
	g.run("init", "--dry-run").exits(1).says("FAILED ACLs", "Describe on Cluster")

	g.observe(l)
	d := g.enforce(l)
	// Unlike the laggard's, these records are not about to expire, so reclaim wants them.
	_, read := newTopic(t, s.Broker, nil)
	g.admin.Commit("hidden", read, 0, g.admin.Produce(read, 0, aged(laggardEnd, 0)...))
	g.hiddenReaderKeepsItsData(d, l, read)
	g.deadlineAwaitsItsACL(d, func() { g.reclaim(read) })
	d.wantNoSecret()
}

func (g *grantee) run(arguments ...string) outcome {
	g.t.Helper()
	return g.try(g.t, g.properties, arguments...)
}

func (g *grantee) change(arguments ...string) outcome {
	g.t.Helper()
	return g.run(append(arguments, "--cluster-id", g.Cluster.ID)...)
}

// grant has a shell read what init prints, and Kafka's own tool do it. It returns the ACLs that are new.
func (g *grantee) grant(use string, count int) []kafkatest.ACL {
	g.t.Helper()
	script := g.run("init", "--acls", use).exits(0).stdout
	dir := g.t.TempDir()
	saveText(g.t, dir+"/kafka-acls.sh", "#!/bin/sh\nprintf '%s\\t' \"$@\"\necho\n")
	shell := exec.Command("/bin/sh", "-ec", script)
	shell.Env = []string{"PATH=" + dir, "ADMIN_PROPERTIES=" + saveText(g.t, g.ca.Path("admin.properties"), g.password("PLAIN", "admin", rightPassword))}
	output, err := shell.CombinedOutput()
	if err != nil {
		g.t.Fatalf("%v: %s\nfrom %s", err, output, script)
	}
	for command := range strings.Lines(string(output)) {
		if !slices.Contains(g.commands, command) {
			g.commands = append(g.commands, command)
			g.Cluster.Tool(g.t, "kafka-acls", strings.Split(strings.TrimSpace(command), "\t")...)
		}
	}
	before := g.acls
	kafkatest.Eventually(g.t, patience, func() error {
		if g.acls = g.admin.ACLs(aclPrincipal); len(g.acls) != len(before)+count {
			return fmt.Errorf("want %d more ACLs than %v, got %v", count, before, g.acls)
		}
		return nil
	})
	return only(g.acls, func(acl kafkatest.ACL) bool { return !slices.Contains(before, acl) })
}

func (g *grantee) acl(name string) kafkatest.ACL {
	g.t.Helper()
	at := slices.IndexFunc(g.acls, func(acl kafkatest.ACL) bool { return acl.String() == name })
	if at < 0 {
		g.t.Fatalf("no %s among %v", name, g.acls)
	}
	return g.acls[at]
}

func (g *grantee) without(name string, check func()) {
	g.t.Helper()
	g.admin.RemoveACL(g.acl(name))
	check()
	g.admin.AddACL(g.acl(name))
}

// undenied takes the authorizer's own word that nothing was refused during work.
func (g *grantee) undenied(work func()) {
	g.t.Helper()
	const denial = aclPrincipal + " is Denied"
	before := g.Log(g.t)
	if !strings.Contains(before, denial) {
		g.t.Fatalf("the broker does not log %q", denial)
	}
	work()
	for line := range strings.Lines(g.Log(g.t)[len(before):]) {
		if strings.Contains(line, denial) {
			g.t.Fatalf("the printed ACLs do not suffice: %s", line)
		}
	}
}

func lacks(right string) string {
	return "grant retaind's principal " + right + " (it logs in as " + aclPrincipal + ")"
}

func (g *grantee) observe(l laggard) {
	granted := g.grant("observe", 6)
	// Somebody else's pin makes the ledger.
	operate(g.t, g.Cluster, "pin", l.name, "--for", "1h").exits(0)
	operate(g.t, g.Cluster, "release", l.name, "--accept-loss", "--apply").exits(0)
	// Only init and plan ask for more: whether Kafka would take a hold.
	configPath := g.initConfig(g.t, clientProperties(g.t, g.properties), "observe")
	g.undenied(func() {
		d := launchDaemon(g.t, configPath)
		defer d.stop()
		if _, report := d.awaitReader(l.name, l.name, laggardCommit, report.StateAtRisk); !report.Complete || len(report.Freezes) != 1 {
			g.t.Errorf("want a whole report, with the freeze: %s", asJSON(report))
		}
		g.run("status", "--no-daemon").exits(1).says(l.name)
		g.run("explain", l.name, "--no-daemon").exits(0)
		if doctor := g.run("doctor", "--no-daemon", "--all"); doctor.status == 2 || strings.Contains(doctor.stdout, "did not answer") {
			g.t.Errorf("doctor does not see the cluster: %s", doctor)
		}
		g.run("plan", "--no-daemon").exits(0)
		g.run("history", "--state-dir", g.t.TempDir()).exits(0).says("release")
		cfg, err := agent.LoadConfig(agent.Source{File: d.configPath})
		if err != nil {
			g.t.Fatal(err)
		}
		if seen, err := survey.Cluster(g.t.Context(), cfg, []string{l.name}); err != nil || len(seen.Problems) > 0 || len(seen.Groups) != 1 {
			g.t.Errorf("rescue sees the groups %v, with the problems %q and %v", seen.Groups, seen.Problems, err)
		}
	})

	// The reader is safe now, so that only the missing ACL can make status fail.
	l.catchUp()
	d := g.startDaemon(g.t, clientProperties(g.t, g.properties), "observe")
	messages := settings{
		"DESCRIBE CLUSTER kafka-cluster":         "Describe on Cluster",
		"DESCRIBE_CONFIGS CLUSTER kafka-cluster": "DescribeConfigs on Cluster",
		"DESCRIBE TOPIC *":                       `Describe on Topic "` + l.name + `"`,
		"DESCRIBE_CONFIGS TOPIC *":               `DescribeConfigs on Topic "` + l.name + `"`,
		"DESCRIBE GROUP *":                       `Describe on Group "` + l.name + `"`,
		"READ TOPIC _retaind":                    `Read on Topic "_retaind"`,
	}
	for _, acl := range granted {
		d.awaitComplete()
		g.without(acl.String(), func() {
			want := lacks(messages[acl.String()])
			if d.awaitMention(want).Complete {
				g.t.Errorf("without %s the report passes for complete", acl)
			}
			g.run("status", "--config", d.configPath, "--no-daemon").exits(1).says(want)
			g.run("init", "--dry-run").exits(1).says(want)
		})
	}
	g.run("status", "--config", d.configPath, "--no-daemon").exits(0)
	d.stop()
	g.admin.DeleteTopic("_retaind")
}

func (g *grantee) enforce(l laggard) (d *daemon) {
	g.grant("enforce", 3)
	g.without("CREATE TOPIC _retaind", func() { g.change("freeze").exits(2).says(lacks(`Create on Topic "_retaind"`)) })
	g.undenied(func() {
		d = g.startDaemon(g.t, clientProperties(g.t, g.properties), "enforce")
		l.fallBehind()
		l.awaitHold(d, l.held())
		l.catchUp()
		l.awaitRelease(d)
		g.change("pin", l.name, "--for", "1h").exits(0)
		g.change("freeze").exits(0)
		g.change("thaw").exits(0)
		g.change("unpin", l.name).exits(0)
		l.awaitRelease(d)
	})
	g.without("WRITE TOPIC _retaind", func() {
		want := lacks(`Write on Topic "_retaind"`)
		g.change("freeze").exits(2).says(want)
		d.awaitMention(want)
	})
	g.without("ALTER_CONFIGS TOPIC *", func() {
		g.refusedHoldIsNotCountedOn(d)
		l.fallBehind()
		d.awaitMention(lacks(`AlterConfigs on Topic "` + l.name + `"`))
		wantOverrides(g.t, l.admin, l.name, l.baseline)
	})
	l.awaitHold(d, l.held())
	return d
}

// The reader is two hours from its loss, so no hold is due yet.
func (g *grantee) refusedHoldIsNotCountedOn(d *daemon) {
	topic := uniqueName(g.t) + "-guarded"
	g.admin.CreateTopics(kafkatest.Topic{Name: topic})
	g.admin.Produce(topic, 0, aged(2, 2*day-2*time.Hour)...)
	g.admin.Commit(topic, topic, 0, 0)
	want := lacks(`AlterConfigs on Topic "` + topic + `"`)
	if _, report := d.awaitReader(topic, topic, 0, report.StateAtRisk); report.Agent.CanAct {
		g.t.Errorf("the agent says that it can act: %s", asJSON(report.Agent))
	}
	wantPhrases(g.t, d.awaitIncident(report.IncidentCannotAct, "").Message, want)
	g.run("plan", "--config", d.configPath, "--no-daemon").exits(0).says(want)
	g.run("init", "--dry-run").exits(0).says("would refuse a hold", "AlterConfigs on Topic")
	g.admin.DeleteTopic(topic)
}

// Kafka leaves out, without a word, what retaind may not describe.
func (g *grantee) hiddenReaderKeepsItsData(d *daemon, l laggard, read string) {
	g.admin.Commit("hidden", l.name, 0, laggardCommit)
	l.catchUp()
	hide := func(resource kmsg.ACLResourceType, name string, check func()) {
		deny := kafkatest.ACL{Principal: aclPrincipal, Permission: kmsg.ACLPermissionTypeDeny, Operation: kmsg.ACLOperationDescribe, Resource: resource, Name: name}
		g.admin.AddACL(deny)
		check()
		g.admin.RemoveACL(deny)
	}
	reclaims := func() bool {
		return len(decode[control.ReclaimOutcome](g.run("reclaim", "--log-dir", g.LogDirs[0], "--to", "0%", "-o", "json")).Actions) > 0
	}
	if !reclaims() {
		g.t.Fatal("there is nothing to reclaim even with nothing hidden")
	}
	nothingGoes := func(missing string) {
		d.awaitMention(lacks(missing))
		d.afterCycles(cyclesForRelease)
		g.change("release", l.name, "--apply").exits(2).says(missing)
		g.change("release", "--all", "--apply").exits(2).says(missing)
		wantOverrides(g.t, l.admin, l.name, l.held())
		if reclaims() {
			g.t.Errorf("reclaim would delete without %s", missing)
		}
	}
	hide(kmsg.ACLResourceTypeGroup, "hidden", func() {
		nothingGoes(`Describe on Group "hidden"`)
		g.without("DESCRIBE CLUSTER kafka-cluster", func() { nothingGoes("Describe on Cluster") })
	})
	hide(kmsg.ACLResourceTypeTopic, l.name, func() {
		hide(kmsg.ACLResourceTypeTopic, read, func() { nothingGoes(`Describe on Topic "` + l.name + `"`) })
	})
	// With every reader at the end, only a pin in the hidden ledger could still need the data.
	hide(kmsg.ACLResourceTypeTopic, "_retaind", func() {
		d.fresh()
		g.admin.Commit("hidden", l.name, 0, laggardEnd)
		nothingGoes(`Describe on Topic "_retaind"`)
	})
	l.awaitRelease(d)
}

func (g *grantee) reclaim(topic string) {
	reclaim := []string{"reclaim", "--log-dir", g.LogDirs[0], "--to", "0%", "--apply"}
	g.change(reclaim...).exits(2).says(lacks(`Delete on Topic "` + topic + `"`))
	wantStartOffset(g.t, g.admin, topic, 0)
	g.grant("reclaim", 1)
	g.undenied(func() { g.change(reclaim...) })
	awaitStartOffset(g.t, g.admin, topic, segmentBytes/recordBytes)
}

// deadlineAwaitsItsACL has a record that is not due yet, so no deletion has been refused.
// This broker checks so seldom that records go at half their deadline.
func (g *grantee) deadlineAwaitsItsACL(d *daemon, grant func()) {
	_, topic := newTopic(g.t, g.Broker, nil)
	g.admin.Produce(topic, 0, aged(1, 11*time.Hour)...)
	text, err := os.ReadFile(d.configPath)
	if err != nil {
		g.t.Fatal(err)
	}
	setDeadline := func(limit string) {
		saveText(g.t, d.configPath, fmt.Sprintf("%s- {topics: [%q], delete_by: %s}\n", text, topic, limit))
	}
	setDeadline("1d")
	wantPhrases(g.t, d.awaitIncident(report.IncidentDeadline, topic).Message, "passes it in", lacks(`Delete on Topic "`+topic+`"`))
	if failed := d.history("write_failed", topic); len(failed) > 0 {
		g.t.Errorf("the record was due already: %s", asJSON(failed))
	}
	grant()
	d.awaitHistory("incident_closed", topic, 1)
	wantStartOffset(g.t, g.admin, topic, 0)
	setDeadline("11h")
	awaitStartOffset(g.t, g.admin, topic, 1)
}
