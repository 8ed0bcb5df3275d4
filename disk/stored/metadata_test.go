package stored

import (
	"testing"

	"github.com/retaind/retaind/disk/segment"
)

func FuzzMetadataRecord(f *testing.F) {
	f.Add([]byte{1, configRecord, 0, 2, 2, 'a', 2, 'b', 0})
	f.Add([]byte{1, partitionChangeRecord, 0, 0, 0, 0, 0, 25: 1, 2, 5, 2, 0, 0, 0, 1})
	f.Fuzz(func(_ *testing.T, value []byte) {
		topic := &metadataTopic{replicas: map[int32][]int32{}}
		m := metadata{topics: map[string]*metadataTopic{}, byID: map[string]*metadataTopic{"AAAAAAAAAAAAAAAAAAAAAA": topic}, settings: map[settingKey]string{}}
		_ = m.apply(make(segment.Entry, segment.BatchHeaderBytes), &segment.Record{Value: value})
		m.applyControl(&cursor{rest: []byte{0, 0, 0, votersControl}}, &cursor{rest: value})
	})
}
