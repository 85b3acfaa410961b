package arch

// 32-bit Arm has two instruction sets. The address of a Thumb function is odd, and that
// of an A32 one even. A call changes sets by becoming a BLX; a jump cannot, and goes
// through a stub. Cortex-M has only Thumb, and its smallest members only a part of that.
// Tables are REL, and a branch counts from 8 bytes past itself, or in Thumb from 4.
// Build attributes say which processor and which float ABI an object is for.
//
// https://github.com/ARM-software/abi-aa/blob/main/aaelf32/aaelf32.rst

import (
	"debug/elf"
	"math/bits"
	"strings"
	"sync"

	"tenon/internal/object"
)

// ARM is 32-bit Arm, little-endian, with the EABI.
var ARM = sync.OnceValue(func() *Arch {
	a := &Arch{
		Name:       "arm",
		Machine:    elf.EM_ARM,
		readTraits: traitsOfARM,
		adapt:      adaptARM,
		abiFlags:   "-mcpu and -mfloat-abi",

		RelocName:   relocNameARM,
		Hint:        hintARM,
		Word:        uint32(elf.R_ARM_ABS32),
		UnwindIndex: 0x70000001, // SHT_ARM_EXIDX
		Refine:      refineARM,
	}
	adaptARM(a)
	return a
})

func traitsOfARM(f *object.File) (t Traits, err error) {
	const (
		sectionType                                         = 0x70000003
		architecture, profile, usesA32, numbers, floatsPass = 6, 7, 8, 23, 28
		v5T, v6T2, v7, v6M, v6SM, v7EM                      = 3, 8, 10, 11, 12, 13
		v8Baseline, v8Mainline, v81Mainline                 = 16, 17, 21
	)
	tags, found, err := readAttributes(f.Bytes(f.SectionOfType(sectionType)), "aeabi")
	if !found {
		return 0, err
	}
	switch level := tags[architecture]; {
	case level == v6M || level == v6SM || level == v8Baseline:
		t = CortexM
	case level == v7EM || level == v8Mainline || level == v81Mainline || tags[profile] == 'M':
		t = CortexM | Thumb2
	case level == v6T2 || level >= v7:
		t = Thumb2
	case level >= v5T:
		t = ARMv5
	case level > 0:
		t = ARMv4
	}
	if t&CortexM == 0 && tags[usesA32] != 0 {
		t |= A32
	}
	switch {
	case tags[floatsPass] == 1:
		t |= HardFloat
	case tags[floatsPass] == 0 && tags[numbers] != 0: // assembly says nothing, and suits both
		t |= SoftFloat
	}
	return t, err
}

// adaptARM picks the instructions that the linker may add.
func adaptARM(a *Arch) {
	const eabi5, softFlag, hardFlag = 0x05000000, 0x200, 0x400
	a.Flags = eabi5
	if a.Traits&HardFloat != 0 {
		a.Flags |= hardFlag
	} else if a.Traits&SoftFloat != 0 {
		a.Flags |= softFlag
	}
	if a.Traits&CortexM == 0 && a.Traits&(Thumb2|A32) != Thumb2 {
		a.ID, a.PageSize, a.CodeBit = "arm", 4096, 0
		a.StubSize, a.Stub, a.Thunk, a.Detour = 36, stubA32, nil, detourA32
		a.Prologue, a.Epilogue = nil, nil // a fragment could be in either set
		switch a.Traits & (ARMv4 | ARMv5 | Thumb2) {
		case ARMv4:
			a.Relocs = armv4Relocs()
		case ARMv5, ARMv4 | ARMv5:
			a.Relocs = armv5Relocs()
		default:
			a.Relocs = armv7Relocs()
		}
		return
	}
	a.ID, a.PageSize, a.CodeBit, a.Relocs = "thumb", 16, 1, thumbRelocs()
	a.StubSize, a.Stub, a.Thunk, a.Detour = 20, stubThumb1, stubThumb1, nil
	if a.Traits&Thumb2 != 0 {
		a.StubSize, a.Stub, a.Thunk = 16, stubThumb2, stubThumb2
	}
	a.Prologue = []byte{0x10, 0xb5, 0xc0, 0x46} // push {r4, lr}; nop
	a.Epilogue = []byte{0x10, 0xbd}             // pop {r4, pc}
}

// A32Stub is where A32 code enters a stub. Thumb code enters at the start.
const A32Stub = 4

func stubA32(code []byte, at, slot uint64) {
	putInstructions(code,
		0x46c04778, // bx  pc; nop
		0xe59fc004, // ldr ip, 1f
		0xe79fc00c, // ldr ip, [pc, ip]
		0xe12fff1c, // bx  ip
		uint32(slot-at-16),
	)
}

func detourA32(code []byte, at, slot, trap uint64) uint64 {
	stubA32(code, at, slot)
	putInstructions(code[20:], 0xe59fc000, 0xe59ff000, uint32(slot), uint32(trap)) // ldr ip, =slot; ldr pc, =trap
	return at + 20
}

// stubThumb1 has no register to spare but ip, in which it leaves the slot's address.
func stubThumb1(code []byte, at, slot uint64) {
	putInstructions(code,
		0x4803b403, // push {r0, r1};     ldr r0, 1f
		0x46844478, // add  r0, pc;       mov ip, r0
		0x90016800, // ldr  r0, [r0];     str r0, [sp, #4]
		0x46c0bd01, // pop  {r0, pc};     nop
		uint32(slot-at-8),
	)
}

func stubThumb2(code []byte, at, slot uint64) {
	putInstructions(code,
		0x0c00f240, // movw ip, #:lower16:slot-.
		0x0c00f2c0, // movt ip, #:upper16:slot-.
		0xf8dc44fc, // add  ip, pc
		0xbf00f000, // ldr  pc, [ip]; nop
	)
	thumbMoveLow.Put(code, slot-at-12)
	thumbMoveHigh.Put(code[4:], slot-at-12)
}

// The types that debug/elf has under names that have since changed.
const (
	armLoadPC    = elf.R_ARM_PC13
	armThumbCall = elf.R_ARM_THM_PC22
)

func relocNameARM(kind uint32) string {
	switch elf.R_ARM(kind) {
	case armLoadPC:
		return "R_ARM_LDR_PC_G0"
	case armThumbCall:
		return "R_ARM_THM_CALL"
	case elf.R_ARM_GOTOFF:
		return "R_ARM_GOTOFF32"
	case elf.R_ARM_GOTPC:
		return "R_ARM_BASE_PREL"
	case elf.R_ARM_GOT32:
		return "R_ARM_GOT_BREL"
	}
	return relocName[elf.R_ARM](kind)
}

func hintARM(kind uint32) string {
	switch name, rows := relocNameARM(kind), armv7Relocs(); {
	case uint64(kind) < uint64(len(rows)) && rows[kind].Operand == Interwork:
		return "it is an A32 branch, and the other files are for a processor that has only Thumb"
	case strings.Contains(name, "TLS"):
		return "thread-local variables are not available on 32-bit Arm"
	case strings.Contains(name, "SB") || strings.Contains(name, "BREL"):
		return "it is relative to a static base, which belongs to the host; recompile without -frwpi"
	}
	return ""
}

var (
	armv4Relocs = sync.OnceValue(func() []Reloc { return armRelocs(ARMv4) })
	armv5Relocs = sync.OnceValue(func() []Reloc { return armRelocs(ARMv5) })
	armv7Relocs = sync.OnceValue(func() []Reloc { return armRelocs(Thumb2) })
	thumbRelocs = sync.OnceValue(func() []Reloc { return armRelocs(CortexM) })
)

func armRelocs(level Traits) []Reloc {
	rows := []Reloc{
		elf.R_ARM_NONE:     marker,
		elf.R_ARM_V4BX:     marker,
		elf.R_ARM_ABS32:    data(Symbol, Zero, 4, unchecked),
		elf.R_ARM_ABS16:    data(Symbol, Zero, 2, either(16)),
		elf.R_ARM_ABS8:     data(Symbol, Zero, 1, either(8)),
		elf.R_ARM_REL32:    data(Symbol, Place, 4, unchecked),
		elf.R_ARM_PREL31:   code(Symbol, Place, &Offset31, 0, signed(31)),
		elf.R_ARM_TARGET1:  data(Symbol, Zero, 4, unchecked),
		elf.R_ARM_TARGET2:  data(Symbol, Place, 4, unchecked), // as on bare metal
		elf.R_ARM_GOTOFF:   data(Symbol, GOT, 4, unchecked),
		elf.R_ARM_GOTPC:    data(GOTBase, Place, 4, unchecked),
		elf.R_ARM_GOT32:    data(GOTSlot, GOT, 4, unchecked),
		elf.R_ARM_GOT_PREL: data(GOTSlot, Place, 4, unchecked),

		elf.R_ARM_MOVW_ABS_NC:  code(Symbol, Zero, &a32MoveLow, 0, unchecked),
		elf.R_ARM_MOVT_ABS:     code(Symbol, Zero, &a32MoveHigh, 0, unchecked),
		elf.R_ARM_MOVW_PREL_NC: code(Symbol, Place, &a32MoveLow, 0, unchecked),
		elf.R_ARM_MOVT_PREL:    code(Symbol, Place, &a32MoveHigh, 0, unchecked),

		elf.R_ARM_ALU_PC_G0_NC: code(Symbol, Place, a32Add(0, false), 0, unchecked),
		elf.R_ARM_ALU_PC_G0:    code(Symbol, Place, a32Add(0, true), 0, unchecked),
		elf.R_ARM_ALU_PC_G1_NC: code(Symbol, Place, a32Add(1, false), 0, unchecked),
		elf.R_ARM_ALU_PC_G1:    code(Symbol, Place, a32Add(1, true), 0, unchecked),
		elf.R_ARM_ALU_PC_G2:    code(Symbol, Place, a32Add(2, true), 0, unchecked),
		armLoadPC:              code(Symbol, Place, a32Load(0, wordOffset), 0, unchecked),
		elf.R_ARM_LDR_PC_G1:    code(Symbol, Place, a32Load(1, wordOffset), 0, unchecked),
		elf.R_ARM_LDR_PC_G2:    code(Symbol, Place, a32Load(2, wordOffset), 0, unchecked),
		elf.R_ARM_LDRS_PC_G0:   code(Symbol, Place, a32Load(0, halfOffset), 0, unchecked),
		elf.R_ARM_LDRS_PC_G1:   code(Symbol, Place, a32Load(1, halfOffset), 0, unchecked),
		elf.R_ARM_LDRS_PC_G2:   code(Symbol, Place, a32Load(2, halfOffset), 0, unchecked),
		elf.R_ARM_LDC_PC_G0:    code(Symbol, Place, a32Load(0, floatOffset), 0, unchecked),
		elf.R_ARM_LDC_PC_G1:    code(Symbol, Place, a32Load(1, floatOffset), 0, unchecked),
		elf.R_ARM_LDC_PC_G2:    code(Symbol, Place, a32Load(2, floatOffset), 0, unchecked),

		elf.R_ARM_THM_MOVW_ABS_NC:   code(Symbol, Zero, &thumbMoveLow, 0, unchecked),
		elf.R_ARM_THM_MOVT_ABS:      code(Symbol, Zero, &thumbMoveHigh, 0, unchecked),
		elf.R_ARM_THM_MOVW_PREL_NC:  code(Symbol, Place, &thumbMoveLow, 0, unchecked),
		elf.R_ARM_THM_MOVT_PREL:     code(Symbol, Place, &thumbMoveHigh, 0, unchecked),
		elf.R_ARM_THM_ALU_PREL_11_0: code(Symbol, WordPlace, &thumbAdd, 0, Range{-4095, 4095}),
		elf.R_ARM_THM_PC12:          code(Symbol, WordPlace, &thumbLoad, 0, Range{-4095, 4095}),
		elf.R_ARM_THM_PC8:           short(Symbol, WordPlace, &thumbShortLoad, 2, unsigned(10)),
		elf.R_ARM_THM_ALU_ABS_G0_NC: short(Symbol, Zero, thumbByte(0), 0, unchecked),
		elf.R_ARM_THM_ALU_ABS_G1_NC: short(Symbol, Zero, thumbByte(1), 0, unchecked),
		elf.R_ARM_THM_ALU_ABS_G2_NC: short(Symbol, Zero, thumbByte(2), 0, unchecked),
		elf.R_ARM_THM_ALU_ABS_G3:    short(Symbol, Zero, thumbByte(3), 0, unchecked),

		elf.R_ARM_THM_JUMP24: thumbBranch(4, thumbJump24, signed(25)),
		elf.R_ARM_THM_JUMP19: thumbBranch(4, thumbJump19, signed(21)),
		elf.R_ARM_THM_JUMP11: thumbBranch(2, thumbShortJump(11), signed(12)),
		elf.R_ARM_THM_JUMP8:  thumbBranch(2, thumbShortJump(8), signed(9)),
	}
	reach := signed(25)
	if level == ARMv4 || level == ARMv5 {
		reach = signed(23)
	}
	rows[armThumbCall] = thumbBranch(4, thumbCall(1), reach)
	if level == CortexM {
		return rows
	}
	jump := a32Branch(a32Jump)
	rows[elf.R_ARM_JUMP24], rows[elf.R_ARM_PC24], rows[elf.R_ARM_PLT32] = jump, jump, jump
	rows[elf.R_ARM_CALL] = a32Branch(a32Call)
	if level == ARMv4 {
		return rows
	}
	toA32 := thumbBranch(4, thumbCall(0), reach)
	toThumb := a32Branch(a32Exchange)
	toA32.ToThumb, toA32.Base, toA32.AlignBits = false, WordPlace, 2
	toThumb.ToThumb, toThumb.AlignBits = true, 1
	toA32.Field.Other, rows[armThumbCall].Field.Other = &rows[armThumbCall], &toA32
	toThumb.Field.Other, rows[elf.R_ARM_CALL].Field.Other = &rows[elf.R_ARM_CALL], &toThumb
	return rows
}

func a32Branch(field Field) Reloc {
	row := code(Interwork, Place, &field, 2, signed(26))
	row.Lead = 8
	return row
}

func thumbBranch(size uint8, field Field, fits Range) Reloc {
	row := code(Interwork, Place, &field, 1, fits)
	row.Size, row.Lead, row.FromThumb, row.ToThumb = size, 4, true, true
	return row
}

// refineARM recognises a call that is a BLX already.
func refineARM(code []byte, offset uint64, how *Reloc) *Reloc {
	if how.Operand != Interwork || how.Field.Other == nil {
		return how
	}
	if instruction := le.Uint32(code[offset:]); how.FromThumb && instruction>>28&1 == 0 ||
		!how.FromThumb && instruction>>28 == 0xf {
		return how.Field.Other
	}
	return how
}

// Offset31 is a distance in an unwind table, whose top bit is a flag.
var Offset31 = Field{
	Put:    func(p []byte, v uint64) { putBits(p, v, 0, 31) },
	Addend: func(p []byte) int64 { return extend(getBits(p, 0, 31), 31) },
}

var (
	a32Jump = Field{
		Put:    func(p []byte, v uint64) { putBits(p, v>>2, 0, 24) },
		Addend: func(p []byte) int64 { return extend(getBits(p, 0, 24)<<2, 26) },
	}
	a32Call = Field{Addend: a32Jump.Addend, Put: func(p []byte, v uint64) {
		if p[3]>>4 == 0xf {
			p[3] = 0xeb // a BLX becomes a BL
		}
		a32Jump.Put(p, v)
	}}
	a32Exchange = Field{Addend: a32Jump.Addend, Put: func(p []byte, v uint64) {
		p[3] = 0xfa | byte(v>>1&1)
		a32Jump.Put(p, v)
	}}

	a32MoveLow, a32MoveHigh     = halves(layout{{0, 0, 12}, {12, 16, 4}})
	thumbMoveLow, thumbMoveHigh = halves(layout{{0, 16, 8}, {8, 28, 3}, {11, 10, 1}, {12, 0, 4}})

	// A 32-bit Thumb instruction is two halfwords, so its first is the low one here.
	thumbJump19 = layout{{1, 16, 11}, {12, 0, 6}, {18, 29, 1}, {19, 27, 1}, {20, 10, 1}}.signedField(21)
	longOffset  = layout{{1, 16, 11}, {12, 0, 10}, {22, 27, 1}, {23, 29, 1}, {24, 10, 1}}
	thumbJump24 = Field{
		Put:    func(p []byte, v uint64) { longOffset.put(p, flipUnlessNegative(v)) },
		Addend: func(p []byte) int64 { return extend(flipUnlessNegative(longOffset.get(p)), 25) },
	}

	// It has no sign, and still has to hold the -4 that makes up for the lead.
	thumbShortLoad = Field{
		Put:    func(p []byte, v uint64) { p[0] = byte(v >> 2) },
		Addend: func(p []byte) int64 { return (int64(p[0])<<2+4)&0x3ff - 4 },
	}

	thumbAdd  = magnitude(layout{{0, 16, 8}, {8, 28, 3}, {11, 10, 1}}, 0, 0xa0)
	thumbLoad = magnitude(layout{{0, 16, 12}}, 0x80, 0)

	wordOffset  = layout{{0, 0, 12}}
	halfOffset  = layout{{0, 0, 4}, {4, 8, 4}}
	floatOffset = layout{{2, 0, 8}}
)

// flipUnlessNegative codes the two bits that Thumb-2 added to a call's reach, or decodes them.
func flipUnlessNegative(v uint64) uint64 {
	if v&(1<<24) == 0 {
		return v ^ 3<<22
	}
	return v
}

// thumbCall is a BL, or if stays is 0 a BLX.
func thumbCall(stays uint64) Field {
	return Field{Addend: thumbJump24.Addend, Put: func(p []byte, v uint64) {
		putBits(p, stays, 28, 1)
		thumbJump24.Put(p, v)
	}}
}

func thumbShortJump(width uint8) Field {
	l := layout{{1, 0, width}}
	return Field{Put: l.putShort, Addend: func(p []byte) int64 { return extend(l.getShort(p), uint(width)+1) }}
}

func thumbByte(n int) *Field {
	return &Field{
		Put:    func(p []byte, v uint64) { p[0] = byte(v >> (8 * n)) },
		Addend: func(p []byte) int64 { return int64(p[0]) },
	}
}

// halves returns the fields of MOVW and MOVT. Both hold the same addend.
func halves(l layout) (low, high Field) {
	low = l.signedField(16)
	return low, Field{Put: func(p []byte, v uint64) { l.put(p, v>>16) }, Addend: low.Addend}
}

// magnitude is a field whose sign is in the opcode, as one of two sets of bits.
func magnitude(l layout, plus, minus uint32) Field {
	return Field{
		Put: func(p []byte, v uint64) {
			sign := plus
			if int64(v) < 0 {
				sign, v = minus, -v
			}
			le.PutUint32(p, le.Uint32(p)&^(plus|minus)|sign)
			l.put(p, v)
		},
		Addend: func(p []byte) int64 {
			if le.Uint32(p)&(plus|minus) == minus {
				return -int64(l.get(p))
			}
			return int64(l.get(p))
		},
	}
}

// A32 code can add a distance in up to three instructions. Each ADD takes the top eight
// bits that are left, from an even position, and a load takes all the rest. residue
// returns the size of v after n such steps, and the position of the next.
func residue(v int64, n int) (rest uint32, position int) {
	rest = uint32(max(v, -v))
	for ; ; n-- {
		position = max(24-bits.LeadingZeros32(rest)&^1, 0)
		if n == 0 {
			return rest, position
		}
		rest &= 1<<position - 1
	}
}

func a32Add(step int, isLast bool) *Field {
	const add, subtract = 1 << 23, 1 << 22
	return &Field{
		Put: func(p []byte, v uint64) {
			rest, position := residue(int64(v), step)
			opcode := uint32(add)
			if int64(v) < 0 {
				opcode = subtract
			}
			rotation := uint32(32-position) % 32 / 2
			le.PutUint32(p, le.Uint32(p)&^(add|subtract|0xfff)|opcode|rotation<<8|rest>>position)
		},
		Addend: func(p []byte) int64 {
			size := int64(bits.RotateLeft32(uint32(p[0]), -2*int(p[1]&15)))
			if le.Uint32(p)&subtract != 0 {
				return -size
			}
			return size
		},
		Holds: func(v int64) bool {
			rest, _ := residue(v, step+1)
			return rest == 0 || !isLast
		},
	}
}

func a32Load(step int, l layout) *Field {
	const up = 1 << 23
	offset := magnitude(l, up, 0)
	return &Field{
		Put: func(p []byte, v uint64) {
			rest, _ := residue(int64(v), step)
			putBits(p, ^v>>63, 23, 1)
			l.put(p, uint64(rest))
		},
		Addend: offset.Addend,
		Holds: func(v int64) bool {
			rest, _ := residue(v, step)
			return uint64(rest)&^l.get([]byte{0xff, 0xff, 0xff, 0xff}) == 0
		},
	}
}
