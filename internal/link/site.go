package link

import (
	"debug/elf"
	"fmt"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/internal/text"
)

// batchSize relocations are decoded at a time, few enough to stay in the cache.
const batchSize = 128

// relocated is a loaded section with its table of relocations.
type relocated struct {
	*input
	index   uint32
	section *object.Section
	// code is the section's contents as the compiler left them.
	code   []byte
	relocs object.Relocs
	// highHalves is filled when a low half first needs it.
	highHalves []object.Reloc
}

// eachRelocated calls visit for each relocation table whose section is loaded.
// The argument is valid only during the call.
func (p *Plan) eachRelocated(o *input, visit func(*relocated) error) error {
	at := &p.current
	at.input = o
	for i := range o.Sections {
		table := &o.Sections[i]
		if !table.IsRelocs() {
			continue
		}
		if uint64(table.Info) >= uint64(len(o.Sections)) {
			return o.Errorf("damaged section %s: it relocates section %d of %d", text.Printable(o.SectionName(table)), table.Info, len(o.Sections))
		}
		if !o.loads(table.Info) {
			continue
		}
		relocs, err := o.Relocs(table)
		if err != nil {
			return err
		}
		at.index, at.section, at.relocs = table.Info, &o.Sections[table.Info], relocs
		at.code, at.highHalves = o.Bytes(at.section), at.highHalves[:0]
		if err := visit(at); err != nil {
			return err
		}
	}
	return nil
}

// site is a relocation on the slow path, checked and with its meaning settled.
type site struct {
	object.Reloc
	at      *relocated
	how     *arch.Reloc
	operand arch.Operand
	id      uint32
	relaxed bool
}

// settle checks a relocation, and decides how it will be applied. Scanning and
// applying both ask it, so they cannot disagree.
func (p *Plan) settle(at *relocated, r object.Reloc) (site, error) {
	s := site{Reloc: r, at: at, how: p.Arch.Reloc(r.Type)}
	switch {
	case s.how.Operand == arch.Nothing:
		s.operand = arch.Nothing
		return s, nil
	case uint64(r.Symbol) >= uint64(len(at.ids)):
		return s, p.errorAt(&s, "is damaged: the file has only %d symbols", len(at.ids))
	case s.how.Operand == arch.Unknown:
		return s, p.errorAt(&s, "(type %d, addend %d) is not supported%s", r.Type, r.Addend, p.Arch.WhyUnsupported(r.Type))
	case r.Offset > uint64(len(at.code)) || uint64(s.how.Size) > uint64(len(at.code))-r.Offset:
		return s, p.errorAt(&s, "is damaged: the section has only %d bytes", len(at.code))
	}
	s.id, s.operand = at.ids[r.Symbol], s.how.Operand
	if s.operand == arch.Interwork {
		s.operand = arch.Branch
	}
	target := &p.symbols.all[s.id]
	if at.section.Flags&elf.SHF_EXECINSTR == 0 {
		return s, nil
	}
	if p.Arch.Refine != nil {
		s.how = p.Arch.Refine(at.code, r.Offset, s.how)
	}
	if s.operand == arch.GOTSlot && p.Arch.Relax != nil {
		// A direct call can still go through a stub, but a direct address must be near.
		kind, ok := p.Arch.Relax(at.code, r.Offset, r, false)
		if direct := p.Arch.Reloc(kind); ok && (p.isNear(at, r.Symbol) || direct.Operand == arch.Branch && target.state == late) {
			s.how, s.operand, s.relaxed = direct, direct.Operand, true
		}
	} else if s.operand == arch.Symbol && s.how.Base == arch.Place && p.Arch.IsBranch != nil && p.Arch.IsBranch(at.code, r.Offset) {
		s.operand = arch.Branch
	}
	return s, nil
}

// isNear reports whether an object's symbol is certain to be within reach of its code.
func (p *Plan) isNear(at *relocated, index uint32) bool {
	s := &p.symbols.all[at.ids[index]]
	return !s.has(special) && !p.huge
}

func (p *Plan) errorAt(s *site, format string, args ...any) error {
	against := ""
	if name := s.at.symbolName(s.Symbol); name != "" {
		against = " against " + Display(name)
	}
	return s.at.Errorf("%s: relocation %s%s %s", s.at.describe(s.at.index, s.Offset),
		p.Arch.RelocName(s.Type), against, fmt.Sprintf(format, args...))
}

func (o *input) describe(section uint32, offset uint64) string {
	return fmt.Sprintf("%s+%#x", text.Printable(o.SectionName(&o.Sections[section])), offset)
}
