package gofunc

import (
	"reflect"
	"slices"
	"unsafe"

	"tenon/internal/cabi"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

// A home is where Go has a value: at an offset from the start of a frame, or in the frame's
// registers, each of which holds one leaf.
type home struct {
	offset    uintptr
	registers []uintptr
}

func (h home) of(index int, l Leaf) uintptr {
	if h.registers != nil {
		return h.registers[index]
	}
	return h.offset + l.InGo
}

// homes are those of a function's parameters and results.
type homes struct{ ins, outs []home }

func at[T any](base unsafe.Pointer, offset uintptr) *T { return (*T)(unsafe.Add(base, offset)) }

// moves copy values from Go's frame to one of C's areas, or the other way.
type moves struct {
	words  []ccall.Word
	blocks []block
}

type block struct{ from, to, size uintptr }

//go:nocheckptr
func (m *moves) copyWords(to, from unsafe.Pointer) {
	for i := range m.words {
		w := &m.words[i]
		*at[uintptr](to, w.To) = w.Extend(*at[uintptr](from, w.From))
	}
}

//go:nocheckptr
func (m *moves) copy(to, from unsafe.Pointer) {
	m.copyWords(to, from)
	for _, b := range m.blocks {
		copy(unsafe.Slice(at[byte](to, b.to), b.size), unsafe.Slice(at[byte](from, b.from), b.size))
	}
}

// addBlock joins it to the one before, if they are neighbours at both ends.
func (m *moves) addBlock(b block) {
	if n := len(m.blocks); n > 0 {
		if last := &m.blocks[n-1]; last.from+last.size == b.from && last.to+last.size == b.to {
			last.size += b.size
			return
		}
	}
	m.blocks = append(m.blocks, b)
}

// preferWords turns the small blocks that are whole words into those, which are quicker to copy.
func (m *moves) preferWords() {
	const largest = 16 * host.WordSize
	m.blocks = slices.DeleteFunc(m.blocks, func(b block) bool {
		if (b.from|b.to|b.size)%host.WordSize != 0 || b.size > largest {
			return false
		}
		for offset := uintptr(0); offset < b.size; offset += host.WordSize {
			m.words = append(m.words, ccall.Word{From: b.from + offset, To: b.to + offset, Mask: ^uintptr(0)})
		}
		return true
	})
}

// A place is a word in C's registers or among its stack arguments.
type place struct {
	onStack bool
	offset  uintptr
}

func placeOf(p cabi.Piece) place {
	var r ccall.Registers
	switch p.Class {
	case cabi.Stack:
		return place{true, uintptr(p.At)}
	case cabi.Vector:
		return place{false, unsafe.Offsetof(r.Floats) + 8*uintptr(p.At)}
	}
	return place{false, unsafe.Offsetof(r.Ints) + host.WordSize*uintptr(p.At)}
}

func (p place) in(r *ccall.Registers, stack unsafe.Pointer) *uintptr {
	if p.onStack {
		return at[uintptr](stack, p.offset)
	}
	return at[uintptr](unsafe.Pointer(r), p.offset)
}

// A crossing is the way of all the arguments, or of the result.
type crossing struct {
	toC              bool
	registers, stack moves
	indirect         []indirect
	// converted are the strings and functions, which cross as a pointer that has to be made.
	converted []converted
	// booleans are those that Go receives. It allows only two values.
	booleans []uintptr
}

// An indirect value crosses by the address of a copy.
type indirect struct {
	address place
	copy    uintptr // its offset, if Go is calling
	moves
}

type converted struct {
	kind    reflect.Kind
	inGo    uintptr
	inC     place
	handler ccall.Handler // of a function
}

// add plans the way of one value.
func (c *crossing) add(t reflect.Type, h home, pieces []cabi.Piece) {
	_, leaves := Layout(t)
	if kind := t.Kind(); kind == reflect.String || kind == reflect.Func || isStrings(t) {
		v := converted{kind: kind, inGo: h.of(0, leaves[0]), inC: placeOf(pieces[0])}
		if kind == reflect.Func {
			v.handler = handlerFor(t)
		}
		c.converted = append(c.converted, v)
		return
	}
	if p := pieces[0]; p.Indirect {
		v := indirect{address: placeOf(p), copy: uintptr(p.Copy)}
		for i, l := range leaves {
			v.addBlock(c.block(h.of(i, l), l.InC, l.Size))
		}
		v.preferWords()
		c.indirect = append(c.indirect, v)
		return
	}
	if !c.toC && t.Kind() == reflect.Bool {
		c.booleans = append(c.booleans, h.of(0, leaves[0]))
	}
	if !c.toC && !isAggregate(t) && pieces[0].Class == cabi.Vector {
		pieces = pieces[:1] // MIPS may not have filled the room that it also has on the stack
	}
	for _, p := range pieces {
		for i, l := range leaves {
			c.addPart(p, l, h.of(i, l), !isAggregate(t) && (c.toC || h.registers != nil))
		}
	}
}

// addPart moves as much of a leaf as is in a piece. If it is alone there, it may fill a word.
func (c *crossing) addPart(p cabi.Piece, l Leaf, inGo uintptr, alone bool) {
	start, end := max(l.InC, uintptr(p.Offset)), min(l.InC+l.Size, uintptr(p.Offset+p.Size))
	if start >= end {
		return
	}
	where, m := placeOf(p), &c.registers
	if where.onStack {
		m = &c.stack
	}
	b := c.block(inGo+start-l.InC, where.offset+start-uintptr(p.Offset), end-start)
	if b.size != host.WordSize && (!alone || b.size > host.WordSize) {
		m.addBlock(b)
		return
	}
	w := ccall.Word{From: b.from, To: b.to, Mask: ^uintptr(0) >> (8 * (host.WordSize - b.size))}
	if l.Kind >= reflect.Int && l.Kind <= reflect.Int64 && b.size < host.WordSize {
		w.Sign = 1 << (8*b.size - 1)
	}
	m.words = append(m.words, w)
}

func (c *crossing) block(inGo, inC, size uintptr) block {
	if c.toC {
		return block{inGo, inC, size}
	}
	return block{inC, inGo, size}
}

func (c *crossing) fixBooleans(frame unsafe.Pointer) {
	for _, offset := range c.booleans {
		*at[byte](frame, offset) = min(*at[byte](frame, offset), 1)
	}
}

// A plan is how a whole signature crosses.
type plan struct {
	arguments, result crossing
	returns           ccall.Returns
	c                 cabi.Plan
}

func newPlan(s Signature, h homes, goCalls bool) plan {
	var result cabi.Type
	if s.Result != nil {
		result, _ = Layout(s.Result)
	}
	parameters := make([]cabi.Type, len(s.Parameters))
	for i, t := range s.Parameters {
		parameters[i], _ = Layout(t)
	}
	p := plan{arguments: crossing{toC: goCalls}, result: crossing{toC: !goCalls}}
	p.c = host.Arch.Convention.Plan(result, parameters)
	for i, t := range s.Parameters {
		p.arguments.add(t, h.ins[i], p.c.Parameters[i])
	}
	p.arguments.registers.preferWords()
	p.arguments.stack.preferWords()
	if s.Result != nil {
		p.result.add(s.Result, h.outs[0], p.c.Result)
	}
	switch {
	case result.IsFloat():
		p.returns = ccall.Returns(result.Size)
	case p.result.indirect != nil:
		p.returns = ccall.ReturnsInMemory
	}
	return p
}
