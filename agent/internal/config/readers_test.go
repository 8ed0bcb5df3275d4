package config

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
)

func loadReaders(t *testing.T, list string) *Config {
	t.Helper()
	return mustLoad(t, Source{File: write(t, filepath.Join(t.TempDir(), "r.yaml"), "readers: "+list), LogDirsOptional: true})
}

func TestReaders(t *testing.T) {
	got := loadReaders(t, `
  - {name: dr, mirror_maker: {source_alias: eu, bootstrap: "a:1,b:2", client_properties: absent.properties}}
  - {name: dr2, connect: {url: "http://connect:8083", connector: eu-to-us}}
  - {name: etl, spark_checkpoint: checkpoints/etl}
  - {name: druid, positions: /run/offsets.json, stale_after: 15m}
  - {name: pinot, positions: "HTTPS://pinot/offsets"}`)
	dir := filepath.Dir(got.File)
	named := func(name string, kind model.ReaderKind) model.Source { return model.Source{Name: name, Kind: kind} }
	want := []Reader{
		{Source: named("dr", model.KindMirrorMaker), SourceAlias: "eu", Bootstrap: []string{"a:1", "b:2"}, ClientProperties: filepath.Join(dir, "absent.properties")},
		{Source: named("dr2", model.KindConnect), URL: "http://connect:8083", Connector: "eu-to-us"},
		{Source: named("etl", model.KindSpark), Path: filepath.Join(dir, "checkpoints/etl")},
		{Source: named("druid", model.KindPositions), Path: "/run/offsets.json", StaleAfter: 15 * time.Minute},
		{Source: named("pinot", model.KindPositions), URL: "HTTPS://pinot/offsets"},
	}
	if !reflect.DeepEqual(got.Readers, want) || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "absent.properties") {
		t.Errorf("got %+v and %q", got.Readers, got.Warnings)
	}
}

func TestAgentsMustAgreeOnlyOnReadersNamesAndKinds(t *testing.T) {
	fingerprint := func(list string) string { return loadReaders(t, list).Rules.SharedFingerprint() }
	both := fingerprint("[{name: a, positions: /x}, {name: b, spark_checkpoint: /y}]")
	if fingerprint("[{name: b, spark_checkpoint: /mnt/y}, {name: a, positions: 'http://h/', stale_after: 1h}]") != both {
		t.Error("the order or a place counts")
	}
	if fingerprint("[{name: a, positions: /x}]") == both || fingerprint("[{name: a, positions: /x}, {name: b, positions: /y}]") == both {
		t.Error("a name or a kind does not count")
	}
	if fingerprint("[]") != defaults().Rules.SharedFingerprint() {
		t.Error("an empty list counts")
	}
}

func TestReadersErrorsShowNoURL(t *testing.T) {
	const url = "https://user:hunter2@host/offsets"
	for list, phrase := range map[string]string{
		"{positions: /x}": "needs a name",
		"{name: a}":       "exactly one of",
		"{name: a, positions: /x, spark_checkpoint: /y}":        "and has 2",
		"{name: 'pin:a', positions: /x}":                        "is not allowed",
		"[{name: a, positions: /x}, {name: a, positions: /y}]":  "named a too",
		"{name: a, spark_checkpoint: /x, stale_after: 1h}":      "only for positions",
		"{name: a, spark_checkpoint: 's3a://hunter2@bucket/x'}": "export its offsets as positions",
		"{name: a, positions: 's3://hunter2@bucket/x'}":         "http://",
		"{name: a, positions: 'host/x?token=hunter2'}":          "http://",
		"{name: a, positions: 'user:hunter2@host:80/x'}":        "http://",
		"{name: a, positions: '" + url + "/${X}'}":              "template",
		"{name: a, connect: '" + url + "'}":                     "allowed keys: url",
		"{name: a, connect: {url: '" + url + "'}}":              "connector's name",
		"{name: a, mirror_maker: {source_alias: eu}}":           "target's address",
		"'" + url + "'": "allowed keys: name",

		"{name: a, connect: 'user:hunter2@host:8083'}":              "allowed keys: url",
		"{name: a, positions: 'http//user:hunter2@host/x'}":         "http://",
		"{name: a, positions: '<https://host/hunter2>'}":            "http://",
		"{name: a, spark_checkpoint: 's3a//user:hunter2@b/x'}":      "export its offsets as positions",
		"{name: a, mirror_maker: {bootstrap: 'u:hunter2@a:1,b:1'}}": "has no login",
	} {
		_, err := loadText(t, "readers: "+list)
		if wantError(t, err, phrase); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret is in %q", err)
		}
	}
}
