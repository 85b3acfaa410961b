package arch

// What can be told of x86 code without decoding it, from the bytes around a field.

import (
	"bytes"
	"debug/elf"

	"tenon/internal/object"
)

// A Distance is a kind of field that is measured from its own end.
type Distance uint8

// All but a ShortJump, which has one byte, have four.
const (
	NoDistance Distance = iota
	ShortJump
	LongJump
	CallDistance
	DataDistance
)

// distanceAfterX86 tells a branch from data by the byte before the field. For data that
// is a ModRM byte of the form 00xxx101, which is no branch's opcode.
func distanceAfterX86(code []byte) Distance {
	if len(code) == 0 {
		return NoDistance
	}
	switch last := code[len(code)-1]; {
	case last == 0xe8:
		return CallDistance
	case last == 0xe9, last&0xf0 == 0x80 && len(code) > 1 && code[len(code)-2] == 0x0f:
		return LongJump
	case last == 0xeb, last&0xf0 == 0x70:
		return ShortJump
	case last&0xc7 == 0x05:
		return DataDistance
	}
	return NoDistance
}

func isBranchX86(code []byte, offset uint64) bool {
	kind := distanceAfterX86(code[:offset])
	return kind == CallDistance || kind == LongJump
}

// testsAddressX86_64 recognises "mov $symbol, %reg" that "test %reg, %reg" soon follows.
func testsAddressX86_64(code []byte, r object.Reloc) bool {
	const wide, move, test, direct, soon = 0x48, 0xc7, 0x85, 0xc0, 48
	if r.Type != uint32(elf.R_X86_64_32S) || r.Offset < 3 || r.Offset > uint64(len(code)) {
		return false
	}
	prefix, opcode, operand := code[r.Offset-3], code[r.Offset-2], code[r.Offset-1]
	if prefix&^1 != wide || opcode != move || operand&^7 != direct {
		return false
	}
	high, low := prefix&1, operand&7
	after := code[r.Offset:min(r.Offset+soon, uint64(len(code)))]
	return bytes.Contains(after, []byte{wide | high<<2 | high, test, direct | low<<3 | low})
}
