package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/retaind/retaind/agent/internal/journal"
)

const (
	stateFile    = "webhooks.json"
	stateVersion = 1
)

type storedState struct {
	Version int `json:"version"`
	identity
	// Webhooks is by the digest of format and URL.
	Webhooks map[string][]entry `json:"webhooks"`
}

// store is the notifier's file in state_dir.
type store struct {
	dir string
	log *slog.Logger
	// mutex keeps an older state from being written over a newer.
	mutex   sync.Mutex
	failing bool
}

func (n *Notifier) recall() {
	stored, err := n.store.read()
	if err != nil {
		n.options.Log.Warn("webhooks may hear again of what is open, and not of what closed before this start", "error", err)
	}
	n.self = stored.identity
	for key, entries := range stored.Webhooks {
		h := findHook(n.hooks, key)
		if h == nil {
			n.dirty = true // should it come back, it starts afresh
			continue
		}
		for _, e := range entries {
			h.entries[e.Incident.ID] = &e
		}
	}
}

func (s *store) read() (storedState, error) {
	nothing := storedState{identity: identity{BrokerID: -1}}
	if s.dir == "" {
		return nothing, nil
	}
	path := filepath.Join(s.dir, stateFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nothing, nil
	} else if err != nil {
		return nothing, err
	}
	var stored storedState
	if err := json.Unmarshal(text, &stored); err != nil {
		return nothing, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if stored.Version != stateVersion {
		return nothing, fmt.Errorf("%s has version %d, and this retaind reads version %d", path, stored.Version, stateVersion)
	}
	return stored, nil
}

// save writes the state if it has changed.
func (n *Notifier) save() {
	s := &n.store
	s.mutex.Lock()
	defer s.mutex.Unlock()
	n.mutex.Lock()
	if s.dir == "" || (!n.dirty && !s.failing) {
		n.mutex.Unlock()
		return
	}
	stored := storedState{Version: stateVersion, identity: n.self, Webhooks: map[string][]entry{}}
	for _, h := range n.hooks {
		for _, e := range h.entries {
			stored.Webhooks[h.key] = append(stored.Webhooks[h.key], *e)
		}
	}
	n.dirty = false
	n.mutex.Unlock()

	for _, entries := range stored.Webhooks {
		slices.SortFunc(entries, func(a, b entry) int { return compareIncidents(a.Incident, b.Incident) })
	}
	err := s.write(stored)
	if err != nil && !s.failing {
		s.log.Error("what webhooks have been told cannot be stored; trying again", "error", err)
	}
	s.failing = err != nil
}

func (s *store) write(stored storedState) error {
	encode := func(out io.Writer) error { return json.NewEncoder(out).Encode(stored) }
	return journal.ReplaceFile(filepath.Join(s.dir, stateFile), encode)
}
