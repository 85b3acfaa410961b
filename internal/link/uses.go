package link

import (
	"errors"

	"tenon/internal/arch"
)

// ListUses says where each of the named symbols is first needed, for the middle
// of a message: one line each, between two line breaks.
func (p *Plan) ListUses(names []string) string {
	wanted := map[uint32]bool{}
	for _, name := range names {
		if slot, _ := p.symbols.probe(name); slot.id != 0 {
			wanted[slot.id] = true
		}
	}
	var uses undefinedSet
	for _, o := range p.objects {
		// The scan has already reported whatever could go wrong here.
		_ = p.eachRelocated(o, func(at *relocated) error {
			for i := range at.relocs.Len() {
				if s, err := p.settle(at, at.relocs.At(i)); err == nil && s.operand != arch.Nothing && wanted[s.id] {
					uses.add(&s)
				}
			}
			return nil
		})
	}
	if found, ok := errors.AsType[*UndefinedError](uses.report(p)); ok {
		return found.listing()
	}
	return "\n"
}
