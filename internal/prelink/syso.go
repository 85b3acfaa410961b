package prelink

import (
	"debug/elf"

	"tenon/internal/arch"
	"tenon/internal/native/image"
	"tenon/internal/object"
)

// Syso returns an object that has Go's linker put an image on pages of its own, which go:embed
// would not. It defines a C function that returns the image's address: an external linker lets
// Go's assembly call into such an object, but not name its data.
func Syso(a *arch.Arch, data []byte, function string) []byte {
	const imageSymbol = 1
	code := []byte{0x48, 0x8d, 0x05, 0, 0, 0, 0, 0xc3} // lea image(%rip), %rax; ret
	relocs := []object.Reloc{{Offset: 3, Addend: -4, Symbol: imageSymbol, Type: uint32(elf.R_X86_64_PC32)}}
	if a.Machine == elf.EM_AARCH64 {
		code = []byte{0, 0, 0, 0x90, 0, 0, 0, 0x91, 0xc0, 0x03, 0x5f, 0xd6} // adrp x0; add x0; ret
		relocs = []object.Reloc{
			{Symbol: imageSymbol, Type: uint32(elf.R_AARCH64_ADR_PREL_PG_HI21)},
			{Offset: 4, Symbol: imageSymbol, Type: uint32(elf.R_AARCH64_ADD_ABS_LO12_NC)},
		}
	}
	w := object.Writer{Header: object.Header{Format: a.Format, Type: elf.ET_REL, Machine: a.Machine}}
	add := func(name string, flags elf.SectionFlag, align uint64, data []byte) uint32 {
		return w.Add(name, object.Section{Type: elf.SHT_PROGBITS, Flags: flags, Align: align}, data)
	}
	text := add(".text", elf.SHF_ALLOC|elf.SHF_EXECINSTR, 16, code)
	constants := add(image.Section, elf.SHF_ALLOC, a.PageSize, data)
	add(".note.GNU-stack", 0, 1, nil)
	var names object.Strings
	// Weak, since two packages of one program may have the same image.
	entry := object.Symbol{NameOffset: names.Add(function), Info: elf.ST_INFO(elf.STB_WEAK, elf.STT_FUNC)}
	entry.Section, entry.Size = text, uint64(len(code))
	symbols := w.AddSymbols([]object.Symbol{
		imageSymbol: {Info: elf.ST_INFO(elf.STB_LOCAL, elf.STT_SECTION), Section: constants},
		entry,
	}, names)
	w.AddRelocs(text, symbols, relocs, true)
	return w.Bytes()
}
