package journal

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/model"
)

// A line names the earliest version of the format that has it.
const (
	// entryVersion is a line with one entry.
	entryVersion = 1
	// packedVersion is a line with a group's losses, or skips, on a topic.
	packedVersion = 2
)

// maxRangesPerLine keeps small what one damaged line costs, and the steps in which the journal is cut back.
const maxRangesPerLine = 1000

type storedLine struct {
	Version int `json:"version"`
	Entry
	Losses *PackedLosses `json:"losses,omitempty"`
}

// line is ready for the file.
type line struct {
	text  []byte
	worth int
}

type lines []line

func encode(entries []Entry) (lines, error) {
	var encoded lines
	for _, bundle := range Bundles(entries) {
		for part := range slices.Chunk(bundle, maxRangesPerLine) {
			text, err := json.Marshal(storedLineOf(part))
			if err != nil {
				return nil, err
			}
			encoded = append(encoded, line{text: append(text, '\n'), worth: worthOf(part[0])})
		}
	}
	return encoded, nil
}

func storedLineOf(bundle []Entry) storedLine {
	first := bundle[0]
	if first.Loss == nil {
		return storedLine{Version: entryVersion, Entry: first}
	}
	losses := make([]model.Loss, len(bundle))
	for index, entry := range bundle {
		losses[index] = *entry.Loss
	}
	first.Loss, first.Reason = nil, ""
	return storedLine{Version: packedVersion, Entry: first, Losses: new(Pack(losses))}
}

// decode returns no entry for a damaged line.
func decode(path string, text []byte) ([]Entry, error) {
	var stored storedLine
	isJSON := json.Unmarshal(text, &stored) == nil
	switch {
	case stored.Version > packedVersion:
		return nil, fmt.Errorf("%s has entries of format %d, from a later retaind: upgrade this one, or move the file away", path, stored.Version)
	case isJSON && stored.Version == entryVersion:
		return []Entry{stored.Entry}, nil
	case isJSON && stored.Version == packedVersion && stored.Losses != nil && stored.Losses.IsWhole():
		losses := stored.Losses.Unpack(stored.Group, stored.Topic)
		entries := make([]Entry, len(losses))
		for index := range losses {
			entries[index] = lossEntry(&losses[index], stored.ClusterID)
		}
		return entries, nil
	}
	return nil, nil
}

func (all lines) text() (text []byte) {
	for _, line := range all {
		text = append(text, line.text...)
	}
	return text
}

// within drops the oldest lines until the rest fit: incidents first, then changes, and losses last.
func (all lines) within(maxBytes int64) lines {
	excessBytes := -maxBytes
	for _, line := range all {
		excessBytes += int64(len(line.text))
	}
	for worth := range worths {
		all = slices.DeleteFunc(all, func(line line) bool {
			if excessBytes <= 0 || line.worth != worth {
				return false
			}
			excessBytes -= int64(len(line.text))
			return true
		})
	}
	return all
}

// worths is how many values worthOf has.
const worths = 3

func worthOf(entry Entry) int {
	switch entry.Kind {
	case KindIncidentOpened, KindIncidentClosed, KindWriteFailed:
		return 0
	case KindLoss, KindSkip:
		return 2
	}
	return 1
}
