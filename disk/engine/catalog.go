package engine

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

const (
	topicPrefix = "topic-"
	topicExt    = ".json"
	// pendingSuffix marks the record of a topic that is being created or deleted.
	// Either way the topic does not exist, and its directories are debris.
	pendingSuffix = ".pending"
)

// topicRecord is the file that makes a topic exist.
type topicRecord struct {
	Name       string    `json:"name"`
	ID         string    `json:"id"`
	Partitions int32     `json:"partitions"`
	Settings   []Setting `json:"settings,omitempty"`
}

// fileName goes by the id, as the longest topic name leaves no room for a suffix.
func (r topicRecord) fileName() string { return topicPrefix + r.ID + topicExt }

func (t *Topic) record(partitions int32, overrides []Setting) topicRecord {
	return topicRecord{Name: t.name, ID: t.id.String(), Partitions: partitions, Settings: overrides}
}

func (s *Store) readRecord(name string) (record topicRecord, id TopicID, err error) {
	data, err := vfs.ReadFile(s.fs, s.path(name))
	if err != nil {
		return record, id, err
	}
	if err := json.Unmarshal(data, &record); err != nil {
		return record, id, fmt.Errorf("%s is damaged (%w); restore it from a copy", name, err)
	}
	decoded, err := base64.RawURLEncoding.DecodeString(record.ID)
	if err != nil || len(decoded) != len(id) || record.fileName() != strings.TrimSuffix(name, pendingSuffix) ||
		CheckTopicName(record.Name) != nil || record.Partitions < 1 || record.Partitions > maxPartitions {
		return record, id, fmt.Errorf("%s has a wrong name, id or partition count; restore it from a copy", name)
	}
	return record, TopicID(decoded), nil
}

func partitionDirName(topic string, index int32) string {
	return topic + "-" + strconv.Itoa(int(index))
}

func parsePartitionDirName(name string) (model.TopicPartition, bool) {
	hyphen := strings.LastIndexByte(name, '-')
	index, err := strconv.ParseUint(name[hyphen+1:], 10, 31)
	parsed := model.TopicPartition{Topic: name[:max(hyphen, 0)], Partition: int32(index)}
	return parsed, err == nil && partitionDirName(parsed.Topic, parsed.Partition) == name
}

// load reads the topics, clears what a crash has left and recovers every partition.
func (s *Store) load() error {
	// What a killed process renamed is visible, and must be durable before anything builds on it.
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	entries, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := s.loadFile(entry); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := s.checkDir(entry); err != nil {
			return err
		}
	}
	stale, err := s.readCheckpoints()
	if err != nil {
		return err
	}
	if err := errors.Join(inParallel(s.partitions(), (*Partition).recover)...); err != nil {
		return err
	}
	for _, p := range s.partitions() {
		stale = p.fitCheckpoints() || stale
	}
	if stale {
		if err := s.writeCheckpoints(); err != nil {
			return err
		}
	}
	s.report("remove a deleted topic's files", s.purgeAll())
	return nil
}

func (s *Store) loadFile(entry fs.DirEntry) error {
	name := strings.TrimSuffix(entry.Name(), vfs.TempSuffix)
	isRecord := strings.HasPrefix(name, topicPrefix) && strings.HasSuffix(strings.TrimSuffix(name, pendingSuffix), topicExt)
	isOurs := isRecord || slices.Contains([]string{identityFile, metaFile, segment.StartOffsetFile, segment.CleanerOffsetFile}, name)
	switch {
	case entry.IsDir():
		return nil
	case isOurs && name != entry.Name():
		return s.fs.Remove(s.path(entry.Name()))
	case !isRecord:
		return nil
	}
	record, id, err := s.readRecord(name)
	if err != nil {
		return err
	}
	if _, unpurged := s.unpurged[record.Name]; unpurged || s.byName[record.Name] != nil {
		return fmt.Errorf("%s is the second record of topic %s; remove the one whose id is not in its %s", name, record.Name, segment.PartitionMetadataFile)
	}
	if strings.HasSuffix(name, pendingSuffix) {
		s.unpurged[record.Name] = record
		return nil
	}
	topic := &Topic{store: s, name: record.Name, id: id}
	state := &topicState{overrides: record.Settings}
	if state.settings, _, err = s.defaults.forTopic(record.Settings); err != nil {
		return fmt.Errorf("topic %s, in %s: %w", record.Name, name, err)
	}
	for index := range record.Partitions {
		state.partitions = append(state.partitions, topic.newPartition(index))
	}
	topic.state.Store(state)
	s.add(topic)
	return nil
}

// checkDir refuses a directory that no topic accounts for, as Kafka would.
func (s *Store) checkDir(entry fs.DirEntry) error {
	if !entry.IsDir() || entry.Name() == lostAndFound {
		return nil
	}
	name, ok := parsePartitionDirName(entry.Name())
	if _, unpurged := s.unpurged[name.Topic]; ok && unpurged {
		return nil
	}
	if topic := s.byName[name.Topic]; ok && topic != nil {
		if _, live := topic.Partition(name.Partition); live {
			return nil
		}
		if blank, err := s.isBlank(s.path(entry.Name())); err != nil {
			return err
		} else if blank {
			return s.removeDir(s.path(entry.Name())) // an unfinished Grow
		}
	}
	return foreignDir(entry.Name())
}

func foreignDir(name string) error {
	return fmt.Errorf("the directory %s belongs to no topic; move it out of the data directory, or restore its topic's %s*%s", name, topicPrefix, topicExt)
}

// isBlank reports whether a directory holds no more than a new partition does.
func (s *Store) isBlank(dir string) (bool, error) {
	entries, err := s.fs.List(dir)
	for _, entry := range entries {
		if entry.Name() == segment.PartitionMetadataFile {
			continue
		}
		if info, err := s.fs.Stat(filepath.Join(dir, entry.Name())); err != nil || entry.IsDir() || info.Size() > 0 {
			return false, err
		}
	}
	return err == nil, err
}

func (s *Store) dirsOf(topic string) ([]string, error) {
	entries, err := s.fs.List(s.dir)
	var dirs []string
	for _, entry := range entries {
		if name, ok := parsePartitionDirName(entry.Name()); ok && entry.IsDir() && name.Topic == topic {
			dirs = append(dirs, entry.Name())
		}
	}
	return dirs, err
}

// checkVacant keeps a new topic off directories that someone has put in its place.
func (s *Store) checkVacant(topic string) error {
	dirs, err := s.dirsOf(topic)
	if len(dirs) > 0 {
		return foreignDir(dirs[0])
	}
	if err != nil {
		return err
	}
	// Where names ignore case, another topic's directory can answer to this name.
	if _, err = s.fs.Stat(s.path(partitionDirName(topic, 0))); err == nil {
		return fmt.Errorf("%w: %s is taken in the data directory; choose another name", ErrInvalidTopic, partitionDirName(topic, 0))
	}
	return vfs.IgnoreMissing(err)
}

func (s *Store) markPending(record topicRecord) error {
	path := s.path(record.fileName())
	return s.reserve.lend(func() error { return vfs.IgnoreMissing(s.fs.Rename(path, path+pendingSuffix)) })
}

// purge removes every trace of a topic, its record last. It can be repeated.
func (s *Store) purge(record topicRecord) error {
	s.unpurged[record.Name] = record
	if err := s.markPending(record); err != nil {
		return err
	}
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	dirs, err := s.dirsOf(record.Name)
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		if err := s.removeDir(s.path(dir)); err != nil {
			return err
		}
	}
	// A later topic of this name must not inherit these offsets. The write also syncs the removals.
	if err := s.writeCheckpoints(); err != nil {
		return err
	}
	for _, suffix := range []string{vfs.TempSuffix, pendingSuffix + vfs.TempSuffix, pendingSuffix} {
		if err := vfs.IgnoreMissing(s.fs.Remove(s.path(record.fileName() + suffix))); err != nil {
			return err
		}
	}
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	delete(s.unpurged, record.Name)
	return nil
}

func (s *Store) purgeAll() (err error) {
	for _, record := range s.unpurged {
		err = errors.Join(err, s.purge(record))
	}
	return err
}

func (s *Store) removeDir(dir string) error {
	entries, err := s.fs.List(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := vfs.IgnoreMissing(s.fs.Remove(filepath.Join(dir, entry.Name()))); err != nil {
			return err
		}
	}
	return s.fs.Remove(dir)
}
