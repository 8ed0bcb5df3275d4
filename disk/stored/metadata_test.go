package stored

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/retaind/retaind/disk/segment"
)

func FuzzMetadataRecord(f *testing.F) {
	f.Add([]byte{1, configRecord, 0, 2, 2, 'a', 2, 'b', 0})
	f.Add([]byte{1, partitionChangeRecord, 0, 0, 0, 0, 0, 25: 1, 2, 5, 2, 0, 0, 0, 1})
	f.Fuzz(func(_ *testing.T, value []byte) {
		topics := map[string]Topic{"t": {Replicas: map[int32][]int32{}}}
		m := metadata{topics: topics, names: map[string]string{"AAAAAAAAAAAAAAAAAAAAAA": "t"}, settings: map[settingKey]string{}}
		_ = m.apply(make(segment.Entry, segment.BatchHeaderBytes), &segment.Record{Value: value})
		m.applyControl(&kbin.Reader{Src: []byte{0, 0, 0, votersControl}}, &kbin.Reader{Src: value})
	})
}
