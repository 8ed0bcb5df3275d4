package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
)

const (
	memoryFile    = "memory.json"
	memoryVersion = 1
)

// Recollection is what an agent goes on from after a restart.
type Recollection struct {
	ClusterID string `json:"cluster_id"`
	// ClusterAgent is the id of an agent with no disk.
	ClusterAgent model.AgentID `json:"cluster_agent,omitempty"`
	Memory       policy.Memory `json:"memory,omitzero"`
	// Ledger is a backup, should the topic be deleted while no agent runs.
	Ledger json.RawMessage `json:"ledger,omitempty"`
	// ChangeIDs are those in the journal.
	ChangeIDs []string `json:"-"`
	// Gaps say what Recall found and could not use.
	Gaps []error `json:"-"`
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
	recollection, memoryErr := readMemory(filepath.Join(dir, memoryFile), clusterID)
	if memoryErr != nil && !errors.Is(memoryErr, fs.ErrNotExist) {
		recollection.Gaps = append(recollection.Gaps, fmt.Errorf("%w; paces are measured again, and the ledger has no backup until the next save", memoryErr))
	}
	entries, damagedLines, err := read(dir)
	if damagedLines > 0 {
		recollection.Gaps = append(recollection.Gaps, fmt.Errorf("%s has damaged lines, which are passed over: %d", filepath.Join(dir, journalFile), damagedLines))
	}
	for _, entry := range entries {
		if entry.Loss != nil && isSameCluster(entry.ClusterID, cmp.Or(clusterID, recollection.ClusterID)) {
			recollection.Memory.Losses = append(recollection.Memory.Losses, *entry.Loss)
		}
		if entry.ID != "" {
			recollection.ChangeIDs = append(recollection.ChangeIDs, entry.ID)
		}
	}
	slices.SortStableFunc(recollection.Memory.Losses, func(a, b model.Loss) int { return a.At.Compare(b.At) })
	return recollection, err
}

func isSameCluster(id, other string) bool { return id == "" || other == "" || id == other }

func readMemory(path, clusterID string) (Recollection, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Recollection{}, err
	}
	var stored storedRecollection
	err = json.Unmarshal(text, &stored)
	switch {
	case stored.Version > memoryVersion:
		return Recollection{}, fmt.Errorf("%s has version %d, from a later retaind", path, stored.Version)
	case err != nil:
		return Recollection{}, fmt.Errorf("%s is damaged: %w", path, err)
	case stored.Version != memoryVersion:
		return Recollection{}, fmt.Errorf("%s is damaged: it has no version", path)
	case !isSameCluster(stored.ClusterID, clusterID):
		return Recollection{}, fmt.Errorf("%s is of the cluster %q, not of %q", path, stored.ClusterID, clusterID)
	}
	return stored.Recollection, nil
}
