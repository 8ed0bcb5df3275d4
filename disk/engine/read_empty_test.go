package engine

import (
	"testing"

	"github.com/retaind/retaind/disk/segment"
)

func TestReadPassesOverEmptyBatchesUnlessOneEndsTheLog(t *testing.T) {
	r := newRig(t)
	r.create("cleanup.policy=compact", "segment.bytes=100")
	for _, record := range []string{"a=1", "a=2", "a=3", "b=4"} {
		r.append(keyed(segment.CodecNone, record))
	}
	must(t, r.p().store.Maintain())
	firstAt := func(offset int64) segment.Header {
		t.Helper()
		fetched, err := r.p().Read(offset, 1<<20, true)
		must(t, err)
		defer fetched.Release()
		data, err := fetched.AppendTo(nil)
		must(t, err)
		batch, err := segment.ParseBatch(data)
		must(t, err)
		return batch.Header()
	}
	if first := firstAt(0); first.Empty || first.BaseOffset != 2 {
		t.Errorf("a read from the start begins with %+v", first)
	}

	// A power loss can leave the active segment empty.
	p := r.p()
	p.segments = append(p.segments[:2:2], p.newSegment(2))
	if first := firstAt(0); !first.Empty || first.LastOffset != 1 {
		t.Errorf("with no record left, a read begins with %+v", first)
	}
}
