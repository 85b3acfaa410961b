package link

import (
	"debug/elf"

	"tenon/internal/arch"
)

// scanBranch provides a stub for a branch that may not get to its target by itself.
func (p *Plan) scanBranch(s *site, target *symbol) error {
	switches := p.directRow(s, target) == nil
	switch {
	case switches && p.Arch.Traits&arch.CortexM != 0:
		return p.errorAt(s, "leads to an even address, which is A32 code, and a Cortex-M has only Thumb; "+
			"the address of a Thumb function is odd")
	case switches && s.id == plainLocal:
		s.id = p.promote(s.at.input, s.Symbol)
	case !switches && target.inImage(), isSkipped(s, target):
		return nil
	}
	p.needBranchStub(s)
	return nil
}

// isSkipped reports whether a branch does nothing, as on Arm one to a missing weak function does.
func isSkipped(s *site, target *symbol) bool {
	return s.how.Operand == arch.Interwork && target.state == undefined
}

// directRow returns the row that takes a branch straight to its target, or nil if that
// is in an instruction set that it cannot enter. Only a function says which it is in.
func (p *Plan) directRow(s *site, target *symbol) *arch.Reloc {
	if s.how.Operand != arch.Interwork {
		return s.how
	}
	isFunction := target.is(elf.STT_FUNC) || target.state == imported
	value := target.value
	if s.id == plainLocal {
		entry := s.at.table.At(int(s.Symbol))
		isFunction, value = entry.Type() == elf.STT_FUNC, entry.Value
	}
	if !isFunction {
		return s.how
	}
	return s.how.Toward(value&1 != 0)
}

// offsetStub is a stub that leads not to a symbol but past it, for "call f+8".
type offsetStub struct {
	symbol uint32
	offset int64
}

// branchOffset returns how far past its symbol a branch lands.
func (p *Plan) branchOffset(s *site) int64 {
	addend := s.Addend
	if !s.at.relocs.HasAddends {
		addend = s.how.Addend(s.at.code[s.Offset:])
	}
	switch {
	case s.how.Field != nil:
		return addend + int64(s.how.Lead)
	case addend == -int64(s.how.Size): // as nearly always; no need to touch the code
	case s.how.Base == arch.Place && p.Arch.IsBranch != nil && p.Arch.IsBranch(s.at.code, s.Offset):
		return addend + int64(s.how.Size)
	}
	return 0 // in a table of functions, the addend moves the origin instead
}

// needBranchStub provides for a branch to a symbol, or past it.
func (p *Plan) needBranchStub(s *site) {
	key := offsetStub{s.id, p.branchOffset(s)}
	switch {
	case key.offset == 0:
		p.needStub(s.id)
	case p.offsetStubs.numbers[key] == 0:
		if p.offsetStubs.numbers == nil {
			p.offsetStubs.numbers = map[offsetStub]uint32{}
		}
		p.stubs = append(p.stubs, s.id)
		p.offsetStubs.numbers[key] = uint32(len(p.stubs))
		p.offsetStubs.all = append(p.offsetStubs.all, key)
	}
}

type offsetStubs struct {
	all     []offsetStub
	numbers map[offsetStub]uint32 // as in symbol.stub
}

// writeOffsetStubs writes those for the module's own symbols, which have to be placed first,
// or those for imports, whose values a stub may yet replace.
func (w *writer) writeOffsetStubs(own bool) {
	for _, key := range w.offsetStubs.all {
		s := w.symbols.all[key.symbol]
		s.stub = w.offsetStubs.numbers[key]
		if (s.state == defined) == own {
			w.writeStub(key.symbol, &s, key.offset)
		}
	}
}

// applyBranch leads a branch to addr if that will do, and otherwise to the start of its stub.
func (w *writer) applyBranch(s *site, target *symbol, addr uint64) error {
	how := s.how
	if isSkipped(s, target) {
		s.how = how.Toward(how.FromThumb)
		return w.put(s, w.placeOf(s)+uint64(how.Size)-uint64(how.Lead))
	}
	if how.Operand == arch.Interwork {
		addr &^= 1
	}
	addr += uint64(s.Addend)
	mayBeDirect := target.state != late && !target.has(viaStub) && (!w.config.Movable || target.inImage())
	if direct := w.directRow(s, target); direct != nil {
		s.how = direct
		if mayBeDirect && direct.Fits(w.value(s, addr)) {
			return w.put(s, addr)
		}
	}
	key := offsetStub{s.id, w.branchOffset(s)}
	stub := w.offsetStubs.numbers[key]
	if stub == 0 {
		stub, key.offset = target.stub, 0
	}
	if stub == 0 {
		return w.put(s, addr)
	}
	if target.state == late && w.config.DirectLateCalls {
		w.addLateSite(s.id, LateSite{Addr: w.placeOf(s), Addend: s.Addend, GOT: w.got, Type: s.Type, IsShortcut: true})
	}
	addr = w.stubOf(&symbol{stub: stub}) - uint64(key.offset) + uint64(s.Addend)
	if how.Operand == arch.Interwork {
		s.how = how.Toward(how.FromThumb)
		if !how.FromThumb {
			addr += arch.A32Stub
		}
	}
	return w.put(s, addr)
}
