package program

// What the link has left for the system's loader, as symbols and relocations.

import (
	"debug/elf"
	"slices"
	"strings"

	"tenon/internal/link"
	"tenon/internal/native/host"
	"tenon/internal/object"
)

// addSymbols exports every global, as -rdynamic does, and checks that the user's
// libraries get what they need.
func (l *linker) addSymbols() error {
	l.out.Symbols = make([]object.DynamicSymbol, 0, l.image.Symbols.Globals()+len(l.imports))
	defined := map[string]link.Symbol{}
	for s := range l.image.Symbols.Exports() {
		if l.imports[s.Name] != nil {
			defined[s.Name] = s // a copy, which takes the version of its original
		} else if link.BareName(s.Name) == s.Name {
			l.out.Symbols = append(l.out.Symbols, dynamicSymbol(s))
		}
	}
	copied := map[place]bool{}
	for _, p := range l.pinned {
		if !p.isCode() && !copied[p.place()] {
			copied[p.place()] = true
			l.addCopy(p, defined[p.name].Addr)
		}
	}
	for _, library := range l.libraries.all() {
		if err := l.checkImports(library); err != nil {
			return err
		}
	}
	return nil
}

func dynamicSymbol(s link.Symbol) object.DynamicSymbol {
	bind := [...]elf.SymBind{link.Export: elf.STB_GLOBAL, link.WeakExport: elf.STB_WEAK, link.Local: elf.STB_LOCAL}
	kind := [...]elf.SymType{link.Function: elf.STT_FUNC, link.Variable: elf.STT_OBJECT, link.ThreadLocal: elf.STT_TLS}
	entry := object.Symbol{Info: elf.ST_INFO(bind[s.Scope], kind[s.Kind]), Section: 1, Value: s.Addr, Size: s.Size}
	if s.Kind == link.Constant {
		entry.Section = object.SectionAbsolute
	}
	return object.DynamicSymbol{Symbol: entry, Name: s.Name}
}

// addCopy has a library's variable copied into the program, which then exports it by all
// of its names, so that the library uses the copy too.
func (l *linker) addCopy(original *imported, addr uint64) {
	table := original.library.dynamic
	var entry object.Symbol
	for i := 1; i < table.Symbols.Len(); i++ {
		table.Symbols.Read(i, &entry)
		if entry.Value != original.Value || entry.Section != original.Section || entry.Type() != original.Type() {
			continue
		}
		name := table.Symbols.Name(entry)
		version, isDefault := table.Version(i)
		isOriginal := name == link.BareName(original.name) && version == original.version
		if isOriginal {
			name = original.name
		} else if _, taken := l.image.Symbols.Lookup(name); !isDefault || taken && l.imports[name] == nil {
			continue
		}
		alias := &l.out.Symbols[l.number(&imported{definition{entry, original.library, version}, name}, false)-1]
		alias.Section, alias.Value, alias.Size = 1, addr, entry.Size
	}
	l.relocate(addr, host.Arch.Dynamic.Copy, l.numbers[original.name], 0)
}

// number returns an import's index in the dynamic symbol table.
func (l *linker) number(s *imported, weak bool) uint32 {
	if l.numbers[s.name] == 0 {
		entry := object.Import(link.BareName(s.name), s.Type(), weak, s.library.neededAs, s.version)
		l.out.Symbols = append(l.out.Symbols, entry)
		l.numbers[s.name] = uint32(len(l.out.Symbols))
	}
	return l.numbers[s.name]
}

func (l *linker) checkImports(of *library) error {
	if !of.own {
		return nil
	}
	missing := &link.UndefinedError{Module: of.name}
	for _, name := range of.shared.Imports() {
		if s, ok := l.image.Symbols.Lookup(name); ok && s.Scope != link.Hidden {
			continue
		}
		d, err := l.libraries.find(name, false)
		if err != nil {
			return err
		}
		if slices.Contains(l.libraries.implied, d.library) {
			d.library.used = true // the library was linked without it
		}
		if d.library == nil && !l.libraries.hasOldVersion(name) {
			missing.Symbols = append(missing.Symbols, link.Undefined{Name: strings.Clone(name), File: of.name})
		}
	}
	if len(missing.Symbols) > 0 {
		return missing
	}
	return nil
}

func (l *linker) relocate(addr uint64, kind, symbol uint32, addend int64) {
	l.out.Relocs = append(l.out.Relocs, object.Reloc{Offset: addr, Type: kind, Symbol: symbol, Addend: addend})
	if host.Arch.UsesREL && kind != host.Arch.Dynamic.Copy {
		if kind == host.Arch.Dynamic.TLSDescriptor {
			addr += uint64(host.WordSize)
		}
		l.putWord(addr, uint64(addend))
	}
}

func (l *linker) putWord(addr, value uint64) { host.Arch.PutWord(l.memory[addr-l.base:], value) }

func (l *linker) addRelocs() error {
	kinds := &host.Arch.Dynamic
	for _, late := range l.image.Late {
		symbol := l.number(l.imports[late.Name], late.Weak)
		l.out.Symbols[symbol-1].Value += late.Pinned
		for _, site := range late.Sites {
			kind := host.Arch.Word
			if site.IsCall && site.Addend == 0 {
				kind = kinds.JumpSlot // which passes over the program's own stub
			}
			l.relocate(site.Addr, kind, symbol, site.Addend)
		}
	}
	for _, r := range l.tls.Requests {
		symbol := uint32(0)
		if found, ok := r.Block.(*imported); ok {
			symbol = l.number(found, false)
		}
		switch {
		case r.Kind == link.DescribedTLS:
			l.relocate(r.Slot, kinds.TLSDescriptor, symbol, int64(r.Offset))
		case r.Kind == link.IndexedTLS:
			l.relocate(r.Slot, kinds.TLSModule, symbol, 0)
			if symbol != 0 {
				l.relocate(r.Slot+uint64(host.WordSize), kinds.TLSOffset, symbol, int64(r.Offset))
			}
		case symbol != 0:
			l.relocate(r.Slot, kinds.TLSStatic, symbol, int64(r.Offset))
		}
	}
	// Last, since a resolver may use any of the above.
	for _, f := range l.image.IFuncs {
		l.relocate(f.Slot, kinds.IRelative, 0, int64(f.Resolver))
	}
	return nil
}
