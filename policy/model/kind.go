package model

import "cmp"

// ReaderKind says where a reader's position comes from.
type ReaderKind string

// The kinds of reader. Those of sources are their keys in the config.
const (
	KindGroup       ReaderKind = ""
	KindShareGroup  ReaderKind = "share_group"
	KindPin         ReaderKind = "pin"
	KindMirrorMaker ReaderKind = "mirror_maker"
	KindConnect     ReaderKind = "connect"
	KindSpark       ReaderKind = "spark_checkpoint"
	KindPositions   ReaderKind = "positions"
)

const groupWord = "group"

// Source is a reader that the config names, since it keeps its position outside the cluster's groups.
type Source struct {
	Name string     `json:"name"`
	Kind ReaderKind `json:"kind"`
}

// IsSource is true for the kinds that the config names.
func (k ReaderKind) IsSource() bool { return k != KindGroup && k != KindShareGroup && k != KindPin }

// MayJump is false for the kinds that, once overtaken, always go on from the log start.
func (k ReaderKind) MayJump() bool { return k == KindGroup || k == KindPositions }

func (k ReaderKind) String() string { return cmp.Or(string(k), groupWord) }

// MarshalText gives the zero value its name.
func (k ReaderKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (k *ReaderKind) UnmarshalText(text []byte) error {
	if *k = ReaderKind(text); *k == groupWord {
		*k = KindGroup
	}
	return nil
}
