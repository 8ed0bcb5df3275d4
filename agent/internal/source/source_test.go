package source

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

const secret = "hunter2"

// orders gives the topic's partitions their offsets, in order.
func orders(offsets ...int64) Offsets {
	all := Offsets{}
	for partition, offset := range offsets {
		all[model.TopicPartition{Topic: "orders", Partition: int32(partition)}] = offset
	}
	return all
}

// outcome is either offsets, or a phrase of the error.
type outcome struct {
	offsets Offsets
	phrase  string
}

func (want outcome) check(t *testing.T, got Offsets, err error) {
	t.Helper()
	if !maps.Equal(got, want.offsets) || (got == nil) != (want.offsets == nil) || (err == nil) != (want.phrase == "") || !strings.Contains(fmt.Sprint(err), want.phrase) {
		t.Errorf("got %v and %v, want %v and %q", got, err, want.offsets, want.phrase)
	}
	if strings.Contains(fmt.Sprint(err), secret) {
		t.Errorf("the secret is in %q", err)
	}
}

func (want outcome) from(t *testing.T, kind model.ReaderKind, reader config.Reader) Reading {
	t.Helper()
	reader.Kind = kind
	source := Open(reader)
	defer source.Close()
	reading, err := source.Read(t.Context())
	want.check(t, reading.Offsets, err)
	return reading
}

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// serve returns a URL with the secret in each place that can have one.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return fmt.Sprintf("http://user:%s@%s/%[1]s?token=%[1]s", secret, server.Listener.Addr())
}

func TestPositions(t *testing.T) {
	const clean = `{"orders": {"0": 10, "1": 9007199254740993}}`
	whole := outcome{offsets: orders(10, 9007199254740993)}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean + "\r\n")
	var crowd strings.Builder
	for partition := range MaxPartitions {
		fmt.Fprintf(&crowd, `"%d":1,`, partition+1)
	}
	for name, test := range map[string]struct {
		text string
		want outcome
	}{
		"clean":             {clean, whole},
		"BOM and CRLF":      {"\ufeff" + strings.ReplaceAll(clean, " ", "\r\n") + "\r\n", whole},
		"UTF-16":            {wide, whole},
		"quoted numbers":    {`{"orders": {"0": "10", "1": "9007199254740993"}}`, whole},
		"none in one":       {`{"orders": {"0": -1}}`, outcome{offsets: orders(-1)}},
		"empty":             {"", outcome{phrase: "half written"}},
		"cut in a number":   {`{"orders": {"0": 1`, outcome{phrase: "half written"}},
		"cut after a topic": {`{"orders": {"0": 1}`, outcome{phrase: "half written"}},
		"no topic":          {`{}`, outcome{phrase: "no position"}},
		"null":              {"{\"orders\":\n{\"0\": null}}", outcome{phrase: "line 2: the offset of partition 0"}},
		"rounded":           {`{"orders": {"0": 1.2e9}}`, outcome{phrase: "plain digits"}},
		"repeated":          {`{"orders": {"0": 1, "00": 9}}`, outcome{phrase: "given twice"}},
		"appended to":       {clean + "\n" + clean, outcome{phrase: "follows"}},
		"a list":            {`{"orders": [10, 20]}`, outcome{phrase: "NEXT_OFFSET"}},
		"an error":          {`{"error": {"` + secret + `": 401}}`, outcome{phrase: "no partition's number"}},
		"a page":            {"<html>" + secret, outcome{phrase: "not JSON"}},
		"too large":         {clean + strings.Repeat(" ", MaxAnswerBytes), outcome{phrase: "limit of 4MiB"}},
		"too many":          {`{"orders": {` + crowd.String() + `"0":1}}`, outcome{phrase: "limit of 50000"}},
	} {
		t.Run(name, func(t *testing.T) {
			test.want.from(t, model.KindPositions, config.Reader{Path: filepath.Join(writeFiles(t, map[string]string{"p": test.text}), "p")})
			test.want.from(t, model.KindPositions, config.Reader{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, test.text) })})
		})
	}
}

func TestStalePositionsKeepTheirOffsets(t *testing.T) {
	dir, writtenAt := writeFiles(t, map[string]string{"p": `{"orders": {"0": 7}}`}), time.Now().Add(-time.Hour)
	path := filepath.Join(dir, "p")
	if err := os.Chtimes(path, writtenAt, writtenAt); err != nil {
		t.Fatal(err)
	}
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) })
	for staleAfter, phrase := range map[time.Duration]string{0: "", 2 * time.Hour: "", time.Minute: "stale_after is 1m"} {
		outcome{orders(7), phrase}.from(t, model.KindPositions, config.Reader{Path: path, StaleAfter: staleAfter})
		outcome{orders(7), phrase}.from(t, model.KindPositions, config.Reader{URL: url, StaleAfter: staleAfter})
	}
	undated := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"orders": {"0": 7}}`) })
	outcome{orders(7), "no Last-Modified"}.from(t, model.KindPositions, config.Reader{URL: undated, StaleAfter: time.Hour})
	outcome{phrase: "not a regular file"}.from(t, model.KindPositions, config.Reader{Path: dir})
	outcome{phrase: "p2: no such file"}.from(t, model.KindPositions, config.Reader{Path: path + "2"})
}

func TestFailuresKeepTheURLSecret(t *testing.T) {
	for phrase, handler := range map[string]http.HandlerFunc{
		"403 Forbidden":    func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusForbidden) },
		"are not followed": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.RequestURI, http.StatusFound) },
		"was closed":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		for _, kind := range []model.ReaderKind{model.KindPositions, model.KindConnect} {
			outcome{phrase: phrase}.from(t, kind, config.Reader{URL: serve(t, handler), Connector: "c"})
		}
	}
}

const (
	sparkCommit = "v1\n{\"nextBatchWatermarkMs\":0}"
	sparkV1     = "v1\n{\"batchWatermarkMs\":0}\n"
	sparkV2     = "v2\n{\"batchWatermarkMs\":0}\n"
	sparkStart  = "\x00v1\n{\"orders\":{\"0\":3}}"
)

func TestSpark(t *testing.T) {
	type files = map[string]string
	committed := func(batch string) files {
		return files{"commits/0": sparkCommit, "offsets/0": batch, "sources/0/0": sparkStart}
	}
	for name, test := range map[string]struct {
		files files
		want  outcome
	}{
		"the last commit by number, not the last plan": {files{
			"commits/9": sparkCommit, "commits/10": sparkCommit, "commits/.11.crc": "x", "commits/.11.1f.tmp": "",
			"offsets/9": sparkV1 + `{"orders":{"0":9}}`, "offsets/10": sparkV1 + `{"orders":{"0":10,"1":0}}`, "offsets/11": sparkV1 + `{"orders":{"0":15}}`,
		}, outcome{offsets: orders(10, 0)}},
		"no commit yet":       {files{"offsets/0": sparkV1 + `{"orders":{"0":15}}`, "sources/0/0": sparkStart}, outcome{offsets: orders(3)}},
		"no version at start": {files{"sources/0/0": `{"orders":{"0":3}}`}, outcome{offsets: orders(3)}},
		"no offset yet":       {committed(sparkV1 + "-"), outcome{offsets: orders(3)}},
		"no metadata":         {committed("v1\n\n" + `{"orders":{"0":5}}`), outcome{offsets: orders(5)}},
		"CRLF":                {committed("v1\r\n\r\n" + `{"orders":{"0":5}}` + "\r\n"), outcome{offsets: orders(5)}},
		"other sources":       {committed(sparkV1 + "17\n" + `{"logOffset":0}` + "\n" + `{"orders":{"0":5}}`), outcome{offsets: orders(5)}},
		"v2, the lowest":      {committed(sparkV2 + `late:{"orders":{"0":4}}` + "\n" + `0:{"orders":{"0":8}}`), outcome{offsets: orders(4)}},
		"v2, a path for id":   {committed(sparkV2 + "../x:-"), outcome{phrase: "source's id"}},
		"v3":                  {committed("v3\n\n{}"), outcome{phrase: "format is v3"}},
		"cut in a source":     {committed(sparkV1 + `{"orders":{"0":5}}` + "\n" + `{"other":{"0`), outcome{phrase: "half written"}},
		"cut before them":     {committed(sparkV1), outcome{phrase: "half written"}},
		"an empty commit":     {files{"commits/0": "", "offsets/0": sparkV1 + `{"orders":{"0":5}}`}, outcome{phrase: "half written"}},
		"its plan is missing": {files{"commits/0": sparkCommit}, outcome{phrase: "offsets/0: no such file"}},
		"not from Kafka":      {committed(sparkV1 + "17"), outcome{phrase: "no Kafka offsets"}},
		"an empty mount":      {nil, outcome{phrase: "no Kafka offsets"}},
	} {
		t.Run(name, func(t *testing.T) { test.want.from(t, model.KindSpark, config.Reader{Path: writeFiles(t, test.files)}) })
	}
	outcome{phrase: "gone: no such file"}.from(t, model.KindSpark, config.Reader{Path: filepath.Join(t.TempDir(), "gone")})
}

func connectEntry(cluster string, partition int, offset string) string {
	return fmt.Sprintf(`{"partition":{"cluster":%q,"partition":%d,"topic":"orders"},"offset":%s}`, cluster, partition, offset)
}

func TestConnect(t *testing.T) {
	first, other := connectEntry("eu", 0, `{"offset":9}`), connectEntry("old", 0, `{"offset":2}`)
	for name, test := range map[string]struct {
		entries, alias string
		want           outcome
	}{
		"the last copied": {first + "," + connectEntry("eu", 1, "null"), "", outcome{offsets: orders(10)}},
		"two clusters":    {first + "," + other, "", outcome{phrase: "set source_alias"}},
		"one of two":      {other + "," + first, "eu", outcome{offsets: orders(10)}},
		"nothing copied":  {"", "", outcome{phrase: "no position"}},
		"no number":       {connectEntry("eu", 0, `{}`), "", outcome{phrase: "MirrorMaker's form"}},
		"a sink":          {`{"partition":{"kafka_topic":"orders","kafka_partition":0},"offset":{"kafka_offset":3}}`, "", outcome{phrase: "sink connector"}},
		"cut":             {first[:20], "", outcome{phrase: "not a list"}},
	} {
		for tasks, trails := range map[string]time.Duration{`{"state":"RUNNING"}`: mirrorTrails, "": 0} {
			t.Run(name, func(t *testing.T) {
				url := serve(t, func(w http.ResponseWriter, r *http.Request) {
					switch _, password, _ := r.BasicAuth(); r.URL.EscapedPath() {
					case "/" + password + "/connectors/eu%2Fus%20%25/offsets":
						fmt.Fprintf(w, `{"offsets":[%s]}`, test.entries)
					case "/" + password + "/connectors/eu%2Fus%20%25/status":
						fmt.Fprintf(w, `{"tasks":[%s]}`, tasks)
					default:
						http.NotFound(w, r)
					}
				})
				got := test.want.from(t, model.KindConnect, config.Reader{URL: url, Connector: "eu/us %", SourceAlias: test.alias})
				if got.Offsets != nil && got.Trails != trails {
					t.Errorf("with the tasks [%s] it trails by %s", tasks, got.Trails)
				}
			})
		}
	}
}

func mirrorKey(connector, cluster string, partition int) []byte {
	return fmt.Appendf(nil, `[%q,{"cluster":%q,"partition":%d,"topic":"orders"}]`, connector, cluster, partition)
}

func TestSavedOffsets(t *testing.T) {
	all, one := newSavedOffsets("eu", ""), newSavedOffsets("eu", "fast")
	after := func(key []byte, value string, want outcome) {
		t.Helper()
		record := kafka.Record{Key: key}
		if value != "" {
			record.Value = []byte(value)
		}
		all.apply(record)
		one.apply(record)
		got, err := all.offsets()
		want.check(t, got, err)
	}
	after(mirrorKey("fast", "us", 0), `{"offset":1}`, outcome{phrase: "no position"})
	after([]byte(`["MirrorCheckpointConnector",{"group":"g","partition":0,"topic":"orders"}]`), `{"offset":0}`, outcome{phrase: "no position"})
	after(mirrorKey("fast", "eu", 0), `{"offset":9}`, outcome{offsets: orders(10)})
	after(mirrorKey("slow", "eu", 0), `{"offset":4}`, outcome{offsets: orders(5)})
	got, err := one.offsets()
	outcome{offsets: orders(10)}.check(t, got, err)
	after(mirrorKey("slow", "eu", 0), `{"offset":"x"}`, outcome{phrase: "MirrorMaker's form"})
	after(mirrorKey("slow", "eu", 0), "", outcome{offsets: orders(10)})
}

func TestWhichTopicsAMirrorWrites(t *testing.T) {
	const identity = "org.apache.kafka.connect.mirror.IdentityReplicationPolicy"
	for want, settings := range map[string]MirrorSettings{
		"eu.orders eu.clicks": {},
		"eu_orders":           {Separator: "_"},
		"eu.orders":           {ExcludedTopics: "x, cl.*"},
		"orders":              {Policy: identity, Topics: "ord.*"},
	} {
		written := slices.DeleteFunc([]string{"orders", "eu.orders", "eu_orders", "eu.clicks"}, func(topic string) bool { return !settings.MayWrite("eu", topic) })
		if got := strings.Join(written, " "); got != want {
			t.Errorf("%+v writes %q, want %q", settings, got, want)
		}
	}
}
