package object

import (
	"encoding/binary"
	"math"
	"slices"
)

const indexHeaderSize = 12

// index returns an .eh_frame_hdr, by which an unwinder finds a function's record, as it
// would be at the table's own address. It is nil for a table that is empty or damaged.
func (t Frames) index() []byte {
	const half = 1 << 31
	var entries []uint64 // the distance to a function, made unsigned, above that to its record
	sound := t.each(func(start, length, record uint64) bool {
		distance := start - t.Addr + half
		if !t.Is64 {
			distance = uint64(uint32(distance))
		}
		if length > 0 {
			entries = append(entries, distance<<32|record)
		}
		return distance <= math.MaxUint32
	})
	if !sound || len(entries) == 0 {
		return nil
	}
	slices.Sort(entries)
	// Version 1; then 32-bit values: from the field, absolute, and from the index's start.
	index := append(make([]byte, 0, indexHeaderSize+8*len(entries)), 1, 0x1b, 0x03, 0x3b)
	index = t.AppendUint32(t.AppendUint32(index, ^uint32(3)), uint32(len(entries)))
	for _, e := range entries {
		index = t.AppendUint32(t.AppendUint32(index, uint32(e>>32)-half), uint32(e))
	}
	return index
}

// moveIndex adjusts what index returned to the address that it gets.
func (t Frames) moveIndex(index []byte, addr uint64) {
	var order binary.ByteOrder = binary.LittleEndian
	if t.BigEndian {
		order = binary.BigEndian
	}
	for at := 4; at < len(index); at += 4 {
		if at != indexHeaderSize-4 { // the count
			order.PutUint32(index[at:], order.Uint32(index[at:])+uint32(t.Addr-addr))
		}
	}
}
