// Package debuginfo links the DWARF sections of objects whose code has been placed.
package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/internal/text"
)

// maxSection bounds a section that is unpacked, and a linked one, whose offsets have 32 bits.
const maxSection = 1 << 30

// Sections are the debug sections of several objects, joined by name.
type Sections struct {
	// Names are in the order in which they were first seen.
	Names []string
	Data  map[string][]byte
}

// Add appends an object's sections. Its loaded sections must have their addresses, and
// addressOf is asked about the symbols that are in none.
func (s *Sections) Add(f *object.File, addressOf func(name string) uint64) error {
	a, err := arch.For(&f.Header)
	if err != nil {
		return f.Errorf("%w", err)
	}
	j := joiner{File: f, arch: a, addressOf: addressOf, parts: make([]part, len(f.Sections))}
	if j.symbols, err = f.Symbols(elf.SHT_SYMTAB); err != nil {
		return err
	}
	for i := range f.Sections {
		if j.parts[i], err = s.append(f, i); err != nil {
			return err
		}
	}
	for i := range f.Sections {
		table := &f.Sections[i]
		if !table.IsRelocs() || uint64(table.Info) >= uint64(len(j.parts)) || j.parts[table.Info].name == "" {
			continue
		}
		p := j.parts[table.Info]
		if err := j.relocate(table, p.name, s.Data[p.name][p.start:p.end]); err != nil {
			return err
		}
	}
	return nil
}

// DWARF returns a reader of the types and functions.
func (s *Sections) DWARF() (*dwarf.Data, error) {
	abbreviations, info, names := s.Data[".debug_abbrev"], s.Data[".debug_info"], s.Data[".debug_str"]
	data, err := dwarf.New(abbreviations, nil, nil, info, nil, nil, nil, names)
	for i := 0; i < len(s.Names) && err == nil; i++ {
		err = data.AddSection(s.Names[i], s.Data[s.Names[i]])
	}
	return data, err
}

// part is where one of an object's sections went. Its name is empty if it is no debug section.
type part struct {
	name       string
	start, end int
}

func (s *Sections) append(f *object.File, index int) (part, error) {
	section := &f.Sections[index]
	name := f.SectionName(section)
	if section.Flags&elf.SHF_ALLOC != 0 || !strings.HasPrefix(name, ".debug_") {
		return part{}, nil
	}
	data := f.Bytes(section)
	if section.Flags&elf.SHF_COMPRESSED != 0 {
		var err error
		if data, err = unpack(f, index); err != nil {
			return part{}, f.Errorf("cannot unpack %s: %w", text.Printable(name), err)
		}
	}
	earlier, known := s.Data[name]
	if len(earlier)+len(data) > maxSection {
		return part{}, f.Errorf("%s would pass the limit of %d MiB", text.Printable(name), maxSection>>20)
	}
	name = strings.Clone(name)
	if !known {
		s.Names = append(s.Names, name)
	}
	if s.Data == nil {
		s.Data = map[string][]byte{}
	}
	s.Data[name] = append(earlier, data...)
	return part{name, len(earlier), len(earlier) + len(data)}, nil
}

func unpack(f *object.File, index int) ([]byte, error) {
	file, err := elf.NewFile(bytes.NewReader(f.Data))
	if err != nil {
		return nil, err
	}
	if file.Sections[index].Size > maxSection {
		return nil, bytes.ErrTooLarge
	}
	return file.Sections[index].Data()
}

// joiner relocates one object's parts.
type joiner struct {
	*object.File
	arch      *arch.Arch
	symbols   object.Symbols
	parts     []part
	addressOf func(name string) uint64
}

func (j *joiner) relocate(table *object.Section, name string, data []byte) error {
	relocs, err := j.Relocs(table)
	if err != nil {
		return err
	}
	var (
		minuend      *arch.Reloc
		minuendValue uint64
	)
	for i := range relocs.Len() {
		r := relocs.At(i)
		how := j.arch.Reloc(r.Type)
		if how.Base != arch.Term && (how.Operand != arch.Symbol || how.Base != arch.Zero) {
			continue // such as the place of a thread-local variable, which no image has
		}
		if r.Offset > uint64(len(data)) || uint64(how.Size) > uint64(len(data))-r.Offset ||
			uint64(r.Symbol) >= uint64(j.symbols.Len()) {
			return j.Errorf("%s+%#x: relocation %s is damaged",
				text.Printable(name), r.Offset, j.arch.RelocName(r.Type))
		}
		place := data[r.Offset:]
		if !relocs.HasAddends {
			r.Addend = how.Addend(place)
		}
		value, isKept := j.valueOf(r.Symbol)
		if isKept {
			value += uint64(r.Addend)
		} else if name == ".debug_ranges" || name == ".debug_loc" {
			value = 1 // two zeros would end the list
		}
		switch {
		case how.Operand == arch.Minuend:
			minuend, minuendValue = how, value
		case how.Operand != arch.Subtrahend:
			how.Put(place, int64(value))
		case minuend != nil:
			minuend.Put(place, int64(minuendValue-value))
		}
	}
	return nil
}

// valueOf returns an address, or an offset in a joined section. A symbol is not kept if
// its section was left out, as the second copy of an inline function is.
func (j *joiner) valueOf(index uint32) (value uint64, isKept bool) {
	s := j.symbols.At(int(index))
	switch {
	case s.Section == object.SectionAbsolute:
		return s.Value, true
	case s.Section == object.SectionUndefined || uint64(s.Section) >= uint64(len(j.Sections)):
		return j.addressOf(j.symbols.Name(s)), true
	case j.parts[s.Section].name != "":
		return uint64(j.parts[s.Section].start) + s.Value, true
	case j.Sections[s.Section].Flags&elf.SHF_ALLOC != 0:
		return j.Sections[s.Section].Addr + s.Value, true
	}
	return 0, false
}
