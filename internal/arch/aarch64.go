package arch

// AArch64 builds an address in two steps: adrp finds its 4 KiB page, within 4 GiB,
// and the next instruction adds the low 12 bits. A call reaches 128 MiB, and goes
// further through a veneer, which may overwrite x16 and x17.
//
// https://github.com/ARM-software/abi-aa/blob/main/aaelf64/aaelf64.rst

import (
	"debug/elf"

	"tenon/internal/cabi"
	"tenon/internal/object"
)

// AArch64 is 64-bit Arm, little-endian.
var AArch64 = &Arch{
	Format:   object.Format{Is64: true},
	Name:     "aarch64",
	Machine:  elf.EM_AARCH64,
	ID:       "aarch64",
	Port:     Port{GOARCH: "arm64", Triplet: "aarch64-linux-gnu", Convention: cabi.AAPCS64},
	PageSize: 65536,
	Relocs: []Reloc{
		elf.R_AARCH64_NONE:   marker,
		elf.R_AARCH64_NULL:   marker,
		elf.R_AARCH64_ABS64:  data(Symbol, Zero, 8, unchecked),
		elf.R_AARCH64_ABS32:  data(Symbol, Zero, 4, either(32)),
		elf.R_AARCH64_ABS16:  data(Symbol, Zero, 2, either(16)),
		elf.R_AARCH64_PREL64: data(Symbol, Place, 8, unchecked),
		elf.R_AARCH64_PREL32: data(Symbol, Place, 4, signed(32)),
		elf.R_AARCH64_PREL16: data(Symbol, Place, 2, signed(16)),
		aarch64PLT32:         data(Branch, Place, 4, signed(32)),

		elf.R_AARCH64_MOVW_UABS_G0:    code(Symbol, Zero, &move0, 0, unsigned(16)),
		elf.R_AARCH64_MOVW_UABS_G0_NC: code(Symbol, Zero, &move0, 0, unchecked),
		elf.R_AARCH64_MOVW_UABS_G1:    code(Symbol, Zero, &move16, 0, unsigned(32)),
		elf.R_AARCH64_MOVW_UABS_G1_NC: code(Symbol, Zero, &move16, 0, unchecked),
		elf.R_AARCH64_MOVW_UABS_G2:    code(Symbol, Zero, &move32, 0, unsigned(48)),
		elf.R_AARCH64_MOVW_UABS_G2_NC: code(Symbol, Zero, &move32, 0, unchecked),
		elf.R_AARCH64_MOVW_UABS_G3:    code(Symbol, Zero, &move48, 0, unchecked),
		elf.R_AARCH64_MOVW_SABS_G0:    code(Symbol, Zero, &signedMove0, 0, signed(17)),
		elf.R_AARCH64_MOVW_SABS_G1:    code(Symbol, Zero, &signedMove16, 0, signed(33)),
		elf.R_AARCH64_MOVW_SABS_G2:    code(Symbol, Zero, &signedMove32, 0, signed(49)),

		elf.R_AARCH64_LD_PREL_LO19:        code(Symbol, Place, &offset19, 2, signed(21)),
		elf.R_AARCH64_ADR_PREL_LO21:       code(Symbol, Place, &adr, 0, signed(21)),
		elf.R_AARCH64_ADR_PREL_PG_HI21:    code(Symbol, Page, &adrp, 0, signed(33)),
		elf.R_AARCH64_ADR_PREL_PG_HI21_NC: code(Symbol, Page, &adrp, 0, unchecked),
		elf.R_AARCH64_ADD_ABS_LO12_NC:     code(Symbol, PageBits, &scaled1, 0, unchecked),
		elf.R_AARCH64_LDST8_ABS_LO12_NC:   code(Symbol, PageBits, &scaled1, 0, unchecked),
		elf.R_AARCH64_LDST16_ABS_LO12_NC:  code(Symbol, PageBits, &scaled2, 1, unchecked),
		elf.R_AARCH64_LDST32_ABS_LO12_NC:  code(Symbol, PageBits, &scaled4, 2, unchecked),
		elf.R_AARCH64_LDST64_ABS_LO12_NC:  code(Symbol, PageBits, &scaled8, 3, unchecked),
		elf.R_AARCH64_LDST128_ABS_LO12_NC: code(Symbol, PageBits, &scaled16, 4, unchecked),

		elf.R_AARCH64_TSTBR14:  code(Branch, Place, &offset14, 2, signed(16)),
		elf.R_AARCH64_CONDBR19: code(Branch, Place, &offset19, 2, signed(21)),
		elf.R_AARCH64_JUMP26:   code(Branch, Place, &offset26, 2, signed(28)),
		elf.R_AARCH64_CALL26:   code(Branch, Place, &offset26, 2, signed(28)),

		elf.R_AARCH64_GOT_LD_PREL19:     code(GOTSlot, Place, &offset19, 2, signed(21)),
		elf.R_AARCH64_ADR_GOT_PAGE:      code(GOTSlot, Page, &adrp, 0, signed(33)),
		elf.R_AARCH64_LD64_GOT_LO12_NC:  code(GOTSlot, PageBits, &scaled8, 3, unchecked),
		elf.R_AARCH64_LD64_GOTOFF_LO15:  code(GOTSlot, GOT, &scaled8, 3, unsigned(15)),
		elf.R_AARCH64_LD64_GOTPAGE_LO15: code(GOTSlot, GOTPage, &scaled8, 3, unsigned(15)),

		elf.R_AARCH64_TLSGD_ADR_PREL21:  code(TLSIndex, Place, &adr, 0, signed(21)),
		elf.R_AARCH64_TLSGD_ADR_PAGE21:  code(TLSIndex, Page, &adrp, 0, signed(33)),
		elf.R_AARCH64_TLSGD_ADD_LO12_NC: code(TLSIndex, PageBits, &scaled1, 0, unchecked),
		elf.R_AARCH64_TLSGD_MOVW_G1:     code(TLSIndex, GOT, &move16, 0, unsigned(32)),
		elf.R_AARCH64_TLSGD_MOVW_G0_NC:  code(TLSIndex, GOT, &move0, 0, unchecked),

		elf.R_AARCH64_TLSLD_ADR_PREL21: code(TLSModule, Place, &adr, 0, signed(21)),
		elf.R_AARCH64_TLSLD_ADR_PAGE21: code(TLSModule, Page, &adrp, 0, signed(33)),
		aarch64ModuleLow:               code(TLSModule, PageBits, &scaled1, 0, unchecked),
		aarch64OffsetHigh:              code(TLSOffset, Zero, &scaled4096, 0, unsigned(24)),
		aarch64OffsetSmall:             code(TLSOffset, Zero, &scaled1, 0, unsigned(12)),
		aarch64OffsetLow:               code(TLSOffset, PageBits, &scaled1, 0, unchecked),

		elf.R_AARCH64_TLSIE_MOVW_GOTTPREL_G1:      code(TLSStaticSlot, GOT, &move16, 0, unsigned(32)),
		elf.R_AARCH64_TLSIE_MOVW_GOTTPREL_G0_NC:   code(TLSStaticSlot, GOT, &move0, 0, unchecked),
		elf.R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21:   code(TLSStaticSlot, Page, &adrp, 0, signed(33)),
		elf.R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC: code(TLSStaticSlot, PageBits, &scaled8, 3, unchecked),
		elf.R_AARCH64_TLSIE_LD_GOTTPREL_PREL19:    code(TLSStaticSlot, Place, &offset19, 2, signed(21)),

		elf.R_AARCH64_TLSLE_MOVW_TPREL_G2:     code(TLSStatic, Zero, &signedMove32, 0, signed(49)),
		elf.R_AARCH64_TLSLE_MOVW_TPREL_G1:     code(TLSStatic, Zero, &signedMove16, 0, signed(33)),
		elf.R_AARCH64_TLSLE_MOVW_TPREL_G1_NC:  code(TLSStatic, Zero, &move16, 0, unchecked),
		elf.R_AARCH64_TLSLE_MOVW_TPREL_G0:     code(TLSStatic, Zero, &signedMove0, 0, signed(17)),
		elf.R_AARCH64_TLSLE_MOVW_TPREL_G0_NC:  code(TLSStatic, Zero, &move0, 0, unchecked),
		elf.R_AARCH64_TLSLE_ADD_TPREL_HI12:    code(TLSStatic, Zero, &scaled4096, 0, unsigned(24)),
		elf.R_AARCH64_TLSLE_ADD_TPREL_LO12:    code(TLSStatic, Zero, &scaled1, 0, unsigned(12)),
		elf.R_AARCH64_TLSLE_ADD_TPREL_LO12_NC: code(TLSStatic, PageBits, &scaled1, 0, unchecked),

		elf.R_AARCH64_TLSDESC_LD_PREL19:    code(TLSDescriptor, Place, &offset19, 2, signed(21)),
		elf.R_AARCH64_TLSDESC_ADR_PREL21:   code(TLSDescriptor, Place, &adr, 0, signed(21)),
		elf.R_AARCH64_TLSDESC_ADR_PAGE21:   code(TLSDescriptor, Page, &adrp, 0, signed(33)),
		elf.R_AARCH64_TLSDESC_LD64_LO12_NC: code(TLSDescriptor, PageBits, &scaled8, 3, unchecked),
		elf.R_AARCH64_TLSDESC_ADD_LO12_NC:  code(TLSDescriptor, PageBits, &scaled1, 0, unchecked),
		elf.R_AARCH64_TLSDESC_OFF_G1:       code(TLSDescriptor, GOT, &move16, 0, unsigned(32)),
		elf.R_AARCH64_TLSDESC_OFF_G0_NC:    code(TLSDescriptor, GOT, &move0, 0, unchecked),
		elf.R_AARCH64_TLSDESC_LDR:          marker,
		elf.R_AARCH64_TLSDESC_ADD:          marker,
		elf.R_AARCH64_TLSDESC_CALL:         marker,
	},
	RelocName: relocNameAArch64,
	Word:      uint32(elf.R_AARCH64_ABS64),
	Dynamic: DynamicRelocs{
		Relative: uint32(elf.R_AARCH64_RELATIVE), IRelative: uint32(elf.R_AARCH64_IRELATIVE),
		GlobalData: uint32(elf.R_AARCH64_GLOB_DAT), JumpSlot: uint32(elf.R_AARCH64_JUMP_SLOT), Copy: uint32(elf.R_AARCH64_COPY),
		TLSModule: uint32(elf.R_AARCH64_TLS_DTPMOD64), TLSOffset: uint32(elf.R_AARCH64_TLS_DTPREL64),
		TLSStatic: uint32(elf.R_AARCH64_TLS_TPREL64), TLSDescriptor: uint32(elf.R_AARCH64_TLSDESC),
	},
	SlotHoldsAddend: true,

	StubSize: 16,
	Stub:     veneer,
	Thunk:    veneer,
	Nop:      instructions(0xd503201f),
	Prologue: []byte{0xfd, 0x7b, 0xbf, 0xa9},                         // stp x29, x30, [sp, #-16]!
	Epilogue: []byte{0xfd, 0x7b, 0xc1, 0xa8, 0xc0, 0x03, 0x5f, 0xd6}, // ldp x29, x30, [sp], #16; ret
}

// The types that debug/elf lacks.
const (
	aarch64PLT32       = 314
	aarch64ModuleLow   = 519
	aarch64OffsetHigh  = 528
	aarch64OffsetSmall = 529
	aarch64OffsetLow   = 530
)

func relocNameAArch64(kind uint32) string {
	switch kind {
	case aarch64PLT32:
		return "R_AARCH64_PLT32"
	case aarch64ModuleLow:
		return "R_AARCH64_TLSLD_ADD_LO12_NC"
	case aarch64OffsetHigh:
		return "R_AARCH64_TLSLD_ADD_DTPREL_HI12"
	case aarch64OffsetSmall:
		return "R_AARCH64_TLSLD_ADD_DTPREL_LO12"
	case aarch64OffsetLow:
		return "R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC"
	}
	return relocName[elf.R_AARCH64](kind)
}

// veneer leaves the slot's address in x16.
func veneer(code []byte, at, slot uint64) {
	putInstructions(code,
		0x90000010, // adrp x16, slot
		0xf9400211, // ldr  x17, [x16, :lo12:slot]
		0x91000210, // add  x16, x16, :lo12:slot
		0xd61f0220, // br   x17
	)
	adrp.Put(code, slot&^0xfff-at&^0xfff)
	scaled8.Put(code[4:], slot&0xfff)
	scaled1.Put(code[8:], slot&0xfff)
}

var (
	adr  = Field{Put: putADR}
	adrp = Field{Put: func(p []byte, v uint64) { putADR(p, v>>12) }}

	offset14 = Field{Put: func(p []byte, v uint64) { putBits(p, v>>2, 5, 14) }}
	offset19 = Field{Put: func(p []byte, v uint64) { putBits(p, v>>2, 5, 19) }}
	offset26 = Field{Put: func(p []byte, v uint64) { putBits(p, v>>2, 0, 26) }}

	// The 12-bit immediate of add, ldr and str counts in units of these sizes.
	scaled1    = Field{Put: func(p []byte, v uint64) { putBits(p, v, 10, 12) }}
	scaled2    = Field{Put: func(p []byte, v uint64) { putBits(p, v>>1, 10, 12) }}
	scaled4    = Field{Put: func(p []byte, v uint64) { putBits(p, v>>2, 10, 12) }}
	scaled8    = Field{Put: func(p []byte, v uint64) { putBits(p, v>>3, 10, 12) }}
	scaled16   = Field{Put: func(p []byte, v uint64) { putBits(p, v>>4, 10, 12) }}
	scaled4096 = Field{Put: func(p []byte, v uint64) { putBits(p, v>>12, 10, 12) }}

	// movz and movk take 16 bits of the value, from these bits on.
	move0  = Field{Put: func(p []byte, v uint64) { putBits(p, v, 5, 16) }}
	move16 = Field{Put: func(p []byte, v uint64) { putBits(p, v>>16, 5, 16) }}
	move32 = Field{Put: func(p []byte, v uint64) { putBits(p, v>>32, 5, 16) }}
	move48 = Field{Put: func(p []byte, v uint64) { putBits(p, v>>48, 5, 16) }}

	signedMove0  = Field{Put: func(p []byte, v uint64) { putSignedMove(p, int64(v)) }}
	signedMove16 = Field{Put: func(p []byte, v uint64) { putSignedMove(p, int64(v)>>16) }}
	signedMove32 = Field{Put: func(p []byte, v uint64) { putSignedMove(p, int64(v)>>32) }}
)

func putADR(place []byte, v uint64) {
	putBits(place, v, 29, 2)
	putBits(place, v>>2, 5, 19)
}

// putSignedMove makes the instruction a movz, or for a negative value a movn.
func putSignedMove(place []byte, v int64) {
	zero := uint64(1)
	if v < 0 {
		v, zero = ^v, 0
	}
	putBits(place, zero, 30, 1)
	putBits(place, uint64(v), 5, 16)
}
