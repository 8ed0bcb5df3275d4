package faultfs

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
)

// Loss is how much of what was not synced a crash takes.
type Loss int

const (
	// LoseNothing is a killed process. What was not synced still is not.
	LoseNothing Loss = iota
	// LoseAll is lost power.
	LoseAll
	// LoseSome is lost power after some write-back: any of a directory's changes
	// may have landed, and any prefix of a file's, with or without zeros after it.
	LoseSome
)

func (l Loss) String() string { return [...]string{"kill", "power loss", "partial power loss"}[l] }

// Crash returns what a crash would leave now; f goes on unharmed. Call it from
// Before, or while f is not in use.
func (f *FS) Crash(loss Loss, seed uint64) *FS {
	image := crash{loss: loss, random: rand.New(rand.NewPCG(seed, 0)), copies: map[*node]*node{}}
	return &FS{root: image.copy(f.root)}
}

type crash struct {
	loss   Loss
	random *rand.Rand
	copies map[*node]*node
}

func (c crash) copy(n *node) *node {
	if copied, ok := c.copies[n]; ok {
		return copied
	}
	copied := &node{data: slices.Clip(n.data), synced: n.synced, modified: n.modified}
	c.copies[n] = copied
	switch {
	case n.entries == nil && c.loss != LoseNothing:
		copied.data = c.survivingBytes(n)
		copied.synced = copied.data
	case n.entries == nil:
	case c.loss == LoseNothing:
		copied.entries, copied.syncedEntries = c.copyEntries(n.entries), c.copyEntries(n.syncedEntries)
		for _, change := range n.unsynced {
			copied.unsynced = append(copied.unsynced, rename{change.from, change.to, c.copy(change.node)})
		}
	default:
		entries := maps.Clone(n.syncedEntries)
		for _, change := range n.unsynced {
			if c.loss == LoseSome && c.random.IntN(2) == 0 {
				change.apply(entries)
			}
		}
		copied.entries = c.copyEntries(entries)
		copied.syncedEntries = maps.Clone(copied.entries)
	}
	return copied
}

func (c crash) copyEntries(entries map[string]*node) map[string]*node {
	copied := make(map[string]*node, len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		copied[name] = c.copy(entries[name])
	}
	return copied
}

func (c crash) survivingBytes(n *node) []byte {
	if c.loss == LoseAll || c.random.IntN(4) == 0 {
		return n.synced
	}
	if !bytes.HasPrefix(n.data, n.synced) || c.random.IntN(3) == 0 {
		return slices.Clip(n.data)
	}
	kept := slices.Clip(n.data[:len(n.synced)+c.random.IntN(len(n.data)-len(n.synced)+1)])
	if c.random.IntN(2) == 0 {
		return resized(kept, int64(len(n.data)))
	}
	return kept
}
