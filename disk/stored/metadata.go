package stored

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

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
	topics map[string]*metadataTopic
	byID   map[string]*metadataTopic
	// settings holds what is set on topics, on brokers, and on the broker named "", which is the default for all.
	settings map[settingKey]string
	// lastMs is the time of the newest record. The controller writes twice a second.
	lastMs int64
	// soleVoter is the id of the only controller, or -1 if there are several. A snapshot of a static quorum does not tell.
	soleVoter units.Quantity[int64]
}

type metadataTopic struct {
	name, id string
	replicas map[int32][]int32
}

type settingKey struct {
	resource   byte
	owner, key string
}

// readMetadata replays the newest snapshot and the log after it. Any gap is an
// error: a missing record could be the one that raised a topic's retention.
func readMetadata(ctx context.Context, dir string) (*metadata, error) {
	m := &metadata{topics: map[string]*metadataTopic{}, byID: map[string]*metadataTopic{}, settings: map[settingKey]string{}}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var snapshot string
	var next int64
	for _, entry := range entries {
		if match := snapshotName.FindStringSubmatch(entry.Name()); match != nil {
			snapshot = entry.Name()
			if next, err = strconv.ParseInt(match[1], 10, 64); err != nil {
				return nil, fmt.Errorf("%s: %w", filepath.Join(dir, snapshot), err)
			}
		}
	}
	if snapshot != "" {
		if err := replay.File(ctx, filepath.Join(dir, snapshot), false, m.apply); err != nil {
			return nil, err
		}
	}
	logs, _, err := replay.LogsIn(dir)
	if err != nil {
		return nil, err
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
	return m, err
}

func (m *metadata) apply(entry segment.Entry, record *segment.Record) error {
	m.lastMs = max(m.lastMs, record.TimestampMs)
	fields := &cursor{rest: record.Value}
	if entry.Header().Control {
		m.applyControl(&cursor{rest: record.Key}, fields)
		return nil
	}
	frame, kind, version := fields.uvarint(), fields.uvarint(), fields.uvarint()
	if frame > 1 || kind == configRecord && version > 0 {
		return fmt.Errorf("offset %d is in a format newer than this retaind", record.Offset)
	}
	switch kind {
	case topicRecord:
		name, _ := fields.text()
		topic := &metadataTopic{name: name, id: fields.uuid(), replicas: map[int32][]int32{}}
		m.topics[name], m.byID[topic.id] = topic, topic
	case partitionRecord, partitionChangeRecord:
		m.applyReplicas(kind == partitionChangeRecord, fields)
	case removeTopicRecord:
		m.remove(fields.uuid())
	case configRecord:
		key := settingKey{resource: fields.take(1)[0]}
		key.owner, _ = fields.text()
		key.key, _ = fields.text()
		if value, isSet := fields.text(); isSet {
			m.settings[key] = value
		} else {
			delete(m.settings, key)
		}
	}
	if fields.failed {
		return fmt.Errorf("offset %d: %w", record.Offset, errShortRecord)
	}
	return nil
}

func (m *metadata) applyReplicas(isChange bool, fields *cursor) {
	partition, topic := fields.int32(), m.byID[fields.uuid()]
	if topic == nil {
		return
	}
	if !isChange {
		topic.replicas[partition] = fields.int32s()
		return
	}
	for tags := fields.uvarint(); tags > 0 && !fields.failed; tags-- {
		tag, field := fields.uvarint(), &cursor{rest: fields.bytes(fields.uvarint())}
		if tag == replicasTag {
			if replicas := field.int32s(); len(replicas) > 0 {
				topic.replicas[partition] = replicas
			}
		}
	}
}

func (m *metadata) remove(topicID string) {
	topic := m.byID[topicID]
	if topic == nil {
		return
	}
	delete(m.byID, topicID)
	delete(m.topics, topic.name)
	for key := range m.settings {
		if key.resource == topicResource && key.owner == topic.name {
			delete(m.settings, key)
		}
	}
}

// applyControl follows the set of controllers. Both records have a version, and then or after the leader's id, the voters.
func (m *metadata) applyControl(key, fields *cursor) {
	kind := key.int32() & 0xffff
	if kind != leaderChangeControl && kind != votersControl {
		return
	}
	if fields.take(2); kind == leaderChangeControl {
		fields.int32()
	}
	m.soleVoter = units.Known[int64](-1)
	if count, first := fields.uvarint()-1, fields.int32(); count == 1 && !fields.failed {
		m.soleVoter = units.Known(int64(first))
	}
}

var errShortRecord = errors.New("the record ends too early")

// cursor reads Kafka's flexible encoding. Past the end it gives zeros and sets failed.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) bytes(count uint64) []byte {
	if count > uint64(len(c.rest)) {
		c.rest, c.failed = nil, true
		return nil
	}
	taken := c.rest[:count]
	c.rest = c.rest[count:]
	return taken
}

// take is bytes for a field of fixed size.
func (c *cursor) take(count uint64) []byte {
	if taken := c.bytes(count); !c.failed {
		return taken
	}
	return make([]byte, count)
}

func (c *cursor) uvarint() uint64 {
	value, count := binary.Uvarint(c.rest)
	if count <= 0 {
		c.rest, c.failed = nil, true
		return 0
	}
	c.rest = c.rest[count:]
	return value
}

func (c *cursor) int32() int32 { return int32(binary.BigEndian.Uint32(c.take(4))) }
func (c *cursor) uuid() string { return base64.RawURLEncoding.EncodeToString(c.take(16)) }

func (c *cursor) text() (text string, isSet bool) {
	lengthPlusOne := c.uvarint()
	if lengthPlusOne == 0 {
		return "", false
	}
	return string(c.bytes(lengthPlusOne - 1)), true
}

func (c *cursor) int32s() (values []int32) {
	for left := c.uvarint(); left > 1 && !c.failed; left-- {
		values = append(values, c.int32())
	}
	return values
}
