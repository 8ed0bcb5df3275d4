package deadline

import (
	"encoding/binary"
	"slices"
)

// arrival says that every record before an offset was there by a time.
type arrival struct{ byMs, endOffset int64 }

// arrivals are at most one a step, packed as varints: the step, the newest, and then the way back to each older one.
// Most readers are near the end, so most walks are short.
type arrivals []byte

// pack takes them oldest first, with times on the grid.
func pack(list []arrival, stepMs int64) arrivals {
	if len(list) == 0 {
		return nil
	}
	var buffer [8 * steps]byte
	packed := binary.AppendVarint(buffer[:0], stepMs)
	var newer arrival
	for _, each := range slices.Backward(list) {
		packed = binary.AppendVarint(packed, (each.byMs-newer.byMs)/stepMs)
		packed = binary.AppendVarint(packed, each.endOffset-newer.endOffset)
		newer = each
	}
	return slices.Clone(packed)
}

func (a arrivals) newestFirst(yield func(arrival) bool) {
	next := func() (int64, bool) {
		value, size := binary.Varint(a)
		a = a[max(size, 0):]
		return value, size > 0
	}
	stepMs, _ := next()
	var each arrival
	for {
		stepsBack, _ := next()
		offsetsBack, isWhole := next()
		each = arrival{each.byMs + stepsBack*stepMs, each.endOffset + offsetsBack}
		if !isWhole || !yield(each) {
			return
		}
	}
}

// thin puts arrivals, oldest first, on the grid. It keeps one for each step that added records which are still there, and of the due ones the last.
func (p *Schedule) thin(list []arrival, startOffset int64) []arrival {
	kept := list[:0]
	for _, each := range list {
		each.byMs = p.endOfStep(min(each.byMs, p.steadyMs))
		last := len(kept) - 1
		switch {
		case each.endOffset <= startOffset || (last >= 0 && each.endOffset <= kept[last].endOffset):
		case last >= 0 && each.byMs <= kept[last].byMs:
			kept[last].endOffset = each.endOffset
		case last > 0 && each.byMs <= p.CutMs:
			kept[last] = each // the first stays, as it dates the oldest record
		default:
			kept = append(kept, each)
		}
	}
	return kept
}
