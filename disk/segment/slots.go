package segment

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"iter"
)

// TxnEntryBytes is the size of an entry in a .txnindex file.
const TxnEntryBytes = 34

// TxnEntry is an aborted transaction.
type TxnEntry struct {
	Version          int16
	ProducerID       int64
	FirstOffset      int64
	LastOffset       int64
	LastStableOffset int64
}

// TxnIndex is a .txnindex file, which has no padding.
type TxnIndex Index

// Slots yields every whole entry in order, padding included. An error ends it.
func (x OffsetIndex) Slots() iter.Seq2[OffsetEntry, error] {
	return slots(Index(x), OffsetEntryBytes, x.decode)
}

// Slots yields every whole entry in order, padding included. An error ends it.
func (x TimeIndex) Slots() iter.Seq2[TimeEntry, error] {
	return slots(Index(x), TimeEntryBytes, x.decode)
}

// Slots yields every whole entry in order. An error ends it.
func (x TxnIndex) Slots() iter.Seq2[TxnEntry, error] {
	return slots(Index(x), TxnEntryBytes, func(slot []byte) TxnEntry {
		return TxnEntry{int16(binary.BigEndian.Uint16(slot)), int64At(slot, 2), int64At(slot, 10), int64At(slot, 18), int64At(slot, 26)}
	})
}

func slots[Slot OffsetEntry | TimeEntry | TxnEntry](x Index, slotBytes int, decode func([]byte) Slot) iter.Seq2[Slot, error] {
	return func(yield func(Slot, error) bool) {
		file := bufio.NewReaderSize(io.NewSectionReader(x.File, 0, x.SizeBytes), int(min(x.SizeBytes, 32<<10)))
		slot := make([]byte, slotBytes)
		for {
			_, err := io.ReadFull(file, slot)
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return
			}
			if !yield(decode(slot), err) || err != nil {
				return
			}
		}
	}
}
