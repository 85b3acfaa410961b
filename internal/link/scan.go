package link

import (
	"debug/elf"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// scan finds what the relocations need: GOT entries, stubs, thread-local storage
// and a place within reach of their targets.
func (p *Plan) scan() error {
	total := uint64(0)
	for _, g := range p.groups {
		total += g.size + g.align
	}
	p.huge = total > 1<<30

	const usualImports = 64
	p.stubs = take[uint32](&p.scratch, usualImports)[:0]
	var batch [batchSize]object.Reloc
	for _, o := range p.objects {
		p.scanLocals(o)
		err := p.eachRelocated(o, func(at *relocated) error { return p.scanSection(at, batch[:]) })
		if err != nil {
			return err
		}
	}
	if err := p.undefined.report(p); err != nil {
		return err
	}
	for id := range p.symbols.all {
		if s := &p.symbols.all[id]; s.state == defined && s.is(object.TypeIFunc) {
			s.flags |= viaStub
			p.needStub(uint32(id))
		}
	}
	return p.chooseWindow()
}

// scanLocals sends the few local symbols that need it down the slow path.
func (p *Plan) scanLocals(o *input) {
	var entry object.Symbol
	p.tableSize.names += len(o.table.Names)
	for i := 1; i < o.table.Len(); i++ {
		if o.ids[i] != plainLocal {
			continue
		}
		o.table.Read(i, &entry)
		switch {
		case entry.Section == object.SectionAbsolute:
			if entry.Type() != elf.STT_FILE {
				p.promote(o, uint32(i))
			}
		case !o.loads(entry.Section):
			o.ids[i] = discardedLocal
		case entry.Type() == object.TypeIFunc || o.Sections[entry.Section].Flags&elf.SHF_TLS != 0:
			p.promote(o, uint32(i))
		case isListed(&entry):
			p.tableSize.entries++
		}
	}
}

// promote gives a local symbol an id of its own.
func (p *Plan) promote(o *input, index uint32) uint32 {
	s := symbol{state: absolute, flags: local | special, owner: o}
	if index != 0 {
		entry := o.table.At(int(index))
		s.name, s.kind = o.table.Name(entry), symbolType(entry.Type())
		s.section, s.value, s.size = entry.Section, entry.Value, entry.Size
	}
	if o.loads(s.section) {
		s.state = defined
		if o.Sections[s.section].Flags&elf.SHF_TLS != 0 {
			s.kind = symbolType(elf.STT_TLS)
		} else if !s.is(object.TypeIFunc) {
			s.flags &^= special
		}
	}
	o.ids[index] = p.symbols.add(s)
	return o.ids[index]
}

func (p *Plan) scanSection(at *relocated, batch []object.Reloc) error {
	ids, rows := at.ids, p.Arch.Relocs
	for start := 0; start < at.relocs.Len(); start += batchSize {
		batch := at.relocs.Read(start, batch)
		for i := range batch {
			r := batch[i]
			if uint(r.Type) < uint(len(rows)) && uint(r.Symbol) < uint(len(ids)) {
				how := &rows[r.Type]
				target := &p.symbols.all[ids[r.Symbol]]
				anywhere := how.Base != arch.Zero || !how.Checked()
				if how.Direct() && anywhere && r.Symbol != 0 && !target.has(special) {
					continue
				}
				if how.Operand == arch.Branch && target.stub != 0 && how.Field == nil && r.Addend == -int64(how.Size) {
					continue // one more call to an import
				}
				staysThumb := how.ToThumb && target.value&1 != 0 && !target.has(special)
				if staysThumb || how.Operand == arch.Nothing || how.Operand == arch.LowHalf {
					continue
				}
			}
			if err := p.scanReloc(at, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) scanReloc(at *relocated, r object.Reloc) error {
	s, err := p.settle(at, r)
	if err != nil || s.operand == arch.Nothing || s.operand == arch.GOTBase || s.operand == arch.LowHalf {
		return err
	}
	if s.id == plainLocal && (s.operand > arch.Branch && s.how.Base != arch.Term || r.Symbol == 0) {
		s.id = p.promote(at.input, r.Symbol)
	}
	if used := p.onUse[s.id]; used != nil {
		used()
	}
	target := &p.symbols.all[s.id]
	switch {
	case target.state == discarded:
		if !at.mayReferToDiscarded() {
			return p.errorAt(&s, "refers to a section that is not loaded")
		}
		return nil
	case target.state == undefined && (target.has(required) || s.operand.IsTLS() && !target.is(elf.STT_TLS)):
		p.undefined.add(&s)
		return nil
	case s.operand == arch.SymbolSize && (target.state == imported || target.state == late):
		return p.errorAt(&s, "needs its size, which is not known for an import; load both files as one module")
	case s.how.Base == arch.Term && target.state == late:
		return p.errorAt(&s, "needs the distance to it, so it cannot be supplied later")
	case s.operand.IsTLS():
		return p.scanTLS(&s, target)
	case target.is(elf.STT_TLS) && s.operand != arch.SymbolSize:
		return p.errorAt(&s, "takes it for an ordinary variable, but it is thread-local")
	}
	switch s.operand {
	case arch.GOTSlot:
		if target.slot == 0 {
			p.slots = append(p.slots, s.id)
			target.slot = uint32(len(p.slots))
		}
	case arch.Branch:
		return p.scanBranch(&s, target)
	case arch.Symbol:
		if err := p.pin(&s, target); err != nil {
			return err
		}
		p.noteReach(&s, target)
	}
	return nil
}

// mayReferToDiscarded reports whether the section describes code, and so has
// entries for functions that were dropped with their group.
func (at *relocated) mayReferToDiscarded() bool {
	switch at.SectionName(at.section) {
	case ".eh_frame", ".gcc_except_table", "__patchable_function_entries", ".sframe":
		return true
	}
	return false
}

func (p *Plan) needStub(id uint32) {
	if s := &p.symbols.all[id]; s.stub == 0 {
		p.stubs = append(p.stubs, id)
		s.stub = uint32(len(p.stubs))
	}
}
