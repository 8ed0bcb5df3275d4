// Package segment has the byte formats of a Kafka log directory: file names,
// batches, records, compression, indexes, producer snapshots and checkpoints.
//
// It works through positional reads and maps nothing, because a broker shrinks
// its files and a read of a mapping's lost part kills the process.
package segment

import (
	"strconv"
	"strings"
)

// The extensions of a segment's files.
const (
	LogExt         = ".log"
	OffsetIndexExt = ".index"
	TimeIndexExt   = ".timeindex"
	TxnIndexExt    = ".txnindex"
	SnapshotExt    = ".snapshot"
	// TierStateExt is Confluent Server's record of uploads. Its later versions add suffixes such as .adler.
	TierStateExt = ".tierstate"
)

// The suffixes that a broker puts after an extension.
const (
	DeletedSuffix = ".deleted" // waiting to be unlinked
	CleanedSuffix = ".cleaned" // being written by compaction
	SwapSuffix    = ".swap"    // written by compaction, and about to replace its inputs
)

const offsetDigits = 20

// Name is the name of a file that belongs to an offset.
type Name struct {
	BaseOffset int64
	// Ext includes its dot.
	Ext string
	// Suffix is whatever follows Ext; it is empty for a file in use.
	Suffix string
}

// ParseName splits a name such as 00000000000000000042.log.deleted.
func ParseName(name string) (Name, bool) {
	if len(name) <= offsetDigits || name[offsetDigits] != '.' {
		return Name{}, false
	}
	baseOffset, err := strconv.ParseUint(name[:offsetDigits], 10, 63)
	if err != nil {
		return Name{}, false
	}
	parsed := Name{BaseOffset: int64(baseOffset), Ext: name[offsetDigits:]}
	if dot := strings.IndexByte(parsed.Ext[1:], '.'); dot >= 0 {
		parsed.Ext, parsed.Suffix = parsed.Ext[:dot+1], parsed.Ext[dot+1:]
	}
	return parsed, true
}

// IsTierState reports whether a file is Confluent Server's record of uploads, in any of its forms.
func IsTierState(name string) bool { return strings.Contains(name, TierStateExt) }

// String returns the file name.
func (n Name) String() string {
	const zeros = "00000000000000000000"
	digits := strconv.FormatInt(n.BaseOffset, 10)
	return zeros[len(digits):] + digits + n.Ext + n.Suffix
}
