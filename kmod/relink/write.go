package relink

import (
	"debug/elf"
	"slices"

	"tenon/internal/object"
)

// numbering maps the indexes of a file to those that it is written with. What has been
// removed becomes 0, and an index that is reserved or out of range stays.
type numbering []uint32

func number(count int, removed func(i int) bool) numbering {
	numbers, next := make(numbering, count), uint32(1)
	for i := 1; i < count; i++ {
		if !removed(i) {
			numbers[i] = next
			next++
		}
	}
	return numbers
}

func (n numbering) of(index uint32) uint32 {
	if int64(index) < int64(len(n)) {
		return n[index]
	}
	return index
}

func (f *file) bytes() []byte {
	sections := number(len(f.sections), func(i int) bool { return f.sections[i].removed })
	symbols := number(len(f.symbols), func(i int) bool { return f.symbols[i].removed })
	var names object.Strings
	table, locals := make([]byte, 0, len(f.symbols)*f.SymbolSize()), uint32(0)
	for _, s := range f.symbols {
		if s.removed {
			continue
		}
		s.NameOffset, s.Section = names.Add(s.name), sections.of(s.Section)
		if table = f.AppendSymbol(table, s.Symbol); s.Bind() == elf.STB_LOCAL {
			locals++
		}
	}
	w := object.Writer{Header: f.Header}
	for i, s := range f.sections {
		if i == 0 || s.removed {
			continue
		}
		header, name, data := s.Section, s.name, s.data
		header.Link = sections.of(s.Link)
		switch {
		case uint32(i) == f.symtab:
			header.Info, data = locals, table
		case uint32(i) == f.sections[f.symtab].Link:
			name, data = ".strtab", names
		case s.IsRelocs():
			header.Info, data = sections.of(s.Info), make([]byte, 0, len(s.relocs)*f.RelocSize(true))
			for _, r := range s.relocs {
				r.Symbol = symbols.of(r.Symbol)
				data = f.AppendReloc(data, r, s.Type == elf.SHT_RELA)
			}
		case s.Type == elf.SHT_GROUP && len(data) >= 4:
			header.Info, data = symbols.of(s.Info), slices.Clone(data[:4])
			for members := s.data[4:]; len(members) >= 4; members = members[4:] {
				data = f.AppendUint32(data, sections.of(f.Uint32(members)))
			}
		}
		w.Add(name, header, data)
	}
	return w.Bytes()
}
