package engine

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/properties"
)

// BrokerID is the node id in the directory's meta.properties.
const BrokerID = 1

const (
	formatVersion = 1
	identityFile  = "retaind.json"
	metaFile      = "meta.properties"
	lostAndFound  = "lost+found"

	// Kafka counts producer ids from 0. Starting far above keeps its new
	// producers from being taken for ours once the segments have moved there.
	firstProducerID = 1 << 40
	producerIDBlock = 1000
)

// kafkaMarks are names that only a Kafka broker puts in a log directory.
var kafkaMarks = []string{".kafka_cleanshutdown", "__cluster_metadata-0", "bootstrap.checkpoint", "replication-offset-checkpoint"}

// identity is the file that makes a directory ours.
type identity struct {
	Format    int    `json:"format"`
	ClusterID string `json:"cluster_id"`
	// NextProducerID is above every id that was ever handed out.
	NextProducerID int64 `json:"next_producer_id"`
}

// TopicID tells a topic from an earlier one of the same name.
type TopicID [16]byte

// String returns Kafka's 22-character form.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// newID avoids a leading hyphen, as Kafka does, because tools take it for a flag.
func newID() (id TopicID) {
	for {
		_, _ = rand.Read(id[:]) // it never fails
		if id.String()[0] != '-' {
			return id
		}
	}
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// checkOwner refuses a directory that is neither ours nor empty.
func checkOwner(entries []fs.DirEntry) error {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	ours := has(identityFile)
	for _, entry := range entries {
		if slices.Contains(kafkaMarks, entry.Name()) || (entry.Name() == metaFile && !ours) {
			return fmt.Errorf("it belongs to a Kafka broker (it has %s); choose an empty directory, or watch that broker with `retaind run`", entry.Name())
		}
	}
	for _, entry := range entries {
		harmless := entry.Name() == lostAndFound || entry.Name() == identityFile+vfs.TempSuffix || (entry.Name()[0] == '.' && !entry.IsDir())
		if !ours && !harmless {
			return fmt.Errorf("it holds %s but no %s, so it is someone else's; choose an empty directory", entry.Name(), identityFile)
		}
	}
	return nil
}

// claim locks the directory and reads its identity, or gives it one.
func (s *Store) claim() error {
	if err := s.makeDir(s.dir); err != nil {
		return err
	}
	// Look before locking: even a brief lock aborts a broker that is starting.
	entries, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	if err := checkOwner(entries); err != nil {
		return err
	}
	if s.lock, err = s.fs.Lock(s.dir); err != nil {
		return err
	}
	data, err := vfs.ReadFile(s.fs, s.path(identityFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.identity = identity{Format: formatVersion, ClusterID: newID().String(), NextProducerID: firstProducerID}
		if err = s.fs.SyncDir(filepath.Dir(s.dir)); err == nil || errors.Is(err, fs.ErrPermission) {
			err = vfs.Replace(s.fs, s.path(identityFile), encodeJSON(s.identity))
		}
	case err == nil:
		s.identity, err = parseIdentity(data)
	}
	if err != nil {
		return err
	}
	s.nextProducerID = s.identity.NextProducerID
	return s.checkMeta()
}

func (s *Store) makeDir(dir string) error {
	err := s.fs.Mkdir(dir)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = s.makeDir(parent); err == nil {
			err = s.fs.SyncDir(filepath.Dir(parent))
		}
		if err == nil {
			err = s.fs.Mkdir(dir)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func parseIdentity(data []byte) (id identity, err error) {
	err = json.Unmarshal(data, &id)
	switch {
	case id.Format > formatVersion:
		return id, fmt.Errorf("it has format %d and this retaind reads up to %d; use a newer retaind", id.Format, formatVersion)
	case err != nil:
		return id, fmt.Errorf("%s is damaged (%w); restore it from a copy", identityFile, err)
	case id.Format < 1 || id.ClusterID == "" || id.NextProducerID < firstProducerID:
		return id, fmt.Errorf("%s lacks format, cluster_id or next_producer_id; restore it from a copy", identityFile)
	}
	return id, nil
}

// checkMeta keeps the meta.properties by which the agent knows whose directory it scans.
func (s *Store) checkMeta() error {
	data, err := vfs.ReadFile(s.fs, s.path(metaFile))
	if errors.Is(err, fs.ErrNotExist) {
		return vfs.Replace(s.fs, s.path(metaFile), fmt.Appendf(nil, "version=1\ncluster.id=%s\nnode.id=%d\n", s.identity.ClusterID, BrokerID))
	}
	if err != nil {
		return err
	}
	meta, err := properties.Parse(data)
	if id, _ := meta.Get("cluster.id"); err != nil || strings.TrimSpace(id.Value) != s.identity.ClusterID {
		return fmt.Errorf("%s does not name cluster %s as %s does; if no Kafka broker has taken the directory over, remove %[1]s",
			metaFile, s.identity.ClusterID, identityFile)
	}
	return nil
}

func encodeJSON[T identity | topicRecord](value T) []byte {
	data, _ := json.MarshalIndent(value, "", "  ") // neither type can fail
	return append(data, '\n')
}

// NewProducerID returns an id that the directory has never given out, to be used with epoch 0.
func (s *Store) NewProducerID() (int64, error) {
	s.adminMu.Lock()
	defer s.adminMu.Unlock()
	if s.closed.Load() {
		return 0, ErrClosed
	}
	if s.nextProducerID == s.identity.NextProducerID {
		next := s.identity
		next.NextProducerID += producerIDBlock
		if err := s.replace(s.path(identityFile), encodeJSON(next)); err != nil {
			return 0, err
		}
		s.identity.NextProducerID = next.NextProducerID
	}
	s.nextProducerID++
	return s.nextProducerID - 1, nil
}
