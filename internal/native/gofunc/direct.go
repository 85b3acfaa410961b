//go:build linux && (amd64 || arm64) && !go1.28 && !tenon_reflect

package gofunc

// Package reflect costs several times as much as the call to C itself. These paths
// move values straight between Go's registers and stack, and C's.
//
// They forge closures, which no release of Go promises to allow, so the build constraint
// names the first release that has not been tried. CONTRIBUTING.md says how to move it.

import (
	"reflect"
	"runtime"
	"slices"
	"unsafe"

	"tenon/internal/native/ccall"
)

// binding is a Go closure that calls a C function.
type binding struct {
	code uintptr
	call
	pointers []uintptr // the offsets of those in the arguments
	errAt    uintptr
}

// held is those pointers, where the collector sees them.
type held [16]unsafe.Pointer

// boundEntry is the code of a binding. It passes its arguments to enterBound.
var boundEntry uintptr

func bindDirect(gate *ccall.Gate, fn uintptr, t reflect.Type, short bool) (reflect.Value, bool) {
	h, _ := goHomes(t)
	b := &binding{code: boundEntry, call: newCall(gate, fn, t, h, short)}
	for i, in := range h.ins {
		_, leaves := Layout(t.In(i))
		for j, l := range leaves {
			if l.Kind > reflect.Float64 {
				b.pointers = append(b.pointers, in.of(j, l))
			}
		}
	}
	if b.mode.Errno {
		b.errAt = h.outs[t.NumOut()-1].of(0, Leaf{})
	}
	closure := unsafe.Pointer(b)
	if words, ok := b.integerWords(t); ok && short {
		closure = gate.Shortcut(fn, words, b.result.booleans != nil, closure)
	}
	return reflect.NewAt(t, unsafe.Pointer(&closure)).Elem(), len(b.pointers) <= len(held{}) && conventionHolds()
}

// integerWords returns the moves of a call that needs no others: its floats and its result are
// already where the other language wants them.
func (b *binding) integerWords(t reflect.Type) (words []ccall.Word, ok bool) {
	var r goRegisters
	s := SignatureOf(t)
	if s.Errno || s.Rest != nil || b.stackWords > 0 || b.arguments.converted != nil || b.result.converted != nil ||
		slices.ContainsFunc(s.Parameters, isAggregate) || s.Result != nil && isAggregate(s.Result) {
		return nil, false
	}
	for _, w := range b.arguments.registers.words {
		switch {
		case w.From >= unsafe.Sizeof(r):
			return nil, false
		case w.From < unsafe.Sizeof(r.ints):
			words = append(words, w)
		}
	}
	return words, true
}

// enterBound shows the collector the pointers among the arguments. Until it has, and
// again once it has hidden the results there, the goroutine must not stop: so it has
// no stack check, and makes no other call.
//
//go:nosplit
//go:norace
//go:nocheckptr
func enterBound(b *binding, frame unsafe.Pointer) {
	var (
		pointers held
		o        outcome
	)
	for i, offset := range b.pointers {
		pointers[i] = *(*unsafe.Pointer)(unsafe.Add(frame, offset))
	}
	b.run(frame, &o)
	if b.result.converted != nil {
		*(*[2]uintptr)(frame) = *(*[2]uintptr)(unsafe.Pointer(&o.text))
	}
	if b.mode.Errno {
		*(*[2]uintptr)(unsafe.Add(frame, b.errAt)) = *(*[2]uintptr)(unsafe.Pointer(&o.err))
	}
	runtime.KeepAlive(&pointers)
}

var _ = enterBound // only assembly calls it

// A directCallback is a plan for Go's own frame.
type directCallback struct {
	plan
	stackWords uintptr
}

func directHandler(t reflect.Type) (ccall.Handler, bool) {
	h, stackWords := goHomes(t)
	d := &directCallback{newPlan(SignatureOf(t), h, false), stackWords}
	if stackWords == 0 {
		return func(fn any, c *ccall.Callback) { d.serve(fn, c, new(goRegisters)) }, conventionHolds()
	}
	handler := func(fn any, c *ccall.Callback) { d.serve(fn, c, &new(goFrame).goRegisters) }
	return handler, stackWords <= goStackWords && conventionHolds()
}

//go:nocheckptr
func (d *directCallback) serve(fn any, c *ccall.Callback, f *goRegisters) {
	frame, texts := unsafe.Pointer(f), make([]string, 0, 4)
	d.receive(frame, c)
	for i := range d.arguments.converted {
		v := &d.arguments.converted[i]
		texts = append(texts, v.text(c))
		*at[[2]uintptr](frame, v.inGo) = *(*[2]uintptr)(unsafe.Pointer(&texts[i]))
	}
	callGo(fn.(unsafe.Pointer), f, d.stackWords)
	runtime.KeepAlive(texts)
	d.reply(frame, c)
}
