package properties

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/policy/units"
)

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) Server {
	t.Helper()
	server, err := LoadServer(save(t, "server.properties", text))
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func TestServer(t *testing.T) {
	server := load(t, "process.roles=broker, controller\r\nnode.id=010 \r\nlog.dir=/unused\r\nlog.dirs=/a/ ,\\\r\n /b,\r\nlog.retention.hours = +48\t\r\n")
	if !slices.Equal(server.LogDirs, []string{"/a", "/b"}) || server.MetadataLogDir != "/a" || server.BrokerID.Or(-1) != 10 || server.Warnings != nil {
		t.Errorf("got %+v", server)
	}
	if value, ok := server.Lookup("log.retention.hours"); !ok || value != "+48" {
		t.Errorf("got %q, %t", value, ok)
	}
	if server := load(t, "broker.id=-1"); server.LogDirs[0] != "/tmp/kafka-logs" || server.MetadataLogDir != "" || !server.BrokerID.IsUnknown() {
		t.Errorf("defaults: got %+v", server)
	}
}

func TestListeners(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	plain := func(address string) []Listener { return []Listener{{"PLAINTEXT", "PLAINTEXT", address}} }
	for text, want := range map[string][]Listener{
		"": plain("127.0.0.1:9092"),
		"host.name=a\nadvertised.host.name=b\nport=1":                                  plain("b:1"),
		"listeners=plaintext://0.0.0.0:1":                                              plain("127.0.0.1:1"),
		"listeners=PLAINTEXT://[::]:1":                                                 plain("[::1]:1"),
		"listeners=PLAINTEXT://:0":                                                     nil,
		"listeners=SSL://:1":                                                           {{"SSL", "SSL", host + ":1"}},
		"listeners=PLAINTEXT://a:1\nadvertised.listeners=PLAINTEXT://:2":               plain("a:2"),
		"listeners=PLAINTEXT://:1\nadvertised.listeners=PLAINTEXT://[fd00::2]:2":       plain("[fd00::2]:2"),
		"listeners=CTL://:1,PLAINTEXT://a:2\ncontroller.listener.names=ctl":            plain("a:2"),
		"listeners=OUT://a:1, IN://b:2\n" + protocolMapKey + "=OUT:SSL,in : plaintext": {{"IN", "PLAINTEXT", "b:2"}, {"OUT", "SSL", "a:1"}},
	} {
		if got := load(t, text).Listeners; !slices.Equal(got, want) {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestServerRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"\nlog.retention.hours=168 # a week":   `server.properties: line 2: log.retention.hours is "168 # a week": the broker needs a whole number; move the comment`,
		"log.retention.bytes=1e9":              "write 1000000000",
		"log.retention.ms=7d":                  "no unit",
		`log.roll.ms="5"`:                      "remove the quotes",
		"log.retention.minutes=":               "remove the line",
		"log.retention.ms=${RETENTION}":        "fill in the placeholder",
		"log.segment.bytes=2147483648":         "2147483647 or less",
		"log.roll.hours=0":                     "1 or more",
		"log.retention.hours=0":                "-1 for no limit",
		"node.id=1\nbroker.id=2":               "equal node.id",
		"process.roles=controller":             "controller-only",
		"log.dirs=,":                           "at least one",
		"listeners=localhost:9092":             "NAME://host:port",
		"listeners=IN://:9092":                 "add it to " + protocolMapKey,
		"l\x00o\x00g\x00=\x001\x00":            "UTF-16",
		"\x00l\x00o\x00g\x00=\x001":            "UTF-16",
		"#\x00 \x00a\x00\n\x00l\x00=\x001\x00": "UTF-16",
		"log.retention.hours=48\u00a0":         "no-break space",
		"process.roles=Broker":                 "lower case",
		"log.retention.bytes=1.5GiB":           "no unit",
		"log.retention.bytes=2 GB":             "no unit",
		"log.retention.ms=86.000":              "no unit or separator",
		"\xff\xfel\x00o\x00g\x00=\x001\x00\n":  "UTF-16",
	} {
		server, err := LoadServer(save(t, "server.properties", text))
		if len(server.Refusals) > 0 {
			err = server.Refusals[0]
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestLogDirsThatOnlyTheBrokerKnows(t *testing.T) {
	for text, want := range map[string]string{"log.dirs=/a,data": "working directory", "log.dirs=/data/${env:POD}": "placeholder", `log.dirs="/a"`: "quotes"} {
		server, err := LoadServer(save(t, "server.properties", text+"\nbroker.id=3"))
		if !errors.Is(err, ErrLogDirsUnknown) || !strings.Contains(err.Error(), want) || server.LogDirs != nil || server.BrokerID.Or(0) != 3 {
			t.Errorf("%q: got %+v, %v", text, server, err)
		}
	}
}

func TestServerWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"\xef\xbb\xbflog.retention.hours=1":                 "byte order mark hides log.retention.hours",
		"\xef\xbb\xbf# a comment":                           "",
		"log.retention.hours=0\nlog.retention.ms=1":         "",
		"log.retention.ms=1\nlog.retention.ms=2":            "line 1: log.retention.ms has no effect, because line 2",
		"config.providers=env\nlog.retention.ms=${env:MS}":  "config provider",
		"advertised.listeners=PLAINTEXT://${env:HOST}:9092": "--bootstrap",
		"\ufeff\ufeffnode.id=1":                             "byte order mark hides node.id",
		"Log.Retention.Hours=1":                             "line 1: letter case hides log.retention.hours",
		"LOG.DIRS=/b":                                       "letter case hides log.dirs",
		"log.retention.hours\u00a0=1":                       "no-break space, hides log.retention.hours",
		"\u200blisteners=SSL://:1":                          "hides listeners",
		"Vendor.Key=1":                                      "",
		"log.dirs=/données":                                 "ISO 8859-1",
		`log.dirs=/donn\u00e9es`:                            "",
		"log.dirs=/data # big disk":                         "part of the path",
	} {
		got := strings.Join(load(t, text+"\nlog.dir=/a").Warnings, "\n")
		if !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestMeta(t *testing.T) {
	for text, want := range map[string]Meta{
		"#\nbroker.id=0\n": {BrokerID: units.Known[int64](0)},
		"version=1\nnode.id=2\ncluster.id=c\ndirectory.id=d": {"c", units.Known[int64](2), "d"},
	} {
		if got, err := LoadMeta(filepath.Dir(save(t, "meta.properties", text))); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	if _, err := LoadMeta(filepath.Dir(save(t, "meta.properties", "version=2"))); err == nil {
		t.Error("an unknown version was read")
	}
	if _, err := LoadMeta(t.TempDir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
}
