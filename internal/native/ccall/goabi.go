//go:build linux && (amd64 || arm64) && !go1.28 && !tenon_reflect

package ccall

// Go's own calling convention, which cmd/compile/abi-internal.md describes.

import (
	"reflect"
	"sync"
	"unsafe"

	"tenon/internal/native/host"
	"tenon/internal/object"
)

// goFrame is the arguments of a Go function, and then its result. The assembly
// spells out its size and layout.
type goFrame struct {
	ints   [goIntRegisters]uintptr
	floats [floatRegisters]uint64 // Go has more, but both languages fill these alike
	stack  [goStackWords + 1]uintptr
}

// goStackWords is the most that a goFrame holds beyond the registers. One more word
// lets the last value be moved as a whole word, whatever its size.
const goStackWords = 16

// word returns the word at an offset, which on the stack need not be aligned.
func (f *goFrame) word(offset uintptr) *uint64 {
	return (*uint64)(unsafe.Add(unsafe.Pointer(f), offset))
}

// callGo calls a Go function value with a frame, and puts its result there.
//
//go:noescape
func callGo(fn unsafe.Pointer, f *goFrame, stackWords uintptr)

// goOffsets returns where each parameter is in a goFrame, if they all fit.
func goOffsets(t reflect.Type) (offsets []uintptr, stackWords uintptr, ok bool) {
	var f goFrame
	var ints, floats, stack uintptr
	for in := range t.Ins() {
		switch words := max(in.Size()/host.WordSize, 1); {
		case isFloat(in.Kind()):
			offsets = append(offsets, unsafe.Offsetof(f.floats)+floats*8)
			floats++
		case ints+words <= goIntRegisters:
			offsets = append(offsets, unsafe.Offsetof(f.ints)+ints*host.WordSize)
			ints += words
		default:
			stack = uintptr(object.AlignUp(uint64(stack), uint64(in.Align())))
			offsets = append(offsets, unsafe.Offsetof(f.stack)+stack)
			stack += in.Size()
		}
	}
	stackWords = (stack + host.WordSize - 1) / host.WordSize
	return offsets, stackWords, floats <= floatRegisters && stackWords <= goStackWords
}

// conventionHolds checks goOffsets against the compiler, since no release of Go
// promises to keep the convention.
var conventionHolds = sync.OnceValue(func() bool {
	type wide struct{ n, _, _ uint64 } // travels as a slice does
	probe := func(a int8, b float64, c, d, e, f wide, g, h uint64, i wide, j uint64, k int8, l int32) (uint64, uint64, float64) {
		got := [...]uint64{uint64(a), *(*uint64)(unsafe.Pointer(&b)), c.n, d.n, e.n, f.n, g, h, i.n, j, uint64(k), uint64(l)}
		if got != [...]uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12} {
			return 0, 0, 0
		}
		return 21, 22, 2
	}
	var f goFrame
	offsets, stackWords, _ := goOffsets(reflect.TypeOf(probe))
	for i, offset := range offsets {
		*f.word(offset) = uint64(i + 1)
	}
	callGo(*(*unsafe.Pointer)(unsafe.Pointer(&probe)), &f, stackWords)
	const two = 0x400 << 52
	return f.ints[0] == 21 && f.ints[1] == 22 && f.floats[0] == two
})
