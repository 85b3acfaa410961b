package cabi

import "slices"

// Type is what a calling convention needs to know about a type. The zero Type is void.
type Type struct {
	Size, Align     uint64
	Aggregate       bool
	Complex         bool // an aggregate too
	Signed, Boolean bool
	// Members is filled only in a type that is small enough for registers.
	Members []Member
}

// A Member is one of the numbers or pointers in a Type, however deeply it is nested.
type Member struct {
	Offset, Size uint64
	Float        bool
}

// largestInRegisters is the size of an aggregate of four doubles.
const largestInRegisters = 32

// Scalar returns the type of a number or a pointer.
func Scalar(size uint64, float bool) Type {
	return Type{Size: size, Align: size, Members: []Member{{Size: size, Float: float}}}
}

// Array returns the type of count elements.
func Array(element Type, count uint64) Type {
	t := Type{Size: element.Size * count, Aggregate: true}
	for i := range min(count, largestInRegisters) {
		t.Include(element, i*element.Size)
	}
	return t
}

// Complex returns the type of a complex number whose parts each have that size.
func Complex(part uint64) Type {
	t := Array(Scalar(part, true), 2)
	t.Complex = true
	return t
}

// Include adds a part at an offset to an aggregate whose size is set.
func (t *Type) Include(part Type, offset uint64) {
	t.Align = max(t.Align, part.Align)
	if t.Size <= largestInRegisters {
		for _, m := range part.Members {
			t.Members = append(t.Members, Member{m.Offset + offset, m.Size, m.Float})
		}
	}
}

// IsFloat reports whether the type is a lone floating-point number.
func (t Type) IsFloat() bool { return !t.Aggregate && len(t.Members) == 1 && t.Members[0].Float }

// FloatSize returns the size of the members of a homogeneous floating-point
// aggregate, or of a lone floating-point value, and otherwise 0.
func (t Type) FloatSize() uint64 {
	if len(t.Members) == 0 {
		return 0
	}
	size := t.Members[0].Size
	if t.Size > 4*size || slices.ContainsFunc(t.Members, func(m Member) bool { return !m.Float || m.Size != size }) {
		return 0
	}
	for offset := uint64(0); offset < t.Size; offset += size {
		if !slices.Contains(t.Members, Member{offset, size, true}) {
			return 0 // it has padding
		}
	}
	return size
}
