package journal

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/retaind/retaind/policy"
)

const (
	memoryFile    = "memory.json"
	memoryVersion = 1
)

type storedMemory struct {
	Version   int           `json:"version"`
	ClusterID string        `json:"cluster_id"`
	Memory    policy.Memory `json:"memory"`
}

// SaveMemory stores paces, rates and open incidents.
func (j *Journal) SaveMemory(clusterID string, memory policy.Memory) error {
	text, err := json.Marshal(storedMemory{Version: memoryVersion, ClusterID: clusterID, Memory: memory})
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(j.dir, memoryFile), text)
}

// Recall returns what state_dir remembers of a cluster; an empty id matches
// any. Only the journal can cause an error: the rest is measured again.
func Recall(dir, clusterID string) (policy.Memory, error) {
	ours := func(id string) bool { return id == "" || clusterID == "" || id == clusterID }
	var stored storedMemory
	text, err := os.ReadFile(filepath.Join(dir, memoryFile))
	if err != nil || json.Unmarshal(text, &stored) != nil || stored.Version != memoryVersion || !ours(stored.ClusterID) {
		stored = storedMemory{}
	}
	entries, err := Read(dir)
	for _, entry := range entries {
		if entry.Loss != nil && ours(entry.ClusterID) {
			stored.Memory.Losses = append(stored.Memory.Losses, *entry.Loss)
		}
	}
	return stored.Memory, err
}
