package arch

// MIPS builds an address from two halves, and the low one is signed, so the high
// one carries. In a REL table each instruction holds only its half of the addend,
// and a HI16 entry must borrow the rest from a LO16. A jump keeps the top four bits
// of its own address. Three ABIs share these relocations and the ELF32 format, but
// pass arguments differently; only e_flags tells them apart.
//
// https://refspecs.linuxfoundation.org/elf/mipsabi.pdf

import (
	"cmp"
	"debug/elf"

	"tenon/internal/cabi"
	"tenon/internal/object"
)

// The little-endian MIPS ABIs with 32-bit addresses. The PlayStation 2's R5900 uses
// the last two.
var (
	MIPSO32    = mips("o32", 0x10001001, mipsle)    // mips2, noreorder
	MIPSN32    = mips("n32", 0x20000021, Port{})    // mips3, noreorder
	MIPSEABI64 = mips("eabi64", 0x20004001, Port{}) // mips3, noreorder
)

var mipsle = Port{GOARCH: "mipsle", Triplet: "mipsel-linux-gnu", Convention: cabi.O32, JumpRegion: 256 << 20}

// mipsABI returns the bits of e_flags that name the ABI. Old o32 tools set none.
// Release 6 matches no ABI here, since it encodes jumps differently.
func mipsABI(flags uint32) uint32 {
	const abi, o32 = 0xf020, 0x1000 // EF_MIPS_ABI|EF_MIPS_ABI2, E_MIPS_ABI_O32
	const release6 = 0x90000000     // E_MIPS_ARCH_32R6, and 64R6 after it
	if flags >= release6 {
		return release6
	}
	return cmp.Or(flags&abi, o32)
}

// traitsOfMIPS reads the float ABI, which older tools put only among the attributes.
func traitsOfMIPS(f *object.File) (Traits, error) {
	const floatTag, floatByte, nan2008 = 4, 7, 0x400
	tags, _, err := readAttributes(f.Bytes(f.SectionOfType(elf.SHT_GNU_ATTRIBUTES)), "gnu")
	float := tags[floatTag]
	if flags := f.Bytes(f.SectionOfType(elf.SHT_MIPS_ABIFLAGS)); float == 0 && len(flags) > floatByte {
		float = flags[floatByte]
	}
	kinds := [...]Traits{1: DoubleFloat, SingleFloat, SoftFloat, WideFloat, AnyWidthFloat, WideFloat, WideFloat}
	switch {
	case float == 0 || int(float) >= len(kinds):
		return 0, err
	case kinds[float] == SoftFloat:
		return SoftFloat, err
	case f.Flags&nan2008 != 0:
		return kinds[float] | NewNaN, err
	}
	return kinds[float] | OldNaN, err
}

func mips(id string, flags uint32, port Port) *Arch {
	return &Arch{
		Name:     "mipsel (" + id + ")",
		ID:       id,
		Port:     port,
		Machine:  elf.EM_MIPS,
		Flags:    flags,
		abi:      mipsABI,
		PageSize: 4096,

		readTraits: traitsOfMIPS,
		abiFlags:   "-msoft-float, -msingle-float, -mfp and -mnan",

		Relocs:        mipsRelocs,
		RelocName:     relocName[elf.R_MIPS],
		Hint:          hintMIPS,
		Word:          uint32(elf.R_MIPS_32),
		CommonSection: object.SectionReserved + 0xff03,                       // SHN_MIPS_SCOMMON
		Notes:         [2]elf.SectionType{0x70000006, elf.SHT_MIPS_ABIFLAGS}, // .reginfo, .MIPS.abiflags

		StubSize: 20,
		Stub:     stubMIPS,
		Thunk:    stubMIPS,
		Prologue: mipsPrologue,
		Epilogue: mipsEpilogue,
	}
}

var mipsRelocs = []Reloc{
	elf.R_MIPS_NONE: marker,
	elf.R_MIPS_32:   data(Symbol, Zero, 4, unchecked),
	elf.R_MIPS_64:   data(Symbol, Zero, 8, unchecked), // sign-extended
	elf.R_MIPS_26:   code(Branch, Region, &jump26, 2, unsigned(28)),
	elf.R_MIPS_HI16: {Operand: Symbol, Size: 4, Range: unchecked, Field: &high16, Pair: uint32(elf.R_MIPS_LO16)},
	elf.R_MIPS_LO16: code(Symbol, Zero, &low16, 0, unchecked),
	elf.R_MIPS_PC16: {Operand: Branch, Base: Place, Size: 4, AlignBits: 2, Lead: 4, Range: signed(18), Field: &branch16},
	elf.R_MIPS_JALR: marker,
	elf.R_MIPS_PC32: data(Symbol, Place, 4, unchecked),
}

var (
	jump26 = Field{
		Put:    func(p []byte, v uint64) { putBits(p, v>>2, 0, 26) },
		Addend: func(p []byte) int64 { return int64(int32(le.Uint32(p)<<6) >> 4) },
	}
	high16 = Field{
		Put:    func(p []byte, v uint64) { le.PutUint16(p, uint16((v+0x8000)>>16)) },
		Addend: func(p []byte) int64 { return int64(int16(le.Uint16(p))) << 16 },
	}
	low16 = Field{
		Put:    func(p []byte, v uint64) { le.PutUint16(p, uint16(v)) },
		Addend: func(p []byte) int64 { return int64(int16(le.Uint16(p))) },
	}
	branch16 = Field{
		Put:    func(p []byte, v uint64) { le.PutUint16(p, uint16(v>>2)) },
		Addend: func(p []byte) int64 { return int64(int16(le.Uint16(p))) << 2 },
	}
)

// stubMIPS is MIPS I code, load delay included. It leaves the slot's address in
// $t8, and the target's in $t9, where position-independent code expects it.
func stubMIPS(code []byte, _, slot uint64) {
	putInstructions(code,
		0x3c180000, // lui   $t8, %hi(slot)
		0x8f190000, // lw    $t9, %lo(slot)($t8)
		0x27180000, // addiu $t8, $t8, %lo(slot)
		0x03200008, // jr    $t9
		0x00000000, // nop
	)
	high16.Put(code, slot)
	low16.Put(code[4:], slot)
	low16.Put(code[8:], slot)
}

var (
	// addiu $sp, $sp, -32; sw $ra, 28($sp)
	mipsPrologue = []byte{0xe0, 0xff, 0xbd, 0x27, 0x1c, 0x00, 0xbf, 0xaf}
	// lw $ra, 28($sp); addiu $sp, $sp, 32; jr $ra; nop
	mipsEpilogue = []byte{0x1c, 0x00, 0xbf, 0x8f, 0x20, 0x00, 0xbd, 0x27, 0x08, 0x00, 0xe0, 0x03, 0, 0, 0, 0}
)

func hintMIPS(kind uint32) string {
	switch r := elf.R_MIPS(kind); {
	case r == elf.R_MIPS_GPREL16 || r == elf.R_MIPS_LITERAL || r == elf.R_MIPS_GPREL32:
		return "it is relative to $gp, which belongs to the host; recompile with -G0 -mno-abicalls -fno-pic"
	case r == elf.R_MIPS_GOT16 || r == elf.R_MIPS_CALL16 || r >= elf.R_MIPS_GOT_DISP && r <= elf.R_MIPS_SUB ||
		r == elf.R_MIPS_CALL_HI16 || r == elf.R_MIPS_CALL_LO16:
		return "it needs a GOT behind $gp; recompile with -mno-abicalls -fno-pic"
	case r >= elf.R_MIPS_TLS_DTPMOD32 && r <= elf.R_MIPS_TLS_TPREL_LO16:
		return "thread-local variables are not available on MIPS"
	case r >= 100 && r <= 174:
		return "recompile with -mno-mips16 -mno-micromips"
	}
	return ""
}
