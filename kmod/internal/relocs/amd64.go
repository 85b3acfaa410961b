package relocs

import (
	"debug/elf"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

var (
	// The kernel and its modules lie in the top 2 GiB, apart from the first and last 16 MiB.
	amd64Address = interval{-1<<31 + 1<<24, -1 << 24}
	// Before Linux 6.15, per-CPU variables have small offsets for addresses.
	perCPUOffset = interval{0, 1 << 24}
)

func (p *relocating) checkAMD64Relocation(r object.Reloc) (fault string, faulty verity.Verity) {
	size, field := uint64(4), anyValue
	switch elf.R_X86_64(r.Type) {
	case elf.R_X86_64_PC32, elf.R_X86_64_PLT32:
	case elf.R_X86_64_64, elf.R_X86_64_PC64:
		size = 8
	case elf.R_X86_64_32S:
		field = signedBits(32)
	case elf.R_X86_64_32:
		field = unsignedBits(32)
	case elf.R_X86_64_NONE:
		return "", no
	case elf.R_X86_64_REX_GOTPCRELX: // how older releases of clang reach the stack protector's value
		isGuard := strings.HasSuffix(p.Symtab.Name(p.Symtab.At(int(r.Symbol))), "_stack_chk_guard")
		return unknownType, verity.Of(isGuard).And(p.Has(vmlinux.StackGuardGOT)).Not()
	default:
		return unknownType, yes
	}
	var symbol object.Symbol
	p.Symtab.Read(int(r.Symbol), &symbol)
	fits := p.amd64Fits(r, &symbol, field)
	if fits == no {
		return "cannot hold its address: the code was not compiled with -mcmodel=kernel", yes
	}
	if size > p.section.Size-r.Offset {
		return outsideModule, unknown
	}
	if fault, faulty = p.writeOnce(r.Offset, size); faulty != no {
		return fault, faulty
	}
	if home := p.SectionAt(symbol.Section); home != nil && !p.IsLoaded(home) && !p.IsPerCPU(home) {
		return "refers to a section that is not loaded", unknown
	}
	return "may overflow, depending on where the kernel puts the module", fits.Not()
}

func (p *relocating) amd64Fits(r object.Reloc, symbol *object.Symbol, field interval) verity.Verity {
	if field == anyValue {
		return yes
	}
	home := p.SectionAt(symbol.Section)
	addend := r.Addend + int64(symbol.Value)
	switch {
	case r.Symbol == 0, home == nil && symbol.Section != object.SectionUndefined:
		if symbol.Section == ko.SectionLivepatch {
			return amd64Address.fits(r.Addend, field)
		}
		return exactly(0).fits(addend, field)
	case p.IsLoaded(home):
		return amd64Address.fits(addend, field)
	case p.IsPerCPU(home) && !p.IsAtLeast("6.15"):
		return perCPUOffset.fits(addend, field)
	case p.IsPerCPU(home):
		return amd64Address.fits(addend, field)
	case home != nil: // it stays in the loader's copy of the file
		return interval{-1 << 56, -1 << 40}.fits(addend, field)
	}
	// An import may be of either kind, and the symbol map tells which.
	fits := amd64Address.fits(r.Addend, field)
	if fits == perCPUOffset.fits(r.Addend, field) {
		return fits
	}
	symbols, err := p.Symbols()
	if err != nil || symbol.Bind() == elf.STB_WEAK {
		return unknown
	}
	switch found := symbols.Lookup(p.Symtab.Name(*symbol)); {
	case len(found) == 0:
		return unknown
	case int64(found[0].Address) >= 0:
		return perCPUOffset.fits(r.Addend, field)
	}
	return fits
}

// writeOnce follows the loader in taking only a target that is still zero.
func (p *relocating) writeOnce(offset, size uint64) (fault string, faulty verity.Verity) {
	if p.data == nil {
		return "", no
	}
	if slices.Max(p.data[offset:][:size]) != 0 {
		return "has a target that is not zero", p.Has(vmlinux.ZeroTargets)
	}
	written := p.written[p.section]
	if written == nil {
		written = make([]bool, len(p.data))
		p.written[p.section] = written
	}
	place, again := written[offset:][:size], 0
	for i := range place {
		if place[i] {
			again++
		}
		place[i] = true
	}
	const twice = "has a target that another has filled"
	if again >= 4 {
		return twice, p.Has(vmlinux.ZeroTargets)
	}
	return twice, verity.Of(again > 0).And(unknown) // those few bytes may have stayed zero
}
