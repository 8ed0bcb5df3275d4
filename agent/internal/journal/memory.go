package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/retaind/retaind/policy"
)

const (
	memoryFile    = "memory.json"
	memoryVersion = 1
)

// Recollection is what an agent goes on from after a restart.
type Recollection struct {
	ClusterID string        `json:"cluster_id"`
	Memory    policy.Memory `json:"memory,omitzero"`
	// Ledger is a backup, should the topic be deleted while no agent runs.
	Ledger json.RawMessage `json:"ledger,omitempty"`
	// ChangeIDs are those in the journal.
	ChangeIDs []string `json:"-"`
}

type storedRecollection struct {
	Version int `json:"version"`
	Recollection
}

// Save stores all but the losses and changes, which are in the journal.
func (j *Journal) Save(recollection Recollection) error {
	memory := recollection.Memory
	recollection.Memory = policy.Memory{}
	rest, err := json.Marshal(storedRecollection{Version: memoryVersion, Recollection: recollection})
	if err != nil {
		return err
	}
	// The memory is large, so it is streamed in as the object's last member.
	return ReplaceFile(filepath.Join(j.dir, memoryFile), func(out io.Writer) error {
		_, before := fmt.Fprintf(out, `%s,"memory":`, rest[:len(rest)-1])
		within := memory.WriteJSON(out)
		_, after := io.WriteString(out, "}")
		return cmp.Or(before, within, after)
	})
}

// Recall returns what state_dir remembers of a cluster; an empty id matches
// any. Only the journal can cause an error: the rest is measured again.
func Recall(dir, clusterID string) (Recollection, error) {
	ours := func(id string) bool { return id == "" || clusterID == "" || id == clusterID }
	var stored storedRecollection
	text, err := os.ReadFile(filepath.Join(dir, memoryFile))
	if err != nil || json.Unmarshal(text, &stored) != nil || stored.Version != memoryVersion || !ours(stored.ClusterID) {
		stored = storedRecollection{}
	}
	entries, err := Read(dir)
	for _, entry := range entries {
		if entry.Loss != nil && ours(entry.ClusterID) {
			stored.Memory.Losses = append(stored.Memory.Losses, *entry.Loss)
		}
		if entry.ID != "" {
			stored.ChangeIDs = append(stored.ChangeIDs, entry.ID)
		}
	}
	return stored.Recollection, err
}
