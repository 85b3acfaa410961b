package arch

// i386 has no PC-relative data references. Position-independent code keeps the
// GOT's address in a register and measures from that. Addends are in the places,
// and 32 bits reach everything.
//
// https://gitlab.com/x86-psABIs/i386-ABI

import (
	"debug/elf"

	"tenon/internal/cabi"
)

// I386 is 32-bit x86.
var I386 = &Arch{
	Name:     "i386",
	Machine:  elf.EM_386,
	ID:       "i386",
	Port:     Port{GOARCH: "386", Triplet: "i386-linux-gnu", Convention: cabi.I386, UsesREL: true},
	PageSize: 4096,
	Relocs: []Reloc{
		elf.R_386_NONE:          marker,
		elf.R_386_32:            data(Symbol, Zero, 4, unchecked),
		elf.R_386_16:            data(Symbol, Zero, 2, either(16)),
		elf.R_386_8:             data(Symbol, Zero, 1, either(8)),
		elf.R_386_PC32:          data(Symbol, Place, 4, unchecked),
		elf.R_386_PC16:          data(Symbol, Place, 2, signed(17)), // 16-bit code wraps round its segment
		elf.R_386_PC8:           data(Symbol, Place, 1, signed(8)),
		elf.R_386_PLT32:         data(Branch, Place, 4, unchecked),
		elf.R_386_GOTOFF:        data(Symbol, GOT, 4, unchecked),
		elf.R_386_GOTPC:         data(GOTBase, Place, 4, unchecked),
		elf.R_386_GOT32:         data(GOTSlot, GOT, 4, unchecked),
		elf.R_386_GOT32X:        data(GOTSlot, GOT, 4, unchecked),
		elf.R_386_SIZE32:        data(SymbolSize, Zero, 4, unchecked),
		elf.R_386_TLS_LDO_32:    data(TLSOffset, Zero, 4, unchecked),
		elf.R_386_TLS_LE:        data(TLSStatic, Zero, 4, unchecked),
		elf.R_386_TLS_IE:        data(TLSStaticSlot, Zero, 4, unchecked),
		elf.R_386_TLS_GOTIE:     data(TLSStaticSlot, GOT, 4, unchecked),
		elf.R_386_TLS_GD:        data(TLSIndex, GOT, 4, unchecked),
		elf.R_386_TLS_LDM:       data(TLSModule, GOT, 4, unchecked),
		elf.R_386_TLS_GOTDESC:   data(TLSDescriptor, GOT, 4, unchecked),
		elf.R_386_TLS_DESC_CALL: marker,
	},
	RelocName: relocName[elf.R_386],
	Word:      uint32(elf.R_386_32),
	Dynamic: DynamicRelocs{
		Relative: uint32(elf.R_386_RELATIVE), IRelative: uint32(elf.R_386_IRELATIVE),
		GlobalData: uint32(elf.R_386_GLOB_DAT), JumpSlot: uint32(elf.R_386_JMP_SLOT), Copy: uint32(elf.R_386_COPY),
		TLSModule: uint32(elf.R_386_TLS_DTPMOD32), TLSOffset: uint32(elf.R_386_TLS_DTPOFF32),
		TLSStatic: uint32(elf.R_386_TLS_TPOFF), TLSDescriptor: uint32(elf.R_386_TLS_DESC),
	},

	StubSize: 16,
	Stub:     stubI386,
	Thunk: func(code []byte, _, slot uint64) {
		copy(code, "\xb9....\xff\x21\xcc") // mov $slot, %ecx; jmp *(%ecx); int3
		le.PutUint32(code[1:], uint32(slot))
	},
	Detour: func(code []byte, at, slot, trap uint64) uint64 {
		stubI386(code, at, slot)
		copy(code[6:], "\xb9....\xe9....") // mov $slot, %ecx; jmp trap
		le.PutUint32(code[7:], uint32(slot))
		le.PutUint32(code[12:], uint32(trap-at-16))
		return at + 6
	},
	Nop:      []byte{0x90},
	Prologue: []byte{0x53, 0x50, 0x50},       // push %ebx; push %eax; push %eax, to align the stack
	Epilogue: []byte{0x58, 0x58, 0x5b, 0xc3}, // pop %eax; pop %eax; pop %ebx; ret

	IsBranch: isBranchX86,
	Refine:   refineI386,
}

func stubI386(code []byte, _, slot uint64) {
	copy(code, "\xff\x25....\xcc\xcc") // jmp *slot; int3
	le.PutUint32(code[2:], uint32(slot))
}

var absoluteSlot = data(GOTSlot, Zero, 4, unchecked)

// refineI386 finds the references to GOT entries that have no base register, as
// in "call *f@GOT", which -fno-pic -fno-plt emits.
func refineI386(code []byte, offset uint64, how *Reloc) *Reloc {
	if how.Operand == GOTSlot && offset >= 1 && code[offset-1]&0xc7 == 0x05 {
		return &absoluteSlot
	}
	return how
}
