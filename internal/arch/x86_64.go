package arch

// x86-64 reaches code and data with 32-bit displacements. A call can go through
// a stub, but position-independent executables also reach other modules' data
// that way, so such code has to be placed within 2 GiB of the data.
//
// https://gitlab.com/x86-psABIs/x86-64-ABI

import (
	"debug/elf"

	"tenon/internal/cabi"
	"tenon/internal/object"
)

// X86_64 is x86-64.
var X86_64 = &Arch{
	Format:   object.Format{Is64: true},
	Name:     "x86-64",
	Machine:  elf.EM_X86_64,
	ID:       "x86_64",
	Port:     Port{GOARCH: "amd64", Triplet: "x86_64-linux-gnu", Convention: cabi.SystemV},
	PageSize: 4096,
	Relocs: []Reloc{
		elf.R_X86_64_NONE:            marker,
		elf.R_X86_64_64:              data(Symbol, Zero, 8, unchecked),
		elf.R_X86_64_32:              data(Symbol, Zero, 4, unsigned(32)),
		elf.R_X86_64_32S:             data(Symbol, Zero, 4, signed(32)),
		elf.R_X86_64_16:              data(Symbol, Zero, 2, either(16)),
		elf.R_X86_64_8:               data(Symbol, Zero, 1, either(8)),
		elf.R_X86_64_PC64:            data(Symbol, Place, 8, unchecked),
		elf.R_X86_64_PC32:            data(Symbol, Place, 4, signed(32)),
		elf.R_X86_64_PC16:            data(Symbol, Place, 2, signed(16)),
		elf.R_X86_64_PC8:             data(Symbol, Place, 1, signed(8)),
		elf.R_X86_64_PLT32:           data(Branch, Place, 4, signed(32)),
		elf.R_X86_64_PLTOFF64:        data(Branch, GOT, 8, unchecked),
		elf.R_X86_64_GOTOFF64:        data(Symbol, GOT, 8, unchecked),
		elf.R_X86_64_GOT32:           data(GOTSlot, GOT, 4, signed(32)),
		elf.R_X86_64_GOT64:           data(GOTSlot, GOT, 8, unchecked),
		elf.R_X86_64_GOTPLT64:        data(GOTSlot, GOT, 8, unchecked),
		elf.R_X86_64_GOTPCREL:        data(GOTSlot, Place, 4, signed(32)),
		elf.R_X86_64_GOTPCRELX:       data(GOTSlot, Place, 4, signed(32)),
		elf.R_X86_64_REX_GOTPCRELX:   data(GOTSlot, Place, 4, signed(32)),
		elf.R_X86_64_GOTPCREL64:      data(GOTSlot, Place, 8, unchecked),
		elf.R_X86_64_GOTPC32:         data(GOTBase, Place, 4, signed(32)),
		elf.R_X86_64_GOTPC64:         data(GOTBase, Place, 8, unchecked),
		elf.R_X86_64_SIZE32:          data(SymbolSize, Zero, 4, unsigned(32)),
		elf.R_X86_64_SIZE64:          data(SymbolSize, Zero, 8, unchecked),
		elf.R_X86_64_DTPOFF32:        data(TLSOffset, Zero, 4, signed(32)),
		elf.R_X86_64_DTPOFF64:        data(TLSOffset, Zero, 8, unchecked),
		elf.R_X86_64_TPOFF32:         data(TLSStatic, Zero, 4, signed(32)),
		elf.R_X86_64_TPOFF64:         data(TLSStatic, Zero, 8, unchecked),
		elf.R_X86_64_GOTTPOFF:        data(TLSStaticSlot, Place, 4, signed(32)),
		elf.R_X86_64_TLSGD:           data(TLSIndex, Place, 4, signed(32)),
		elf.R_X86_64_TLSLD:           data(TLSModule, Place, 4, signed(32)),
		elf.R_X86_64_GOTPC32_TLSDESC: data(TLSDescriptor, Place, 4, signed(32)),
		elf.R_X86_64_TLSDESC_CALL:    marker,
	},
	RelocName: relocName[elf.R_X86_64],
	Word:      uint32(elf.R_X86_64_64),
	Dynamic: DynamicRelocs{
		Relative: uint32(elf.R_X86_64_RELATIVE), IRelative: uint32(elf.R_X86_64_IRELATIVE),
		GlobalData: uint32(elf.R_X86_64_GLOB_DAT), JumpSlot: uint32(elf.R_X86_64_JMP_SLOT), Copy: uint32(elf.R_X86_64_COPY),
		TLSModule: uint32(elf.R_X86_64_DTPMOD64), TLSOffset: uint32(elf.R_X86_64_DTPOFF64),
		TLSStatic: uint32(elf.R_X86_64_TPOFF64), TLSDescriptor: uint32(elf.R_X86_64_TLSDESC),
	},
	CommonSection: object.SectionReserved + 0xff02, // SHN_X86_64_LCOMMON

	StubSize: 16,
	Stub: func(code []byte, at, slot uint64) {
		copy(code, "\xff\x25....\xcc\xcc") // jmp *slot(%rip); int3
		le.PutUint32(code[2:], uint32(slot-at-6))
	},
	Thunk: func(code []byte, at, slot uint64) {
		copy(code, "\x4c\x8d\x1d....\x41\xff\x23\xcc") // lea slot(%rip), %r11; jmp *(%r11); int3
		le.PutUint32(code[3:], uint32(slot-at-7))
	},
	Nop:      []byte{0x90},
	Prologue: []byte{0x50},       // push %rax, to align the stack
	Epilogue: []byte{0x58, 0xc3}, // pop %rax; ret

	Relax:    relaxX86_64,
	IsBranch: isBranchX86,

	DistanceAfter: distanceAfterX86,
	TestsAddress:  testsAddressX86_64,
}

func relaxX86_64(code []byte, offset uint64, r object.Reloc, rewrite bool) (uint32, bool) {
	kind := elf.R_X86_64(r.Type)
	if kind != elf.R_X86_64_GOTPCRELX && kind != elf.R_X86_64_REX_GOTPCRELX || r.Addend != -4 || offset < 2 {
		return 0, false
	}
	old := code[offset-2 : offset]
	var direct [2]byte
	switch {
	case old[0] == 0x8b:
		direct, kind = [2]byte{0x8d, old[1]}, elf.R_X86_64_PC32 // mov becomes lea
	case kind == elf.R_X86_64_GOTPCRELX && string(old) == "\xff\x15":
		direct, kind = [2]byte{0x67, 0xe8}, elf.R_X86_64_PLT32 // addr32 call
	case kind == elf.R_X86_64_GOTPCRELX && string(old) == "\xff\x25":
		direct, kind = [2]byte{0x90, 0xe9}, elf.R_X86_64_PLT32 // nop; jmp
	default:
		return 0, false
	}
	if rewrite {
		copy(old, direct[:])
	}
	return uint32(kind), true
}
