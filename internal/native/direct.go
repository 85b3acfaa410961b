//go:build linux && (amd64 || arm64)

package native

// Package reflect costs several times as much as the call to C itself. Where all of
// a Go signature travels in registers, these paths move values straight between
// Go's registers and C's. Go's convention is in cmd/compile/abi-internal.md.

import (
	"reflect"
	"runtime"
	"sync"
	"unsafe"
)

// registers are the first of Go's, which carry arguments and then results.
type registers struct {
	ints   [9]uintptr
	floats [8]uint64
}

// callGo calls a Go function value with the registers, and puts its result in them.
//
//go:noescape
func callGo(fn unsafe.Pointer, r *registers)

// boundEntry is the code of every binding. It passes its registers to enterBound.
var boundEntry uintptr

// conventionHolds checks that the compiler assigns registers as this file expects,
// since no release of Go promises it.
var conventionHolds = sync.OnceValue(func() bool {
	probe := func(a int8, x float64, b, c, d, e, f, g, h, i uintptr, y float64) (uintptr, uintptr, float64) {
		return uintptr(a) | b<<4 | c<<8 | d<<12 | e<<16, f | g<<4 | h<<8 | i<<12, x + y
	}
	const one, two = 0x3ff << 52, 0x400 << 52
	r := registers{[9]uintptr{1, 2, 3, 4, 5, 6, 7, 8, 9}, [8]uint64{one, one}}
	callGo(*(*unsafe.Pointer)(unsafe.Pointer(&probe)), &r)
	return r.ints[0] == 0x54321 && r.ints[1] == 0x9876 && r.floats[0] == two
})

// crossing is one value's way between a Go register and C.
type crossing struct {
	kind reflect.Kind
	// unused is the number of high bits that both languages leave undefined.
	unused   uint8
	register int
	at       location
}

func newCrossing(t reflect.Type) crossing {
	if t == nil {
		return crossing{}
	}
	return crossing{kind: t.Kind(), unused: uint8(64 - 8*min(t.Size(), 8))}
}

// extend defines the unused bits.
func (c *crossing) extend(bits uint64) uint64 {
	bits <<= c.unused & 63
	switch {
	case c.kind == reflect.Bool:
		return min(bits, 1)
	case c.kind <= reflect.Int64:
		return uint64(int64(bits) >> (c.unused & 63))
	}
	return bits >> (c.unused & 63)
}

// signature is how each parameter and the result cross.
type signature struct {
	parameters []crossing
	result     crossing
	floatSize  uintptr
	used       arguments
}

func directSignature(t reflect.Type) (s signature, ok bool) {
	s.result, s.floatSize = newCrossing(resultOf(t)), floatSize(resultOf(t))
	ints, floats := 0, 0
	for in := range t.Ins() {
		c := newCrossing(in)
		if c.at = s.used.next(c.kind); isFloat(c.kind) {
			c.register = floats
			floats++
		} else {
			c.register = ints
			ints += int(max(in.Size()/wordSize, 1))
		}
		s.parameters = append(s.parameters, c)
	}
	return s, !t.IsVariadic() && ints <= len(registers{}.ints) && floats <= len(registers{}.floats) && conventionHolds()
}

// binding is a Go closure that calls a C function.
type binding struct {
	code uintptr
	fn   uintptr
	gate *Gate
	signature
	pointers []int // the registers that hold one
}

func (g *Gate) bindDirect(fn uintptr, t reflect.Type) (reflect.Value, bool) {
	s, ok := directSignature(t)
	if !ok {
		return reflect.Value{}, false
	}
	b := &binding{code: boundEntry, fn: fn, gate: g, signature: s}
	for _, c := range s.parameters {
		if c.kind > reflect.Float64 {
			b.pointers = append(b.pointers, c.register)
		}
	}
	return reflect.NewAt(t, unsafe.Pointer(&b)).Elem(), true
}

// enterBound shows the collector the pointers among the registers. Until it has, and
// again once it has hidden the result there, the goroutine must not stop: so it has
// no stack check, and makes no other call.
//
//go:nosplit
//go:norace
//go:nocheckptr
func enterBound(b *binding, r *registers) {
	var pointers [len(r.ints)]unsafe.Pointer
	for _, i := range b.pointers {
		pointers[i] = *(*unsafe.Pointer)(unsafe.Pointer(&r.ints[i]))
	}
	pointer, bits := b.call(r, &pointers)
	if r.ints[0], r.ints[1], r.floats[0] = uintptr(bits), uintptr(bits), bits; b.result.kind > reflect.Float64 {
		r.ints[0] = uintptr(pointer)
	}
}

var _ = enterBound // only assembly calls it

// call returns a pointer, a string's bytes and length, or the bits of another result.
func (b *binding) call(r *registers, pointers *[len(registers{}.ints)]unsafe.Pointer) (pointer unsafe.Pointer, bits uint64) {
	var words [len(r.ints)]uintptr
	for i := range b.parameters {
		switch c := &b.parameters[i]; {
		case c.kind == reflect.String:
			text := unsafe.String((*byte)(pointers[c.register]), r.ints[c.register+1])
			pointers[c.register] = unsafe.Pointer(cString(text))
			words[c.at.word] = uintptr(pointers[c.register])
		case !isFloat(c.kind):
			words[c.at.word] = uintptr(c.extend(uint64(r.ints[c.register])))
		}
	}
	f := frame{fn: b.fn, words: &words[0], count: uintptr(b.used.words()), floatSize: b.floatSize}
	if b.used.floats > 0 {
		f.floats = &r.floats // both languages fill these in the same order
	}
	running := b.gate.enter(&f)
	defer running.Add(-1)
	invoke(&f)

	switch bits = b.result.extend(f.bits()); {
	case b.result.kind == reflect.String:
		text := goString(uintptr(bits))
		pointer, bits = unsafe.Pointer(unsafe.StringData(text)), uint64(len(text))
	case b.result.kind > reflect.Float64:
		pointer = Pointer(uintptr(bits))
	}
	runtime.KeepAlive(pointers)
	return pointer, bits
}

func directHandler(fn reflect.Value) (handler, bool) {
	s, ok := directSignature(fn.Type())
	holder := reflect.New(fn.Type())
	holder.Elem().Set(fn)
	closure := *(*unsafe.Pointer)(holder.UnsafePointer())
	return func(f *callbackFrame) {
		r := registers{floats: f.floats}
		var texts [len(r.ints)]*byte
		for i := range s.parameters {
			switch c := &s.parameters[i]; {
			case c.kind == reflect.String:
				text := goString(uintptr(f.read(c.at)))
				texts[c.register] = unsafe.StringData(text)
				r.ints[c.register], r.ints[c.register+1] = uintptr(unsafe.Pointer(texts[c.register])), uintptr(len(text))
			case !isFloat(c.kind):
				r.ints[c.register] = uintptr(c.extend(f.read(c.at)))
			}
		}
		callGo(closure, &r)
		runtime.KeepAlive(&texts)
		if f.result = r.floats[0]; s.floatSize == 0 {
			f.result = s.result.extend(uint64(r.ints[0]))
		}
	}, ok
}
