package link

import (
	"cmp"
	"debug/elf"
	"errors"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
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

// undefinedSet gathers the first use of each undefined symbol.
type undefinedSet struct {
	seen map[uint32]bool
	uses []use
}

type use struct {
	symbol, section uint32
	in              *input
	offset          uint64
}

func (u *undefinedSet) add(s *site) {
	if u.seen == nil {
		u.seen = map[uint32]bool{}
	}
	if !u.seen[s.id] {
		u.seen[s.id] = true
		u.uses = append(u.uses, use{s.id, s.at.index, s.at.input, s.Offset})
	}
}

func (u *undefinedSet) report(p *Plan) error {
	if len(u.uses) == 0 {
		return nil
	}
	e := &UndefinedError{Module: p.name}
	var sorted []object.Symbol
	for i, use := range u.uses {
		o := use.in
		if i == 0 || o != u.uses[i-1].in {
			sorted = o.sortedDefinitions()
		}
		neededBy := ""
		after, _ := slices.BinarySearchFunc(sorted, object.Symbol{Section: use.section, Value: use.offset + 1}, byPlace)
		if after > 0 {
			if s := sorted[after-1]; s.Section == use.section && use.offset-s.Value < s.Size {
				neededBy = o.table.Name(s)
			}
		}
		e.Symbols = append(e.Symbols, Undefined{
			Name: strings.Clone(p.symbols.all[use.symbol].name), File: o.Name, NeededBy: strings.Clone(neededBy),
			Section: strings.Clone(o.SectionName(&o.Sections[use.section])), Offset: use.offset,
		})
	}
	return e
}

func (o *input) sortedDefinitions() (sorted []object.Symbol) {
	for i := range o.table.Len() {
		if s := o.table.At(i); s.Size > 0 && s.Type() != elf.STT_SECTION {
			sorted = append(sorted, s)
		}
	}
	slices.SortFunc(sorted, byPlace)
	return sorted
}

func byPlace(a, b object.Symbol) int {
	return cmp.Or(cmp.Compare(a.Section, b.Section), cmp.Compare(a.Value, b.Value))
}
