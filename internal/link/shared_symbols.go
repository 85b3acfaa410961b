package link

import (
	"debug/elf"
	"slices"
	"strings"

	"tenon/internal/object"
)

// definition returns dynamic symbol i, if it is a global definition. Its strings
// point into the file.
func (s *Shared) definition(i int) (Symbol, bool) {
	entry := s.dynamic.Symbols.At(i)
	if entry.Section == object.SectionUndefined || entry.Bind() == elf.STB_LOCAL {
		return Symbol{}, false
	}
	found := Symbol{Name: s.dynamic.Symbols.Name(entry), Addr: s.addressOf(uint32(i), &entry)}
	found.Size, found.Kind = entry.Size, s.KindOf(&entry)
	if entry.Hidden() {
		found.Scope = Hidden
	}
	version, isDefault := s.dynamic.Version(i)
	if isDefault {
		found.Version = version
	} else {
		found.Name += "@" + version
	}
	return found, found.Name != version // else it only names the version
}

func (s *Shared) listSymbols(table *Table) {
	table.entries = make([]TableEntry, 0, s.dynamic.Symbols.Len())
	table.records = make([]byte, 0, len(s.dynamic.Symbols.Names))
	cloned := map[string]string{}
	for i := 1; i < s.dynamic.Symbols.Len(); i++ {
		if d, ok := s.definition(i); ok {
			if _, ok := cloned[d.Version]; !ok {
				cloned[d.Version] = strings.Clone(d.Version)
			}
			table.add(d.Name, d.Addr, d.Size, d.Kind, d.Scope)
			table.versions = append(table.versions, cloned[d.Version])
		}
	}
}

func (s *Shared) lookup(name string) (found Symbol, ok bool) {
	bare := BareName(name)
	_ = object.Guard(func() error {
		for i := range s.dynamic.Named(bare) {
			if found, ok = s.definition(i); ok && found.Name == name {
				found.Name = strings.Clone(name)
				found.Version = strings.Clone(found.Version)
				return nil
			}
		}
		found, ok = Symbol{}, false
		return nil
	})
	return found, ok
}

func (s *Shared) rawTable() RawTable {
	symbols, _ := s.dynamic.Value(elf.DT_SYMTAB)
	names, _ := s.dynamic.Value(elf.DT_STRTAB)
	return RawTable{Count: s.dynamic.Symbols.Len(), Symbols: uintptr(s.Bias() + symbols), Names: uintptr(s.Bias() + names), Bias: uintptr(s.Bias())}
}

func (s *Shared) addressOf(index uint32, entry *object.Symbol) uint64 {
	switch {
	case entry.Type() == object.TypeIFunc:
		return s.ifuncAt[index]
	case entry.Section == object.SectionAbsolute || entry.Type() == elf.STT_TLS:
		return entry.Value
	}
	return s.Bias() + entry.Value
}

// Dynamic returns the tables of the file.
func (s *Shared) Dynamic() *object.Dynamic { return s.dynamic }

// KindOf says what one of its symbols names.
func (s *Shared) KindOf(entry *object.Symbol) Kind {
	switch kind := entry.Type(); {
	case kind == elf.STT_FUNC || kind == object.TypeIFunc:
		return Function
	case kind == elf.STT_TLS:
		return ThreadLocal
	case entry.Section == object.SectionAbsolute:
		return Constant
	case kind == elf.STT_NOTYPE:
		if load := s.loadAt(entry.Value, 1); load != nil && load.Flags&elf.PF_X != 0 {
			return Function
		}
	}
	return Variable
}

// Function finds a function by name, even if the shared object does not export it.
func (s *Shared) Function(name string) uint64 {
	if found, ok := s.lookup(name); ok {
		return found.Addr
	}
	all, _ := s.file.Symbols(elf.SHT_SYMTAB) // a damaged one is as good as none
	if !strings.Contains(object.View(all.Names), name) {
		return 0
	}
	for i := range all.Len() {
		if entry := all.At(i); entry.Type() == elf.STT_FUNC && entry.Section != object.SectionUndefined && all.Name(entry) == name {
			return s.Bias() + entry.Value
		}
	}
	return 0
}

// DebugFiles returns a file for a debugger, once the shared object is relocated: its
// functions and unwind tables, at the addresses that they have now.
func (s *Shared) DebugFiles(uint64) [][]byte {
	w := object.Writer{Header: s.file.Header}
	w.Type = elf.ET_EXEC
	code := w.Add(".text", object.Section{Type: elf.SHT_NOBITS, Flags: elf.SHF_ALLOC | elf.SHF_EXECINSTR}, nil)
	for _, load := range s.loads {
		if load.Flags&elf.PF_X != 0 {
			w.Sections[0].Addr, w.Sections[0].Size = s.Bias()+load.Addr, load.MemSize
		}
	}
	if frames := s.file.Section(".eh_frame"); frames != nil {
		w.Add(".eh_frame", object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Addr: s.Bias() + frames.Addr}, s.file.Bytes(frames))
	}
	from, _ := s.file.Symbols(elf.SHT_SYMTAB)
	if from.Len() == 0 {
		from = s.dynamic.Symbols
	}
	symbols := make([]object.Symbol, 1)
	for i := range from.Len() {
		if entry := from.At(i); entry.Type() == elf.STT_FUNC && entry.Section != object.SectionUndefined {
			entry.Section, entry.Value = code, s.Bias()+entry.Value
			symbols = append(symbols, entry)
		}
	}
	w.AddSymbols(symbols, slices.Clip(from.Names))
	return [][]byte{w.Bytes()}
}

// Imports returns the names that the shared object cannot do without.
func (s *Shared) Imports() (names []string) {
	for i := 1; i < s.dynamic.Symbols.Len(); i++ {
		if entry := s.dynamic.Symbols.At(i); entry.Section == object.SectionUndefined && entry.Bind() == elf.STB_GLOBAL {
			names = append(names, s.dynamic.Symbols.Name(entry))
		}
	}
	return names
}
