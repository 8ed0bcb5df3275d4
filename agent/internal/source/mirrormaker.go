package source

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/login"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// mirrorMaker follows a mirror's offsets topic, on the cluster that it copies to.
type mirrorMaker struct {
	config.Reader
	follower *kafka.Follower
	saved    savedOffsets
}

func (m *mirrorMaker) Close() {
	if m.follower != nil {
		m.follower.Client.Close()
	}
}

func (m *mirrorMaker) Read(ctx context.Context) (Reading, error) {
	if m.follower == nil {
		client, err := connectToTarget(m.Reader)
		if err != nil {
			return Reading{}, err
		}
		m.follower = &kafka.Follower{
			Client: client, Topic: cmp.Or(m.OffsetsTopic, "mm2-offsets."+m.SourceAlias+".internal"),
			Reset: func() { m.saved = newSavedOffsets(m.SourceAlias, m.Connector) },
			Visit: func(record kafka.Record) { m.saved.apply(record) },
		}
	}
	// This comes first, as a mirror saves its offsets while it stops.
	trails := trailsIf(m.mayBeRunning(ctx))
	if err := m.follower.CatchUp(ctx); err != nil {
		return Reading{}, fmt.Errorf("the mirror's target: %w", err)
	}
	offsets, err := m.saved.offsets()
	if m.saved.damage != nil {
		m.follower.Rewind()
	}
	if err != nil {
		return Reading{}, fmt.Errorf("%s, for the source alias %s: %w", m.follower.Topic, units.Text(m.SourceAlias), err)
	}
	return Reading{offsets, trails}, nil
}

func connectToTarget(reader config.Reader) (client *kafka.Client, err error) {
	options := kafka.Options{Bootstrap: reader.Bootstrap, Timeout: ReadTimeout / 2, ThrottlePatience: ReadTimeout}
	if reader.ClientProperties != "" {
		if options.Login, err = login.Load(reader.ClientProperties); err != nil {
			return nil, err
		}
	}
	return kafka.New(options), nil
}

// mayBeRunning looks for the group of a dedicated mirror's workers. Connect's can have any name.
func (m *mirrorMaker) mayBeRunning(ctx context.Context) bool {
	if m.OffsetsTopic != "" {
		return true
	}
	groups, err := m.follower.Client.ListGroups(ctx)
	return err != nil || slices.ContainsFunc(groups, func(group kafka.Group) bool { return group.Name == m.SourceAlias+"-mm2" && group.State != "Empty" })
}

// savedOffsets is what an offsets topic says of one cluster, as compaction would leave it.
type savedOffsets struct {
	alias, connector string
	byKey            map[savedKey]savedOffset
	// damage is a record that may hide an offset, or one too many. The topic is then read again, until it is gone.
	damage error
}

type savedKey struct {
	connector string
	model.TopicPartition
}

type savedOffset struct {
	next int64
	err  error
}

func newSavedOffsets(alias, connector string) savedOffsets {
	return savedOffsets{alias: alias, connector: connector, byKey: map[savedKey]savedOffset{}}
}

func (s *savedOffsets) apply(record kafka.Record) {
	if record.Err != nil && record.Key == nil {
		s.damage = fmt.Errorf("offset %d: %w", record.Offset, record.Err)
	}
	key, isOurs := s.parseKey(record.Key)
	_, isKnown := s.byKey[key]
	switch {
	case !isOurs:
	case record.Value == nil && record.Err == nil:
		delete(s.byKey, key)
	case !isKnown && len(s.byKey) == MaxPartitions:
		s.damage = errTooManyPartitions
	default:
		var value mirrorOffset
		if json.Unmarshal(record.Value, &value) != nil {
			value = mirrorOffset{}
		}
		next, err := value.next()
		s.byKey[key] = savedOffset{next, err}
	}
}

// parseKey reads [CONNECTOR, PARTITION].
func (s *savedOffsets) parseKey(text []byte) (key savedKey, isOurs bool) {
	var (
		parts     [2]json.RawMessage
		partition mirrorPartition
	)
	if json.Unmarshal(text, &parts) != nil || json.Unmarshal(parts[0], &key.connector) != nil || json.Unmarshal(parts[1], &partition) != nil {
		return key, false
	}
	if !partition.isWhole() || partition.Cluster != s.alias || (s.connector != "" && s.connector != key.connector) {
		return key, false
	}
	return savedKey{key.connector, partition.key()}, true
}

func (s *savedOffsets) offsets() (Offsets, error) {
	offsets := make(Offsets, len(s.byKey))
	for key, saved := range s.byKey {
		if saved.err != nil {
			return nil, saved.err
		}
		keepLowest(offsets, key.TopicPartition, saved.next)
	}
	if err := cmp.Or(s.damage, checkCount(offsets)); err != nil {
		return nil, err
	}
	return offsets, nil
}
