package kmod

import (
	"debug/elf"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
)

const (
	unknownType   = "is of a type that the kernel does not apply"
	outsideModule = "points outside the module"
)

// relocating is a pass over a module's relocations.
type relocating struct {
	*target
	*ko.Contents
	verdict  *Verdict
	section  *object.Section            // that the table at hand applies to
	data     []byte                     // of that section
	written  map[*object.Section][]bool // for x86-64: the bytes that have been relocated
	codeSize int64                      // for arm64
}

func (t *target) checkRelocations(v *Verdict, c *ko.Contents) {
	p := &relocating{target: t, Contents: c, verdict: v}
	var check func(object.Reloc) (fault string, faulty verity)
	switch c.Machine {
	case elf.EM_X86_64:
		check, p.written = p.checkAMD64Relocation, map[*object.Section][]bool{}
	case elf.EM_386:
		check = checkI386Relocation
	case elf.EM_AARCH64:
		check, p.codeSize = p.checkARM64Relocation, codeSize(c)
		t.checkARM64Sections(v, c)
	default:
		v.skip("relocations")
		return
	}
	for i := 1; i < len(c.Sections); i++ {
		s := &c.Sections[i]
		p.section = c.SectionAt(s.Info)
		isPatch := s.Flags&ko.FlagLivepatch != 0
		applies := c.IsLoaded(p.section) || c.IsPerCPU(p.section) && t.option("CONFIG_SMP") == no
		if !applies || !s.IsRelocs() && !isPatch || isPatch && !p.resolvePatch(s) {
			continue
		}
		relocs, err := c.Relocs(s)
		if err != nil || relocs.HasAddends == (c.Machine == elf.EM_386) {
			v.refuse(stageRelocations, ENOEXEC, Problem{Kind: KindBadRelocation, Advice: t.rebuild,
				Message: text.Printablef("%s is no table of relocations for this machine", c.SectionName(s))})
			continue
		}
		p.data = c.Bytes(p.section)
		p.checkTable(relocs, check)
	}
}

// checkTable reports the first relocation that is bad, and the first before it that may be.
func (p *relocating) checkTable(relocs object.Relocs, check func(object.Reloc) (string, verity)) {
	var buffer [256]object.Reloc
	symbols, doubted := int64(p.Symtab.Len()), false
	for start := 0; start < relocs.Len(); start += len(buffer) {
		for _, r := range relocs.Read(start, buffer[:]) {
			fault, faulty := outsideModule, unknown // the loader does not look
			if int64(r.Symbol) < symbols && r.Offset <= p.section.Size {
				fault, faulty = check(r)
			}
			if faulty == yes {
				p.verdict.refuse(stageRelocations, ENOEXEC, p.problem(r, fault))
				return
			}
			if faulty == unknown && !doubted {
				p.verdict.doubt(stageRelocations, p.problem(r, fault))
				doubted = true
			}
		}
	}
}

func (p *relocating) problem(r object.Reloc, fault string) Problem {
	return Problem{Kind: KindBadRelocation,
		Message: text.Printablef("the relocation of type %d at %s+%#x %s",
			r.Type, p.SectionName(p.section), r.Offset, fault),
		Advice: "Build all of the module with the kernel's own build system and flags, " +
			"and do not relocate it beforehand."}
}

// An outcome is what may become of a weak import.
type outcome struct {
	symbol string
	null   bool
}

// postpone keeps the fault that a relocation has, or may have, after one outcome.
func (p *relocating) postpone(r object.Reloc, o outcome, fault string, faulty verity) {
	v := p.verdict
	if known, ok := v.postponed[o]; faulty == no || ok && !known.Doubt {
		return
	}
	if v.postponed == nil {
		v.postponed = map[outcome]Problem{}
	}
	o.symbol = strings.Clone(o.symbol)
	problem := p.problem(r, fault)
	problem.Symbol, problem.Doubt = o.symbol, faulty == unknown
	v.postponed[o] = problem
}

// relocateWeak reports the fault that was waiting for an outcome.
func (v *Verdict) relocateWeak(o outcome) {
	if p, ok := v.postponed[o]; p.Doubt {
		v.doubt(stageRelocations, p)
	} else if ok {
		v.refuse(stageRelocations, ENOEXEC, p)
	}
}

func checkI386Relocation(r object.Reloc) (fault string, faulty verity) {
	kind := elf.R_386(r.Type)
	return unknownType, verityOf(kind != elf.R_386_32 && kind != elf.R_386_PC32 && kind != elf.R_386_PLT32)
}

// An interval holds what a value may be, as it depends on where the kernel and the module lie.
type interval struct{ least, most int64 }

func exactly(value int64) interval   { return interval{value, value} }
func within(distance int64) interval { return interval{-distance, distance} }
func signedBits(n int) interval      { return interval{-1 << (n - 1), 1<<(n-1) - 1} }
func unsignedBits(n int) interval    { return interval{0, 1<<n - 1} }

// fits reports whether the interval, once an addend has moved it, lies within a field's.
func (i interval) fits(addend int64, field interval) verity {
	least, most := i.least+addend, i.most+addend
	switch {
	case field == anyValue || least <= most && least >= field.least && most <= field.most:
		return yes
	case least > most && field.least > most && field.most < least: // it wraps around, far from the field
		return no
	case least <= most && (least > field.most || most < field.least):
		return no
	}
	return unknown
}
