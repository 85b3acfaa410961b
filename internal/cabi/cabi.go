// Package cabi says where each argument of a C function goes, for calls, callbacks and
// flat entries alike.
//
// https://gitlab.com/x86-psABIs/x86-64-ABI
// https://learn.microsoft.com/cpp/build/x64-calling-convention
// https://github.com/ARM-software/abi-aa/blob/main/aapcs64/aapcs64.rst
// https://developer.apple.com/documentation/xcode/writing-arm64-code-for-apple-platforms
package cabi

import (
	"slices"

	"tenon/internal/object"
)

// A Convention is one platform's way of passing arguments.
type Convention struct {
	Integers, Vectors uint64 // the registers for arguments

	family family
	word   uint64
	x87    bool // long double travels on the stack
	packed bool // an argument on the stack is aligned less strictly than its family has it
}

// family picks the rules. A function in its place would move every Call to the heap.
type family uint8

const (
	systemV family = iota
	win64
	aapcs64
	stack32
)

// The conventions. The four integer registers of O32 mirror the first words on the stack.
var (
	SystemV    = &Convention{Integers: 6, Vectors: 8, family: systemV, word: 8, x87: true}
	AndroidX86 = &Convention{Integers: 6, Vectors: 8, family: systemV, word: 8}
	Win64      = &Convention{Integers: 4, Vectors: 4, family: win64, word: 8}
	AAPCS64    = &Convention{Integers: 8, Vectors: 8, family: aapcs64, word: 8}
	AppleARM64 = &Convention{Integers: 8, Vectors: 8, family: aapcs64, word: 8, packed: true}
	I386       = &Convention{family: stack32, word: 4, packed: true}
	O32        = &Convention{Vectors: 2, family: stack32, word: 4}
)

// A Class is a kind of place.
type Class uint8

// The classes.
const (
	Integer Class = iota
	Vector
	Stack
	ResultAddress // a register that is kept for it, as x8 is
)

// A Piece is the part of an argument, from Offset on, that is at one place.
type Piece struct {
	Class Class
	// At counts the registers of the class, or the bytes of the stack.
	At, Offset, Size uint64
	// Indirect is set if the place holds the address of a copy instead.
	Indirect bool
	// Copy is where a Plan puts that copy, among the others.
	Copy uint64
}

// A Call gives the arguments of one call their places, in order.
type Call struct {
	*Convention
	NextInteger, NextVector, StackSize uint64
}

// Pass appends the pieces of the next argument, of which there are at most five.
func (c *Call) Pass(pieces []Piece, t Type) []Piece {
	switch {
	case c.family == systemV:
		return c.passSystemV(pieces, t)
	case c.family == stack32:
		return c.passStack32(pieces, t)
	case c.family == aapcs32:
		return c.passAAPCS32(pieces, t)
	case c.family == riscv:
		return c.passRISCV(pieces, t)
	case t.Aggregate && c.inMemory(t):
		address := c.PassPointer()
		address.Indirect = true
		return append(pieces, address)
	case c.family == win64:
		return append(pieces, c.passWin64(t))
	}
	return c.passAAPCS64(pieces, t)
}

// PassPointer returns the place of the next argument, which is a pointer.
func (c *Call) PassPointer() Piece { return c.Pass(nil, Scalar(c.word, false))[0] }

// PassResult comes first. It returns the place of the result's address, if the caller
// passes one. Any other aggregate comes back in the pieces that it would have as a first
// argument, counted in the registers for results.
func (c *Call) PassResult(t Type) (address Piece, ok bool) {
	switch {
	case !t.Aggregate || !c.inMemory(t), c.Convention == I386 && t.Complex && t.Size == 8:
		return Piece{}, false
	case c.family == aapcs64:
		return Piece{Class: ResultAddress, Size: c.word}, true
	}
	return c.PassPointer(), true
}

// A Plan has the places of a whole call.
type Plan struct {
	Parameters [][]Piece
	// Result is in the registers for results, or is one indirect piece, which the caller
	// passes. A ResultAddress counts as the integer register after those for arguments.
	Result []Piece
	// Used is where variadic arguments go on.
	Used Call
	// CopySize is the room that the indirect pieces' copies take.
	CopySize uint64
}

// Plan places a function's result and parameters. It does not know O32's complex results.
func (c *Convention) Plan(result Type, parameters []Type) Plan {
	p := Plan{Used: Call{Convention: c}}
	if address, ok := p.Used.PassResult(result); ok {
		address.Indirect = true
		if address.Class == ResultAddress {
			address.At = c.Integers
		}
		p.Result, p.CopySize = []Piece{address}, object.AlignUp(result.Size, 8)
	} else if result.Size > 0 {
		p.Result = c.resultRegisters(result)
	}
	for _, t := range parameters {
		pieces := p.Used.Pass(nil, t)
		if len(pieces) > 0 && pieces[0].Indirect {
			pieces[0].Copy = p.CopySize
			p.CopySize += object.AlignUp(t.Size, 8)
		}
		p.Parameters = append(p.Parameters, pieces)
	}
	return p
}

func (c *Convention) resultRegisters(t Type) (pieces []Piece) {
	call := Call{Convention: c}
	switch {
	case c.family != stack32:
		return call.Pass(nil, t)
	case t.IsFloat():
		return []Piece{call.inVector(0, t.Size)}
	}
	for offset := uint64(0); offset < t.Size; offset += c.word {
		pieces = append(pieces, call.inInteger(offset))
	}
	return pieces
}

// inMemory reports whether an aggregate is unfit for registers.
func (c *Convention) inMemory(t Type) bool {
	switch c.family {
	case systemV:
		return t.Size > 16 || slices.ContainsFunc(t.Members, func(m Member) bool { return m.Offset%m.Size != 0 })
	case win64:
		return t.Size > 8 || t.Size&(t.Size-1) != 0
	case aapcs64:
		return t.Size > 16 && t.FloatSize() == 0
	case aapcs32, riscv:
		return c.returnsInMemory(t)
	}
	return true
}

func (c *Call) inInteger(offset uint64) Piece {
	c.NextInteger++
	return Piece{Class: Integer, At: c.NextInteger - 1, Offset: offset, Size: c.word}
}

func (c *Call) inVector(offset, size uint64) Piece {
	c.NextVector++
	return Piece{Class: Vector, At: c.NextVector - 1, Offset: offset, Size: size}
}

func (c *Call) onStack(size, align uint64) Piece {
	p := Piece{Class: Stack, At: object.AlignUp(c.StackSize, align), Size: object.AlignUp(size, align)}
	c.StackSize = p.At + p.Size
	return p
}

func (c *Call) passSystemV(pieces []Piece, t Type) []Piece {
	wideFloat := t.IsFloat() && t.Size == 16
	if wideFloat && !c.x87 && c.NextVector < c.Vectors {
		return append(pieces, c.inVector(0, 16))
	}
	if wideFloat || c.inMemory(t) {
		return append(pieces, c.onStack(t.Size, max(t.Align, 8)))
	}
	integers, vectors, all := c.NextInteger, c.NextVector, pieces
	for offset := uint64(0); offset < t.Size; offset += 8 {
		if slices.ContainsFunc(t.Members, func(m Member) bool { return !m.Float && m.Offset&^7 == offset }) {
			all = append(all, c.inInteger(offset))
		} else {
			all = append(all, c.inVector(offset, 8))
		}
	}
	if c.NextInteger > c.Integers || c.NextVector > c.Vectors {
		c.NextInteger, c.NextVector = integers, vectors
		return append(pieces, c.onStack(t.Size, 8))
	}
	return all
}

// Each Win64 argument has one position: a stack slot, and for the first four also a
// register of either kind.
func (c *Call) passWin64(t Type) Piece {
	position := c.StackSize / 8
	slot := c.onStack(8, 8)
	c.NextInteger, c.NextVector = position, position
	switch {
	case position >= c.Integers:
		return slot
	case t.IsFloat():
		return c.inVector(0, 8)
	}
	return c.inInteger(0)
}

func (c *Call) passAAPCS64(pieces []Piece, t Type) []Piece {
	member := t.FloatSize()
	switch {
	case member > 0 && c.NextVector+t.Size/member <= c.Vectors:
		for offset := uint64(0); offset < t.Size; offset += member {
			pieces = append(pieces, c.inVector(offset, member))
		}
		return pieces
	case member > 0:
		c.NextVector = c.Vectors
	case c.NextInteger+(t.Size+7)/8 <= c.Integers:
		for offset := uint64(0); offset < t.Size; offset += 8 {
			pieces = append(pieces, c.inInteger(offset))
		}
		return pieces
	default:
		c.NextInteger = c.Integers
	}
	if c.packed && (member > 0 || !t.Aggregate) {
		return append(pieces, c.onStack(t.Size, t.Align))
	}
	return append(pieces, c.onStack(t.Size, max(t.Align, 8)))
}

// A 32-bit machine lays all arguments out in memory. Only leading floats are also in registers.
func (c *Call) passStack32(pieces []Piece, t Type) []Piece {
	if t.IsFloat() && c.NextVector < c.Vectors {
		pieces = append(pieces, c.inVector(0, t.Size))
	} else {
		c.NextVector = c.Vectors
	}
	if c.packed {
		return append(pieces, c.onStack(t.Size, 4))
	}
	return append(pieces, c.onStack(t.Size, max(t.Align, 4)))
}
