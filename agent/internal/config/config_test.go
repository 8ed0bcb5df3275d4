package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const day = 24 * time.Hour

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// loadText loads a config beside an empty log dir, which a flag names.
func loadText(t *testing.T, text string) (*Config, error) {
	t.Helper()
	return Load(Source{File: write(t, filepath.Join(t.TempDir(), "r.yaml"), text), LogDirs: []string{t.TempDir()}})
}

func mustLoad(t *testing.T, source Source) *Config {
	t.Helper()
	config, err := Load(source)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error: %v\nwant one with: %s", err, part)
		}
	}
}

func TestEveryKey(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "data", "meta.properties"), "version=1\nnode.id=7\ncluster.id=abc\n")
	got := mustLoad(t, Source{File: write(t, filepath.Join(dir, "r.yaml"), `
log_dirs: [data]
kafka: {bootstrap: "a:1, PLAINTEXT://b:2", cluster_id: abc}
mode: Enforce
interval: 100ms
warn_before: 2h
act_before: 1.5h
state_dir: state
listen: ":0"
disk: {reserve: 2 GB, look_ahead: 20m}
max_writes_per_hour: 50
metrics: {per_partition: yes, max_series: 500}
web_config: web.yml
notify: [{webhook: "http://a/b"}, {webhook: "https://c/d", format: Slack}]
doctor: {schedule: "0 3 * * *"}
ignore_groups: []
rules:
  - topics: orders-test
  - {topics: logs, priority: -5, reclaim: {min_age: 6h, delete_unread: true}, retention: {time: Unlimited, topic_bytes: 3GiB}}
  - topics: ["orders-*", 010]
    hold: &usual {groups: [billing, no], max_time: 14d}
  - topics: audit
    hold: {max_time: 2d, <<: *usual, max_partition_bytes: 1.5GiB, give_up_after: 1d}
`)})
	groups := []string{"billing", "no"}
	want := &Config{
		File:    filepath.Join(dir, "r.yaml"),
		LogDirs: []string{filepath.Join(dir, "data")}, BrokerID: units.Known[int64](7), DiskClusterID: "abc",
		Bootstrap: []string{"a:1", "b:2"}, ClusterID: "abc", Enforce: true, MaxWritesPerHour: 50,
		StateDir: filepath.Join(dir, "state"), Listen: ":0", Metrics: Metrics{PerPartition: true, MaxSeries: 500},
		WebConfig: filepath.Join(dir, "web.yml"), Doctor: Doctor{Schedule: "0 3 * * *"},
		Notify: []Webhook{{URL: "http://a/b"}, {URL: "https://c/d", Slack: true}},
		Rules: model.Rules{
			Interval: 100 * time.Millisecond, WarnBefore: 2 * time.Hour, LookAhead: 20 * time.Minute, ActBefore: 90 * time.Minute, Reserve: model.Reserve{Bytes: 2e9},
			Topics: []model.TopicRule{
				{Topics: []string{"orders-test"}},
				{
					Topics: []string{"logs"}, Priority: -5, Reclaim: &model.ReclaimRule{MinAge: 6 * time.Hour, DeleteUnread: true},
					Retention: &model.DeclaredRetention{Time: -1, TopicBytes: 3 << 30},
				},
				{Topics: []string{"orders-*", "010"}, Hold: &model.HoldRule{Groups: groups, MaxTime: 14 * day}},
				{Topics: []string{"audit"}, Hold: &model.HoldRule{Groups: groups, MaxTime: 2 * day, MaxPartitionBytes: 3 << 29, GiveUpAfter: day}},
			},
		},
	}
	if want.source = got.source; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestExampleShowsTheDefaults(t *testing.T) {
	logDir := t.TempDir()
	server := write(t, filepath.Join(t.TempDir(), "server.properties"), "node.id=1\nlisteners=PLAINTEXT://b:9092\nlog.dirs="+logDir+"\n")
	example := mustLoad(t, Source{File: "../../../deploy/retaind.example.yaml", ServerProperties: server})
	if len(example.Rules.Topics) != 1 || len(example.Warnings) != 0 {
		t.Errorf("rules %v, warnings %v", example.Rules.Topics, example.Warnings)
	}
	example.File, example.Rules.Topics = "", nil
	bare := mustLoad(t, Source{ServerProperties: server})
	if example.source = bare.source; !reflect.DeepEqual(example, bare) {
		t.Errorf("example  %+v\ndefaults %+v", example, bare)
	}
}

func TestFlagsOverrideTheFile(t *testing.T) {
	dir := t.TempDir()
	file := write(t, filepath.Join(dir, "r.yaml"), "log_dirs: [a, b]\nkafka: {bootstrap: [file:1]}\nlisten: :1\nstate_dir: s\n")
	logDir, stateDir := t.TempDir(), t.TempDir()
	got := mustLoad(t, Source{File: file, LogDirs: []string{logDir}, Bootstrap: []string{"x:1,y:2"}, Listen: ":2", StateDir: stateDir})
	if !slices.Equal(got.LogDirs, []string{logDir}) || !slices.Equal(got.Bootstrap, []string{"x:1", "y:2"}) || got.Listen != ":2" || got.StateDir != stateDir {
		t.Errorf("got %+v", got)
	}
	_, err := Load(Source{File: file, Bootstrap: []string{"x"}})
	wantError(t, err, `--bootstrap: "x" is not a broker's address`)
	_, err = Load(Source{})
	wantError(t, err, "--server-properties FILE or --log-dir DIR")
}

func TestErrorsNameLineKeyAndFix(t *testing.T) {
	hold := func(body string) string { return "rules:\n  - topics: [a]\n    hold: {" + body + "}\n" }
	retention := func(body string) string { return "rules: [{topics: a, retention: {" + body + "}}]" }
	window := func(body string) string { return retention("time: 1d, lowering_window: {" + body + "}") }
	for _, test := range [][2]string{
		{"max_writes_per_hour: 0", "from 1 up"},
		{"rules: [{topics: a, priority: high}]", "rules[0].priority: \"high\" is not allowed"},
		{"rules:\n- topics: a\n  reclaim:\n", "r.yaml:3: rules[0].reclaim: is empty"},
		{retention(""), "declares nothing"},
		{retention("time: none"), "could mean no limit or no data"},
		{retention("partition_bytes: 0"), "for no limit, write unlimited"},
		{retention("partition_bytes: unlimited, topic_bytes: 1GiB"), "keep one"},
		{window("cron: '0 2 * * *'"), "needs its opening and its length"},
		{window("for: 1h, cron: '0 0 2 * * *'"), "expected exactly 5 fields"},
		{window("for: 1h, cron: '@every 1h'"), "@every names no time of day"},
		{window("for: 1h, cron: 'TZ=UTC @every 1h'"), "@every names no time of day"},
		{window("for: 1h, cron: '0 0 30 2 *'"), "never comes"},
		{window("for: 1h, cron: 'TZ=UTC'"), "is not a cron expression"},
		{window("for: 1h, cron: 'TZ=UTC TZ=UTC'"), "is not a cron expression"},
		{window("for: 1h, cron: 'CRON_TZ=Asia/Tokyo 0 2 * * *', timezone: UTC"), "its prefix says Asia/Tokyo, but timezone says UTC"},
		{window("for: 1h, cron: '@daily', timezone: Berlin"), "is not a time zone"},
		{window("for: 1h, cron: '@daily', timezone: Local"), "could differ from broker to broker"},
		{"rules: [{topics: [a], labels: {on-call: x}}]", "rules[0].labels.on-call: Prometheus takes no such name"},
		{"rules: [{topics: [a], labels: {severity: page}}]", "already have a label of this name"},
		{"rules: [{topics: [a], labels: [team]}]", "as in labels: {team: payments}"},
		{"rules: [{topics: [a], labels: {team: [x]}}]", "rules[0].labels.team:"},
		{"\nintervall: 1s", "r.yaml:2: intervall: unknown key (did you mean interval?); allowed here: server_properties,"},
		{"kafka:\n  clusterId: x", "r.yaml:2: kafka.clusterId: unknown key (did you mean cluster_id?)"},
		{"notify: [{format: slack}]", "notify[0]: it needs its address"},
		{"notify: [{webhook: hooks.example.com/T0/secret}]", "notify[0].webhook: this is not a URL"},
		{"notify: [{webhook: 'http://a/b', format: teams}]", "write json or slack"},
		{"doctor: {schedule: '0 0 30 2 *'}", "never comes"},
		{"mode: observe\nmode: enforce", "r.yaml:2: mode: given twice, first on line 1"},
		{"mode: enforcing", "did you mean enforce?"},
		{"mode: enforce", "r.yaml:1: mode: enforce needs kafka.cluster_id"},
		{"mode: observe\n---\nmode: enforce", "r.yaml:2: a second YAML document"},
		{"kafka:\n\tcluster_id: x", "r.yaml:2: indented with a tab"},
		{"kafka:\n\u00a0\u00a0cluster_id: x", "r.yaml:2: has a no-break"},
		{"mode:\u00a0observe", "r.yaml:1: has a no-break"},
		{"```yaml\nmode: observe\n```", "r.yaml:1: is a Markdown fence"},
		{"mode: observe\n# caf\xe9", "r.yaml:2: not valid UTF-8"},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "like UTF-32"},
		{"a\x00:\x00", "UTF-16 without a byte order mark"},
		{"Mode: observe", "Mode: unknown key (did you mean mode?)"},
		{"disk: {reserve: 010GiB}", "leading zero"},
		{"interval: 1s\nmode:observe\nlisten: :1", "r.yaml:2: write a colon and a space"},
		{"\nignore_groups: [*]", "r.yaml:2: a bare * starts a YAML alias"},
		{"\nignore_groups: [*-test]", "r.yaml:2: a bare * starts a YAML alias"},
		{"ignore_groups: [“test”]", "ignore_groups[0]: “test” has typographic quotes"},
		{"ignore_groups: [a", "not valid YAML"},
		{"log.dirs=/data", `expected ` + "`key: value`" + ` lines, found "log.dirs=/data"`},
		{"interval: 30", `interval: duration "30" has no unit`},
		{"interval: 10ms", "the least is 100ms"},
		{"interval:", "interval: expected a duration such as 30s, 1h or 7d, found no value"},
		{"interval: [1s]", "found a list"},
		{"disk: {reserve: 15}", "disk.reserve: 15 could be a share or a size"},
		{"disk: {reserve: 100%}", "below 100%"},
		{"listen: 9793", "write host:port"},
		{"state_dir: ~/state", "only a shell expands"},
		{"kafka:\n  cluster_id: ${ID}", "unfilled template"},
		{"kafka:\n  cluster_id: !env ID", "YAML tag"},
		{"kafka: {bootstrap: ['SSL://a:1']}", "kafka.bootstrap[0]: \"SSL://a:1\" has a scheme"},
		{"metrics: {max_series: 0100}", "without leading zeros"},
		{"metrics: {per_partition: 2}", "neither true nor false"},
		{"rules: [{}]", "rules[0]: a rule needs topics"},
		{hold("max_time: 1d"), "r.yaml:3: rules[0].hold: a hold needs groups"},
		{hold("groups: [g]"), "a hold needs a ceiling"},
		{hold("groups: [g], max_time: unlimited"), "rules[0].hold.max_time: unlimited is not a ceiling"},
		{hold("groups: [g], max_partition_bytes: 0"), "must be above 0"},
		{hold("groups: [g], max_partition_bytes: 2G"), "ambiguous"},
		{"kafka: &k {<<: *k}", "expands to more than"},
		{"ignore_groups: &g [" + strings.Repeat("g,", 2000) + "]\nrules: [" + strings.Repeat("{topics: *g},", 2000) + "]", "expands to more than"},
		{strings.Repeat("#", maxFileBytes+1), "larger than 1MiB"},
	} {
		_, err := loadText(t, test[0])
		wantError(t, err, test[1])
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("one mistake gave several errors:\n%v", err)
		}
	}
}

func TestAllErrorsComeAtOnceInOrder(t *testing.T) {
	_, err := loadText(t, "mode: enforce\ninterval: soon\nlisten: here\n")
	wantError(t, err, "r.yaml:1: mode")
	lines := strings.Split(err.Error(), "\n")
	if len(lines) != 3 {
		t.Fatalf("got %v", err)
	}
	for i, line := range lines {
		if !strings.Contains(line, fmt.Sprintf("r.yaml:%d: ", i+1)) {
			t.Errorf("error %d is %s", i, line)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "interval: 5s\nignore_groups:\n  - café\n"
	var littleEndian, bigEndian []byte
	for _, word := range utf16.Encode([]rune(clean)) {
		littleEndian = append(littleEndian, byte(word), byte(word>>8))
		bigEndian = append(bigEndian, byte(word>>8), byte(word))
	}
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": "\xff\xfe" + string(littleEndian), "UTF-16BE": "\xfe\xff" + string(bigEndian),
		"document markers": "---\n" + clean + "---\n", "Ctrl-Z": clean + "\x1a",
	} {
		got, err := loadText(t, text)
		if err != nil || got.Rules.Interval != 5*time.Second || !slices.Equal(got.Rules.IgnoreGroups, []string{"café"}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, test := range [][2]string{
		{"rules:\n- topics: ['o*']\n- topics: [x, 'orders-?']", `r.yaml:3: rules[1].topics[1]: "orders-?" never applies, since "o*" on line 2`},
		{"rules:\n- topics: ['orders-?']\n- topics: ['orders-*']", ""},
		{"rules:\n- topics: ['orders-.*']", "looks like a regular expression"},
		{"rules:\n- topics: ['a b']", "can match no topic"},
		{"ignore_groups: a, b", "is read as one name"},
		{"mode: enforce\nkafka: {cluster_id: x}", "only looks after pins"},
		{"mode: enforce\nkafka: {cluster_id: x}\nrules: [{topics: a, reclaim: {}}]", ""},
		{"mode: enforce\nkafka: {cluster_id: x}\nrules: [{topics: a, retention: {time: 1d}}]", ""},
		{"rules: [{topics: a, hold: {groups: g, max_time: 3d}, retention: {time: 72h}}]", "rules[0].hold: max_time 3d is not above the declared time 3d"},
		{"rules: [{topics: a, hold: {groups: g, max_time: 3d}, retention: {time: unlimited}}]", "not above the declared unlimited time"},
		{"rules: [{topics: a, hold: {groups: g, max_partition_bytes: 1GiB}, retention: {partition_bytes: 2GiB}}]", "never raises retention.bytes"},
		{"rules: [{topics: a, hold: {groups: g, max_partition_bytes: 1GiB}, retention: {topic_bytes: 2GiB}}]", ""},
		{"rules: [{topics: a, retention: {time: 1d, lowering_window: {cron: '@daily', for: 30s}}}]", "may be missed"},
		{"act_before: 1m\nrules: [{topics: a, hold: {groups: g, max_time: 1d}}]", "less than three intervals"},
		{"# nothing but a comment", ""},
	} {
		config, err := loadText(t, test[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(config.Warnings, "\n"); !strings.Contains(got, test[1]) || (got == "") != (test[1] == "") {
			t.Errorf("%q warns %q, want %q", test[0], got, test[1])
		}
	}
}

func TestDocsListEveryKey(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for prefix, text := range map[string]string{
		"": "zzz: 1", "kafka.": "kafka: {zzz: 1}", "disk.": "disk: {zzz: 1}", "metrics.": "metrics: {zzz: 1}",
		"doctor.": "doctor: {zzz: 1}", "strimzi.": "strimzi: {zzz: 1}", "notify[].": "notify: [{zzz: 1}]",
		"readers[].": "readers: [{zzz: 1}]", "readers[].mirror_maker.": "readers: [{mirror_maker: {zzz: 1}}]", "readers[].connect.": "readers: [{connect: {zzz: 1}}]",
		"rules[].": "rules: [{zzz: 1}]", "rules[].hold.": "rules: [{topics: a, hold: {zzz: 1}}]",
		"rules[].reclaim.": "rules: [{topics: a, reclaim: {zzz: 1}}]", "rules[].retention.": "rules: [{topics: a, retention: {zzz: 1}}]",
		"rules[].retention.lowering_window.": "rules: [{topics: a, retention: {lowering_window: {zzz: 1}}}]",
	} {
		_, err := loadText(t, text)
		_, allowed, ok := strings.Cut(fmt.Sprint(err), "allowed here: ")
		if !ok {
			t.Fatalf("%s: got %v", text, err)
		}
		for key := range strings.SplitSeq(allowed, ", ") {
			if !strings.Contains(string(docs), "| `"+prefix+key) {
				t.Errorf("docs/configuration.md has no row for %s%s", prefix, key)
			}
		}
	}
}

func TestControlsNeedOnlyBootstrapAndClusterID(t *testing.T) {
	source := Source{Bootstrap: []string{"a:1"}, ClusterID: "abc", LogDirsOptional: true}
	if got := mustLoad(t, source); got.ClusterID != "abc" || len(got.LogDirs)+len(got.Warnings) != 0 || got.CheckLive() != nil {
		t.Errorf("got %+v", got)
	}
	source.File = write(t, filepath.Join(t.TempDir(), "r.yaml"), "kafka: {cluster_id: abc}")
	mustLoad(t, source)
	source.ClusterID = "other"
	_, err := Load(source)
	wantError(t, err, "--cluster-id: other differs from abc, the kafka.cluster_id of")
}

func TestLoadAgainKeepsFlags(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "r.yaml"), "mode: enforce\nkafka: {cluster_id: abc}")
	source := Source{File: file, LogDirs: []string{t.TempDir()}, Listen: ":2"}
	byFile := mustLoad(t, source)
	write(t, file, "interval: 5s")
	if got, err := byFile.LoadAgain(); err != nil || got.Enforce || got.ClusterID != "" || got.Listen != ":2" || got.Rules.Interval != 5*time.Second {
		t.Errorf("got %+v, %v", got, err)
	}

	source.Enforce, source.ClusterID = true, "own"
	if got, err := mustLoad(t, source).LoadAgain(); err != nil || !got.Enforce || got.ClusterID != "own" {
		t.Errorf("got %+v, %v", got, err)
	}
}
