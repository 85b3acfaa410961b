package link

// Arm's unwinder searches a table of functions, in which each entry serves all the code
// up to the next. So the table has to be sorted, and to say where there is none to unwind.
//
// https://github.com/ARM-software/abi-aa/blob/main/ehabi32/ehabi32.rst

import (
	"cmp"
	"encoding/binary"
	"slices"

	"tenon/internal/arch"
	"tenon/internal/object"
)

const (
	indexEntrySize = 8
	cannotUnwind   = 1
	inlineUnwind   = 1 << 31
)

// extendIndex makes room for an entry for each section of code that has none, and for
// one at the end of the code.
func (p *Plan) extendIndex() {
	index := &p.groups[indexGroup]
	if index.size == 0 {
		return
	}
	for _, o := range p.objects {
		indexed := map[uint32]bool{}
		for i, id := range o.groupOf {
			if id == indexGroup && o.Sections[i].Size > 0 {
				indexed[o.Sections[i].Link] = true
			}
		}
		for i, id := range o.groupOf {
			if s := &o.Sections[i]; id != notLoaded && s.IsCode() && s.Size > 0 && !indexed[uint32(i)] {
				p.unindexed = append(p.unindexed, s)
			}
		}
	}
	index.size = object.AlignUp(index.size, indexEntrySize) + uint64(len(p.unindexed)+1)*indexEntrySize
}

// sortIndex finishes the table, once it is relocated.
func (w *writer) sortIndex() {
	table, start := w.bytesOf(&w.groups[indexGroup]), w.addrOf(indexGroup)
	if table == nil {
		return
	}
	w.Index, w.IndexSize = start, uint64(len(table))
	type entry struct {
		function, data uint32 // as addresses, unless the data is no distance
		isDistance     bool
	}
	le, entries := binary.LittleEndian, make([]entry, 0, len(table)/indexEntrySize)
	follow := func(at int) uint32 { return uint32(start) + uint32(at) + uint32(arch.Offset31.Addend(table[at:])) }
	for at := 0; at < len(table)-(len(w.unindexed)+1)*indexEntrySize; at += indexEntrySize {
		e := entry{function: follow(at), data: le.Uint32(table[at+4:])}
		if e.data != cannotUnwind && e.data&inlineUnwind == 0 {
			e.data, e.isDistance = follow(at+4), true
		}
		entries = append(entries, e)
	}
	for _, s := range w.unindexed {
		entries = append(entries, entry{function: uint32(w.base + s.Addr), data: cannotUnwind})
	}
	end := uint64(0)
	for _, g := range w.groups {
		if g.access == Execute {
			end = max(end, g.offset+g.size)
		}
	}
	entries = append(entries, entry{function: uint32(w.base + end), data: cannotUnwind})
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.function, b.function) })
	for i, e := range entries {
		place := uint32(start) + uint32(i*indexEntrySize)
		if e.isDistance {
			e.data = (e.data - place - 4) &^ inlineUnwind
		}
		le.PutUint32(table[i*indexEntrySize:], (e.function-place)&^inlineUnwind)
		le.PutUint32(table[i*indexEntrySize+4:], e.data)
	}
}
