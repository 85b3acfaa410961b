package kmod

import (
	"debug/elf"
	"encoding/binary"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/vmlinux"
)

const flagLivepatchRelocs elf.SectionFlag = 0x100000

const (
	unknownType   = "is of a type that the kernel does not apply"
	outsideModule = "points outside the module"
)

// relocating is a pass over a module's relocations.
type relocating struct {
	*target
	*ko.Contents
	verdict  *Verdict
	section  *object.Section // that the table at hand applies to
	data     []byte          // of that section
	codeSize int64           // for arm64
}

func (t *target) checkRelocations(v *Verdict, c *ko.Contents) {
	p := &relocating{target: t, Contents: c, verdict: v}
	var check func(object.Reloc) (fault string, faulty verity)
	switch c.Machine {
	case elf.EM_X86_64:
		check = p.checkAMD64Relocation
	case elf.EM_386:
		check = checkI386Relocation
	case elf.EM_AARCH64:
		check, p.codeSize = p.checkARM64Relocation, codeSize(c)
		t.checkARM64Sections(v, c)
	default:
		v.skip("relocations")
		return
	}
	for i := range c.Sections {
		s := &c.Sections[i]
		p.section = c.SectionAt(s.Info)
		if !s.IsRelocs() || s.Flags&flagLivepatchRelocs != 0 || p.section == nil || p.section.Flags&elf.SHF_ALLOC == 0 {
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
			fault, faulty := outsideModule, yes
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

func (p *relocating) checkAMD64Relocation(r object.Reloc) (fault string, faulty verity) {
	size := uint64(4)
	switch elf.R_X86_64(r.Type) {
	case elf.R_X86_64_PC32, elf.R_X86_64_PLT32, elf.R_X86_64_32S:
	case elf.R_X86_64_64, elf.R_X86_64_PC64:
		size = 8
	case elf.R_X86_64_32:
		own := p.SectionAt(p.Symtab.At(int(r.Symbol)).Section)
		if own != nil && p.SectionName(own) != ".data..percpu" {
			return "cannot hold a kernel address: the code was not compiled with -mcmodel=kernel", yes
		}
	case elf.R_X86_64_NONE:
		return "", no
	default:
		return unknownType, yes
	}
	if size > p.section.Size-r.Offset {
		return outsideModule, yes
	}
	if p.data == nil {
		return "", no
	}
	place := p.data[r.Offset:]
	if binary.LittleEndian.Uint32(place) != 0 || size == 8 && binary.LittleEndian.Uint32(place[4:]) != 0 {
		return "has a target that is not zero", verityOf(p.has(vmlinux.ZeroTargets) != no)
	}
	return "", no
}

func checkI386Relocation(r object.Reloc) (fault string, faulty verity) {
	kind := elf.R_386(r.Type)
	return unknownType, verityOf(kind != elf.R_386_32 && kind != elf.R_386_PC32 && kind != elf.R_386_PLT32)
}
