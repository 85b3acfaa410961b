package arch

import (
	"encoding/binary"
	"math"
)

var le = binary.LittleEndian

// Operand is the quantity that a relocation starts from.
type Operand uint8

// The operands. Those from GOTSlot on ask the linker for more than an address.
const (
	Unknown    Operand = iota // the type is not supported
	Symbol                    // S
	Branch                    // S, or a stub that jumps to it
	GOTSlot                   // a GOT entry that holds S
	GOTBase                   // GOT
	SymbolSize                // the symbol's size
	Nothing                   // the entry is only a marker
	Interwork                 // Branch, on a machine with two instruction sets
	LowHalf                   // the operand of the high half that is at S
	Minuend                   // S, less the Subtrahend of the next entry
	Subtrahend

	TLSOffset     // S's offset in its module's thread-local block
	TLSStatic     // S's offset from the thread pointer
	TLSStaticSlot // a GOT entry that holds that
	TLSIndex      // a GOT pair for __tls_get_addr: module and offset
	TLSModule     // the same, for the start of this module's block
	TLSDescriptor // a GOT pair: a function that finds S, and its argument
)

// IsTLS reports whether the operand refers to a thread-local variable.
func (o Operand) IsTLS() bool { return o >= TLSOffset }

// Base is what a relocation's value is measured from.
type Base uint8

// The bases.
const (
	Zero      Base = iota
	Place          // P
	Page           // P's 4 KiB page, up to the operand's page
	GOT            // GOT
	GOTPage        // GOT's 4 KiB page
	Region         // the 256 MiB region of the instruction after P
	PageBits       // the operand's own 4 KiB page: only the low 12 bits remain
	WordPlace      // P, rounded down to a multiple of 4
	Term           // nothing, but the place adds up several, and so holds no address
)

// Reloc is one relocation type. Its value is Operand + A - Base.
type Reloc struct {
	Operand Operand
	Base    Base
	// Size is the number of bytes at P that it patches.
	Size uint8
	// AlignBits is the number of low bits of the value that must be zero.
	AlignBits uint8
	// Lead is how far beyond P the machine measures a branch from. A makes up for it.
	Lead uint8
	// FromThumb and ToThumb are the instruction sets at the ends of an Interwork branch.
	FromThumb, ToThumb bool
	// IsHighHalf is set if a LowHalf may lead here.
	IsHighHalf bool
	// Pair, in a REL table, is the type of the entry that holds the low part of A.
	Pair uint32
	Range
	// Field is nil where the value is stored as a plain integer.
	Field *Field
}

// Range is the interval of values that fit in a field.
type Range struct{ Min, Max int64 }

// Field is the way an instruction holds a value.
type Field struct {
	Put func(place []byte, v uint64)
	// Addend reads A from the place, on machines with REL tables.
	Addend func(place []byte) int64
	// Holds, if set, rules out some values within the Range. Only 32-bit machines have it.
	Holds func(v int64) bool
	// Other is a row that turns the instruction into one that does the same job: a call
	// into the other instruction set, or an absolute address in place of a distance.
	Other *Reloc
	// Advice says what to do about a value that does not fit.
	Advice string
}

var unchecked = Range{math.MinInt64, math.MaxInt64}

func signed(bits int) Range   { return Range{-1 << (bits - 1), 1<<(bits-1) - 1} }
func unsigned(bits int) Range { return Range{0, 1<<bits - 1} }
func either(bits int) Range   { return Range{signed(bits).Min, unsigned(bits).Max} }

// Checked reports whether some values do not fit.
func (r Range) Checked() bool { return r != unchecked }

// Direct reports whether the relocation needs only the address of its symbol.
func (r *Reloc) Direct() bool { return r.Operand == Symbol || r.Operand == Branch }

// Value computes the relocation for target, which is its operand plus A.
func (r *Reloc) Value(target, place, got uint64) int64 {
	if r.Base == Place { // by far the most common
		return int64(target - place)
	}
	if r.Base == Zero {
		return int64(target)
	}
	switch r.Base {
	case Page:
		target = target&^0xfff - place&^0xfff
	case GOT:
		target -= got
	case GOTPage:
		target -= got &^ 0xfff
	case Region:
		target -= (place + 4) &^ 0xfffffff
	case PageBits:
		target &= 0xfff
	case WordPlace:
		target -= place &^ 3
	}
	return int64(target)
}

// Fits reports whether the field can hold v.
func (r *Reloc) Fits(v int64) bool {
	return v >= r.Min && v <= r.Max && v&(1<<(r.AlignBits&63)-1) == 0
}

// Toward returns the row of an Interwork branch to one instruction set, or nil if the
// instruction cannot get there.
func (r *Reloc) Toward(thumb bool) *Reloc {
	if r.ToThumb == thumb {
		return r
	}
	return r.Field.Other
}

// Put stores v at the start of place.
func (r *Reloc) Put(place []byte, v int64) {
	switch {
	case r.Field != nil:
		r.Field.Put(place, uint64(v))
	case r.Size == 4:
		le.PutUint32(place, uint32(v))
	case r.Size == 8:
		le.PutUint64(place, uint64(v))
	case r.Size == 2:
		le.PutUint16(place, uint16(v))
	case r.Size == 1:
		place[0] = byte(v)
	}
}

// Addend reads A from the start of place, for an entry of a REL table.
func (r *Reloc) Addend(place []byte) int64 {
	switch {
	case r.Field != nil:
		if r.Field.Addend != nil {
			return r.Field.Addend(place)
		}
	case r.Size == 4:
		return int64(int32(le.Uint32(place)))
	case r.Size == 8:
		return int64(le.Uint64(place))
	case r.Size == 2:
		return int64(int16(le.Uint16(place)))
	case r.Size == 1:
		return int64(int8(place[0]))
	}
	return 0
}

// data is a row for a value stored as a plain integer of size bytes.
func data(operand Operand, base Base, size uint8, fits Range) Reloc {
	return Reloc{Operand: operand, Base: base, Size: size, Range: fits}
}

var marker = Reloc{Operand: Nothing, Range: unchecked}

// code is a row for a field of a 32-bit instruction.
func code(operand Operand, base Base, field *Field, alignBits uint8, fits Range) Reloc {
	return Reloc{Operand: operand, Base: base, Size: 4, AlignBits: alignBits, Range: fits, Field: field}
}

// short is a row for a field of a 16-bit instruction.
func short(operand Operand, base Base, field *Field, alignBits uint8, fits Range) Reloc {
	return Reloc{Operand: operand, Base: base, Size: 2, AlignBits: alignBits, Range: fits, Field: field}
}

// putBits replaces width bits of an instruction, from bit low up.
func putBits(place []byte, v uint64, low, width uint) {
	mask := uint32(1<<width-1) << low
	le.PutUint32(place, le.Uint32(place)&^mask|uint32(v)<<low&mask)
}

func putInstructions(code []byte, instructions ...uint32) {
	for i, instruction := range instructions {
		le.PutUint32(code[4*i:], instruction)
	}
}

func instructions(words ...uint32) []byte {
	code := make([]byte, 4*len(words))
	putInstructions(code, words...)
	return code
}
