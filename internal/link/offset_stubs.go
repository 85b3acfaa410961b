package link

import "tenon/internal/arch"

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

// needBranchStub provides for a branch to a symbol outside the image.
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

func (w *writer) writeOffsetStubs() {
	for _, key := range w.offsetStubs.all {
		s := w.symbols.all[key.symbol]
		s.stub = w.offsetStubs.numbers[key]
		w.writeStub(key.symbol, &s, key.offset)
	}
}

// branchTarget returns what a branch takes for S: addr if that will do, and otherwise
// the value that leads it to the start of its stub.
func (w *writer) branchTarget(s *site, target *symbol, addr uint64) uint64 {
	direct := target.state != late && !w.config.Movable && !target.has(viaStub)
	if direct && s.how.Fits(w.value(s, addr+uint64(s.Addend))) {
		return addr
	}
	key := offsetStub{s.id, w.branchOffset(s)}
	if number := w.offsetStubs.numbers[key]; number != 0 {
		return w.stubOf(&symbol{stub: number}) - uint64(key.offset)
	}
	if target.stub != 0 {
		return w.stubOf(target)
	}
	return addr
}
