package arch

import (
	"cmp"
	"debug/elf"
	"math/bits"
	"slices"
	"sort"

	"tenon/internal/object"
	"tenon/internal/text"
)

// A cut is padding that goes: size bytes from offset on, after earlier ones in its section.
type cut struct{ offset, size, earlier uint64 }

// cuts are those of one section, in order.
type cuts []cut

// moved returns where an offset is once the cuts are made.
func (c cuts) moved(offset uint64) uint64 {
	i := sort.Search(len(c), func(i int) bool { return c[i].offset >= offset })
	if i == 0 {
		return offset
	}
	last := c[i-1]
	return offset - last.earlier - min(last.size, offset-last.offset)
}

// tightenRISCV leaves only as much of each R_RISCV_ALIGN's padding as aligns what follows.
// If there is any, the file gets bytes of its own, in which all offsets have moved.
func tightenRISCV(f *object.File) error {
	var all map[uint32]cuts
	for i := range f.Sections {
		table := &f.Sections[i]
		if table.Type != elf.SHT_RELA || uint64(table.Info) >= uint64(len(f.Sections)) || all[table.Info] != nil {
			continue
		}
		section := &f.Sections[table.Info]
		if !section.IsCode() {
			continue
		}
		paddings, err := findPaddings(f, table)
		if err != nil {
			return err
		}
		if len(paddings) == 0 {
			continue
		}
		if all == nil {
			all, f.Data = map[uint32]cuts{}, slices.Clone(f.Data)
		}
		if all[table.Info], err = cutPaddings(f, section, paddings); err != nil {
			return err
		}
	}
	if all == nil {
		return nil
	}
	return moveReferences(f, all)
}

func findPaddings(f *object.File, table *object.Section) (paddings []object.Reloc, err error) {
	relocs, err := f.Relocs(table)
	var batch [64]object.Reloc
	for start := 0; start < relocs.Len(); start += len(batch) {
		for _, r := range relocs.Read(start, batch[:]) {
			if elf.R_RISCV(r.Type) == elf.R_RISCV_ALIGN {
				paddings = append(paddings, r)
			}
		}
	}
	slices.SortStableFunc(paddings, func(a, b object.Reloc) int { return cmp.Compare(a.Offset, b.Offset) })
	return paddings, err
}

func cutPaddings(f *object.File, section *object.Section, paddings []object.Reloc) (made cuts, err error) {
	code := f.Bytes(section)
	kept, read := code[:0], uint64(0)
	for _, r := range paddings {
		size := uint64(r.Addend)
		align := uint64(1) << bits.Len64(uint64(r.Addend))
		removed := read - uint64(len(kept))
		needed := -(r.Offset - removed) & (align - 1)
		if r.Offset < read || r.Offset > uint64(len(code)) || size > uint64(len(code))-r.Offset ||
			needed > size || needed%2 != 0 {
			return nil, f.Errorf("%s+%#x: relocation R_RISCV_ALIGN is damaged: %d bytes there cannot align to %d",
				text.Printable(f.SectionName(section)), r.Offset, r.Addend, align)
		}
		kept = append(kept, code[read:r.Offset+needed]...)
		if needed < size { // the cut may have gone through an instruction
			fillWithNops(kept[uint64(len(kept))-needed:])
		}
		made = append(made, cut{r.Offset + needed, size - needed, removed})
		read, section.Align = r.Offset+size, max(section.Align, align)
	}
	section.Size = uint64(len(append(kept, code[read:]...)))
	return made, nil
}

func fillWithNops(code []byte) {
	for len(code) > 0 {
		nop := "\x13\x00\x00\x00"
		if len(code) < len(nop) {
			nop = "\x01\x00"
		}
		code = code[copy(code, nop):]
	}
}

// moveReferences brings the relocations and the symbols in line with the cuts.
func moveReferences(f *object.File, all map[uint32]cuts) error {
	symbols, err := f.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	for i := range f.Sections {
		table := &f.Sections[i]
		if table.Type != elf.SHT_RELA {
			continue
		}
		relocs, err := f.Relocs(table)
		if err != nil {
			return err
		}
		own, rewritten := all[table.Info], f.Bytes(table)[:0]
		for n := range relocs.Len() {
			r := relocs.At(n)
			r.Offset = own.moved(r.Offset)
			if r.Addend > 0 && uint64(r.Symbol) < uint64(symbols.Len()) {
				if s := symbols.At(int(r.Symbol)); s.Type() == elf.STT_SECTION {
					r.Addend = int64(all[s.Section].moved(uint64(r.Addend)))
				}
			}
			rewritten = f.AppendReloc(rewritten, r, true)
		}
	}
	entries, word := f.Bytes(f.SectionOfType(elf.SHT_SYMTAB)), f.WordSize()
	for i := range symbols.Len() {
		s := symbols.At(i)
		if home := all[s.Section]; home != nil {
			start, fields := home.moved(s.Value), entries[i*f.SymbolSize()+word:]
			f.PutWord(fields, start)
			f.PutWord(fields[word:], home.moved(s.Value+s.Size)-start)
		}
	}
	return nil
}
