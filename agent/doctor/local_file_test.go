package doctor

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func savedFileCases() (cases []checkCase) {
	add := func(check, text string, want Severity, mentions ...string) {
		cases = append(cases, localCase("file."+check, fmt.Sprintf("%.50q", text), withFile(&Facts{}, brokerRole, text), want, mentions...))
	}
	add("encoding", "\xff\xfea\x00=\x001\x00", Critical, "UTF-16")
	add("encoding", "\x00a\x00=\x001", Critical, "UTF-16")
	add("encoding", "num.partitions=3\u00a0", Critical, "refuses to start")
	add("encoding", "log.dirs=/données", Warning, "outside ASCII")
	add("encoding", "\u200blog.retention.hours=1", Warning, "log.retention.hours", "ignored")
	add("encoding", "# données\nlog.dirs=/donn\\u00e9es\nbroker.rack=caf\xe9", silent)
	add("byte-order-mark", "\ufefflog.retention.hours=1", Warning, "hides log.retention.hours")
	add("byte-order-mark", "\ufeff# Kafka\nnode.id=1", Info)
	add("byte-order-mark", "node.id=1", silent)
	add("inline-comment", "num.partitions=3# was 1", Critical, "refuses to start")
	add("inline-comment", "\r\nlog.dirs=/data # the SSD", Warning, "broker.properties:2")
	add("inline-comment", "log.dirs=/a,\\\n  /b # new", Warning)
	add("inline-comment", "# a\nlog.dirs=/data#1\nssl.key.password=#a #b\nlisteners=A://:1", silent)
	add("quotes", `log.retention.hours="1"`, Critical)
	add("quotes", `log.dirs='/data'`, Warning)
	add("quotes", `broker.rack=“a”`, Warning)
	add("quotes", `sasl.jaas.config=M required password="a";`, silent)
	add("template", "node.id={{ id }}", Critical)
	add("template", "node.id=${env:ID}", Critical)
	add("template", "advertised.listeners=PLAINTEXT://<your-host>:9092", Warning)
	add("template", "config.providers=env\nbroker.rack=${RACK}", Warning)
	add("template", "config.providers=file, env\nnode.id=${env:ID}\nssl.principal.mapping.rules=RULE:^CN=(?<name>.*)$/$1/", silent)
	add("bad-value", "log.retention.bytes=1e+09", Critical, "log.retention.bytes=1000000000.")
	add("bad-value", "log.retention.hours=7d", Critical, "log.retention.hours=168.")
	add("bad-value", "log.retention.bytes=1.5GiB", Critical, "=1610612736.")
	add("bad-value", "log.retention.bytes=2 GB", Critical, "=2000000000.")
	add("bad-value", "log.segment.bytes=4GiB", Critical, "Write a whole number up to 2147483647")
	add("bad-value", "log.retention.ms=1.000", Critical, "Write a whole number")
	add("bad-value", "num.io.threads=0", Critical, "not 1 or more")
	add("bad-value", "log.cleaner.min.cleanable.ratio=50", Warning, "from 0 to 1")
	add("bad-value", "log.segment.bytes=4096", Warning, "1048576 or more")
	add("bad-value", "delete.topic.enable=yes", Critical, "true or false")
	add("bad-value", "log.cleaner.min.cleanable.ratio=0,5", Critical, "a number")
	add("bad-value", "log.cleanup.policy=Compact", Critical, "letter case", "log.cleanup.policy=compact.")
	add("bad-value", "log.cleanup.policy=compact,purge", Critical, "one of delete, compact")
	add("bad-value", "log.cleanup.policy=compact, delete", silent)
	add("bad-value", "listener.name.a.max.connections=many", Critical)
	add("bad-value", "num.partitions=010 \ndelete.topic.enable=TRUE\nnode.id=x\nnode.id=+1\nvendor.size=1e9", silent)
	add("backslash", `log.dirs=C:\users\kafka`, Critical, "line 1")
	add("backslash", `log.dirs=C:\kafka\logs`, Warning, "C:kafkalogs")
	add("backslash", `log.dirs=D:\temp\new`, Warning, `D:\temp\new`)
	add("backslash", `ssl.principal.mapping.rules=RULE:^CN=(\w+)$/$1/`, Warning)
	add("backslash", "log.dirs=C\\:\\\\kafka\\\\logs,\\\n D:/logs\nssl.keystore.key=a\\nb", silent)
	add("continuation", "log.dirs=/a,\\ \n  /b", Warning, "a space follows")
	add("continuation", "log.dirs=/a,\n  /b", Warning, "End line 1")
	add("continuation", "zookeeper.connect=a.example.com:2181,\nb.example.com:2181", Warning, "End line 1")
	add("continuation", "log.dirs=/a,\\\nlog.retention.hours=1", Warning, "line 2 has become")
	add("continuation", "log.dirs=/a,\\\n# /b,\\\n/c", Warning, "line 2 has become")
	add("continuation", "sasl.jaas.config=M required \\\n username=\"a\"\n user_a=\"b\";", Warning, "End line 2")
	add("continuation", "log.dirs=/a,\\\r\n /b,\r\nvendor.key=\r\nsasl.jaas.config=M required \\\n password=\"b\";\nnode.id=1", silent)
	add("duplicate-key", "log.retention.hours=720\n\nlog.retention.hours=168", Warning, "=720", "broker.properties:3")
	add("duplicate-key", "node.id=1\nnode.id = 1 ", Info)
	add("duplicate-key", "node.id=1\n#node.id=2", silent)
	for typed, meant := range map[string]string{
		"log.retention.hour": "log.retention.hours", "log.retension.bytes": "log.retention.bytes", "Log.Dirs": "log.dirs",
		"KAFKA_LOG_RETENTION_MS": "log.retention.ms", "retention.ms": "log.retention.ms", "segment.ms": "log.roll.ms",
		"log.retention.days": "log.retention.hours", "log.retention.size": "log.retention.bytes", "max.message.bytes": "message.max.bytes",
		"LISTENERS": "listeners", "listener.name.a.ssl.keystore.locaton": "listener.name.a.ssl.keystore.location",
	} {
		add("near-miss", typed+"=1", Warning, "real one is "+meant+"\n")
	}
	add("near-miss", "super.users=a\nconfig.providers.file.class=b\nconfluent.balancer.enable=true\nlistener.name.a.plain.sasl.jaas.config=c\nrsm.config.chunk.size=1", silent)
	return append(cases,
		localCase("file.near-miss", "a producer's", withFile(&Facts{}, producerRole, "ack=all"), Warning, "Write acks."),
		localCase("file.near-miss", "a file for both clients", withFile(&Facts{}, producerRole, "group.id=a\nkey.deserializer=b"), silent),
	)
}

func TestLineEndsAndSpacesChangeNoFinding(t *testing.T) {
	const clean = "bootstrap.servers=a:9092\nacks=1\nlinger.ms=10\nauto.offset.reset=earliest\nsession.timeout.ms=6000\n"
	diagnose := func(text string) Diagnosis {
		return Run(localChecks(), withFile(withFile(fileFacts(t), producerRole, text), consumerRole, text))
	}
	for _, change := range [][2]string{{"\n", "\r\n"}, {"\n", "\r"}, {"\n", " \t\n"}, {"\n", "\n  "}, {"=", " = "}, {"=", ": "}, {"=", "\t"}} {
		if got, want := diagnose(strings.ReplaceAll(clean, change[0], change[1])), diagnose(clean); !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: got %+v, want %+v", change[1], got.Findings, want.Findings)
		}
	}
}

func TestFindingsShowNoSecret(t *testing.T) {
	const secret = "hunter2"
	starts := []string{"ssl.key.password=", "ssl.key.pasword=", "SSL_KEY_PASSWORD=", "vendor.token=", "listener.name.a.plain.sasl.jaas.config=M required\n password=", "\ufeffssl.key.password="}
	// Each of these can run on into the secret's line.
	before := []string{"", "log.dirs=/a,\\\n", "num.partitions=\\\n", "bootstrap.servers=a:1\\\n", "acks=\\\n", "ssl.key.password=other\n"}
	rapid.Check(t, func(t *rapid.T) {
		around := rapid.SampledFrom([]string{"", `"`, " # ", `\k`, "${A}", "é", "\\ \n", "\\\n", `\u`, ",\n"})
		text := rapid.SampledFrom(before).Draw(t, "before") + rapid.SampledFrom(starts).Draw(t, "key") + around.Draw(t, "left") + secret + around.Draw(t, "right")
		facts := withFile(&Facts{}, rapid.SampledFrom(roles).Draw(t, "role"), text+"\n"+rapid.SampledFrom([]string{"", text}).Draw(t, "again"))
		if shown := fmt.Sprint(Run(localChecks(), facts)); strings.Contains(shown, secret) {
			t.Fatalf("%q gives %s", text, shown)
		}
	})
}

func localChecks() []Check {
	return slices.Concat(producerChecks, consumerChecks, jvmChecks, hostChecks, fileChecks)
}
