package prelink

// The link as a shared object.

import (
	"cmp"
	"debug/elf"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native/image"
	"tenon/internal/object"
)

// output is the image at one address.
type output struct {
	object.DynamicWriter
	*linker
	// base is the address of what the linker has at 0.
	base   uint64
	memory []byte
	needed []*Library
	// numbers has each import's index in the dynamic symbol table.
	numbers map[*imported]uint32
	// extra is variables, on the pages after the link's.
	extra []byte
}

func (l *linker) compose(base uint64) (*output, error) {
	o := &output{linker: l, base: base, memory: slices.Clone(l.memory), numbers: map[*imported]uint32{}}
	o.Header = object.Header{Format: l.Arch.Format, Type: elf.ET_DYN, Machine: l.Arch.Machine}
	o.PageSize, o.Rela = l.Arch.PageSize, true
	far := o.addRelocs()
	if err := o.addStart(); err != nil {
		return nil, err
	}
	detours, err := o.redirect(far)
	if err != nil {
		return nil, err
	}
	o.addLoads()
	o.addPages(".text.detours", elf.PF_R|elf.PF_X, detours)
	o.addLibraries()
	o.addSymbols()
	return o, nil
}

func (o *output) tag(tag elf.DynTag, value uint64) {
	o.Tags = append(o.Tags, object.Tag{Tag: tag, Value: value})
}

// addWords adds to the extra variables, and returns the address.
func (o *output) addWords(words ...uint64) uint64 {
	addr := o.base + o.plan.Size + uint64(len(o.extra))
	for _, word := range words {
		o.extra = o.AppendWord(o.extra, word)
	}
	return addr
}

func (o *output) relocate(addr uint64, kind, symbol uint32, addend int64) {
	o.Relocs = append(o.Relocs, object.Reloc{Offset: addr, Type: kind, Symbol: symbol, Addend: addend})
}

func (o *output) number(s *imported, weak bool) uint32 {
	if o.numbers[s] != 0 {
		return o.numbers[s]
	}
	o.Symbols = append(o.Symbols, object.Import(link.BareName(s.name), s.Type(), weak, s.library.Name, s.version))
	o.numbers[s] = uint32(len(o.Symbols))
	return o.numbers[s]
}

// addRelocs returns the references to imports that no relocation can fill.
func (o *output) addRelocs() (far []farSite) {
	kinds := &o.Arch.Dynamic
	for _, addr := range slices.Sorted(slices.Values(o.linked.Rebase)) {
		o.relocate(o.base+addr, kinds.Relative, 0, int64(o.base+o.Word(o.memory[addr:])))
	}
	o.tag(elf.DT_RELACOUNT, uint64(len(o.Relocs)))
	for _, late := range o.linked.Late {
		symbol := o.number(o.imports[late.Name], late.Weak)
		for _, site := range late.Sites {
			if site.Type == o.Arch.Word && o.plan.AccessAt(site.Addr) == link.Write {
				o.relocate(o.base+site.Addr, site.Type, symbol, site.Addend)
			} else {
				far = append(far, farSite{site, late.Name, symbol})
			}
		}
	}
	for _, r := range o.tls.Requests {
		slot, symbol := o.base+r.Slot, uint32(0)
		if found, ok := r.Block.(*imported); ok {
			symbol = o.number(found, false)
		}
		switch r.Kind {
		case link.StaticTLS:
			o.relocate(slot, kinds.TLSStatic, symbol, int64(r.Offset))
		case link.DescribedTLS:
			o.relocate(slot, kinds.TLSDescriptor, symbol, int64(r.Offset))
		case link.IndexedTLS:
			o.relocate(slot, kinds.TLSModule, symbol, 0)
			if symbol != 0 {
				o.relocate(slot+uint64(o.WordSize()), kinds.TLSOffset, symbol, int64(r.Offset))
			}
		}
	}
	return far
}

func (o *output) addLoads() {
	add := func(load object.Load, start, end uint64) {
		filled := uint64(len(o.memory))
		load.Addr, load.Size, load.Data = o.base+start, end-start, o.memory[min(start, filled):min(end, filled)]
		if end > start {
			o.Loads = append(o.Loads, load)
		}
	}
	const readWrite = elf.PF_R | elf.PF_W
	for _, s := range o.plan.Segments {
		switch end := s.Offset + s.Size; s.Access {
		case link.Execute:
			add(object.Load{Name: ".text", Flags: elf.PF_R | elf.PF_X}, s.Offset, end)
		case link.Read:
			add(object.Load{Name: ".rodata", Flags: elf.PF_R}, s.Offset, end)
		case link.Write:
			add(object.Load{Name: ".data.rel.ro", Flags: readWrite, Relro: true}, s.Offset, o.plan.RelroEnd())
			add(object.Load{Name: ".data", Flags: readWrite}, o.plan.RelroEnd(), end)
		}
	}
	o.addPages(".tenon", readWrite, o.extra)
	o.TLS = object.Segment{
		Type: elf.PT_TLS, Flags: elf.PF_R, Addr: o.base + o.tls.Addr, Align: o.tls.Align,
		FileSize: uint64(len(o.tls.Init)), MemSize: o.tls.Size,
	}
	if frames := o.linked.Frames; frames != 0 {
		o.Frames = object.Frames{Format: o.Format, Addr: o.base + frames, Data: o.memory[frames:]}
	}
}

// addPages adds a load after the others, and returns its address.
func (o *output) addPages(name string, flags elf.ProgFlag, data []byte) uint64 {
	last := o.Loads[len(o.Loads)-1]
	addr := object.AlignUp(last.Addr+last.Size, o.PageSize)
	if len(data) > 0 {
		load := object.Load{Name: name, Addr: addr, Size: uint64(len(data)), Flags: flags, Data: data}
		o.Loads = append(o.Loads, load)
	}
	return addr
}

// addLibraries lists those that the linked code imports from. Each embedded one comes after
// those that it needs, since it is opened in that order.
func (o *output) addLibraries() {
	wanted, added := map[*Library]bool{}, map[*Library]bool{}
	for s := range o.numbers {
		wanted[s.library] = true
	}
	var embed func(*Library)
	embed = func(library *Library) {
		if library.Embedded == nil || added[library] {
			return
		}
		added[library] = true
		for _, other := range o.Libraries {
			if slices.Contains(library.Needed, other.Name) {
				embed(other)
			}
		}
		o.tag(image.TagEmbedded, o.addPages(".tenon.library", elf.PF_R, library.Embedded))
		o.tag(image.TagEmbeddedSize, uint64(len(library.Embedded)))
	}
	for _, library := range o.Libraries {
		if wanted[library] || o.servesLibraries(library) {
			o.needed = append(o.needed, library)
			o.Needed = append(o.Needed, library.Name)
			embed(library)
		}
	}
}

// servesLibraries reports whether another library imports from this one without saying so,
// as libgsl does from whichever BLAS the program has chosen.
func (l *linker) servesLibraries(library *Library) bool {
	for _, other := range l.Libraries {
		if other.Implied || !l.used[other] || slices.Contains(other.Needed, library.Name) {
			continue
		}
		for i := 1; i < other.Symbols.Len(); i++ {
			s := other.Symbols.At(i)
			if s.Section != object.SectionUndefined || s.Bind() == elf.STB_WEAK {
				continue
			}
			if _, _, ok := library.Find(other.Symbols.Name(s)); ok {
				return true
			}
		}
	}
	return false
}

// addSymbols adds the exports, and every function's name for crashes and profiles.
func (o *output) addSymbols() {
	exports := append([]string{image.TableSymbol}, o.Exports...)
	slices.Sort(exports)
	for _, name := range slices.Compact(exports) {
		if s, ok := o.linked.Symbols.Lookup(name); ok && s.Kind <= link.Variable {
			o.Symbols = append(o.Symbols, o.definition(s, elf.STB_GLOBAL))
		}
	}
	for s := range o.linked.Symbols.All() {
		if s.Kind == link.Function {
			o.Named = append(o.Named, o.definition(s, elf.STB_LOCAL))
		}
	}
	slices.SortStableFunc(o.Named, func(a, b object.DynamicSymbol) int { return cmp.Compare(a.Value, b.Value) })
}

func (o *output) definition(s link.Symbol, bind elf.SymBind) object.DynamicSymbol {
	kind := elf.STT_OBJECT
	if s.Kind == link.Function {
		kind = elf.STT_FUNC
	}
	entry := object.Symbol{Info: elf.ST_INFO(bind, kind), Section: 1, Value: o.base + s.Addr, Size: s.Size}
	return object.DynamicSymbol{Symbol: entry, Name: s.Name}
}
