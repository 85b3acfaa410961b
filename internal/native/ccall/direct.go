//go:build linux && (amd64 || arm64) && !go1.28 && !tenon_reflect

package ccall

// Package reflect costs several times as much as the call to C itself. These paths
// move values straight between Go's registers and stack, and C's.
//
// They forge closures, which no release of Go promises to allow, so the build constraint
// names the first release that has not been tried. CONTRIBUTING.md says how to move it.

import (
	"reflect"
	"runtime"
	"unsafe"

	"tenon/internal/native/host"
)

// crossing is one value's way between Go and C.
type crossing struct {
	kind reflect.Kind
	// unused is the number of high bits that both languages leave undefined.
	unused uint8
	offset uintptr // in a goFrame
	at     location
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
	// rest is a variadic function's slice, and element the type of what it holds.
	rest       crossing
	element    reflect.Type
	result     crossing
	floatSize  uintptr
	stackWords uintptr
	used       arguments
}

func directSignature(t reflect.Type) (signature, bool) {
	offsets, stackWords, ok := goOffsets(t)
	s := signature{result: newCrossing(resultOf(t)), floatSize: floatSize(resultOf(t)), stackWords: stackWords}
	s.used = newArguments()
	for i, offset := range offsets {
		c := newCrossing(t.In(i))
		c.offset = offset
		if t.IsVariadic() && i == len(offsets)-1 {
			s.rest, s.element = c, t.In(i).Elem()
			break
		}
		c.at = s.used.next(c.kind)
		s.parameters = append(s.parameters, c)
	}
	return s, ok && conventionHolds()
}

// binding is a Go closure that calls a C function.
type binding struct {
	code uintptr
	fn   uintptr
	gate *Gate
	signature
	pointers []uintptr // the offsets of the arguments that start with one
}

// held is those pointers, in order, where the collector sees them.
type held [12]unsafe.Pointer

// boundEntry is the code of every binding. It passes its arguments to enterBound.
var boundEntry uintptr

func (g *Gate) bindDirect(fn uintptr, t reflect.Type) (reflect.Value, bool) {
	s, ok := directSignature(t)
	b := &binding{code: boundEntry, fn: fn, gate: g, signature: s}
	for _, c := range append(s.parameters, s.rest) {
		if c.kind > reflect.Float64 {
			b.pointers = append(b.pointers, c.offset)
		}
	}
	return reflect.NewAt(t, unsafe.Pointer(&b)).Elem(), ok && len(b.pointers) <= len(held{}) && s.used.words() <= roomWords
}

// enterBound shows the collector the pointers among the arguments. Until it has, and
// again once it has hidden the result there, the goroutine must not stop: so it has
// no stack check, and makes no other call.
//
//go:nosplit
//go:norace
//go:nocheckptr
func enterBound(b *binding, f *goFrame) {
	var pointers held
	for i, offset := range b.pointers {
		pointers[i] = *(*unsafe.Pointer)(unsafe.Add(unsafe.Pointer(f), offset))
	}
	pointer, bits := b.call(f, &pointers)
	f.ints[0], f.ints[1], f.floats[0] = uintptr(bits), uintptr(bits), bits
	if b.result.kind > reflect.Float64 {
		f.ints[0] = uintptr(pointer)
	}
}

var _ = enterBound // only assembly calls it

// call returns a pointer, a string's bytes and length, or the bits of another result.
func (b *binding) call(from *goFrame, pointers *held) (pointer unsafe.Pointer, bits uint64) {
	var room [roomWords]uintptr
	next := 0 // in pointers
	for i := range b.parameters {
		switch c := &b.parameters[i]; {
		case c.kind > reflect.Float64:
			if c.kind == reflect.String {
				text := unsafe.String((*byte)(pointers[next]), *from.word(c.offset + host.WordSize))
				pointers[next] = unsafe.Pointer(cString(text))
			}
			room[c.at.word] = uintptr(pointers[next])
			next++
		case !isFloat(c.kind):
			room[c.at.word] = uintptr(c.extend(*from.word(c.offset)))
		}
	}
	words, used, texts := room[:], b.used, make([]*byte, 0, 4)
	if b.element != nil {
		count := int(*from.word(b.rest.offset + host.WordSize))
		words = grown(words, max(used.words(), intRegisters)+count)
		for i := range count {
			v := reflect.NewAt(b.element, unsafe.Add(pointers[next], uintptr(i)*b.element.Size())).Elem()
			if text := used.pass(promote(v, i), words, from.floats[:]); text != nil {
				texts = append(texts, text)
			}
		}
	}
	f := frame{fn: b.fn, words: &words[0], count: uintptr(used.words()), floatSize: b.floatSize}
	if used.NextVector > 0 {
		f.floats = &from.floats
	}
	running := b.gate.enter(&f)
	defer running.Add(-1)
	invoke(&f)

	bits = b.result.extend(f.bits())
	switch {
	case b.result.kind == reflect.String:
		text := host.GoString(uintptr(bits))
		pointer, bits = unsafe.Pointer(unsafe.StringData(text)), uint64(len(text))
	case b.result.kind > reflect.Float64:
		pointer = host.Pointer(uintptr(bits))
	}
	runtime.KeepAlive(pointers)
	runtime.KeepAlive(texts)
	return pointer, bits
}

func directHandler(fn reflect.Value) (handler, bool) {
	s, ok := directSignature(fn.Type())
	holder := reflect.New(fn.Type())
	holder.Elem().Set(fn)
	closure := *(*unsafe.Pointer)(holder.UnsafePointer())
	return func(f *callbackFrame) {
		to, texts := goFrame{floats: f.floats}, make([]string, 0, 4)
		for i := range s.parameters {
			switch c := &s.parameters[i]; {
			case c.kind == reflect.String:
				text := host.GoString(uintptr(f.read(c.at)))
				texts = append(texts, text)
				*to.word(c.offset) = uint64(uintptr(unsafe.Pointer(unsafe.StringData(text))))
				*to.word(c.offset + host.WordSize) = uint64(len(text))
			case !isFloat(c.kind):
				*to.word(c.offset) = c.extend(f.read(c.at))
			}
		}
		callGo(closure, &to, s.stackWords)
		runtime.KeepAlive(texts)
		f.result = to.floats[0]
		if s.floatSize == 0 {
			f.result = s.result.extend(uint64(to.ints[0]))
		}
	}, ok
}
