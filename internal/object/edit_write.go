package object

import (
	"debug/elf"
	"slices"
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

// Bytes returns the file as it now is.
func (e *Editor) Bytes() []byte {
	sections := number(len(e.Sections), func(i int) bool { return e.Sections[i].Removed })
	symbols := number(len(e.Symbols), func(i int) bool { return e.Symbols[i].removed })
	var names Strings
	kept := make([]Symbol, 0, len(e.Symbols))
	for _, s := range e.Symbols {
		if !s.removed {
			s.NameOffset, s.Section = names.Add(s.Name), sections.of(s.Section)
			kept = append(kept, s.Symbol)
		}
	}
	w := Writer{Header: e.Header}
	for i, s := range e.Sections {
		if i == 0 || s.Removed {
			continue
		}
		header, name, data := s.Section, s.Name, s.Data
		header.Link = sections.of(s.Link)
		switch {
		case uint32(i) == e.symtab:
			data, header.Info = e.encodeSymbols(kept)
		case uint32(i) == e.Sections[e.symtab].Link:
			name, data = ".strtab", names
		case s.IsRelocs():
			header.Info, data = sections.of(s.Info), e.encodeRelocs(s.Relocs, s.Type == elf.SHT_RELA, symbols)
		case s.Type == elf.SHT_GROUP && len(data) >= 4:
			header.Info, data = symbols.of(s.Info), slices.Clone(data[:4])
			for members := s.Data[4:]; len(members) >= 4; members = members[4:] {
				data = e.AppendUint32(data, sections.of(e.Uint32(members)))
			}
		}
		w.Add(name, header, data)
	}
	return w.Bytes()
}
