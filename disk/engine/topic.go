package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/retaind/retaind/disk/internal/vfs"
)

const (
	maxNameBytes  = 249
	maxPartitions = 10_000
)

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// Topic is a topic. Once it is deleted, changes to it and its partitions' reads
// and writes fail with [ErrUnknownTopic].
type Topic struct {
	store *Store
	name  string
	id    TopicID
	state atomic.Pointer[topicState]
}

// topicState is replaced as a whole, and never changed.
type topicState struct {
	overrides  []Setting
	settings   *settings
	partitions []*Partition
}

// TopicSpec describes a topic to create.
type TopicSpec struct {
	Name       string
	Partitions int32
	Settings   []Setting
}

// CheckTopicName returns an [ErrInvalidTopic] for a name that Kafka refuses.
func CheckTopicName(name string) error {
	switch {
	case len(name) > maxNameBytes:
		return fmt.Errorf("%w: it has %d characters, and the most is %d", ErrInvalidTopic, len(name), maxNameBytes)
	case !legalName.MatchString(name):
		return fmt.Errorf("%w: %q must consist of ASCII letters, digits, '.', '_' and '-'", ErrInvalidTopic, name)
	case name == "." || name == ".." || name == "__cluster_metadata":
		return fmt.Errorf("%w: %q is reserved", ErrInvalidTopic, name)
	}
	return nil
}

// CheckTopic returns what CreateTopic would refuse, and otherwise the configs
// that the topic would have. It changes nothing.
func (s *Store) CheckTopic(spec TopicSpec) ([]Config, error) {
	_, configs, err := s.checkTopic(spec)
	return configs, err
}

func (s *Store) checkTopic(spec TopicSpec) (*settings, []Config, error) {
	if err := CheckTopicName(spec.Name); err != nil {
		return nil, nil, err
	}
	for _, other := range s.Topics() {
		if other.name == spec.Name {
			return nil, nil, fmt.Errorf("%w: %s", ErrTopicExists, spec.Name)
		}
		if strings.ReplaceAll(other.name, ".", "_") == strings.ReplaceAll(spec.Name, ".", "_") {
			return nil, nil, fmt.Errorf("%w: %s collides with %s, as Kafka takes '.' and '_' for the same", ErrInvalidTopic, spec.Name, other.name)
		}
	}
	if spec.Partitions < 1 || spec.Partitions > maxPartitions {
		return nil, nil, fmt.Errorf("%w: %d is not from 1 to %d", ErrInvalidPartitions, spec.Partitions, maxPartitions)
	}
	return s.defaults.forTopic(spec.Settings)
}

// CreateTopic creates a topic. A crash leaves all of it or nothing.
func (s *Store) CreateTopic(spec TopicSpec) (*Topic, error) {
	s.adminMu.Lock()
	defer s.adminMu.Unlock()
	if s.closed.Load() {
		return nil, ErrClosed
	}
	values, _, err := s.checkTopic(spec)
	if err != nil {
		return nil, err
	}
	if earlier, ok := s.unpurged[spec.Name]; ok {
		if err := s.purge(earlier); err != nil {
			return nil, fmt.Errorf("remove what an earlier topic %s has left: %w", spec.Name, err)
		}
	}
	if err := s.checkVacant(spec.Name); err != nil {
		return nil, err
	}
	if err := s.reserve.restore(); err != nil {
		return nil, err
	}
	topic := &Topic{store: s, name: spec.Name, id: newID()}
	state := &topicState{overrides: slices.Clone(spec.Settings), settings: values}
	topic.state.Store(state)
	record := topic.record(spec.Partitions, state.overrides)
	if state.partitions, err = topic.create(record); err != nil {
		s.report("remove the half-made topic "+spec.Name, s.purge(record))
		return nil, fmt.Errorf("create topic %s: %w", spec.Name, explainFull(err))
	}
	s.add(topic)
	return topic, nil
}

// create writes the pending record first, so that it accounts for the directories.
func (t *Topic) create(record topicRecord) ([]*Partition, error) {
	s := t.store
	path := s.path(record.fileName())
	if err := vfs.Replace(s.fs, path+pendingSuffix, encodeJSON(record)); err != nil {
		return nil, err
	}
	partitions, err := t.makePartitions(0, record.Partitions)
	if err != nil {
		return nil, err
	}
	if err := s.fs.Rename(path+pendingSuffix, path); err != nil {
		return nil, err
	}
	return partitions, s.fs.SyncDir(s.dir)
}

func (t *Topic) makePartitions(from, to int32) ([]*Partition, error) {
	var partitions []*Partition
	for index := from; index < to; index++ {
		partitions = append(partitions, t.newPartition(index))
	}
	// The errors are alike, so the first will do.
	if err := cmp.Or(inParallel(partitions, (*Partition).create)...); err != nil {
		return nil, err
	}
	return partitions, t.store.fs.SyncDir(t.store.dir)
}

// Name returns the topic's name.
func (t *Topic) Name() string { return t.name }

// ID returns the topic's id.
func (t *Topic) ID() TopicID { return t.id }

// Partitions returns the partitions, by index.
func (t *Topic) Partitions() []*Partition { return slices.Clone(t.state.Load().partitions) }

// Partition finds a partition by index.
func (t *Topic) Partition(index int32) (*Partition, bool) {
	partitions := t.state.Load().partitions
	if index < 0 || int(index) >= len(partitions) {
		return nil, false
	}
	return partitions[index], true
}

// Configs describes every topic key.
func (t *Topic) Configs() []Config {
	_, configs, _ := t.store.defaults.forTopic(t.state.Load().overrides) // they were checked when they were set
	return configs
}

// Alter makes all of the changes or none. With validateOnly it only checks them.
func (t *Topic) Alter(changes []Change, validateOnly bool) error {
	return t.change(func(state *topicState) error {
		overrides, err := t.store.defaults.apply(state.overrides, changes)
		if err != nil {
			return err
		}
		return t.setOverrides(state, overrides, validateOnly)
	})
}

// ReplaceSettings drops every override but those given, as the old AlterConfigs
// does. With validateOnly it only checks them.
func (t *Topic) ReplaceSettings(overrides []Setting, validateOnly bool) error {
	return t.change(func(state *topicState) error { return t.setOverrides(state, slices.Clone(overrides), validateOnly) })
}

func (t *Topic) setOverrides(state *topicState, overrides []Setting, validateOnly bool) error {
	values, _, err := t.store.defaults.forTopic(overrides)
	if err != nil || validateOnly {
		return err
	}
	return t.commit(&topicState{overrides: overrides, settings: values, partitions: state.partitions})
}

// Grow adds partitions, up to count in all. With validateOnly it only checks the count.
func (t *Topic) Grow(count int32, validateOnly bool) error {
	return t.change(func(state *topicState) error {
		present := int32(len(state.partitions))
		if count <= present || count > maxPartitions {
			return fmt.Errorf("%w: %s has %d, and can only grow, up to %d", ErrInvalidPartitions, t.name, present, maxPartitions)
		}
		if validateOnly {
			return nil
		}
		if err := t.store.reserve.restore(); err != nil {
			return err
		}
		// After a failure the empty directories are used again, or removed at the next start.
		added, err := t.makePartitions(present, count)
		if err != nil {
			return explainFull(err)
		}
		return t.commit(&topicState{overrides: state.overrides, settings: state.settings, partitions: slices.Concat(state.partitions, added)})
	})
}

func (t *Topic) commit(state *topicState) error {
	record := t.record(int32(len(state.partitions)), state.overrides)
	if err := t.store.replace(t.store.path(record.fileName()), encodeJSON(record)); err != nil {
		return err
	}
	t.state.Store(state)
	return nil
}

// Delete removes the topic and all of its files. It works on a full disk.
func (t *Topic) Delete() error {
	return t.change(func(state *topicState) error {
		s := t.store
		record := t.record(int32(len(state.partitions)), state.overrides)
		if err := s.markPending(record); err != nil {
			return err
		}
		s.topicsMu.Lock()
		delete(s.byName, t.name)
		delete(s.byID, t.id)
		s.topicsMu.Unlock()
		for _, p := range state.partitions {
			p.shut(t.gone())
			p.retire()
		}
		if err := s.purge(record); err != nil {
			return fmt.Errorf("topic %s is out of service, but removing its files failed and will be tried again: %w", t.name, err)
		}
		return nil
	})
}

func (t *Topic) gone() error { return fmt.Errorf("%w: %s was deleted", ErrUnknownTopic, t.name) }

func (t *Topic) change(change func(*topicState) error) error {
	t.store.adminMu.Lock()
	defer t.store.adminMu.Unlock()
	if t.store.closed.Load() {
		return ErrClosed
	}
	if _, ok := t.store.TopicByID(t.id); !ok {
		return t.gone()
	}
	return change(t.state.Load())
}
