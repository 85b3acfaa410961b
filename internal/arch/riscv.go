package arch

// RISC-V builds an address from 20 high bits and 12 low ones, which are signed. The low
// half of a PC-relative address names not its target, but the instruction with the high
// half. Since a linker may shorten code, the assembler leaves it every distance, as an ADD
// and a SUB, and pads for the worst case, with an ALIGN. Tenon takes out that padding
// (tighten.go) and shortens nothing else. It never uses gp, which belongs to the host.
//
// https://github.com/riscv-non-isa/riscv-elf-psabi-doc/blob/master/riscv-elf.adoc

import (
	"debug/elf"
	"slices"
	"strings"
	"sync"

	"tenon/internal/object"
)

// The RISC-V machines.
var (
	RISCV32 = sync.OnceValue(func() *Arch { return riscv("riscv32", object.Format{}, elf.R_RISCV_32, 16) })
	RISCV64 = sync.OnceValue(func() *Arch { return riscv("riscv64", object.Format{Is64: true}, elf.R_RISCV_64, 4096) })
)

func riscv(name string, format object.Format, word elf.R_RISCV, pageSize uint64) *Arch {
	width := uint32(2) << 12 // of a load or a store
	if format.Is64 {
		width = 3 << 12
	}
	return &Arch{
		Format:     format,
		Name:       name,
		ID:         name,
		Machine:    elf.EM_RISCV,
		PageSize:   pageSize,
		readTraits: traitsOfRISCV,
		adapt:      adaptRISCV,
		abiFlags:   "-mabi",

		Relocs:    riscvRelocs(format.Is64),
		RelocName: relocNameRISCV,
		Hint:      hintRISCV,
		Word:      uint32(word),
		Tighten:   tightenRISCV,

		StubSize: 16,
		Stub: func(code []byte, at, slot uint64) {
			putInstructions(code,
				0x00000317,       // auipc t1, %pcrel_hi(slot)
				0x00030303|width, // load  t1, %pcrel_lo(t1)
				0x00030067,       // jr    t1
			)
			callPair.Put(code, slot-at)
		},
		Thunk: func(code []byte, at, slot uint64) {
			putInstructions(code,
				0x00000317,       // auipc t1, %pcrel_hi(slot)
				0x00030313,       // addi  t1, t1, %pcrel_lo
				0x00030383|width, // load  t2, (t1)
				0x00038067,       // jr    t2
			)
			callPair.Put(code, slot-at)
		},
		Prologue: instructions(0xff010113, 0x00110023|width),             // addi sp, sp, -16; store ra, (sp)
		Epilogue: instructions(0x00010083|width, 0x01010113, 0x00008067), // load ra, (sp); addi sp, sp, 16; ret
		Nop:      []byte{0x01, 0x00},
	}
}

// The bits of e_flags.
const riscvCompressed, riscvFloatShift, riscvEmbedded = 1, 1, 8

var riscvFloats = []Traits{SoftFloat, SingleFloat, DoubleFloat, QuadFloat}

func traitsOfRISCV(f *object.File) (Traits, error) {
	// A file of data, as objcopy makes them, has flags of 0 and suits any code.
	if !slices.ContainsFunc(f.Sections, func(s object.Section) bool { return s.IsCode() && s.Size > 0 }) {
		return 0, nil
	}
	t := riscvFloats[f.Flags>>riscvFloatShift&3]
	if f.Flags&riscvCompressed != 0 {
		t |= Compressed
	}
	if f.Flags&riscvEmbedded != 0 {
		return t | FewRegisters, nil
	}
	return t | AllRegisters, nil
}

func adaptRISCV(a *Arch) {
	a.Flags = uint32(max(slices.Index(riscvFloats, a.Traits&Floats), 0)) << riscvFloatShift
	if a.Traits&Compressed != 0 {
		a.Flags |= riscvCompressed
	}
	if a.Traits&FewRegisters != 0 {
		a.Flags |= riscvEmbedded
	}
}

// The types that debug/elf lacks.
const (
	riscvGOT32      = 41
	riscvPLT32      = 59
	riscvSetULEB128 = 60
	riscvSubULEB128 = 61
)

func relocNameRISCV(kind uint32) string {
	switch kind {
	case riscvGOT32:
		return "R_RISCV_GOT32_PCREL"
	case riscvPLT32:
		return "R_RISCV_PLT32"
	case riscvSetULEB128:
		return "R_RISCV_SET_ULEB128"
	case riscvSubULEB128:
		return "R_RISCV_SUB_ULEB128"
	}
	return relocName[elf.R_RISCV](kind)
}

func hintRISCV(kind uint32) string {
	if name := relocNameRISCV(kind); strings.Contains(name, "TLS") || strings.Contains(name, "TPREL") {
		return "thread-local variables are not available on RISC-V"
	}
	return ""
}

func riscvRelocs(is64 bool) []Reloc {
	reach, distance32, address32, address64 := unchecked, unchecked, unchecked, Reloc{}
	if is64 {
		reach = Range{-1<<31 - 0x800, 1<<31 - 0x801}
		distance32, address32, address64 = signed(32), either(32), data(Symbol, Zero, 8, unchecked)
	}
	absolute := code(Symbol, Zero, &Field{Put: putUpper(0x37)}, 0, reach) // lui
	relative := &Field{Put: putUpper(0x17), Other: &absolute}             // auipc
	upper := &Field{Put: putHigh20, Advice: "recompile with -mcmodel=medany"}
	call := Reloc{Operand: Branch, Base: Place, Size: 8, Range: reach, Field: &callPair}
	return []Reloc{
		elf.R_RISCV_NONE:     marker,
		elf.R_RISCV_RELAX:    marker,
		elf.R_RISCV_ALIGN:    marker,
		elf.R_RISCV_32:       data(Symbol, Zero, 4, address32),
		elf.R_RISCV_64:       address64,
		elf.R_RISCV_32_PCREL: data(Symbol, Place, 4, distance32),
		riscvPLT32:           data(Branch, Place, 4, distance32),
		riscvGOT32:           data(GOTSlot, Place, 4, distance32),

		elf.R_RISCV_BRANCH:     code(Branch, Place, &Field{Put: typeB.put}, 1, signed(13)),
		elf.R_RISCV_JAL:        code(Branch, Place, &Field{Put: typeJ.put}, 1, signed(21)),
		elf.R_RISCV_RVC_BRANCH: short(Branch, Place, &Field{Put: typeCB.putShort}, 1, signed(9)),
		elf.R_RISCV_RVC_JUMP:   short(Branch, Place, &Field{Put: typeCJ.putShort}, 1, signed(12)),
		elf.R_RISCV_CALL:       call,
		elf.R_RISCV_CALL_PLT:   call,

		elf.R_RISCV_HI20:         code(Symbol, Zero, upper, 0, reach),
		elf.R_RISCV_LO12_I:       code(Symbol, Zero, &typeI, 0, unchecked),
		elf.R_RISCV_LO12_S:       code(Symbol, Zero, &typeS, 0, unchecked),
		elf.R_RISCV_PCREL_HI20:   highHalf(code(Symbol, Place, relative, 0, reach)),
		elf.R_RISCV_GOT_HI20:     highHalf(code(GOTSlot, Place, &Field{Put: putHigh20}, 0, reach)),
		elf.R_RISCV_PCREL_LO12_I: code(LowHalf, Place, &typeI, 0, unchecked),
		elf.R_RISCV_PCREL_LO12_S: code(LowHalf, Place, &typeS, 0, unchecked),

		elf.R_RISCV_ADD8:  term(8, 1, 1),
		elf.R_RISCV_ADD16: term(16, 1, 1),
		elf.R_RISCV_ADD32: term(32, 1, 1),
		elf.R_RISCV_ADD64: term(64, 1, 1),
		elf.R_RISCV_SUB6:  term(6, 1, -1),
		elf.R_RISCV_SUB8:  term(8, 1, -1),
		elf.R_RISCV_SUB16: term(16, 1, -1),
		elf.R_RISCV_SUB32: term(32, 1, -1),
		elf.R_RISCV_SUB64: term(64, 1, -1),
		elf.R_RISCV_SET6:  term(6, 0, 1),
		elf.R_RISCV_SET8:  term(8, 0, 1),
		elf.R_RISCV_SET16: term(16, 0, 1),
		elf.R_RISCV_SET32: term(32, 0, 1),
		riscvSetULEB128:   {Operand: Minuend, Base: Term, Size: 1, Range: unchecked, Field: &uleb128},
		riscvSubULEB128:   {Operand: Subtrahend, Base: Term, Size: 1, Range: unchecked},
	}
}

func highHalf(row Reloc) Reloc {
	row.IsHighHalf = true
	return row
}

var (
	typeI  = Field{Put: func(p []byte, v uint64) { putBits(p, v, 20, 12) }}
	typeS  = Field{Put: layout{{0, 7, 5}, {5, 25, 7}}.put}
	typeB  = layout{{1, 8, 4}, {5, 25, 6}, {11, 7, 1}, {12, 31, 1}}
	typeJ  = layout{{1, 21, 10}, {11, 20, 1}, {12, 12, 8}, {20, 31, 1}}
	typeCB = layout{{1, 3, 2}, {3, 10, 2}, {5, 2, 1}, {6, 5, 2}, {8, 12, 1}}
	typeCJ = layout{{1, 3, 3}, {4, 11, 1}, {5, 2, 1}, {6, 7, 1}, {7, 6, 1}, {8, 9, 2}, {10, 8, 1}, {11, 12, 1}}

	callPair = Field{Put: func(p []byte, v uint64) {
		putHigh20(p, v)
		putBits(p[4:], v, 20, 12)
	}}

	// The number keeps the length that the assembler gave it.
	uleb128 = Field{Put: func(p []byte, v uint64) {
		for i := range ULEB128Size(p) {
			p[i], v = p[i]&0x80|byte(v&0x7f), v>>7
		}
	}}
)

// ULEB128Size returns the length of the number at the start of p.
func ULEB128Size(p []byte) int {
	const longest = 10
	n := 1
	for n < min(len(p), longest) && p[n-1]&0x80 != 0 {
		n++
	}
	return n
}

func putHigh20(p []byte, v uint64) { putBits(p, (v+0x800)>>12, 12, 20) }

func putUpper(opcode uint64) func([]byte, uint64) {
	return func(p []byte, v uint64) {
		putBits(p, opcode, 0, 7)
		putHigh20(p, v)
	}
}

// term is a row whose field becomes keep times its old value, plus sign times the new.
func term(width uint, keep uint64, sign int64) Reloc {
	size, mask := (width+7)/8, ^uint64(0)>>(64-width)
	put := func(p []byte, v uint64) {
		var word [8]byte
		copy(word[:], p[:size])
		old := le.Uint64(word[:])
		le.PutUint64(word[:], old&^mask|(keep*old+uint64(sign)*v)&mask)
		copy(p, word[:size])
	}
	return Reloc{Operand: Symbol, Base: Term, Size: uint8(size), Range: unchecked, Field: &Field{Put: put}}
}
