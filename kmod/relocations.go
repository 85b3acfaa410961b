package kmod

import (
	"debug/elf"
	"encoding/binary"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/vmlinux"
)

const flagLivepatchRelocs elf.SectionFlag = 0x100000

func (t *target) checkRelocations(v *Verdict, c *ko.Contents) {
	if c.Machine != elf.EM_X86_64 && c.Machine != elf.EM_386 && c.Machine != elf.EM_AARCH64 {
		v.skip("relocations")
		return
	}
	var buffer [256]object.Reloc
	for i := range c.Sections {
		s := &c.Sections[i]
		section := c.SectionAt(s.Info)
		if !s.IsRelocs() || s.Flags&flagLivepatchRelocs != 0 || section == nil || section.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		relocs, err := c.Relocs(s)
		if err != nil || relocs.HasAddends == (c.Machine == elf.EM_386) {
			v.refuse(stageRelocations, ENOEXEC, Problem{Kind: KindBadRelocation, Advice: t.rebuild,
				Message: text.Printablef("%s is no table of relocations for this machine", c.SectionName(s))})
			continue
		}
		for start := 0; start < relocs.Len(); start += len(buffer) {
			if r, fault := t.firstBadRelocation(c, section, relocs.Read(start, buffer[:])); fault != "" {
				v.refuse(stageRelocations, ENOEXEC, Problem{Kind: KindBadRelocation,
					Message: text.Printablef("the relocation of type %d at %s+%#x %s", r.Type, c.SectionName(section), r.Offset, fault),
					Advice:  "Build all of the module with the kernel's own build system and flags, and do not relocate it beforehand."})
				break
			}
		}
	}
}

func (t *target) firstBadRelocation(c *ko.Contents, section *object.Section,
	relocs []object.Reloc) (object.Reloc, string) {
	const unknownType, outside = "is of a type that the kernel does not apply", "points outside the module"
	data, symbols := c.Bytes(section), int64(c.Symtab.Len())
	for _, r := range relocs {
		if int64(r.Symbol) >= symbols || r.Offset > section.Size {
			return r, outside
		}
		if c.Machine != elf.EM_X86_64 {
			if !appliesRelocation(c.Machine, r.Type) {
				return r, unknownType
			}
			continue
		}
		size := uint64(4)
		switch elf.R_X86_64(r.Type) {
		case elf.R_X86_64_PC32, elf.R_X86_64_PLT32, elf.R_X86_64_32S:
		case elf.R_X86_64_64, elf.R_X86_64_PC64:
			size = 8
		case elf.R_X86_64_32:
			own := c.SectionAt(c.Symtab.At(int(r.Symbol)).Section)
			if own != nil && c.SectionName(own) != ".data..percpu" {
				return r, "cannot hold a kernel address: the code was not compiled with -mcmodel=kernel"
			}
		case elf.R_X86_64_NONE:
			continue
		default:
			return r, unknownType
		}
		if size > section.Size-r.Offset {
			return r, outside
		}
		if data == nil {
			continue
		}
		place := data[r.Offset:]
		if (binary.LittleEndian.Uint32(place) != 0 || size == 8 && binary.LittleEndian.Uint32(place[4:]) != 0) &&
			t.has(vmlinux.ZeroTargets) != no {
			return r, "has a target that is not zero"
		}
	}
	return object.Reloc{}, ""
}

func appliesRelocation(machine elf.Machine, kind uint32) bool {
	if machine == elf.EM_386 {
		r := elf.R_386(kind)
		return r == elf.R_386_32 || r == elf.R_386_PC32 || r == elf.R_386_PLT32
	}
	const lastPCRelativeMove = 293 // R_AARCH64_MOVW_PREL_G3
	r := elf.R_AARCH64(kind)
	return r == elf.R_AARCH64_NONE || r == elf.R_AARCH64_LDST128_ABS_LO12_NC ||
		r >= elf.R_AARCH64_NULL && r <= elf.R_AARCH64_CONDBR19 || r >= elf.R_AARCH64_JUMP26 && r <= lastPCRelativeMove
}
