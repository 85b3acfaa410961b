//go:build linux && (amd64 || arm64) && !go1.28 && !tenon_reflect

package gofunc

// Go's own calling convention, which cmd/compile/abi-internal.md describes.

import (
	"reflect"
	"sync"
	"unsafe"

	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/object"
)

// goRegisters holds the arguments of a Go function, and then its results. The assembly
// spells out its size and layout.
type goRegisters struct {
	ints   [ccall.GoIntRegisters]uintptr
	floats [ccall.GoFloatRegisters]uint64
}

// goFrame adds what is on the stack. In a call from Go, that part is the caller's own, of any size.
type goFrame struct {
	goRegisters
	_     [2]uintptr // the return address and the frame pointer
	stack [goStackWords + 1]uintptr
}

// goStackWords is the most that a callback has beyond the registers. One more word
// lets the last value be read as a whole word, whatever its size.
const goStackWords = 128

// callGo calls a Go function value with a frame, and puts its results there. With no stack
// words, the registers are enough.
//
//go:noescape
func callGo(fn unsafe.Pointer, f *goRegisters, stackWords uintptr)

// An assignment gives values their homes in a goFrame.
type assignment struct {
	ints, floats uintptr
	stack        uint64
}

func goHomes(t reflect.Type) (h homes, stackWords uintptr) {
	var a assignment
	for in := range t.Ins() {
		h.ins = append(h.ins, a.next(in))
	}
	a = assignment{stack: object.AlignUp(a.stack, 8)}
	for out := range t.Outs() {
		h.outs = append(h.outs, a.next(out))
	}
	return h, uintptr(object.AlignUp(a.stack, 8) / 8)
}

func (a *assignment) next(t reflect.Type) (h home) {
	var f goFrame
	trial := *a
	_, leaves := Layout(t)
	for _, l := range leaves {
		if isFloat(l.Kind) {
			h.registers = append(h.registers, unsafe.Offsetof(f.floats)+8*trial.floats)
			trial.floats++
		} else {
			h.registers = append(h.registers, unsafe.Offsetof(f.ints)+8*trial.ints)
			trial.ints++
		}
	}
	if !isAggregate(t) && t.Size() > host.WordSize { // a string, slice or interface
		trial.ints += t.Size()/host.WordSize - 1
	}
	if trial.ints <= ccall.GoIntRegisters && trial.floats <= ccall.GoFloatRegisters && !hasArray(t) {
		*a = trial
		return h
	}
	start := object.AlignUp(a.stack, uint64(t.Align()))
	a.stack = start + uint64(t.Size())
	return home{offset: unsafe.Offsetof(f.stack) + uintptr(start)}
}

// hasArray reports whether a type holds one that keeps it out of registers.
func hasArray(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 1 || t.Len() == 1 && hasArray(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if hasArray(field.Type) {
				return true
			}
		}
	}
	return false
}

// conventionHolds checks goHomes against the compiler, since no release of Go
// promises to keep the convention.
var conventionHolds = sync.OnceValue(func() bool {
	type wide struct{ n, _, _ uint64 } // travels as a slice does
	probe := func(a int8, b float64, c, d, e, f wide, g, h uint64, i wide, j uint64, k int8) (wide, float64, [2]int) {
		got := [...]uint64{uint64(a), *(*uint64)(unsafe.Pointer(&b)), c.n, d.n, e.n, f.n, g, h, i.n, j, uint64(k)}
		if got != [...]uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11} {
			return wide{}, 0, [2]int{}
		}
		return wide{n: 21}, 2, [2]int{23}
	}
	f := new(goFrame)
	word := func(h home) *uint64 { return at[uint64](unsafe.Pointer(f), h.of(0, Leaf{})) }
	h, stackWords := goHomes(reflect.TypeOf(probe))
	for i, in := range h.ins {
		*word(in) = uint64(i + 1)
	}
	callGo(*(*unsafe.Pointer)(unsafe.Pointer(&probe)), &f.goRegisters, stackWords)
	const two = 0x400 << 52
	return *word(h.outs[0]) == 21 && *word(h.outs[1]) == two && *word(h.outs[2]) == 23
})
