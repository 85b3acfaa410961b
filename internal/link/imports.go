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

// boundary is the start or end of a group.
type boundary struct {
	group uint32
	end   bool
}

// linkerSymbol returns the place of a name that linkers define by convention.
func linkerSymbol(name string) (boundary, bool) {
	switch name {
	case "__dso_handle":
		return boundary{group: handleGroup}, true
	case "_GLOBAL_OFFSET_TABLE_":
		return boundary{group: gotGroup}, true
	case "_TLS_MODULE_BASE_":
		return boundary{group: tdataGroup}, true
	case "__executable_start":
		return boundary{group: textGroup}, true
	case "etext", "_etext", "__etext":
		return boundary{stubGroup, true}, true
	case "edata", "_edata", "__bss_start":
		return boundary{group: bssGroup}, true
	case "end", "_end":
		return boundary{bssGroup, true}, true
	}
	return boundary{}, false
}

// sectionBoundary takes __start_NAME or __stop_NAME apart.
func sectionBoundary(symbol string) (section string, end, ok bool) {
	if section, ok = strings.CutPrefix(symbol, "__start_"); ok {
		return section, false, true
	}
	section, ok = strings.CutPrefix(symbol, "__stop_")
	return section, true, ok
}

// isSynthetic reports whether the linker defines a name whatever the host has.
// The rest of linkerSymbol's names are ones that a host may use for itself.
func (p *Plan) isSynthetic(name string) bool {
	if section, _, ok := sectionBoundary(name); ok {
		return p.hasSection(section)
	}
	at, ok := linkerSymbol(name)
	return ok && (at.group == handleGroup || at.group == gotGroup || at.group == tdataGroup)
}

func (p *Plan) hasSection(name string) bool {
	if p.sectionNames == nil {
		p.sectionNames = map[string]bool{}
	}
	for ; p.namesSeen < len(p.objects); p.namesSeen++ {
		o := p.objects[p.namesSeen]
		for i := range o.Sections {
			if name := o.SectionName(&o.Sections[i]); o.loads(uint32(i)) && isIdentifier(name) {
				p.sectionNames[name] = true
			}
		}
	}
	return p.sectionNames[name]
}

// defineSynthetic gives an undefined symbol its conventional meaning, if it has one.
func (p *Plan) defineSynthetic(s *symbol) {
	at, ok := linkerSymbol(s.name)
	if section, end, isBoundary := sectionBoundary(s.name); isBoundary {
		at.end = end
		at.group, ok = p.named[section]
	}
	if !ok {
		return
	}
	s.state, s.section, s.value, s.size = synthetic, at.group, 0, 0
	if at.end {
		s.value = atGroupEnd
	}
	if at.group == handleGroup {
		p.groups[handleGroup].size = uint64(p.Arch.WordSize())
	}
}

// atGroupEnd is the value of a synthetic symbol whose group may still grow.
const atGroupEnd = math.MaxUint64
