package link

import (
	"debug/elf"
	"math"
	"strings"
)

// bindImports pulls archive members, and asks the host for what is still
// undefined. An object that the host supplies may need more of both.
func (p *Plan) bindImports() error {
	asked := map[uint32]bool{}
	for supplied := true; supplied; {
		if err := p.pullMembers(); err != nil {
			return err
		}
		supplied = false
		// Weak references go last: they see a library only if something else needed it.
		for _, wanted := range []flags{referenced | required, referenced} {
			for id := uint32(0); int(id) < len(p.symbols.all) && (!supplied || wanted&required != 0); id++ {
				s := &p.symbols.all[id]
				if s.state > offered || s.flags&(referenced|required) != wanted || p.isSynthetic(s.name) {
					continue
				}
				if s.state == offered && s.has(required) && len(p.pulls.waiting) > 0 || asked[id] {
					continue
				}
				origin, err := p.bindImport(id)
				if err != nil {
					return err
				}
				if origin == Supplied {
					supplied, asked[id] = true, true
				}
			}
		}
	}
	p.preempt()
	return p.finishResolving()
}

func (p *Plan) bindImport(id uint32) (Origin, error) {
	if p.config.Lookup == nil {
		return Missing, nil
	}
	s := &p.symbols.all[id]
	_, optional := linkerSymbol(s.name)
	found, err := p.config.Lookup(Request{Name: s.name, Weak: !s.has(required), Hidden: s.has(hidden), Optional: optional, TLS: s.is(elf.STT_TLS)})
	if err != nil {
		return Missing, err
	}
	if found.Origin == Supplied {
		return Supplied, p.addObject(found.Supply.Name, found.Supply.Data, math.MaxInt)
	}
	p.bind(id, found)
	return found.Origin, nil
}

func (p *Plan) bind(id uint32, found Import) {
	s := &p.symbols.all[id]
	switch found.Origin {
	case Bound:
		s.state, s.value, s.size, s.kind = imported, found.Addr, 0, symbolType(elf.STT_NOTYPE)
		if found.Block != nil {
			s.kind = symbolType(elf.STT_TLS)
			p.tls.importBlock(id, found.Block)
		}
	case Late:
		s.state, s.value, s.size = late, 0, 0
	}
}

// preempt turns references to the module's own symbols into imports, where the host
// says so. The definition stays, for lookups in this module.
func (p *Plan) preempt() {
	if p.config.Preempt == nil {
		return
	}
	for id := range uint32(len(p.symbols.all)) {
		s := &p.symbols.all[id]
		if s.state < common || s.state > absolute || s.has(hidden|local) {
			continue
		}
		unique := s.isUnique()
		if !unique && !p.config.PreemptAll {
			continue
		}
		if found := p.config.Preempt(Request{Name: s.name, Unique: unique, TLS: s.is(elf.STT_TLS)}); found.Origin == Bound {
			p.symbols.add(*s)
			p.bind(id, found)
			if p.onUse == nil {
				p.onUse = map[uint32]func(){}
			}
			p.onUse[id] = found.Used
		}
	}
}

// isUnique recognises the static variables of inline functions and templates. GCC
// binds them STB_GNU_UNIQUE, but clang only makes them weak.
func (s *symbol) isUnique() bool {
	if s.state != defined || !s.has(weak) || !strings.HasPrefix(s.name, "_Z") {
		return false
	}
	section := &s.owner.Sections[s.section]
	return section.Flags&elf.SHF_WRITE != 0 && !strings.HasPrefix(s.owner.SectionName(section), ".data.rel.ro")
}
