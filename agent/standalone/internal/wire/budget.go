package wire

import (
	"context"
	"math/bits"
	"sync"
)

// largestPooledBytes keeps a rare huge frame from staying in memory.
const largestPooledBytes = 8 << 20

// budget lends buffers for large frames, first come first served, up to a total.
type budget struct {
	// turn is held by the one borrower that may wait for returned.
	turn     chan struct{}
	returned chan struct{}

	mu        sync.Mutex
	freeBytes int
	// pools is indexed by the power of two that its buffers hold.
	pools [bits.UintSize]sync.Pool
}

func newBudget(totalBytes int) *budget {
	return &budget{turn: make(chan struct{}, 1), returned: make(chan struct{}, 1), freeBytes: totalBytes}
}

func (b *budget) take(ctx context.Context, bytes int) (*[]byte, error) {
	if err := b.reserve(ctx, bytes); err != nil {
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

func (b *budget) reserve(ctx context.Context, bytes int) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for !b.tryReserve(bytes) {
		select {
		case <-b.returned:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (b *budget) tryReserve(bytes int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes > b.freeBytes {
		return false
	}
	b.freeBytes -= bytes
	return true
}

func (b *budget) give(buffer *[]byte) {
	bytes := len(*buffer)
	if bytes <= largestPooledBytes {
		b.pools[bits.Len(uint(bytes-1))].Put(buffer)
	}
	b.mu.Lock()
	b.freeBytes += bytes
	b.mu.Unlock()
	select {
	case b.returned <- struct{}{}:
	default:
	}
}
