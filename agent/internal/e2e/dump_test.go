//go:build realkafka

package e2e

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// kafkaDumpCommand runs a version's kafka-dump-log, with the given flags for the JVM.
func kafkaDumpCommand(ctx context.Context, t *testing.T, version string, jvmFlags, arguments []string) *exec.Cmd {
	t.Helper()
	jars, err := kafkatest.Jars(version)
	if err != nil {
		t.Fatal(err)
	}
	class := "org.apache.kafka.tools.DumpLogSegments"
	if version != kafkatest.Kafka4 {
		class = "kafka.tools.DumpLogSegments"
	}
	command := exec.CommandContext(ctx, "java", jvmFlags...)
	command.Args = append(command.Args, "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", filepath.Join(jars, "*"), class)
	command.Args, command.SysProcAttr = append(command.Args, arguments...), dieWithParent()
	return command
}

// dumpCase is one run of both tools.
type dumpCase struct {
	name  string
	files []string
	flags string
	// shows are phrases that prove that the files hold what the case is about.
	shows []string
	// kafkaFails is set where Kafka's tool throws at the end of the last file.
	kafkaFails bool
}

func wantSameDumps(t *testing.T, version string, cases []dumpCase) {
	for _, test := range cases {
		t.Run(version+"/"+test.name, func(t *testing.T) {
			arguments := append(strings.Fields(test.flags), "--files", strings.Join(test.files, ","))
			ours := append([]string{"dump"}, arguments...)
			if version == kafkatest.OldDumpVersion {
				ours = append(ours, "--compat", "2.7")
			}
			got := retaind(t, ours...)
			if got.status != 0 {
				t.Errorf("exit status %d:\n%s", got.status, got.stderr)
			}

			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			var stdout, stderr bytes.Buffer
			command := kafkaDumpCommand(ctx, t, version, kafkatest.JavaOptions(t, version), arguments)
			command.Stdout, command.Stderr = &stdout, &stderr
			if err := command.Run(); (err != nil) != test.kafkaFails {
				t.Fatalf("Kafka's tool: %v\n%s", err, stderr.Bytes()[max(stderr.Len()-3000, 0):])
			}
			wantSameLines(t, got.stdout, stdout.String())
			for _, phrase := range test.shows {
				if !strings.Contains(stdout.String(), phrase) {
					t.Errorf("the files lack %q", phrase)
				}
			}
		})
	}
}

func wantSameLines(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i, shown := 0, 0; i < min(len(gotLines), len(wantLines)) && shown < 5; i++ {
		if gotLines[i] != wantLines[i] {
			t.Errorf("line %d:\nretaind %.900q\nKafka   %.900q", i+1, gotLines[i], wantLines[i])
			shown++
		}
	}
	if len(gotLines) != len(wantLines) {
		t.Errorf("retaind prints %d lines, and Kafka %d", len(gotLines), len(wantLines))
	}
}

func TestDumpMatchesKafka(t *testing.T) {
	t.Parallel()
	dir := writeEveryKindOfFile(t)
	find := func(patterns ...string) []string { return filesMatching(t, dir, patterns...) }
	logs, offsets, transactions := find("*/*.log"), find("__consumer_offsets-*/*.log"), find("__transaction_state-*/*.log")
	metadata := find("__cluster_metadata-0/*.log", "__cluster_metadata-0/*.checkpoint")
	indexes, closedIndexes := indexesIn(t, dir)
	others, numbers := find("*/*.snapshot", "*/*.txnindex"), find("numbers-0/*.log")
	damaged := damagedCopies(t, find("none-0/*.log")[0])

	common := []dumpCase{
		{name: "no flags", files: slices.Concat(logs, indexes, others, damaged), shows: []string{
			"isvalid: false", "invalid bytes", "lastStableOffset", "firstSequence", "\ntimestamp: ", "isTransactional: true", "LogAppendTime"}},
		{name: "deep", files: slices.Concat(logs, damaged), flags: "--deep-iteration", shows: []string{"COMMIT", "ABORT", "headerKeys: [trace,"}},
		{name: "data", files: slices.Concat(logs, damaged), flags: "--print-data-log", shows: []string{"\uFFFD", "ize: -1", "😀"}},
		{name: "sanity", files: closedIndexes, flags: "--index-sanity-check --verify-index-only", shows: []string{"passed sanity check"}},
		{name: "verify", files: indexes, flags: "--verify-index-only --max-message-size 2000000"},
		{name: "transactions", files: transactions, flags: "--transaction-log-decoder", shows: []string{"CompleteAbort", "Ongoing"}},
		{name: "preallocated", files: find("held/preallocated-0/*.log"), flags: "--print-data-log", shows: []string{"payload"}, kafkaFails: true},
	}
	const decoders = "org.apache.kafka.tools.api."
	wantSameDumps(t, kafkatest.Kafka4, append(common, []dumpCase{
		{name: "skip", files: slices.Concat(logs, metadata), flags: "--print-data-log --skip-record-metadata", shows: []string{
			"| payload", "| key", "gzip", "snappy", "lz4", "zstd", "deleteHorizonMs: OptionalLong["}},
		{name: "skip alone", files: logs, flags: "--deep-iteration --skip-record-metadata"},
		{name: "max bytes", files: slices.Concat(logs, damaged), flags: "--max-bytes 1500 --deep-iteration"},
		{name: "offsets", files: offsets, flags: "--transaction-log-decoder --offsets-decoder decoder", shows: []string{
			`"type":"1"`, `"subscription":{`, `"type":"5"`, "<DELETE>"}},
		{name: "metadata", files: slices.Concat(metadata, find("bootstrap.checkpoint")), flags: "--cluster-metadata-decoder", shows: []string{
			"PARTITION_RECORD", "LeaderChange", "SnapshotFooter", "Snapshot end offset"}},
		{name: "numbers", files: numbers, flags: "--key-decoder-class " + decoders + "IntegerDecoder --value-decoder-class " + decoders + "LongDecoder",
			shows: []string{"key: -1 payload: 258"}},
		{name: "strings", files: numbers, flags: "--value-decoder-class " + decoders + "StringDecoder", shows: []string{"payload"}},
	}...))
	// The records of 4.4.0's coordinators are too new for 2.7.1.
	wantSameDumps(t, kafkatest.OldDumpVersion, slices.Concat(common[:5], common[6:]))
}

func TestDumpMatchesKafkaOnOldFormats(t *testing.T) {
	t.Parallel()
	dir := writeOldFormats(t)
	find := func(patterns ...string) []string { return filesMatching(t, dir, patterns...) }
	logs := find("*/*.log")
	indexes, _ := indexesIn(t, dir)
	for _, version := range []string{kafkatest.Kafka4, kafkatest.OldDumpVersion} {
		wantSameDumps(t, version, []dumpCase{
			{name: "no flags", files: slices.Concat(logs, indexes, find("*/*.snapshot")), shows: []string{"magic: 0", "magic: 1", "NoTimestampType", "LogAppendTime"}},
			{name: "data", files: slices.Concat(logs, damagedCopies(t, find("v1-none-0/*.log")[0])), flags: "--print-data-log", shows: []string{"isvalid: false"}},
			{name: "offsets", files: find("__consumer_offsets-*/*.log"), flags: "--offsets-decoder", shows: []string{"protocolType", "<DELETE>"}},
			{name: "transactions", files: find("__transaction_state-*/*.log"), flags: "--transaction-log-decoder", shows: []string{"Ongoing"}},
		})
	}
}
