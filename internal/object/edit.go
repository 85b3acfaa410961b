package object

import (
	"debug/elf"
	"iter"
	"slices"

	"tenon/internal/text"
)

// An Editor holds a relocatable object that is being changed. Sections and symbols keep
// their indexes until it is written.
type Editor struct {
	Header
	Sections []*EditedSection
	Symbols  []EditedSymbol
	// Globals holds the index of each global symbol.
	Globals map[string]uint32

	name   string // for messages
	symtab uint32
}

// EditedSection is a section of an Editor.
type EditedSection struct {
	Section
	Name    string
	Data    []byte // may be the input's: replace it, never write into it
	Relocs  []Reloc
	Removed bool
}

// EditedSymbol is a symbol of an Editor.
type EditedSymbol struct {
	Symbol
	Name    string
	removed bool
}

const (
	maxEditedSections = int(elf.SHN_LORESERVE) - 16 // leaves room for those that are added
	maxEditedNames    = 256 << 20
)

// Edit reads an object, and checks every index in its relocations.
func Edit(name string, data []byte) (*Editor, error) {
	in, err := Parse(name, data)
	if err != nil {
		return nil, err
	}
	table, err := in.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	if len(in.Sections) > maxEditedSections || table.Len() == 0 {
		return nil, in.Errorf("has %d sections and %d symbols; expected at most %d sections, and some symbols",
			len(in.Sections), table.Len(), maxEditedSections)
	}
	e := &Editor{Header: in.Header, name: name, Globals: map[string]uint32{}}
	e.Symbols = make([]EditedSymbol, table.Len())
	size, names := 0, 0
	for i := 0; i < len(in.Sections) && names <= maxEditedNames; i++ {
		header := &in.Sections[i]
		s := &EditedSection{Section: *header, Name: in.SectionName(header), Data: in.Bytes(header)}
		names += len(s.Name)
		size += len(s.Data)
		if size > len(data) {
			return nil, in.Errorf("damaged section table: its sections overlap")
		}
		if s.Type == elf.SHT_SYMTAB && e.symtab == 0 {
			e.symtab = uint32(i)
		} else if s.IsRelocs() {
			if s.Relocs, err = in.checkedRelocs(header, table.Len()); err != nil {
				return nil, err
			}
		}
		e.Add(s)
	}
	for i := 0; i < len(e.Symbols) && names <= maxEditedNames; i++ {
		s := &e.Symbols[i]
		table.Read(i, &s.Symbol)
		s.Name = table.Name(s.Symbol)
		names += len(s.Name)
		if i > 0 && s.Bind() != elf.STB_LOCAL {
			e.Globals[s.Name] = uint32(i)
		}
	}
	if names > maxEditedNames {
		return nil, in.Errorf("its names pass the limit of %d MiB", maxEditedNames>>20)
	}
	return e, nil
}

func (f *File) checkedRelocs(s *Section, symbols int) ([]Reloc, error) {
	table, err := f.Relocs(s)
	if err != nil {
		return nil, err
	}
	relocs := table.All()
	lacksSymbol := func(r Reloc) bool { return int64(r.Symbol) >= int64(symbols) }
	if int64(s.Info) >= int64(len(f.Sections)) || slices.ContainsFunc(relocs, lacksSymbol) {
		return nil, f.Errorf("damaged section %s: it refers to a section or symbol that is not there",
			text.Printable(f.SectionName(s)))
	}
	return relocs, nil
}

// IsCode reports whether the section holds instructions.
func (s *Section) IsCode() bool { return s.Flags&elf.SHF_EXECINSTR != 0 }

// Find returns the index of the first section of a name, or 0.
func (e *Editor) Find(name string) uint32 {
	at := slices.IndexFunc(e.Sections, func(s *EditedSection) bool { return s.Name == name && !s.Removed })
	return uint32(max(0, at))
}

// Contents returns nil if there is no such section.
func (e *Editor) Contents(name string) []byte { return e.Sections[e.Find(name)].Data }

// Add appends a section and returns its index.
func (e *Editor) Add(s *EditedSection) uint32 {
	e.Sections = append(e.Sections, s)
	return uint32(len(e.Sections) - 1)
}

// Remove takes away the sections of a name, with their relocations and symbols.
func (e *Editor) Remove(name string) {
	if e.Find(name) == 0 {
		return
	}
	for _, s := range e.Sections[1:] {
		s.Removed = s.Removed || s.Name == name && s.Type != elf.SHT_SYMTAB && s.Type != elf.SHT_STRTAB
	}
	for _, s := range e.Sections {
		s.Removed = s.Removed || s.IsRelocs() && e.Sections[s.Info].Removed
	}
	for i := range e.Symbols {
		if home := e.Home(uint32(i)); home != nil && home.Removed {
			e.RemoveSymbol(uint32(i))
		}
	}
}

// Home returns the section that defines a symbol, or nil.
func (e *Editor) Home(symbol uint32) *EditedSection {
	if at := e.Symbols[symbol].Section; symbol != 0 && at != 0 && int64(at) < int64(len(e.Sections)) {
		return e.Sections[at]
	}
	return nil
}

// Global returns the index of a global symbol, which is added as undefined if need be.
func (e *Editor) Global(name string) uint32 {
	if e.Globals[name] == 0 {
		e.Globals[name] = uint32(len(e.Symbols))
		undefined := Symbol{Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE)}
		e.Symbols = append(e.Symbols, EditedSymbol{Symbol: undefined, Name: name})
	}
	return e.Globals[name]
}

// Define puts a global symbol into a section, or makes it absolute or undefined.
func (e *Editor) Define(name string, section uint32, value uint64) uint32 {
	index := e.Global(name)
	e.Symbols[index].Section, e.Symbols[index].Value = section, value
	return index
}

// RemoveSymbol leaves a symbol out of the file that is written.
func (e *Editor) RemoveSymbol(index uint32) {
	s := &e.Symbols[index]
	s.removed = true
	if e.Globals[s.Name] == index {
		delete(e.Globals, s.Name)
	}
}

// A Reference is a relocation, and the section that it patches.
type Reference struct {
	*Reloc
	In *EditedSection
}

// References yields the relocations of the sections that are loaded.
func (e *Editor) References() iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		for _, s := range e.Sections {
			if !s.IsRelocs() || s.Removed || !e.Sections[s.Info].isLoaded() {
				continue
			}
			for i := range s.Relocs {
				if !yield(Reference{&s.Relocs[i], e.Sections[s.Info]}) {
					return
				}
			}
		}
	}
}

func (s *EditedSection) isLoaded() bool { return s.Flags&elf.SHF_ALLOC != 0 && !s.Removed }

// RelocsOf returns a section's table of relocations, which is added if need be.
func (e *Editor) RelocsOf(target uint32) *EditedSection {
	for _, s := range e.Sections {
		if s.IsRelocs() && s.Info == target && !s.Removed {
			return s
		}
	}
	name, header := e.relocsSection(e.Sections[target].Name, target, e.symtab, true)
	return e.Sections[e.Add(&EditedSection{Name: name, Section: header})]
}

// Errorf returns an error that starts with the file's name.
func (e *Editor) Errorf(format string, args ...any) error {
	return text.ErrorIn(e.name, format, args...)
}
