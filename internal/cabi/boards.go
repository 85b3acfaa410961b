package cabi

// https://github.com/ARM-software/abi-aa/blob/main/aapcs32/aapcs32.rst
// https://github.com/riscv-non-isa/riscv-elf-psabi-doc/blob/master/riscv-cc.adoc

import "slices"

// The families of microcontrollers.
const (
	aapcs32 = stack32 + 1 + iota
	riscv
)

// Their conventions. Arm's vectors are the 16 single-precision registers, and a Call's
// NextVector has a bit for each that is taken. RISC-V's are as wide as its words.
var (
	AAPCS32    = &Convention{Integers: 4, family: aapcs32, word: 4}
	AAPCS32VFP = &Convention{Integers: 4, Vectors: 16, family: aapcs32, word: 4}
	ILP32      = &Convention{Integers: 8, family: riscv, word: 4}
	ILP32F     = &Convention{Integers: 8, Vectors: 8, family: riscv, word: 4}
	LP64       = &Convention{Integers: 8, family: riscv, word: 8}
	LP64D      = &Convention{Integers: 8, Vectors: 8, family: riscv, word: 8}
)

// CanPlace reports whether a Type says enough about an argument. RISC-V passes a small
// structure's floats in their own registers, but not those of a union that looks the same.
func (c *Convention) CanPlace(t Type) bool {
	hasFloat := slices.ContainsFunc(t.Members, func(m Member) bool { return m.Float })
	return c.family != riscv || c.Vectors == 0 || !t.Aggregate || !hasFloat || t.Size > 2*c.word
}

// returnsInMemory is inMemory for these families.
func (c *Convention) returnsInMemory(t Type) bool {
	if c.family == riscv {
		return t.Size > 2*c.word
	}
	return t.Size > c.word && (c.Vectors == 0 || t.FloatSize() == 0)
}

func (c *Call) passRISCV(pieces []Piece, t Type) []Piece {
	switch {
	case t.IsFloat() && t.Size <= c.word && c.NextVector < c.Vectors:
		return append(pieces, c.inVector(0, c.word))
	case t.Size > 2*c.word:
		address := c.passWords(nil, Scalar(c.word, false))[0] // a call back to Pass would move pieces to the heap
		address.Indirect = true
		return append(pieces, address)
	}
	return c.passWords(pieces, t)
}

func (c *Call) passAAPCS32(pieces []Piece, t Type) []Piece {
	if member := t.FloatSize(); member > 0 && c.Vectors > 0 {
		// A float goes back into any gap that a double has left.
		count := t.Size / 4
		for at := uint64(0); at+count <= c.Vectors; at += member / 4 {
			if wanted := (uint64(1)<<count - 1) << at; c.NextVector&wanted == 0 {
				c.NextVector |= wanted
				return append(pieces, Piece{Class: Vector, At: at, Size: t.Size})
			}
		}
		c.NextVector = 1<<c.Vectors - 1
		return append(pieces, c.onStack(t.Size, member))
	}
	if t.Align > c.word {
		c.NextInteger += c.NextInteger % 2
	}
	if c.StackSize > 0 && t.Size > (c.Integers-c.NextInteger)*c.word {
		c.NextInteger = c.Integers // only the first argument on the stack may be split
	}
	return c.passWords(pieces, t)
}

// passWords fills the registers that are left, and then the stack.
func (c *Call) passWords(pieces []Piece, t Type) []Piece {
	offset, align := uint64(0), max(t.Align, c.word)
	for ; offset < t.Size && c.NextInteger < c.Integers; offset += c.word {
		pieces = append(pieces, c.inInteger(offset))
		align = c.word
	}
	if offset < t.Size {
		rest := c.onStack(t.Size-offset, align)
		rest.Offset = offset
		pieces = append(pieces, rest)
	}
	return pieces
}
