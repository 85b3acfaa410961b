package link

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// relocator applies a shared object's dynamic relocations.
type relocator struct {
	*Shared
	word uint64
	// preempts is set if something may replace the object's ordinary definitions.
	preempts bool
	// imports caches the host's answers, by symbol index.
	imports   map[uint32]Import
	late      lateSet
	thunks    map[uint32]uint64
	undefined []Undefined
	tls       TLS
	tlsSites  []tlsSite
}

// tlsSite takes words from to to of the answer to the TLSRequest of the same index.
type tlsSite struct {
	place    []byte
	from, to int
}

// Relocate binds the shared object, after Place. It can be called once. Alone says
// that the host has nothing but system libraries, so Preempt need hardly be asked.
func (s *Shared) Relocate(bindTLS BindTLS, alone bool) (*Image, error) {
	r := &relocator{Shared: s, preempts: !alone && !s.symbolic, word: uint64(s.Arch.WordSize()), imports: make(map[uint32]Import, 32), thunks: map[uint32]uint64{}}
	if err := r.applyRELR(); err != nil {
		return nil, err
	}
	var batch [batchSize]object.Reloc
	for _, table := range s.dynamic.Relocs {
		for start := 0; start < table.Len(); start += batchSize {
			batch := table.Read(start, batch[:])
			for i := 0; i < len(batch); i++ {
				if table.HasAddends && s.Arch.Is64 {
					i += r.applyOwn(batch[i:])
					if i == len(batch) {
						break
					}
				}
				if err := r.apply(batch[i], table.HasAddends); err != nil {
					return nil, err
				}
			}
		}
	}
	if len(r.undefined) > 0 {
		return nil, &UndefinedError{Module: s.file.Name, Symbols: r.undefined}
	}
	if err := r.bindTLS(bindTLS); err != nil {
		return nil, err
	}
	image := s.image
	image.Late = r.late.imports
	if index := s.file.SegmentOfType(elf.PT_GNU_EH_FRAME); index != nil && s.loadAt(index.Addr, 12) != nil {
		image.FrameIndex = s.Bias() + index.Addr
	}
	return &image, s.listInitialisers(&image)
}

// applyOwn applies relocations that store one of the object's own addresses in its
// last segment, up to the first that does something else, and returns how many.
func (r *relocator) applyOwn(batch []object.Reloc) int {
	data := &r.loads[len(r.loads)-1]
	if data.Flags&elf.PF_W == 0 || data.MemSize < 8 {
		return 0
	}
	memory := r.memory[data.Addr-r.low:][:data.MemSize]
	dynamic := &r.Arch.Dynamic
	bias := r.Bias()
	var entry object.Symbol
	for i := range batch {
		reloc := batch[i]
		offset, value := reloc.Offset-data.Addr, bias+uint64(reloc.Addend)
		if offset > uint64(len(memory)-8) {
			return i
		}
		if reloc.Type != dynamic.Relative {
			if r.preempts || uint(reloc.Symbol) >= uint(r.dynamic.Symbols.Len()) ||
				reloc.Type != dynamic.JumpSlot && reloc.Type != dynamic.GlobalData && reloc.Type != r.Arch.Word {
				return i
			}
			r.dynamic.Symbols.Read(int(reloc.Symbol), &entry)
			if entry.Section == object.SectionUndefined || entry.Section >= object.SectionReserved ||
				entry.Type() > elf.STT_FUNC || entry.Bind() == object.BindUnique {
				return i
			}
			value += entry.Value
		}
		binary.LittleEndian.PutUint64(memory[offset:], value)
	}
	return len(batch)
}

// place returns the bytes that a relocation changes.
func (r *relocator) place(addr, size uint64) ([]byte, error) {
	if load := r.loadAt(addr, size); load == nil || load.Flags&elf.PF_W == 0 && !r.textRelocs {
		return nil, r.file.Errorf("damaged relocation: %#x is not in a writable segment", addr)
	}
	return r.memory[addr-r.low:][:size], nil
}

// applyRELR decodes runs of an address and bitmaps of the words that follow it.
func (r *relocator) applyRELR() error {
	next := uint64(0)
	for b := r.dynamic.RELR; uint64(len(b)) >= r.word; b = b[r.word:] {
		bitmap, addr := r.Arch.Format.Word(b), next
		if bitmap&1 == 0 {
			bitmap, addr, next = 1, bitmap, bitmap+r.word
		} else {
			bitmap, next = bitmap>>1, next+(8*r.word-1)*r.word
		}
		for ; bitmap != 0; bitmap, addr = bitmap>>1, addr+r.word {
			if bitmap&1 == 0 {
				continue
			}
			if err := r.apply(object.Reloc{Offset: addr, Type: r.Arch.Dynamic.Relative}, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *relocator) apply(reloc object.Reloc, hasAddend bool) error {
	dynamic, kind := &r.Arch.Dynamic, reloc.Type
	switch kind {
	case 0:
		return nil
	case dynamic.GlobalData, dynamic.JumpSlot:
		kind, hasAddend = r.Arch.Word, true // what the place holds is for lazy binding
	case dynamic.Relative, dynamic.IRelative, dynamic.TLSModule, dynamic.TLSOffset, dynamic.TLSStatic, dynamic.TLSDescriptor:
		kind = r.Arch.Word
	}
	how := r.Arch.Reloc(kind)
	if !how.Direct() || how.Base > arch.Place || reloc.Symbol != 0 && uint64(reloc.Symbol) >= uint64(r.dynamic.Symbols.Len()) {
		return r.errorAt(reloc, "is not supported in a shared object; recompile with -fPIC")
	}
	place, err := r.place(reloc.Offset, uint64(how.Size))
	if err != nil {
		return err
	}
	if !hasAddend {
		reloc.Addend = how.Addend(place)
	}
	at, addend := r.Bias()+reloc.Offset, uint64(reloc.Addend)
	switch reloc.Type {
	case dynamic.Relative:
		r.Arch.PutWord(place, r.Bias()+addend)
		return nil
	case dynamic.IRelative:
		r.image.IFuncs = append(r.image.IFuncs, IFunc{Slot: at, Resolver: r.Bias() + addend})
		return nil
	}
	found, err := r.resolve(reloc.Symbol)
	if err != nil {
		return err
	}
	switch reloc.Type {
	case dynamic.TLSModule, dynamic.TLSOffset, dynamic.TLSStatic, dynamic.TLSDescriptor:
		return r.requestTLS(reloc, found)
	}
	if found.Origin == Late {
		if found.Addr, err = r.deferSite(reloc, LateSite{Addr: at, Addend: reloc.Addend, Type: kind}); err != nil {
			return err
		}
	}
	v := r.Arch.Wrap(how.Value(found.Addr+addend, at, 0))
	if !how.Fits(v) {
		return r.errorAt(reloc, misfit(how, v))
	}
	how.Put(place, v)
	return nil
}

func (r *relocator) errorAt(reloc object.Reloc, what string) error {
	against := ""
	if reloc.Symbol != 0 && uint64(reloc.Symbol) < uint64(r.dynamic.Symbols.Len()) {
		against = " against " + Display(r.dynamic.Symbols.Name(r.dynamic.Symbols.At(int(reloc.Symbol))))
	}
	return r.file.Errorf("%#x: relocation %s%s %s", reloc.Offset, r.Arch.RelocName(reloc.Type), against, what)
}

func (r *relocator) resolve(index uint32) (found Import, err error) {
	if index == 0 {
		return Import{Origin: Bound}, nil
	}
	var entry object.Symbol
	r.dynamic.Symbols.Read(int(index), &entry)
	if entry.Section != object.SectionUndefined {
		if r.config.Preempt != nil && entry.Bind() != elf.STB_LOCAL && elf.ST_VISIBILITY(entry.Other) == elf.STV_DEFAULT && !r.symbolic {
			request := Request{Name: r.versionedName(index, &entry), TLS: entry.Type() == elf.STT_TLS}
			request.Unique = r.isUnique(&entry)
			if found = r.config.Preempt(request); found.Origin == Bound {
				if found.Used != nil {
					found.Used()
				}
				return found, nil
			}
		}
		return Import{Origin: Bound, Addr: r.addressOf(index, &entry)}, nil
	}
	found, ok := r.imports[index]
	if ok {
		return found, nil
	}
	name := r.versionedName(index, &entry)
	weak := entry.Bind() == elf.STB_WEAK
	if found, err = r.config.Lookup(Request{Name: name, Weak: weak, Linked: true, TLS: entry.Type() == elf.STT_TLS}); err != nil {
		return found, err
	}
	if found.Origin == Missing && !weak {
		r.undefined = append(r.undefined, Undefined{Name: strings.Clone(name), File: r.file.Name})
	}
	r.imports[index] = found
	return found, nil
}

// isUnique is symbol.isUnique for a shared object. Constants are left out here too:
// sharing one would only keep an old plugin loaded.
func (r *relocator) isUnique(entry *object.Symbol) bool {
	weak := entry.Bind() == elf.STB_WEAK && strings.HasPrefix(r.dynamic.Symbols.Name(*entry), "_Z")
	if !weak && entry.Bind() != object.BindUnique {
		return false
	}
	return entry.Type() == elf.STT_TLS || r.AccessAt(entry.Value-r.low) == Write
}

func (r *relocator) versionedName(index uint32, entry *object.Symbol) string {
	name := r.dynamic.Symbols.Names.At(entry.NameOffset)
	if version, _ := r.dynamic.Version(int(index)); version != "" {
		return name + "@" + version
	}
	return name
}

// deferSite records a reference to a late import, and returns the address that it
// has meanwhile: for a call a thunk to the trap, and otherwise 0.
func (r *relocator) deferSite(reloc object.Reloc, site LateSite) (standIn uint64, err error) {
	entry := r.dynamic.Symbols.At(int(reloc.Symbol))
	isCall := reloc.Type == r.Arch.Dynamic.JumpSlot ||
		r.Arch.IsBranch != nil && r.Arch.Reloc(site.Type).Base == arch.Place && r.Arch.IsBranch(r.memory, reloc.Offset-r.low)
	if isCall && r.config.Trap != nil && r.thunks[reloc.Symbol] == 0 {
		stub, slot := r.nextStub()
		name := r.dynamic.Symbols.Name(entry)
		if r.stubs > r.stubsEnd || r.names+uint64(len(name)) >= r.namesEnd {
			return 0, object.ErrChanged // since the room for it was counted
		}
		trap := trapStub{r.base + stub, r.base + slot, r.base + r.names}
		trap.write(r.Arch, func(addr uint64) []byte { return r.memory[addr-r.base:] }, name, r.config.Trap())
		r.names += uint64(len(name)) + 1
		r.thunks[reloc.Symbol] = r.base + stub
	}
	if isCall {
		standIn = r.thunks[reloc.Symbol]
	}
	site.Initial = standIn + uint64(site.Addend)
	r.late.add(reloc.Symbol, r.versionedName(reloc.Symbol, &entry), entry.Bind() == elf.STB_WEAK, site)
	return standIn, nil
}

func (r *relocator) requestTLS(reloc object.Reloc, found Import) error {
	request, site := TLSRequest{Block: found.Block, Offset: found.Addr + uint64(reloc.Addend)}, tlsSite{to: 1}
	switch reloc.Type {
	case r.Arch.Dynamic.TLSModule:
		request.Kind = IndexedTLS
	case r.Arch.Dynamic.TLSOffset:
		request.Kind, site = IndexedTLS, tlsSite{from: 1, to: 2}
	case r.Arch.Dynamic.TLSDescriptor:
		request.Kind, site.to = DescribedTLS, 2
	}
	place, err := r.place(reloc.Offset, uint64(site.to-site.from)*r.word)
	site.place = place
	r.tls.Requests = append(r.tls.Requests, request)
	r.tlsSites = append(r.tlsSites, site)
	return err
}

func (r *relocator) bindTLS(bind BindTLS) error {
	if block := r.file.SegmentOfType(elf.PT_TLS); block != nil {
		r.tls.Init = r.bytesAt(block.Addr, block.FileSize)
		r.tls.Size = block.MemSize
		r.tls.Align = max(block.Align, 1)
		if uint64(len(r.tls.Init)) != block.FileSize || block.FileSize > block.MemSize || block.MemSize > MaxImageSize ||
			block.Align > MaxAlign || block.Align&(block.Align-1) != 0 {
			return r.file.Errorf("damaged PT_TLS segment")
		}
	}
	if r.tls.Size == 0 && len(r.tlsSites) == 0 {
		return nil
	}
	if bind == nil {
		return noTLS(r.file)
	}
	answers, err := bind(r.tls)
	if err != nil {
		return err
	}
	for i, site := range r.tlsSites {
		for j, word := range answers[i][site.from:site.to] {
			r.Arch.PutWord(site.place[uint64(j)*r.word:], word)
		}
	}
	return nil
}

func (s *Shared) listInitialisers(image *Image) error {
	var arrays [3][]uint64
	for i, tags := range [][2]elf.DynTag{
		{elf.DT_PREINIT_ARRAY, elf.DT_PREINIT_ARRAYSZ}, {elf.DT_INIT_ARRAY, elf.DT_INIT_ARRAYSZ}, {elf.DT_FINI_ARRAY, elf.DT_FINI_ARRAYSZ},
	} {
		addr, _ := s.dynamic.Value(tags[0])
		size, _ := s.dynamic.Value(tags[1])
		list := s.bytesAt(addr, size)
		if uint64(len(list)) != size {
			return s.file.Errorf("damaged: %v lies outside the file's segments", tags[0])
		}
		arrays[i] = readFunctions(s.Arch, list)
	}
	image.Init, image.Fini = arrays[0], arrays[2]
	if addr, ok := s.dynamic.Value(elf.DT_INIT); ok {
		image.Init = append(image.Init, s.Bias()+addr)
	} else if init, ok := image.Symbols.Lookup("__init"); ok && init.Kind == Function {
		image.Init = append(image.Init, init.Addr)
	}
	image.Init = append(image.Init, arrays[1]...)
	slices.Reverse(image.Fini)
	if addr, ok := s.dynamic.Value(elf.DT_FINI); ok {
		image.Fini = append(image.Fini, s.Bias()+addr)
	}
	return nil
}
