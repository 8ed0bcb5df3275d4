package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/internal/faultfs"
	"github.com/retaind/retaind/disk/segment"
)

// The workload of the fault tests. Each step is retried until it succeeds, as a
// client would, so a record's offset and content never depend on the faults.

const recordsPerBatch = 2

// promise is what must be true of a topic's first partition after a crash.
type promise struct {
	mustExist, mayExist        bool
	leastPartitions            int
	acked, synced, sent        int64
	leastStart, mostStart      int64
	retentionBytes             []string
	compacted, syncsEachAppend bool
	// generation tells the topics of one name apart.
	generation int
}

type promises map[string]promise

func (p promise) recordAt(offset int64) record {
	// Timestamps go up and down, so that the time index matters.
	r := record{offset, startMs + offset*10 - offset%3*25, fmt.Sprint("k", offset%5), fmt.Sprintf("%d/%d", p.generation, offset)}
	switch offset {
	case 1:
		r.key = "deleted"
	case 9:
		r.key, r.value = "deleted", ""
	case 2:
		r.key = "kept"
	}
	return r
}

func (p promise) batchAt(offset int64) []byte {
	return sentBy(batchOf(segment.CodecNone, p.recordAt(offset), p.recordAt(offset+1)), 7, 0, int32(offset))
}

type step struct {
	name string
	// before loosens the promises for the time that the step runs, and after tightens them.
	before, after func(promises)
	run           func(*rig, promises) error
}

func on(topic string, change func(*promise)) func(promises) {
	return func(all promises) {
		p := all[topic]
		change(&p)
		all[topic] = p
	}
}

func createStep(name string, settings ...string) step {
	settings = append(settings, "segment.bytes=320", "index.interval.bytes=50", "file.delete.delay.ms=0")
	return step{
		name: "create " + name,
		before: on(name, func(p *promise) {
			*p = promise{mayExist: true, generation: p.generation + 1, leastPartitions: 1, retentionBytes: []string{"-1"},
				compacted: slices.Contains(settings, "cleanup.policy=compact"), syncsEachAppend: slices.Contains(settings, "flush.messages=1")}
		}),
		run: func(r *rig, _ promises) error {
			if _, ok := r.Topic(name); ok {
				return nil
			}
			_, err := r.CreateTopic(TopicSpec{Name: name, Partitions: 1, Settings: settingsOf(settings...)})
			return err
		},
		after: on(name, func(p *promise) { p.mustExist = true }),
	}
}

func topicStep(name, topic string, before func(*promise), run func(*Topic, promise) error, after func(*promise)) step {
	return step{name + " " + topic, on(topic, before), on(topic, after), func(r *rig, all promises) error {
		found, ok := r.Topic(topic)
		if !ok {
			return r.retainAll(true) // only a deletion gets here; this finishes it
		}
		return run(found, all[topic])
	}}
}

func appendSteps(topic string, count int) []step {
	return slices.Repeat([]step{topicStep("append to", topic,
		func(p *promise) { p.sent += recordsPerBatch },
		func(t *Topic, p promise) error {
			appended, err := t.Partitions()[0].Append(p.batchAt(p.acked))
			if err == nil && appended.BaseOffset != p.acked {
				panic(fmt.Sprintf("the batch for offset %d was stored at %d", p.acked, appended.BaseOffset))
			}
			return err
		},
		func(p *promise) {
			if p.acked = p.sent; p.syncsEachAppend {
				p.synced = p.acked
			}
		})}, count)
}

func maintainStep(advanceMs int64) step {
	return step{name: "maintain", before: func(promises) {}, after: allSynced, run: func(r *rig, _ promises) error {
		r.clockMs.Add(advanceMs)
		return r.Maintain()
	}}
}

func allSynced(all promises) {
	for name := range all {
		on(name, func(p *promise) { p.synced = p.acked })(all)
	}
}

func limitStep(topic, bytes string, mostStart int64) step {
	return topicStep("limit", topic,
		func(p *promise) { p.retentionBytes, p.mostStart = []string{p.retentionBytes[0], bytes}, mostStart },
		func(t *Topic, _ promise) error {
			return t.Alter([]Change{{kmsg.IncrementalAlterConfigOpSet, "retention.bytes", bytes}}, false)
		},
		func(p *promise) { p.retentionBytes = []string{bytes} })
}

func workload() []step {
	restart := step{name: "restart", before: func(promises) {}, after: allSynced, run: func(r *rig, _ promises) error {
		if err := r.Close(); err != nil {
			return err
		}
		return r.tryStart()
	}}
	return slices.Concat(
		[]step{createStep("orders")},
		appendSteps("orders", 10),
		[]step{limitStep("orders", "300", 12), maintainStep(0)},
		appendSteps("orders", 2),
		[]step{
			topicStep("delete records of", "orders", func(p *promise) { p.mostStart = 23 },
				func(t *Topic, _ promise) error { _, err := t.Partitions()[0].DeleteRecords(23); return err },
				func(p *promise) { p.leastStart = 23 }),
			topicStep("grow", "orders", func(*promise) {},
				func(t *Topic, _ promise) error {
					if len(t.Partitions()) == 2 {
						return nil
					}
					return t.Grow(2, false)
				},
				func(p *promise) { p.leastPartitions = 2 }),
			limitStep("orders", "0", 24), maintainStep(0),
			topicStep("delete", "orders", func(p *promise) { p.mustExist = false },
				func(t *Topic, _ promise) error { return t.Delete() },
				func(p *promise) { p.mayExist = false }),
			createStep("orders", "cleanup.policy=compact", "min.cleanable.dirty.ratio=0", "delete.retention.ms=1000", "flush.messages=1"),
		},
		appendSteps("orders", 10),
		[]step{maintainStep(0), restart},
		appendSteps("orders", 3),
		[]step{maintainStep(1000)},
	)
}

// check holds a recovered store to the promises.
func (all promises) check(r *rig, loss faultfs.Loss) error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		topic, exists := r.Topic(name)
		switch p := all[name]; {
		case exists && !p.mayExist, !exists && p.mustExist:
			return fmt.Errorf("topic %s exists: %t", name, exists)
		case exists:
			if err := p.check(topic, loss); err != nil {
				return fmt.Errorf("topic %s: %w", name, err)
			}
		default:
			for _, file := range r.files("", "") {
				if strings.HasPrefix(file, name) || strings.HasPrefix(file, topicPrefix) {
					return fmt.Errorf("topic %s is gone, but %s is there", name, file)
				}
			}
		}
	}
	return nil
}

func (p promise) check(topic *Topic, loss faultfs.Loss) error {
	partition := topic.Partitions()[0]
	start, end := partition.Offsets()
	leastEnd := p.synced
	if loss == faultfs.LoseNothing {
		leastEnd = p.acked
	}
	limit := fmt.Sprint(topic.state.Load().settings.retentionBytes)
	if end < leastEnd || end > p.sent || start < p.leastStart || start > p.mostStart ||
		len(topic.Partitions()) < p.leastPartitions || !slices.Contains(p.retentionBytes, limit) {
		return fmt.Errorf("offsets %d to %d, %d partitions and retention.bytes %s break the promise %+v", start, end, len(topic.Partitions()), limit, p)
	}
	records, err := readAll(partition)
	if err != nil {
		return err
	}
	if err := p.checkRecords(records, start, end); err != nil {
		return fmt.Errorf("%w, in %v", err, records)
	}
	if len(records) > 0 {
		timestampMs := records[len(records)/2].timestampMs
		want := records[slices.IndexFunc(records, func(r record) bool { return r.timestampMs >= timestampMs })]
		if found, err := partition.OffsetForTime(timestampMs); err != nil || found.Offset != want.offset {
			return errors.Join(err, fmt.Errorf("time %d gives offset %d, want %d", timestampMs, found.Offset, want.offset))
		}
	}
	// The producer's retry is known, and its next batch is taken.
	for offset := max(end-recordsPerBatch, 0); offset <= end; offset += recordsPerBatch {
		if appended, err := partition.Append(p.batchAt(offset)); err != nil || appended.BaseOffset != offset {
			return errors.Join(err, fmt.Errorf("the batch for offset %d was stored at %d", offset, appended.BaseOffset))
		}
	}
	return nil
}

func (p promise) checkRecords(records []record, start, end int64) error {
	latest := map[string]record{}
	for _, r := range records {
		if r != p.recordAt(r.offset) {
			return fmt.Errorf("%v was never written", r)
		}
		latest[r.key] = r
	}
	if !p.compacted && int64(len(records)) != end-start {
		return fmt.Errorf("%d records are left of %d", len(records), end-start)
	}
	want := map[string]record{}
	for offset := start; offset < end; offset++ {
		want[p.recordAt(offset).key] = p.recordAt(offset)
	}
	for key := range want {
		if latest[key].value != want[key].value {
			return fmt.Errorf("the latest of %s is %v, want %v", key, latest[key], want[key])
		}
	}
	return nil
}
