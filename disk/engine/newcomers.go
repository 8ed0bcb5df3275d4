package engine

import (
	"fmt"
	"maps"

	"github.com/retaind/retaind/disk/segment"
)

// newcomers has the idempotent producers, by id, whose first write has failed.
// An unknown producer may start at any sequence, so without this a later batch
// that is already in flight would get ahead of the retry.
type newcomers map[int64]failedStart

type failedStart struct {
	segment.Producer
	failedMs int64
}

// check refuses a batch that comes after one which is yet to be stored.
func (all newcomers) check(sender segment.Producer) error {
	const halfOfSequences = 1 << 30
	first, waiting := all[sender.ID]
	if ahead := advance(sender.BaseSequence, -first.BaseSequence); waiting && sender.Epoch == first.Epoch && ahead > 0 && ahead < halfOfSequences {
		return fmt.Errorf("%w: producer %d sent %d in epoch %d, where %d could not be stored and comes first",
			ErrOutOfSequence, sender.ID, sender.BaseSequence, sender.Epoch, first.BaseSequence)
	}
	return nil
}

func (all newcomers) expire(beforeMs int64) {
	maps.DeleteFunc(all, func(_ int64, first failedStart) bool { return first.failedMs <= beforeMs })
}
