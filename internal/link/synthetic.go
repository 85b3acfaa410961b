package link

import (
	"debug/elf"

	"tenon/internal/object"
)

// placeSymbols turns each symbol's value into its address, and fills the GOT and
// the stubs. A thread-local symbol's value becomes its offset in the block.
func (w *writer) placeSymbols() {
	w.writeOffsetStubs(false)
	for id := discardedLocal + 1; id < len(w.symbols.all); id++ {
		s := &w.symbols.all[id]
		kind := Variable
		switch s.state {
		case defined:
			section := &s.owner.Sections[s.section]
			s.value += w.base + section.Addr
			kind = kindIn(section, elf.SymType(s.kind))
		case common, synthetic:
			if s.value == atGroupEnd {
				s.value = w.groups[s.section].size
			}
			s.value += w.addrOf(s.section)
		case absolute:
			kind = Constant
		}
		if s.is(elf.STT_TLS) && s.inImage() {
			s.value, kind = s.value-w.addrOf(tdataGroup), ThreadLocal
		}
		if s.stub != 0 {
			w.writeStub(uint32(id), s, 0)
		}
		if s.slot != 0 {
			w.putAddress(w.slotOf(s), uint32(id))
		}
		if s.state >= common && s.state <= absolute && s.name != "" && (s.state != absolute || !s.has(local)) {
			w.Symbols.add(s.name, s.value, s.size, kind, s.scope())
		}
	}
	w.Symbols.endGlobals()
	w.writeOffsetStubs(true)
	if w.groups[handleGroup].size > 0 {
		w.Handle = w.addrOf(handleGroup)
		w.putWord(w.Handle, w.Handle)
		w.moves(w.Handle)
	}
}

func (s *symbol) scope() Scope {
	switch {
	case s.has(local):
		return Local
	case s.has(hidden):
		return Hidden
	case s.has(weak):
		return WeakExport
	}
	return Export
}

func (w *writer) slotOf(s *symbol) uint64 {
	return w.tlsEntry(len(w.tls.entries)) + uint64(s.slot-1)*w.word
}

func (w *writer) stubOf(s *symbol) uint64 {
	return w.addrOf(stubGroup) + uint64(s.stub-1)*w.Arch.StubSize
}

// putAddress stores a symbol's address in one of the linker's own words.
func (w *writer) putAddress(at uint64, id uint32) {
	s := &w.symbols.all[id]
	w.putWord(at, s.value)
	if s.state == late {
		w.addLateSite(id, LateSite{Addr: at, Type: w.Arch.Word})
	} else if s.inImage() {
		w.moves(at)
	}
}

func (w *writer) moves(word uint64) {
	if w.config.Movable {
		w.Rebase = append(w.Rebase, word)
	}
}

func (w *writer) writeStub(id uint32, s *symbol, offset int64) {
	stub := w.stubOf(s)
	slot := w.addrOf(stubSlotGroup) + uint64(s.stub-1)*w.stubSlotSize()
	target := s.value + uint64(offset)
	w.Arch.Stub(w.from(stub)[:w.Arch.StubSize], stub, slot)
	switch {
	case s.state == defined && s.is(object.TypeIFunc):
		w.IFuncs = append(w.IFuncs, IFunc{Slot: slot, Resolver: s.value})
		target = 0
	case s.inImage() && !s.has(viaStub):
		w.moves(slot)
	case s.state == late && w.config.Trap != nil:
		name := w.addrOf(lateNamesGroup) + w.lateNamesUsed
		w.lateNamesUsed += uint64(len(s.name)) + 1
		target = trapStub{stub, slot, name}.write(w.Arch, w.from, s.name, w.config.Trap())
	}
	w.putWord(slot, target)
	if s.state == late {
		w.addLateSite(id, LateSite{Addr: slot, Addend: offset, Type: w.Arch.Word, Initial: target, IsCall: true})
	}
	if s.has(viaStub) {
		s.value = stub
	}
	if s.has(viaStub) && s.state == late && offset == 0 {
		w.late.imports[w.late.indexOf[id]].Pinned = stub
	}
}
