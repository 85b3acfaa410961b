package flat

// Putting two parameters ahead of the others pushes some out of their registers
// and along the stack. This file works out where each is before and after.
//
// https://gitlab.com/x86-psABIs/x86-64-ABI
// https://learn.microsoft.com/cpp/build/x64-calling-convention
// https://github.com/ARM-software/abi-aa/blob/main/aapcs64/aapcs64.rst
// https://developer.apple.com/documentation/xcode/writing-arm64-code-for-apple-platforms

import (
	"slices"

	"tenon/internal/object"
)

// The layout of a frame, as in runtime/frame.h.
const (
	frameIntegers = 0
	frameExtra    = 64
	frameVectors  = 80
	frameStack    = 224
)

// value is what a calling convention needs to know about a type.
type value struct {
	size, align     uint64
	aggregate       bool
	signed, boolean bool
	// scalars is filled only in a value that is small enough for registers.
	scalars []scalar
}

type scalar struct {
	offset, size uint64
	float        bool
}

func scalarValue(size uint64, float bool) value {
	return value{size: size, align: size, scalars: []scalar{{size: size, float: float}}}
}

func (v value) isFloat() bool { return !v.aggregate && len(v.scalars) == 1 && v.scalars[0].float }

// piece is the part of an argument, from offset on, that is at one place in a frame.
type piece struct{ offset, at, size uint64 }

type convention struct {
	// runtime names the archives in runtime/.
	runtime           string
	integers, vectors uint64 // the registers for arguments
	pass              func(*call, value) []piece
	// returnsInMemory reports whether the caller passes the address of an aggregate result.
	returnsInMemory func(value) bool
	// resultInExtra is set where that address has a register of its own.
	resultInExtra bool
	// x87 is set where long double travels on the stack.
	x87 bool
	// packed is set where a scalar on the stack takes only its own size.
	packed bool
}

var (
	systemV    = convention{runtime: "sysv", integers: 6, vectors: 8, pass: passSystemV, returnsInMemory: inSystemVMemory, x87: true}
	androidX86 = convention{runtime: "sysv", integers: 6, vectors: 8, pass: passSystemV, returnsInMemory: inSystemVMemory}
	win64      = convention{runtime: "win64", integers: 4, vectors: 4, pass: passWin64, returnsInMemory: inWin64Memory}
	aapcs64    = convention{runtime: "aarch64", integers: 8, vectors: 8, pass: passAAPCS64, returnsInMemory: inAAPCS64Memory, resultInExtra: true}
	appleARM64 = convention{runtime: "aarch64", integers: 8, vectors: 8, pass: passAAPCS64, returnsInMemory: inAAPCS64Memory, resultInExtra: true, packed: true}
)

// call gives the arguments of one call their places, in order.
type call struct {
	*convention
	nextInteger, nextVector, stackSize uint64
}

func (c *call) inInteger(offset uint64) piece {
	c.nextInteger++
	return piece{offset, frameIntegers + 8*(c.nextInteger-1), 8}
}

func (c *call) inVector(offset, size uint64) piece {
	c.nextVector++
	return piece{offset, frameVectors + 16*(c.nextVector-1), size}
}

func (c *call) onStack(size, align uint64) []piece {
	at := object.AlignUp(c.stackSize, align)
	size = object.AlignUp(size, align)
	c.stackSize = at + size
	return []piece{{0, frameStack + at, size}}
}

func (c *call) passPointer() []piece { return c.pass(c, scalarValue(8, false)) }

// passResult returns the place of a result's address, or nil if it has none.
func (c *call) passResult(result value) []piece {
	switch {
	case !result.aggregate || !c.returnsInMemory(result):
		return nil
	case c.resultInExtra:
		return []piece{{0, frameExtra, 8}}
	}
	return c.passPointer()
}

func inSystemVMemory(v value) bool {
	return v.size > 16 || slices.ContainsFunc(v.scalars, func(s scalar) bool { return s.offset%s.size != 0 })
}

func passSystemV(c *call, v value) (pieces []piece) {
	if wideFloat := v.isFloat() && v.size == 16; wideFloat && !c.x87 && c.nextVector < c.vectors {
		return []piece{c.inVector(0, 16)}
	} else if wideFloat || inSystemVMemory(v) {
		return c.onStack(v.size, max(v.align, 8))
	}
	before := *c
	for offset := uint64(0); offset < v.size; offset += 8 {
		if slices.ContainsFunc(v.scalars, func(s scalar) bool { return !s.float && s.offset&^7 == offset }) {
			pieces = append(pieces, c.inInteger(offset))
		} else {
			pieces = append(pieces, c.inVector(offset, 8))
		}
	}
	if c.nextInteger > c.integers || c.nextVector > c.vectors {
		*c = before
		return c.onStack(v.size, 8)
	}
	return pieces
}

func inWin64Memory(v value) bool { return v.size > 8 || v.size&(v.size-1) != 0 }

// Each Win64 argument, or a pointer to it, has one position: a stack slot, and for
// the first four also a register of either kind.
func passWin64(c *call, v value) []piece {
	position := c.stackSize / 8
	slot := c.onStack(8, 8)
	c.nextInteger, c.nextVector = position, position
	switch {
	case position >= c.integers:
		return slot
	case v.isFloat():
		return []piece{c.inVector(0, 8)}
	}
	return []piece{c.inInteger(0)}
}

// floatSize returns the size of the members of a homogeneous floating-point
// aggregate, or of a lone floating-point value, and otherwise 0.
func (v value) floatSize() uint64 {
	if len(v.scalars) == 0 {
		return 0
	}
	size := v.scalars[0].size
	if v.size > 4*size || slices.ContainsFunc(v.scalars, func(s scalar) bool { return !s.float || s.size != size }) {
		return 0
	}
	return size
}

func inAAPCS64Memory(v value) bool { return v.size > 16 && v.floatSize() == 0 }

func passAAPCS64(c *call, v value) (pieces []piece) {
	member := v.floatSize()
	switch {
	case inAAPCS64Memory(v):
		return c.passPointer()
	case member > 0 && c.nextVector+v.size/member <= c.vectors:
		for offset := uint64(0); offset < v.size; offset += member {
			pieces = append(pieces, c.inVector(offset, member))
		}
		return pieces
	case member > 0:
		c.nextVector = c.vectors
	case c.nextInteger+(v.size+7)/8 <= c.integers:
		for offset := uint64(0); offset < v.size; offset += 8 {
			pieces = append(pieces, c.inInteger(offset))
		}
		return pieces
	default:
		c.nextInteger = c.integers
	}
	if c.packed && (member > 0 || !v.aggregate) {
		return c.onStack(v.size, v.align)
	}
	return c.onStack(v.size, max(v.align, 8))
}

// move is a row of the start code's table: see runtime/prepare.c.
type move struct{ From, To, Size, Widen uint16 }

const (
	widenUnsigned = 1
	widenSigned   = 2
)

// shift returns the moves that drop a resolver and a cookie from the front of a
// call, and the size of the stack arguments that are left.
func (c *convention) shift(result value, parameters []value) (moves []move, stackSize uint64) {
	host, entry := &call{convention: c}, &call{convention: c}
	add := func(from, to []piece) {
		for _, f := range from {
			for _, t := range to {
				if start, end := max(f.offset, t.offset), min(f.offset+f.size, t.offset+t.size); start < end {
					moves = append(moves, move{From: uint16(f.at + start - f.offset), To: uint16(t.at + start - t.offset), Size: uint16(end - start)})
				}
			}
		}
	}
	add(host.passResult(result), entry.passResult(result))
	host.passPointer()
	host.passPointer()
	for _, v := range parameters {
		to := c.pass(entry, v)
		add(c.pass(host, v), to)
		// Clang expects a narrow integer to fill its register, which on the stack it need not have.
		if last := &moves[len(moves)-1]; !v.aggregate && v.size < 4 && to[0].size == 8 {
			if last.Size, last.Widen = uint16(v.size), widenUnsigned; v.signed {
				last.Widen = widenSigned
			}
		}
	}
	const shadowSpace = 32 // which a Win64 function may use whatever it takes
	return moves, object.AlignUp(max(entry.stackSize, shadowSpace), 16)
}
