package link

import (
	"debug/elf"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

// Limits on what a module may ask for.
const (
	MaxImageSize = 1 << 36
	MaxAlign     = 1 << 28
)

// group is a run of sections that stay together: an output section.
type group struct {
	offset, size, align uint64
	access              Access
	role                role
	priority            int32
	// function is _init or _fini, if start files have made one of the group's fragments.
	function uint32
}

// isWrapped reports whether the group is a fragment that the linker makes into a function.
func (g *group) isWrapped() bool {
	return (g.role == initCode || g.role == finiCode) && g.function == 0
}

// role is what the loader does with a group.
type role uint8

const (
	ordinary role = iota
	zeroFilled
	preinitArray
	initCode // .init: one fragment, or all if start files surround them
	initArray
	ctors // an init array that runs backwards
	finiCode
	finiArray
	dtors
)

// The groups that every module has, in the order of their addresses. Others
// follow those with the same access.
const (
	notLoaded = iota
	textGroup
	stubGroup
	rodataGroup
	framesGroup
	indexGroup
	lateNamesGroup
	gotGroup
	relroGroup
	tdataGroup
	tbssGroup // takes no room in the image
	stubSlotGroup
	handleGroup
	dataGroup
	bssGroup
	largeBSSGroup
	guardGroup
	fixedGroups
)

func (p *Plan) makeFixedGroups() {
	// Addresses are constant once they are relocated, unless the image moves.
	relocated := Read
	if p.config.Movable {
		relocated = Write
	}
	word := uint64(p.Arch.WordSize())
	p.groups = append(take[group](&p.scratch, fixedGroups+4)[:0], []group{
		textGroup:      {access: Execute},
		stubGroup:      {access: Execute, align: 16},
		rodataGroup:    {access: Read},
		framesGroup:    {access: Read, align: word},
		indexGroup:     {access: Read},
		lateNamesGroup: {access: Read},
		gotGroup:       {access: relocated, align: word},
		relroGroup:     {access: relocated},
		tdataGroup:     {access: Read},
		tbssGroup:      {access: Read},
		stubSlotGroup:  {access: relocated, align: word},
		handleGroup:    {access: relocated, align: word},
		dataGroup:      {access: Write},
		bssGroup:       {access: Write, role: zeroFilled},
		largeBSSGroup:  {access: Write, role: zeroFilled},
		guardGroup:     {access: NoAccess, role: zeroFilled},
	}...)
}

// groupSections gives each loaded section and common symbol its place in a group.
func (p *Plan) groupSections() error {
	p.makeFixedGroups()
	for _, o := range p.objects {
		for i := 1; i < len(o.Sections); i++ {
			if err := p.groupSection(o, i); err != nil {
				return err
			}
		}
	}
	if frames := &p.groups[framesGroup]; frames.size > 0 {
		frames.size += 4 // the unwinder stops at a zero length
	}
	p.extendIndex()
	for id := range p.symbols.all {
		s := &p.symbols.all[id]
		switch {
		case s.state <= offered && s.has(referenced):
			s.state, s.value, s.size = undefined, 0, 0
			p.defineSynthetic(s)
		case s.state == common:
			s.section = bssGroup
			if s.is(elf.STT_TLS) {
				s.section = tbssGroup
			}
			offset, ok := p.groups[s.section].add(s.size, s.value)
			if !ok {
				return s.owner.tooLarge("common symbol "+Display(s.name), s.size, s.value)
			}
			s.value = offset
		}
		if s.inImage() && !s.has(local) {
			p.tableSize.entries++
		}
		if !s.inImage() || s.is(object.TypeIFunc) || s.is(elf.STT_TLS) {
			s.flags |= special
		}
	}
	return nil
}

func (p *Plan) groupSection(o *input, index int) error {
	s := &o.Sections[index]
	// No unwinder knows of an image that moves.
	isIndex := s.Type >= elf.SHT_LOPROC && s.Type == p.Arch.UnwindIndex
	if s.Type >= elf.SHT_LOPROC && slices.Contains(p.Arch.Notes[:], s.Type) || isIndex && p.config.Movable {
		s.Flags &^= elf.SHF_ALLOC
	}
	if s.Flags&elf.SHF_ALLOC == 0 {
		return nil
	}
	name := o.SectionName(s)
	id := uint32(indexGroup)
	if !isIndex {
		id = p.chooseGroup(name, s)
	}
	g := &p.groups[id]
	if s.Flags&elf.SHF_EXECINSTR != 0 && (s.Flags&elf.SHF_WRITE != 0 || g.access == Write) ||
		s.Flags&elf.SHF_WRITE != 0 && g.access == Execute {
		return o.Errorf("section %s is both writable and executable, and tenon never maps such memory", text.Printable(name))
	}
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		return o.Errorf("section %s is compressed, which only sections that are not loaded may be", text.Printable(name))
	}
	align := s.Align
	switch {
	case id == framesGroup || id == indexGroup:
		align = 4 // padding would read as an entry
	case g.isWrapped() && p.Arch.Prologue == nil:
		return o.Errorf("section %s is a part of a function; link it between crti.o and crtn.o", name)
	case g.isWrapped():
		g.size = uint64(len(p.Arch.Prologue))
	}
	offset, ok := g.add(s.Size, align)
	if !ok {
		return o.tooLarge("section "+text.Printable(name), s.Size, s.Align)
	}
	if g.isWrapped() {
		g.size += uint64(len(p.Arch.Epilogue))
	}
	o.groupOf[index], s.Addr = id, offset
	return nil
}

// add makes room in the group and returns its offset.
func (g *group) add(size, align uint64) (offset uint64, ok bool) {
	if align&(align-1) != 0 || align > MaxAlign || size > MaxImageSize || g.size > MaxImageSize {
		return 0, false
	}
	offset = object.AlignUp(g.size, align)
	g.size, g.align = offset+size, max(g.align, align)
	return offset, true
}

func (o *input) tooLarge(what string, size, align uint64) error {
	return o.Errorf("%s has size %d and alignment %d; a module holds at most %d GiB, aligned to a power of two up to %d MiB",
		what, size, align, MaxImageSize>>30, MaxAlign>>20)
}

func (p *Plan) chooseGroup(name string, s *object.Section) uint32 {
	const large = 0x10000000 // SHF_X86_64_LARGE
	zeros := s.Type == elf.SHT_NOBITS
	switch {
	case s.Flags&elf.SHF_TLS != 0 && zeros:
		return tbssGroup
	case s.Flags&elf.SHF_TLS != 0:
		return tdataGroup
	case text.IsIdentifier(name, ""): // which earns it __start_ and __stop_ symbols
		return p.namedGroup(name, group{access: Read}, s)
	case s.Flags&elf.SHF_EXECINSTR != 0 && name == ".init":
		return p.fragmentGroup(name, "_init", initCode)
	case s.Flags&elf.SHF_EXECINSTR != 0 && name == ".fini":
		return p.fragmentGroup(name, "_fini", finiCode)
	case s.Flags&elf.SHF_EXECINSTR != 0:
		return textGroup
	case zeros && s.Flags&large != 0:
		return largeBSSGroup
	case zeros:
		return bssGroup
	case name == ".eh_frame":
		return framesGroup
	case strings.HasPrefix(name, ".data.rel.ro"):
		return relroGroup
	}
	if role, priority := arrayRole(name, s.Type); role != ordinary {
		return p.namedGroup(name, group{access: p.groups[relroGroup].access, role: role, priority: priority}, nil)
	}
	if s.Flags&elf.SHF_WRITE != 0 {
		return dataGroup
	}
	return rodataGroup
}

// namedGroup returns the group for sections of one name, with the rights that
// any of them asks for.
func (p *Plan) namedGroup(name string, fresh group, member *object.Section) uint32 {
	id, ok := p.named[name]
	if !ok {
		if p.named == nil {
			p.named = map[string]uint32{}
		}
		id = p.newGroup(fresh)
		p.named[name] = id
	}
	switch g := &p.groups[id]; {
	case member == nil || g.access != Read:
	case member.Flags&elf.SHF_EXECINSTR != 0:
		g.access = Execute
	case member.Flags&elf.SHF_WRITE != 0:
		g.access = Write
	}
	return id
}

func (p *Plan) newGroup(g group) uint32 {
	p.groups = append(p.groups, g)
	return uint32(len(p.groups) - 1)
}
