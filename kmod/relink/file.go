package relink

import (
	"debug/elf"
	"iter"
	"slices"

	"tenon/internal/object"
	"tenon/internal/text"
)

// A file is a relocatable object that is being edited. Sections and symbols keep their
// indexes until it is written.
type file struct {
	object.Header
	name     string
	sections []*section
	symbols  []symbol
	symtab   uint32
	globals  map[string]uint32
}

type section struct {
	object.Section
	name    string
	data    []byte // may be the input's: replace it, never write into it
	relocs  []object.Reloc
	removed bool
}

type symbol struct {
	object.Symbol
	name    string
	removed bool
}

const (
	maxSections = int(elf.SHN_LORESERVE) - 16 // leaves room for those that are added
	maxNames    = 256 << 20
)

func parseFile(name string, data []byte) (*file, error) {
	in, err := object.Parse(name, data)
	if err != nil {
		return nil, err
	}
	table, err := in.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	if len(in.Sections) > maxSections || table.Len() == 0 {
		return nil, in.Errorf("has %d sections and %d symbols; expected at most %d sections, and some symbols", len(in.Sections), table.Len(), maxSections)
	}
	f := &file{Header: in.Header, name: name, symbols: make([]symbol, table.Len()), globals: map[string]uint32{}}
	size, names := 0, 0
	for i := 0; i < len(in.Sections) && names <= maxNames; i++ {
		header := &in.Sections[i]
		s := &section{Section: *header, name: in.SectionName(header), data: in.Bytes(header)}
		if size, names = size+len(s.data), names+len(s.name); size > len(data) {
			return nil, in.Errorf("damaged section table: its sections overlap")
		}
		if s.Type == elf.SHT_SYMTAB && f.symtab == 0 {
			f.symtab = uint32(i)
		} else if s.IsRelocs() {
			if s.relocs, err = readRelocs(in, header, table.Len()); err != nil {
				return nil, err
			}
		}
		f.sections = append(f.sections, s)
	}
	for i := 0; i < len(f.symbols) && names <= maxNames; i++ {
		s := &f.symbols[i]
		table.Read(i, &s.Symbol)
		s.name = table.Name(s.Symbol)
		if names += len(s.name); i > 0 && s.Bind() != elf.STB_LOCAL {
			f.globals[s.name] = uint32(i)
		}
	}
	if names > maxNames {
		return nil, in.Errorf("its names pass the limit of %d MiB", maxNames>>20)
	}
	return f, nil
}

func readRelocs(in *object.File, s *object.Section, symbols int) ([]object.Reloc, error) {
	table, err := in.Relocs(s)
	if err != nil {
		return nil, err
	}
	relocs := table.Read(0, make([]object.Reloc, table.Len()))
	if int64(s.Info) >= int64(len(in.Sections)) || slices.ContainsFunc(relocs, func(r object.Reloc) bool { return int64(r.Symbol) >= int64(symbols) }) {
		return nil, in.Errorf("damaged section %s: it refers to a section or symbol that is not there", text.Printable(in.SectionName(s)))
	}
	return relocs, nil
}

func (s *section) isCode() bool   { return s.Flags&elf.SHF_EXECINSTR != 0 }
func (s *section) isLoaded() bool { return s.Flags&elf.SHF_ALLOC != 0 && !s.removed }

// find returns the index of the first section of a name, or 0.
func (f *file) find(name string) uint32 {
	return uint32(max(0, slices.IndexFunc(f.sections, func(s *section) bool { return s.name == name && !s.removed })))
}

// contents returns nil if there is no such section.
func (f *file) contents(name string) []byte { return f.sections[f.find(name)].data }

func (f *file) add(s *section) uint32 {
	f.sections = append(f.sections, s)
	return uint32(len(f.sections) - 1)
}

// remove takes away the sections of a name, with their relocations and symbols.
func (f *file) remove(name string) {
	if f.find(name) == 0 {
		return
	}
	for _, s := range f.sections[1:] {
		s.removed = s.removed || s.name == name && s.Type != elf.SHT_SYMTAB && s.Type != elf.SHT_STRTAB
	}
	for _, s := range f.sections {
		s.removed = s.removed || s.IsRelocs() && f.sections[s.Info].removed
	}
	for i := range f.symbols {
		if home := f.home(uint32(i)); home != nil && home.removed {
			f.removeSymbol(uint32(i))
		}
	}
}

// home returns the section that defines a symbol, or nil.
func (f *file) home(symbol uint32) *section {
	if at := f.symbols[symbol].Section; symbol != 0 && at != 0 && int64(at) < int64(len(f.sections)) {
		return f.sections[at]
	}
	return nil
}

// global returns the index of a global symbol, which is added as undefined if need be.
func (f *file) global(name string) uint32 {
	if f.globals[name] == 0 {
		f.globals[name] = uint32(len(f.symbols))
		f.symbols = append(f.symbols, symbol{Symbol: object.Symbol{Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE)}, name: name})
	}
	return f.globals[name]
}

// define puts a global symbol into a section, or makes it absolute or undefined.
func (f *file) define(name string, section uint32, value uint64) uint32 {
	index := f.global(name)
	f.symbols[index].Section, f.symbols[index].Value = section, value
	return index
}

func (f *file) removeSymbol(index uint32) {
	s := &f.symbols[index]
	if s.removed = true; f.globals[s.name] == index {
		delete(f.globals, s.name)
	}
}

// A reference is a relocation that the kernel applies.
type reference struct {
	*object.Reloc
	in *section
}

func (f *file) references() iter.Seq[reference] {
	return func(yield func(reference) bool) {
		for _, s := range f.sections {
			if !s.IsRelocs() || s.removed || !f.sections[s.Info].isLoaded() {
				continue
			}
			for i := range s.relocs {
				if !yield(reference{&s.relocs[i], f.sections[s.Info]}) {
					return
				}
			}
		}
	}
}

// relocsOf returns a section's table of relocations, which is added if need be.
func (f *file) relocsOf(target uint32) *section {
	for _, s := range f.sections {
		if s.IsRelocs() && s.Info == target && !s.removed {
			return s
		}
	}
	return f.sections[f.add(&section{name: ".rela" + f.sections[target].name, Section: object.Section{
		Type: elf.SHT_RELA, Flags: elf.SHF_INFO_LINK, Link: f.symtab, Info: target,
		Align: uint64(f.WordSize()), EntrySize: uint64(f.RelocSize(true)),
	}})]
}

func (f *file) errorf(format string, args ...any) error { return text.ErrorIn(f.name, format, args...) }
