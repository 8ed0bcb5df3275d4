package source

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
)

func checkUsable(t *testing.T, offsets Offsets, err error) {
	t.Helper()
	if (err == nil) != (len(offsets) > 0) {
		t.Fatalf("%v, and %v", offsets, err)
	}
	for partition, offset := range offsets {
		if !isTopicName(partition.Topic) || partition.Partition < 0 || offset < -1 {
			t.Fatalf("%v is at %d", partition, offset)
		}
	}
}

func FuzzPositions(f *testing.F) {
	f.Add([]byte(`{"orders": {"0": 10, "1": "-1"}, "clicks": {}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		offsets, err := parsePositions(text)
		if checkUsable(t, offsets, err); err != nil {
			return
		}
		nested := map[string]map[int32]int64{}
		for partition, offset := range offsets {
			if nested[partition.Topic] == nil {
				nested[partition.Topic] = map[int32]int64{}
			}
			nested[partition.Topic][partition.Partition] = offset
		}
		clean, _ := json.Marshal(nested)
		if again, err := parsePositions(clean); !maps.Equal(again, offsets) {
			t.Fatalf("%s gives %v, %v", clean, again, err)
		}
		if part, err := parsePositions(clean[:len(text)%len(clean)]); err == nil {
			t.Fatalf("a part of %s gives %v", clean, part)
		}
	})
}

func FuzzSparkBatch(f *testing.F) {
	f.Add([]byte(sparkV1 + "-\n" + `{"orders":{"0":10}}`))
	f.Add([]byte(sparkV2 + `name:{"orders":{"0":10}}` + "\n0:17"))
	f.Fuzz(func(t *testing.T, text []byte) {
		sources, _ := parseSparkBatch(text)
		for _, source := range sources {
			if !sparkSourceID.MatchString(source.id) {
				t.Fatalf("%q would be part of a path", source.id)
			}
			offsets := Offsets{}
			if addKafkaOffsets(offsets, source.offsets) == nil {
				checkUsable(t, offsets, checkCount(offsets))
			}
		}
	})
}

func FuzzConnectOffsets(f *testing.F) {
	f.Add([]byte(`{"offsets":[`+connectEntry("eu", 0, `{"offset":9}`)+`]}`), "eu")
	f.Fuzz(func(t *testing.T, text []byte, alias string) {
		offsets, err := parseConnectOffsets(text, alias)
		checkUsable(t, offsets, err)
	})
}

func FuzzSavedOffsets(f *testing.F) {
	f.Add(mirrorKey("MirrorSourceConnector", "eu", 0), []byte(`{"offset":9}`))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		saved := newSavedOffsets("eu", "")
		saved.apply(kafka.Record{Key: key, Value: value})
		offsets, err := saved.offsets()
		checkUsable(t, offsets, err)
		if saved.apply(kafka.Record{Key: key}); len(saved.byKey) > 0 {
			t.Fatalf("a tombstone leaves %v", saved.byKey)
		}
	})
}
