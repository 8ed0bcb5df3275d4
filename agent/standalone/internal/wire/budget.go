package wire

import (
	"context"
	"math/bits"
	"sync"

	"golang.org/x/sync/semaphore"
)

// largestPooledBytes keeps a rare huge frame from staying in memory.
const largestPooledBytes = 8 << 20

// budget lends buffers for large frames, first come first served, up to a total.
type budget struct {
	freeBytes *semaphore.Weighted
	// pools is indexed by the power of two that its buffers hold.
	pools [bits.UintSize]sync.Pool
}

func (b *budget) take(ctx context.Context, bytes int) (*[]byte, error) {
	if err := b.freeBytes.Acquire(ctx, int64(bytes)); err != nil {
		return nil, err
	}
	if bytes > largestPooledBytes {
		return new(make([]byte, bytes)), nil
	}
	class := bits.Len(uint(bytes - 1))
	buffer, ok := b.pools[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:bytes]
	return buffer, nil
}

func (b *budget) give(buffer *[]byte) {
	bytes := len(*buffer)
	if bytes <= largestPooledBytes {
		b.pools[bits.Len(uint(bytes-1))].Put(buffer)
	}
	b.freeBytes.Release(int64(bytes))
}
