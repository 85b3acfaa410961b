// Package relocs follows a kernel's loader through a module's relocations, machine by machine.
package relocs

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/verity"
)

const yes, no, unknown = verity.Yes, verity.No, verity.Unknown

const (
	unknownType   = "is of a type that the kernel does not apply"
	outsideModule = "points outside the module"
)

// A Fault is a reason for the loader to refuse a module.
type Fault struct {
	Kind
	Symbol, Message string
	// Refused is Unknown if it hangs on the kernel's rules or on where that puts the module.
	Refused verity.Verity
	// MayCrash is set if the loader may get no further, without refusing.
	MayCrash bool
	// If is set for a fault that only one outcome of a weak import brings about.
	If Outcome
}

// Kind says what is at fault.
type Kind int

// The kinds of fault.
const (
	Relocation Kind = iota
	PatchSymbol
	// These two are arm64's sections for stubs. The loader misses the first before it looks at symbols.
	StubSection
	TrampolineSection
)

// An Outcome is what may become of a weak import.
type Outcome struct {
	Symbol string
	Null   bool
}

// relocating is a pass over a module's relocations.
type relocating struct {
	*kernel.Kernel
	*ko.Contents
	faults   []Fault
	section  *object.Section            // that the table at hand applies to
	data     []byte                     // of that section
	written  map[*object.Section][]bool // for x86-64: the bytes that have been relocated
	codeSize int64                      // for arm64
}

// Check returns the faults that a kernel would find. It knows the loaders of some machines only.
func Check(k *kernel.Kernel, c *ko.Contents) (faults []Fault, known bool) {
	p := &relocating{Kernel: k, Contents: c}
	var check func(object.Reloc) (fault string, faulty verity.Verity)
	switch c.Machine {
	case elf.EM_X86_64:
		check, p.written = p.checkAMD64Relocation, map[*object.Section][]bool{}
	case elf.EM_386:
		check = checkI386Relocation
	case elf.EM_AARCH64:
		check, p.codeSize = p.checkARM64Relocation, codeSize(c)
		p.checkARM64Sections()
	default:
		return nil, false
	}
	for i := 1; i < len(c.Sections); i++ {
		s := &c.Sections[i]
		p.section = c.SectionAt(s.Info)
		isPatch := s.Flags&ko.FlagLivepatch != 0
		applies := c.IsLoaded(p.section) || c.IsPerCPU(p.section) && k.Option("CONFIG_SMP") == no
		if !applies || !s.IsRelocs() && !isPatch || isPatch && !p.resolvePatch(s) {
			continue
		}
		relocs, err := c.Relocs(s)
		if err != nil || relocs.HasAddends == (c.Machine == elf.EM_386) {
			p.add(Fault{Refused: yes,
				Message: text.Printablef("%s is no table of relocations for this machine", c.SectionName(s))})
			continue
		}
		p.data = c.Bytes(p.section)
		p.checkTable(relocs, check)
		if slices.ContainsFunc(p.faults, func(f Fault) bool { return f.MayCrash }) {
			break
		}
	}
	return p.faults, true
}

func (p *relocating) add(f Fault) { p.faults = append(p.faults, f) }

// checkTable reports the first relocation that is bad, and the first before it that may be.
func (p *relocating) checkTable(relocs object.Relocs, check func(object.Reloc) (string, verity.Verity)) {
	var buffer [256]object.Reloc
	symbols, doubted := int64(p.Symtab.Len()), false
	for start := 0; start < relocs.Len(); start += len(buffer) {
		for _, r := range relocs.Read(start, buffer[:]) {
			fault, faulty := outsideModule, unknown // the loader does not look
			if int64(r.Symbol) < symbols && r.Offset <= p.section.Size {
				fault, faulty = check(r)
			}
			if faulty == yes || fault == outsideModule {
				p.add(p.faultAt(r, fault, faulty))
				return
			}
			if faulty == unknown && !doubted {
				p.add(p.faultAt(r, fault, unknown))
				doubted = true
			}
		}
	}
}

func (p *relocating) faultAt(r object.Reloc, fault string, faulty verity.Verity) Fault {
	place := text.Printablef("%s+%#x", p.SectionName(p.section), r.Offset)
	message := fmt.Sprintf("the relocation of type %d at %s %s", r.Type, place, fault)
	return Fault{Refused: faulty, MayCrash: fault == outsideModule, Message: message}
}

// postpone keeps the surest fault that a relocation has, or may have, after one outcome.
func (p *relocating) postpone(r object.Reloc, o Outcome, fault string, faulty verity.Verity) {
	isSaid := func(f Fault) bool { return f.If == o && (f.Refused == yes || faulty == unknown) }
	if faulty == no || slices.ContainsFunc(p.faults, isSaid) {
		return
	}
	f := p.faultAt(r, fault, faulty)
	f.Symbol = strings.Clone(o.Symbol)
	f.If = Outcome{f.Symbol, o.Null}
	p.add(f)
}

func checkI386Relocation(r object.Reloc) (fault string, faulty verity.Verity) {
	kind := elf.R_386(r.Type)
	return unknownType, verity.Of(kind != elf.R_386_32 && kind != elf.R_386_PC32 && kind != elf.R_386_PLT32)
}

// An interval holds what a value may be, as it depends on where the kernel and the module lie.
type interval struct{ least, most int64 }

func exactly(value int64) interval   { return interval{value, value} }
func within(distance int64) interval { return interval{-distance, distance} }
func signedBits(n int) interval      { return interval{-1 << (n - 1), 1<<(n-1) - 1} }
func unsignedBits(n int) interval    { return interval{0, 1<<n - 1} }

// fits reports whether the interval, once an addend has moved it, lies within a field's.
func (i interval) fits(addend int64, field interval) verity.Verity {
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
