package ko

import (
	"debug/elf"
	"iter"

	"tenon/internal/object"
)

// Sections that the loader treats in a way of their own.
const (
	InfoSection   = ".modinfo"
	StructSection = ".gnu.linkonce.this_module"
	PerCPUSection = ".data..percpu"
)

// FlagLivepatch marks relocations whose symbols are looked up in kallsyms.
const FlagLivepatch elf.SectionFlag = 0x100000

// Loaded returns the first section of a name that asks for memory, or nil.
func (c *Contents) Loaded(name string) *object.Section {
	for i := 1; i < len(c.Sections); i++ {
		if s := &c.Sections[i]; s.Flags&elf.SHF_ALLOC != 0 && c.SectionName(s) == name {
			return s
		}
	}
	return nil
}

// IsLoaded reports whether a section, which may be nil, becomes part of the module's memory. The loader
// reads some in place, and copies per-CPU data elsewhere.
func (c *Contents) IsLoaded(s *object.Section) bool {
	return s != nil && s != &c.Sections[0] && s.Flags&elf.SHF_ALLOC != 0 &&
		s != c.modinfo && s != c.versions && s != c.perCPU && s != c.extCRCs && s != c.extNames
}

// IsPerCPU reports whether a section is the module's per-CPU data.
func (c *Contents) IsPerCPU(s *object.Section) bool { return s != nil && s == c.perCPU }

// HoldsSymbols is true of the symbol table and of its names, which the loader keeps whatever their flags.
func (c *Contents) HoldsSymbols(s *object.Section) bool {
	return s != nil && (s.Type == elf.SHT_SYMTAB || s == c.symbolNames)
}

// Used returns the sections whose bytes the loader reads.
func (c *Contents) Used() (used []*object.Section) {
	for i := 1; i < len(c.Sections); i++ {
		s := &c.Sections[i]
		applied := s.IsRelocs() && c.IsLoaded(c.SectionAt(s.Info))
		if len(c.Bytes(s)) > 0 && (s.Flags&elf.SHF_ALLOC != 0 || c.HoldsSymbols(s) || i == c.SectionNames || applied) {
			used = append(used, s)
		}
	}
	return used
}

// StructText returns the string at an offset in the module's struct module.
func (c *Contents) StructText(offset uint64) string { return BoundedName(c.load(c.thisModule), offset) }

// StructPointers returns the offsets of the pointers in the module's struct module.
func (c *Contents) StructPointers() (offsets []uint64) {
	pointers, _ := c.pointers(c.thisModule) // the check of relocations reports damage
	for _, p := range pointers {
		offsets = append(offsets, p.offset)
	}
	return offsets
}

// ShownParameters returns the names of the parameters that have a file in sysfs.
func (c *Contents) ShownParameters() (names []string) {
	table := c.Loaded("__param")
	if table == nil {
		return nil
	}
	// An entry has pointers to a name, the module and operations, then permissions, and one more pointer.
	word := uint64(c.WordSize())
	data := c.load(table)
	pointers, _ := c.pointers(table)
	for _, p := range pointers {
		if p.offset%(5*word) == 0 && p.offset+5*word <= uint64(len(data)) && c.Uint16(data[p.offset+3*word:]) != 0 {
			names = append(names, BoundedName(c.load(p.section), p.target))
		}
	}
	return names
}

// Functions yields the name and code of each function that has any.
func (c *Contents) Functions() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var s object.Symbol
		for i := 1; i < c.Symtab.Len(); i++ {
			c.Symtab.Read(i, &s)
			if s.Type() != elf.STT_FUNC || s.Size == 0 {
				continue
			}
			code := c.Bytes(c.SectionAt(s.Section))
			inside := s.Value < uint64(len(code)) && s.Size <= uint64(len(code))-s.Value
			if inside && !yield(c.Symtab.Name(s), code[s.Value:][:s.Size]) {
				return
			}
		}
	}
}
