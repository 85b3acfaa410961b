package link

// What Config.Library adds to a link.

import (
	"debug/elf"

	"tenon/internal/object"
)

// prepareLibrary makes the first values of thread-locals relocatable, and ends what is
// constant after relocation with a page.
func (p *Plan) prepareLibrary() error {
	if !p.config.Library {
		return nil
	}
	tdata, tbss := &p.groups[tdataGroup], &p.groups[tbssGroup]
	tdata.access, tbss.access = Write, Write
	tdata.align = max(tdata.align, tbss.align)
	p.groups[stubSlotGroup].align = p.config.PageSize
	return nil
}

// RelroEnd returns the offset up to which a library's writable segment is written only
// by relocations.
func (p *Plan) RelroEnd() uint64 { return p.groups[stubSlotGroup].offset &^ (p.config.PageSize - 1) }

// sectionOf is a section of an object. Its input is nil if there is none.
type sectionOf struct {
	*input
	index uint32
}

// reachability finds the sections that the roots lead to.
type reachability struct {
	*Plan
	// needs has the sections that each one refers to, itself or by its unwind records.
	needs   map[sectionOf][]sectionOf
	reached map[sectionOf]bool
	frames  []*frameTable
}

// dropUnreached unloads what nothing leads to, as --gc-sections does.
func (p *Plan) dropUnreached() error {
	if !p.config.Library {
		return nil
	}
	r := reachability{Plan: p, needs: map[sectionOf][]sectionOf{}, reached: map[sectionOf]bool{}}
	for _, o := range p.objects {
		if err := p.eachRelocated(o, r.addReferences); err != nil {
			return err
		}
	}
	r.visit(r.roots())
	for _, t := range r.frames {
		r.reached[t.sectionOf] = true
		t.keep(func(function sectionOf) bool { return r.reached[function] })
	}
	for _, o := range p.objects {
		for i := range o.Sections {
			if !r.reached[sectionOf{o, uint32(i)}] {
				o.Sections[i].Flags &^= elf.SHF_ALLOC
			}
		}
	}
	for id := discardedLocal + 1; id < len(p.symbols.all); id++ {
		if s := &p.symbols.all[id]; s.state == defined && !s.owner.loads(s.section) {
			s.state = discarded
		}
	}
	return nil
}

// target returns the loaded section that a relocation refers to.
func (p *Plan) target(o *input, r object.Reloc) sectionOf {
	if uint64(r.Symbol) >= uint64(o.table.Len()) {
		return sectionOf{} // the scan reports it
	}
	if id := o.ids[r.Symbol]; id != plainLocal {
		return p.symbols.all[id].home()
	}
	if section := o.table.At(int(r.Symbol)).Section; o.loads(section) {
		return sectionOf{o, section}
	}
	return sectionOf{}
}

func (s *symbol) home() sectionOf {
	if s.state != defined {
		return sectionOf{}
	}
	return sectionOf{s.owner, s.section}
}

func (r *reachability) addReferences(at *relocated) error {
	if at.SectionName(at.section) == ".eh_frame" {
		return r.addFrames(at)
	}
	from, last := sectionOf{at.input, at.index}, sectionOf{}
	needs := r.needs[from]
	for i := range at.relocs.Len() {
		if to := r.target(at.input, at.relocs.At(i)); to != last {
			needs = append(needs, to)
			last = to
		}
	}
	r.needs[from] = needs
	return nil
}

// addFrames has each function need what its record and its CIE refer to: a table of
// handlers, and a personality routine.
func (r *reachability) addFrames(at *relocated) error {
	t, err := r.splitFrames(at)
	if err != nil {
		return err
	}
	r.frames = append(r.frames, t)
	for _, record := range t.records {
		if record.function.input == nil {
			continue
		}
		for _, relocs := range [][]object.Reloc{record.relocs, record.common.relocs} {
			for _, reloc := range relocs {
				r.needs[record.function] = append(r.needs[record.function], r.target(at.input, reloc))
			}
		}
	}
	return nil
}

func (r *reachability) roots() (roots []sectionOf) {
	for _, name := range r.config.Roots {
		roots = append(roots, r.symbols.all[r.symbols.intern(name)].home())
	}
	bounded := map[string]bool{}
	for id := range r.symbols.all {
		if section, _, ok := sectionBoundary(r.symbols.all[id].name); ok {
			bounded[section] = true
		}
	}
	const retain = 0x200000 // SHF_GNU_RETAIN
	for _, o := range r.objects {
		for i := range o.Sections {
			s := &o.Sections[i]
			name := o.SectionName(s)
			role, _ := arrayRole(name, s.Type)
			runs := role != ordinary || name == ".init" || name == ".fini"
			if o.loads(uint32(i)) && (runs || s.Flags&retain != 0 || bounded[name]) {
				roots = append(roots, sectionOf{o, uint32(i)})
			}
		}
	}
	return roots
}

func (r *reachability) visit(waiting []sectionOf) {
	for len(waiting) > 0 {
		next := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		if next.input != nil && !r.reached[next] {
			r.reached[next] = true
			waiting = append(waiting, r.needs[next]...)
		}
	}
}
