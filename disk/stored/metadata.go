package stored

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/units"
)

const metadataDirName = "__cluster_metadata-0"

// Kafka's numbers for metadata records, control records and the owners of a setting.
const (
	topicRecord           = 2
	partitionRecord       = 3
	configRecord          = 4
	partitionChangeRecord = 5
	removeTopicRecord     = 9
	replicasTag           = 2 // in a partitionChangeRecord

	leaderChangeControl = 2
	votersControl       = 6

	topicResource  = 2
	brokerResource = 4
)

var snapshotName = regexp.MustCompile(`^(\d{20})-\d{10}\.checkpoint$`)

// metadata is the KRaft log, replayed: the controllers' own record of topics and dynamic settings.
type metadata struct {
	topics map[string]Topic
	// names is by topic id.
	names map[string]string
	// settings holds what is set on topics, on brokers, and on the broker named "", which is the default for all.
	settings map[settingKey]string
	// lastMs is the time of the newest record. The controller writes twice a second.
	lastMs int64
	// soleVoter is the id of the only controller, or -1 if there are several. A snapshot of a static quorum does not tell.
	soleVoter units.Quantity[int64]
}

type settingKey struct {
	resource   int8
	owner, key string
}

// readMetadata replays the newest snapshot and the log after it. Any gap is an
// error: a missing record could be the one that raised a topic's retention.
func readMetadata(ctx context.Context, dir string) (metadata, error) {
	m := metadata{topics: map[string]Topic{}, names: map[string]string{}, settings: map[settingKey]string{}}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return metadata{}, err
	}
	var snapshot string
	var next int64
	for _, entry := range entries {
		if match := snapshotName.FindStringSubmatch(entry.Name()); match != nil {
			snapshot = entry.Name()
			if next, err = strconv.ParseInt(match[1], 10, 64); err != nil {
				return metadata{}, fmt.Errorf("%s: %w", filepath.Join(dir, snapshot), err)
			}
		}
	}
	if snapshot != "" {
		if err := replay.File(ctx, filepath.Join(dir, snapshot), false, m.apply); err != nil {
			return metadata{}, err
		}
	}
	logs, _, err := replay.LogsIn(dir)
	if err != nil {
		return metadata{}, err
	}
	for len(logs) > 1 && logs[1].BaseOffset <= next {
		logs = logs[1:]
	}
	err = replay.Logs(ctx, dir, logs, func(entry segment.Entry, record *segment.Record) error {
		switch {
		case record.Offset < next:
			return nil
		case record.Offset > next:
			return fmt.Errorf("offsets %d to %d are missing", next, record.Offset-1)
		}
		next++
		return m.apply(entry, record)
	})
	if err == nil && next == 0 {
		err = fmt.Errorf("%s is empty", dir)
	}
	if err != nil {
		return metadata{}, err
	}
	return m, nil
}

func (m *metadata) apply(entry segment.Entry, record *segment.Record) error {
	m.lastMs = max(m.lastMs, record.TimestampMs)
	fields := &kbin.Reader{Src: record.Value}
	if entry.Header().Control {
		m.applyControl(&kbin.Reader{Src: record.Key}, fields)
		return nil
	}
	frame, kind, version := fields.Uvarint(), fields.Uvarint(), fields.Uvarint()
	if frame > 1 || kind == configRecord && version > 0 {
		return fmt.Errorf("offset %d is in a format newer than this retaind", record.Offset)
	}
	switch kind {
	case topicRecord:
		name, id := fields.CompactString(), readUUID(fields)
		m.topics[name], m.names[id] = Topic{ID: id, Replicas: map[int32][]int32{}}, name
	case partitionRecord, partitionChangeRecord:
		m.applyReplicas(kind == partitionChangeRecord, fields)
	case removeTopicRecord:
		m.remove(readUUID(fields))
	case configRecord:
		key := settingKey{resource: fields.Int8(), owner: fields.CompactString(), key: fields.CompactString()}
		if value := fields.CompactNullableString(); value != nil {
			m.settings[key] = *value
		} else {
			delete(m.settings, key)
		}
	}
	if !fields.Ok() {
		return fmt.Errorf("offset %d: the record ends too early", record.Offset)
	}
	return nil
}

func (m *metadata) applyReplicas(isChange bool, fields *kbin.Reader) {
	partition, topicID := fields.Int32(), readUUID(fields)
	topic, exists := m.topics[m.names[topicID]]
	if !exists {
		return
	}
	if !isChange {
		topic.Replicas[partition] = readBrokers(fields)
		return
	}
	for tags := fields.Uvarint(); tags > 0 && fields.Ok(); tags-- {
		tag, field := fields.Uvarint(), &kbin.Reader{Src: fields.Span(int(fields.Uvarint()))}
		if tag == replicasTag {
			if replicas := readBrokers(field); len(replicas) > 0 {
				topic.Replicas[partition] = replicas
			}
		}
	}
}

func (m *metadata) remove(topicID string) {
	name := m.names[topicID]
	delete(m.names, topicID)
	delete(m.topics, name)
	maps.DeleteFunc(m.settings, func(key settingKey, _ string) bool { return key.resource == topicResource && key.owner == name })
}

// applyControl follows the set of controllers. Both records have a version, and then or after the leader's id, the voters.
func (m *metadata) applyControl(key, fields *kbin.Reader) {
	kind := key.Int32() & 0xffff
	if kind != leaderChangeControl && kind != votersControl {
		return
	}
	fields.Int16()
	if kind == leaderChangeControl {
		fields.Int32()
	}
	m.soleVoter = units.Known[int64](-1)
	if count, first := fields.Uvarint()-1, fields.Int32(); count == 1 && fields.Ok() {
		m.soleVoter = units.Known(int64(first))
	}
}

func readUUID(fields *kbin.Reader) string {
	return base64.RawURLEncoding.EncodeToString(fields.Span(16))
}

func readBrokers(fields *kbin.Reader) (ids []int32) {
	for range fields.CompactArrayLen() {
		ids = append(ids, fields.Int32())
	}
	return ids
}
