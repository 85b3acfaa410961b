package relocs

import (
	"debug/elf"
	"math"
	"strings"

	"tenon/internal/object"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

// checkARM64Sections looks for the sections that arm64's loader fills with stubs.
func (p *relocating) checkARM64Sections() {
	lacks := func(rule verity.Verity, kind Kind, name string) {
		if rule != no {
			p.add(Fault{Kind: kind, Refused: rule, Message: "it has no section " + name})
		}
	}
	for _, name := range []string{".plt", ".init.plt"} {
		if p.Section(name) == nil {
			lacks(p.hasPLTs(), StubSection, name)
		}
	}
	const trampoline, initTrampoline = ".text.ftrace_trampoline", ".init.text.ftrace_trampoline"
	if p.Section(trampoline) == nil && p.hasPLTs() != no {
		lacks(p.Has(vmlinux.DynamicFtrace), TrampolineSection, trampoline)
	}
	// The second came with a new member of struct module. So where the kernel does not show whether
	// it wants one, a module from before that fails on module_layout or its vermagic.
	if p.Section(initTrampoline) == nil && p.Has(vmlinux.InitTrampoline) == yes {
		lacks(p.Has(vmlinux.DynamicFtrace), TrampolineSection, initTrampoline)
	}
}

func (p *relocating) hasPLTs() verity.Verity {
	if c, _ := p.Config(); c.Has("CONFIG_ARM64_MODULE_PLTS") {
		return yes
	}
	return p.Has(vmlinux.ModulePLTs)
}

var (
	anyValue      = interval{math.MinInt64, math.MaxInt64}
	kernelAddress = interval{-1 << 48, -1 << 33}
	// Modules are kept where 32 bits reach the kernel and each other. Half of that is left for addends.
	kernelDistance = within(1 << 30)
)

// An arm64Field is what a type of relocation fills in. The loader's ranges are not all the psABI's.
type arm64Field struct {
	size     uint64
	relative bool
	values   interval
}

// arm64FieldOf returns a size of 0 for the types that the loader does not apply.
func arm64FieldOf(kind elf.R_AARCH64) arm64Field {
	const movePC0, movePC0NC, movePC1, movePC1NC, movePC2, movePC2NC, movePC3 = 287, 288, 289, 290, 291, 292, 293
	absolute := func(size uint64, values interval) arm64Field { return arm64Field{size, false, values} }
	relative := func(size uint64, bits int) arm64Field { return arm64Field{size, true, signedBits(bits)} }
	switch kind {
	case elf.R_AARCH64_ABS64, elf.R_AARCH64_PREL64:
		return absolute(8, anyValue)
	case elf.R_AARCH64_ADD_ABS_LO12_NC, elf.R_AARCH64_LDST8_ABS_LO12_NC, elf.R_AARCH64_LDST16_ABS_LO12_NC,
		elf.R_AARCH64_LDST32_ABS_LO12_NC, elf.R_AARCH64_LDST64_ABS_LO12_NC, elf.R_AARCH64_LDST128_ABS_LO12_NC,
		elf.R_AARCH64_MOVW_UABS_G0_NC, elf.R_AARCH64_MOVW_UABS_G1_NC, elf.R_AARCH64_MOVW_UABS_G2_NC,
		elf.R_AARCH64_MOVW_UABS_G3, movePC0NC, movePC1NC, movePC2NC, movePC3, elf.R_AARCH64_ADR_PREL_PG_HI21_NC:
		return absolute(4, anyValue)
	case elf.R_AARCH64_ABS16:
		return absolute(2, unsignedBits(16))
	case elf.R_AARCH64_MOVW_UABS_G0:
		return absolute(4, unsignedBits(16))
	case elf.R_AARCH64_ABS32, elf.R_AARCH64_MOVW_UABS_G1:
		return absolute(4, unsignedBits(32))
	case elf.R_AARCH64_MOVW_UABS_G2:
		return absolute(4, unsignedBits(48))
	case elf.R_AARCH64_MOVW_SABS_G0:
		return absolute(4, signedBits(17))
	case elf.R_AARCH64_MOVW_SABS_G1:
		return absolute(4, signedBits(33))
	case elf.R_AARCH64_MOVW_SABS_G2:
		return absolute(4, signedBits(49))
	case elf.R_AARCH64_PREL16:
		return relative(2, 16)
	case elf.R_AARCH64_TSTBR14:
		return relative(4, 16)
	case movePC0:
		return relative(4, 17)
	case elf.R_AARCH64_LD_PREL_LO19, elf.R_AARCH64_ADR_PREL_LO21, elf.R_AARCH64_CONDBR19:
		return relative(4, 21)
	case elf.R_AARCH64_JUMP26, elf.R_AARCH64_CALL26:
		return relative(4, 28)
	case elf.R_AARCH64_PREL32:
		return relative(4, 32)
	case elf.R_AARCH64_ADR_PREL_PG_HI21, movePC1:
		return relative(4, 33)
	case movePC2:
		return relative(4, 49)
	}
	return arm64Field{}
}

// checkARM64Relocation returns a fault if the relocation has one, or may have. That of a weak
// import waits until it is known whether that is NULL.
func (p *relocating) checkARM64Relocation(r object.Reloc) (fault string, faulty verity.Verity) {
	kind := elf.R_AARCH64(r.Type)
	field := arm64FieldOf(kind)
	switch {
	case kind == elf.R_AARCH64_NONE || kind == elf.R_AARCH64_NULL:
		return "", no
	case kind == elf.R_AARCH64_ADR_GOT_PAGE:
		return unknownType + "; if it is for the address of a weak import, tenon kmod prepare replaces it", yes
	case field.size == 0:
		return unknownType, yes
	case field.size > p.section.Size-r.Offset:
		return outsideModule, unknown
	case field.values == anyValue:
		return "", no
	}
	symbol := p.Symtab.At(int(r.Symbol))
	if symbol.Section != object.SectionUndefined || symbol.Bind() != elf.STB_WEAK {
		return overflow(p.reaches(r, field, symbol))
	}
	name := p.Symtab.Names.At(symbol.NameOffset)
	fault, faulty = overflow(p.reaches(r, field, symbol))
	p.postpone(r, Outcome{name, false}, fault, faulty)
	null := object.Symbol{Section: object.SectionAbsolute}
	p.postpone(r, Outcome{name, true}, "cannot reach NULL", p.reaches(r, field, null).Not())
	return "", no
}

func overflow(fits verity.Verity) (fault string, faulty verity.Verity) {
	if fits == unknown {
		return "may overflow, depending on where the kernel puts the module", unknown
	}
	return "overflows", fits.Not()
}

// reaches reports whether a field can hold what a relocation puts there.
func (p *relocating) reaches(r object.Reloc, field arm64Field, symbol object.Symbol) verity.Verity {
	home := p.SectionAt(symbol.Section)
	isNumber := symbol.Section == object.SectionAbsolute || r.Symbol == 0
	value := int64(symbol.Value)
	isLow := isNumber && (value < kernelAddress.least || value > kernelAddress.most)
	isCall := r.Type == uint32(elf.R_AARCH64_CALL26) || r.Type == uint32(elf.R_AARCH64_JUMP26)
	switch {
	case !field.relative && isNumber:
		return exactly(value).fits(r.Addend, field.values)
	case !field.relative:
		return kernelAddress.fits(r.Addend, field.values)
	case home == p.section:
		fits := exactly(value-int64(r.Offset)).fits(r.Addend, field.values)
		if isCall && fits == no { // no stub is set aside for it, but one may be spare
			return unknown
		}
		return fits
	case isCall && isLow:
		return p.alwaysHasStubs()
	case isCall:
		return yes
	case isLow:
		return interval{-kernelAddress.most, -kernelAddress.least}.fits(value+r.Addend, field.values)
	case home != nil && p.liesWith(home):
		return within(p.codeSize).fits(r.Addend, field.values)
	}
	return kernelDistance.fits(r.Addend, field.values)
}

// alwaysHasStubs is unknown for the older loaders that set none aside for calls unless they have KASLR.
func (p *relocating) alwaysHasStubs() verity.Verity {
	c, _ := p.Config()
	if c != nil && !c.Has("CONFIG_RANDOMIZE_BASE") && !p.IsAtLeast("6.5") {
		return unknown
	}
	return yes
}

// liesWith reports whether a section is in one block of code with the one being relocated.
func (p *relocating) liesWith(other *object.Section) bool {
	isInit := func(s *object.Section) bool { return strings.HasPrefix(p.SectionName(s), ".init") }
	return p.section.Flags&other.Flags&elf.SHF_EXECINSTR != 0 && isInit(p.section) == isInit(other)
}

// codeSize bounds a block of code. A stub takes half as much as its relocation, and a section may be
// aligned to a page to avoid an erratum of the Cortex-A53.
func codeSize(c *ko.Contents) int64 {
	const page, limit = 4096, 1 << 30
	var size uint64
	for i := range c.Sections {
		s := &c.Sections[i]
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			size += min(s.Size, limit) + min(max(s.Align, page), limit)
		} else if of := c.SectionAt(s.Info); s.IsRelocs() && of != nil && of.Flags&elf.SHF_EXECINSTR != 0 {
			size += min(s.Size/2, limit)
		}
	}
	return int64(min(size, limit))
}
