package testenv

import (
	"debug/elf"
	"fmt"

	"tenon/internal/object"
)

// SyntheticArchive returns an x86-64 archive of any size. Each function synthetic_fM_F
// of member M calls functions of the member before it.
func SyntheticArchive(members, functions, calls int) ([]byte, error) {
	name := func(member, function int) string { return fmt.Sprintf("synthetic_f%d_%d", member, function) }
	var all []object.OutputMember
	for m := range members {
		w := object.Writer{Header: object.Header{Format: object.Format{Is64: true}, Type: elf.ET_REL, Machine: elf.EM_X86_64}}
		member := object.OutputMember{Name: fmt.Sprintf("m%d.o", m)}
		var (
			code   []byte
			names  object.Strings
			relocs []object.Reloc
		)
		symbols := make([]object.Symbol, 1, 1+2*functions)
		for f := range functions {
			start := len(code)
			for c := range calls * min(m, 1) {
				relocs = append(relocs, object.Reloc{
					Offset: uint64(len(code) + 1), Addend: -4,
					Symbol: uint32(1 + functions + (f+c)%functions), Type: uint32(elf.R_X86_64_PLT32),
				})
				code = append(code, 0xe8, 0, 0, 0, 0) // call
			}
			code = append(code, 0xc3) // ret
			member.Symbols = append(member.Symbols, name(m, f))
			symbols = append(symbols, object.Symbol{
				NameOffset: names.Add(name(m, f)), Section: 1, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC),
				Value: uint64(start), Size: uint64(len(code) - start),
			})
		}
		for f := range functions * min(m, 1) {
			symbols = append(symbols, object.Symbol{NameOffset: names.Add(name(m-1, f)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE)})
		}
		text := w.Add(".text", object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC | elf.SHF_EXECINSTR, Align: 16}, code)
		w.AddRelocs(text, w.AddSymbols(symbols, names), relocs, true)
		member.Data = w.Bytes()
		all = append(all, member)
	}
	return object.WriteArchive(all)
}
