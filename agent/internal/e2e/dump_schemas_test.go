//go:build realkafka

package e2e

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/segment"
)

// messageSchema is a message, a struct or a field in the schemas that Kafka's jars hold.
type messageSchema struct {
	Name, Type                                 string
	APIKey                                     int
	Tag                                        *json.Number
	Versions, NullableVersions, TaggedVersions versionRange
	ValidVersions, FlexibleVersions            versionRange
	Fields, CommonStructs                      []messageSchema
}

type versionRange string

func (r versionRange) has(version int) bool {
	firstText, lastText, isSpan := strings.Cut(strings.Replace(string(r), "+", "-32767", 1), "-")
	first, err := strconv.Atoi(firstText)
	last, _ := strconv.Atoi(lastText)
	return err == nil && (version == first || isSpan && version > first && version <= last)
}

func schemasIn(t *testing.T, jar, pattern string) (schemas []messageSchema) {
	t.Helper()
	jars, err := kafkatest.Jars(kafkatest.Kafka4)
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(jars, "kafka-"+jar+"-"+kafkatest.Kafka4+".jar"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	names, _ := fs.Glob(archive, pattern)
	for _, name := range names {
		text, err := fs.ReadFile(archive, name)
		if err != nil {
			t.Fatal(err)
		}
		var schema messageSchema
		if err := json.Unmarshal(regexp.MustCompile(`(?m)^\s*//.*$`).ReplaceAll(text, nil), &schema); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		schemas = append(schemas, schema)
	}
	if len(schemas) == 0 {
		t.Fatalf("%s has no %s", jar, pattern)
	}
	return schemas
}

// messageFaker encodes a message with random values, often the defaults.
type messageFaker struct {
	random  *rand.Rand
	message messageSchema
	version int
	// modest keeps to values that pass the checks of the tiered storage's classes.
	modest bool
}

func (f messageFaker) flexible() bool { return f.message.FlexibleVersions.has(f.version) }

func (f messageFaker) appendStruct(to []byte, fields []messageSchema) []byte {
	var tagged [100][]byte // the last is a tag that Kafka does not know
	for _, field := range fields {
		switch {
		case !cmp.Or(field.Versions, field.TaggedVersions).has(f.version):
		case !field.TaggedVersions.has(f.version):
			to = f.appendValue(to, field, field.Type)
		case f.random.IntN(4) > 0:
			tag, _ := field.Tag.Int64()
			tagged[tag] = f.appendValue(nil, field, field.Type)
		}
	}
	if !f.flexible() {
		return to
	}
	if f.random.IntN(4) == 0 {
		tagged[len(tagged)-1] = []byte("new")
	}
	to = append(to, 0)
	countAt := len(to) - 1
	for tag, data := range tagged {
		if data != nil {
			to = append(binary.AppendUvarint(append(to, byte(tag)), uint64(len(data))), data...)
			to[countAt]++
		}
	}
	return to
}

func (f messageFaker) appendValue(to []byte, field messageSchema, typeName string) []byte {
	number := []int64{0, -1, -2, 1, 4, f.random.Int64()}[f.random.IntN(6)]
	length := f.random.IntN(3)
	if f.modest {
		number, length = f.random.Int64N(3), length+1
		if field.Name == "EndOffset" {
			number += 3
		}
	}
	if typeName == field.Type && field.NullableVersions.has(f.version) && f.random.IntN(3) == 0 {
		length = -1
	}
	appendNumber := func(number int64, sizeBytes int) []byte {
		return append(to, binary.BigEndian.AppendUint64(nil, uint64(number))[8-sizeBytes:]...)
	}
	appendLength := func(length, sizeBytes int) []byte {
		if f.flexible() {
			return binary.AppendUvarint(to, uint64(length+1))
		}
		return appendNumber(int64(length), sizeBytes)
	}
	if sizeBytes := map[string]int{"bool": 1, "int8": 1, "int16": 2, "uint16": 2, "int32": 4, "int64": 8}[typeName]; sizeBytes > 0 {
		return appendNumber(number, sizeBytes)
	}
	switch element, isArray := strings.CutPrefix(typeName, "[]"); {
	case isArray:
		for to = appendLength(length, 4); length > 0; length-- {
			to = f.appendValue(to, field, element)
		}
		return to
	case typeName == "float64":
		samples := []float64{0, 1, 1048576, 1e7, 1.25e-4, 0.001, -12345678.5, math.NaN(), math.Inf(1)}
		return appendNumber(int64(math.Float64bits(samples[f.random.IntN(len(samples))])), 8)
	case typeName == "uuid":
		return binary.BigEndian.AppendUint64(appendNumber(number, 8), uint64(number))
	case typeName == "string":
		return append(appendLength(max(9*length, -1), 2), awkwardBytes(f.random, max(9*length, 0))...)
	case typeName == "bytes":
		return append(appendLength(length, 4), awkwardBytes(f.random, max(length, 0))...)
	case length < 0 && field.Tag != nil:
		return append(to, 0)
	case length < 0:
		return append(to, 0xff)
	case typeName == field.Type && field.NullableVersions.has(f.version):
		to = append(to, 1)
	}
	if i := slices.IndexFunc(f.message.CommonStructs, func(s messageSchema) bool { return s.Name == typeName }); i >= 0 {
		field = f.message.CommonStructs[i]
	}
	return f.appendStruct(to, field.Fields)
}

// fakeRecords makes records of every version of every message, and of the version after.
func fakeRecords(schemas []messageSchema, modest bool) (records []segment.Record) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, value := range schemas {
		keyAt := slices.IndexFunc(schemas, func(s messageSchema) bool { return s.Type == "coordinator-key" && s.APIKey == value.APIKey })
		for version := 0; value.Type != "coordinator-key" && (value.ValidVersions.has(version) || value.ValidVersions.has(version-1)); version++ {
			for range 30 {
				record := segment.Record{Value: []byte{1, byte(value.APIKey), byte(version)}}
				if keyAt >= 0 {
					record.Key = messageFaker{random, schemas[keyAt], 0, modest}.appendStruct([]byte{0, byte(value.APIKey)}, schemas[keyAt].Fields)
					record.Value = []byte{0, byte(version)}
				}
				record.Value = messageFaker{random, value, version, modest}.appendStruct(record.Value, value.Fields)
				records = append(records, record)
			}
		}
	}
	return records
}

func logOf(t *testing.T, records ...segment.Record) []string {
	t.Helper()
	var builder segment.Builder
	builder.Start(segment.CodecNone, 64<<20)
	for i, record := range records {
		record.Offset = int64(i)
		builder.Add(&record)
	}
	batch, err := builder.Finish()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "00000000000000000000.log")
	if err := os.WriteFile(path, batch, 0o644); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

// One broker writes few of the record types, so these come from Kafka's own schemas.
func TestDumpDecodesEveryRecordType(t *testing.T) {
	t.Parallel()
	keyed := func(jar string) []string {
		records := fakeRecords(schemasIn(t, jar, "common/message/*.json"), false)
		return logOf(t, append(records, segment.Record{Key: records[0].Key}, segment.Record{Key: records[0].Key, Value: []byte{0}},
			segment.Record{Key: []byte{0, 9}}, segment.Record{Key: []byte{0, 99}}, segment.Record{Key: []byte{0xff, 0}}, segment.Record{Key: []byte{0}})...)
	}
	framed := func(jar, pattern string, modest bool) []string {
		records := fakeRecords(schemasIn(t, jar, pattern), modest)
		for _, value := range []string{"", "\x00", "\x02", "\x01", "\x01\x63\x00", "\x01\x06\x00", "\x01\x02\x00", "\x01\xff\xff\x03", string(records[0].Value) + "x"} {
			records = append(records, segment.Record{Value: []byte(value)})
		}
		return logOf(t, records...)
	}
	wantSameDumps(t, kafkatest.Kafka4, []dumpCase{
		{name: "groups", files: keyed("group-coordinator"), flags: "--offsets-decoder", shows: []string{"copartitionGroups", "Unknown record type"}},
		{name: "transactions", files: keyed("transaction-coordinator"), flags: "--transaction-log-decoder", shows: []string{"nextProducerEpoch"}},
		{name: "share", files: keyed("share-coordinator"), flags: "--share-group-state-decoder", shows: []string{"deliveryCompleteCount"}},
		{name: "metadata", files: framed("metadata", "common/metadata/*.json", false), flags: "--cluster-metadata-decoder",
			shows: []string{"UNREGISTER_CONTROLLER_RECORD", "cordonedLogDirs", "Unknown metadata id"}},
		{name: "remote", files: framed("storage", "message/Remote*.json", true), flags: "--remote-log-metadata-decoder",
			shows: []string{"RemoteLogSegmentMetadata{", "Update{", "Snapshot{", "DeleteMetadata{"}},
	})
}
