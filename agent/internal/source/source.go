// Package source reads the positions of readers that commit to no group.
//
// An error quotes neither a URL nor an answer, since either may hold a secret.
package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// The limits of one source.
const (
	MaxAnswerBytes = 4 << 20
	MaxPartitions  = 50_000
)

var (
	errTooLarge          = fmt.Errorf("it is larger than the limit of %s", units.FormatBytes(MaxAnswerBytes))
	errTooManyPartitions = fmt.Errorf("it has more than the limit of %d partitions", MaxPartitions)
	// An empty answer must not pass for a reader that needs nothing.
	errNoPosition = errors.New("it has no position yet")
)

// Offsets are a reader's next ones. Nobody changes them once they are returned.
type Offsets = map[model.TopicPartition]int64

// Reading is what a source says.
type Reading struct {
	Offsets Offsets
	// Trails is how long ago the reader may have moved on without saving that.
	Trails time.Duration
}

// ReaderSource is where one reader keeps its position. Only one Read runs at a time.
type ReaderSource interface {
	// Read may return offsets with its error, if they are whole but stale.
	Read(ctx context.Context) (Reading, error)
	Close()
}

// Open connects to nothing yet.
func Open(reader config.Reader) ReaderSource {
	switch reader.Kind {
	case model.KindMirrorMaker:
		return &mirrorMaker{Reader: reader}
	case model.KindConnect:
		return newConnect(reader)
	case model.KindSpark:
		return sparkCheckpoint(reader.Path)
	default:
		return newPositions(reader)
	}
}

// keepLowest is for a reader that has several positions in a partition.
func keepLowest(offsets Offsets, partition model.TopicPartition, offset int64) {
	if known, isKnown := offsets[partition]; !isKnown || offset < known {
		offsets[partition] = offset
	}
}

func checkCount(offsets Offsets) error {
	switch {
	case len(offsets) == 0:
		return errNoPosition
	case len(offsets) > MaxPartitions:
		return errTooManyPartitions
	}
	return nil
}
