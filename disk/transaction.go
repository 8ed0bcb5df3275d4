package disk

import (
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// maxSnapshotBytes is room for some 350,000 producers.
const maxSnapshotBytes = 16 << 20

// producerState is what a partition's newest producer snapshot says. A broker writes one at each roll.
type producerState struct {
	// name and version tell the file that was read.
	name    string
	version stamp
	// oldest is the transaction that has been open longest, or nil.
	oldest *model.Transaction
}

// refreshed reads a snapshot only once. One that cannot be read shows no transaction.
func (s producerState) refreshed(dir directory, name string, info fileInfo) producerState {
	if name == s.name && info.stamp == s.version {
		return s
	}
	s = producerState{name: name, version: info.stamp}
	if info.sizeBytes <= segment.EmptySnapshotBytes {
		return s
	}
	data, err := readFile(dir, name, maxSnapshotBytes)
	if err != nil {
		return s
	}
	entries, _ := segment.ParseSnapshot(data)
	for _, entry := range entries {
		if entry.TransactionOffset >= 0 && (s.oldest == nil || entry.TransactionOffset < s.oldest.FirstOffset) {
			s.oldest = &model.Transaction{ProducerID: entry.ProducerID, FirstOffset: entry.TransactionOffset}
		}
	}
	return s
}
