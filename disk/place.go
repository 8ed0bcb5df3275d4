package disk

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// cursor is where the search for a reader's next record ended. It holds while
// that segment keeps its version.
type cursor struct {
	offset     int64
	baseOffset int64
	position   int64
	version    uint32
	// found is false if the search reached the end of the log; it goes on from there.
	found                   bool
	nextOffset, timestampMs int64
}

// place locates offsets, which are ascending, and keeps the cursors of those alone.
func (p *partition) place(v *visit, offsets []int64) []model.Place {
	known := p.cursors
	p.cursors = nil
	if len(offsets) == 0 {
		return nil
	}
	places := make([]model.Place, 0, len(offsets))
	for _, asked := range offsets {
		place := model.Place{Offset: asked, NextOffset: p.tail.endOffset}
		if offset := max(asked, p.segments[0].BaseOffset); offset < p.tail.endOffset {
			found, at, err := p.seek(v, offset, known)
			if err != nil {
				continue
			}
			p.cursors = append(p.cursors, found)
			p.fill(&place, found, at)
		}
		places = append(places, place)
	}
	return places
}

func (p *partition) fill(place *model.Place, from cursor, at int) {
	if !from.found {
		return
	}
	place.NextOffset, place.UnreadBytes = from.nextOffset, -from.position
	if from.timestampMs >= 0 {
		place.NextTimestampMs = units.Known(from.timestampMs)
	}
	for _, unread := range p.segments[at:] {
		place.UnreadBytes += unread.SizeBytes
	}
}

// seek returns the cursor for offset and the index of its segment.
func (p *partition) seek(v *visit, offset int64, known []cursor) (cursor, int, error) {
	search, at := p.resume(offset, known)
	for {
		if !search.found && search.position < p.segments[at].SizeBytes {
			if err := p.searchSegment(v, at, &search); err != nil {
				return cursor{}, 0, err
			}
		}
		if search.found || at == len(p.segments)-1 {
			return search, at, nil
		}
		at++
		search = p.startOf(at, offset)
	}
}

// resume returns the known cursor for offset if it still holds, or else a new one.
func (p *partition) resume(offset int64, known []cursor) (cursor, int) {
	if index, ok := slices.BinarySearchFunc(known, offset, func(c cursor, target int64) int { return cmp.Compare(c.offset, target) }); ok {
		if at, ok := findSegment(p.segments, known[index].baseOffset); ok && p.notes[at].version == known[index].version {
			return known[index], at
		}
	}
	at, isBase := findSegment(p.segments, offset)
	if !isBase {
		at--
	}
	return p.startOf(at, offset), at
}

func (p *partition) startOf(at int, offset int64) cursor {
	return cursor{offset: offset, baseOffset: p.segments[at].BaseOffset, version: p.notes[at].version}
}

func (p *partition) openSegment(v *visit, at int) (*openLog, error) {
	if at == len(p.segments)-1 {
		return &v.active, v.active.turnTo(v.root, p.activeLog)
	}
	return &v.closed, v.closed.turnTo(v.root, filepath.Join(p.name, p.notes[at].logName(p.segments[at].BaseOffset)))
}

// searchSegment moves the cursor to the first batch with a record for its reader, or to the segment's end.
func (p *partition) searchSegment(v *visit, at int, search *cursor) error {
	within, withinNote := p.segments[at], p.notes[at]
	log, err := p.openSegment(v, at)
	if err != nil {
		return err
	}
	if log.info.foldedInode() != withinNote.inode || log.info.sizeBytes < within.SizeBytes {
		return errChanged
	}
	headers := log.headers
	headers.Limit(within.SizeBytes)
	if search.position == 0 && search.offset > within.BaseOffset && within.SizeBytes >= indexWorthBytes {
		if entry := lookUpOffset(v.root, p.name, within.BaseOffset, search.offset); bearsOut(headers, entry, within.BaseOffset) {
			search.position = entry.Position
		}
	}
	for search.position < within.SizeBytes {
		header, err := headers.At(search.position)
		if err != nil {
			return err
		}
		if header.LastOffset >= search.offset && !header.Control && !header.Empty {
			search.found, search.timestampMs = true, header.MaxTimestampMs
			search.nextOffset = max(search.offset, header.BaseOffset, within.BaseOffset)
			return nil
		}
		search.position += header.SizeBytes
	}
	return nil
}
