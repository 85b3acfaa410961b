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
	if d, ok := b.describe(SignatureOf(t)); ok {
		closure = gate.Closure(fn, d, closure)
	}
	return reflect.NewAt(t, unsafe.Pointer(&closure)).Elem(), len(b.pointers) <= len(held{}) && conventionHolds()
}

// describe reports whether the call is one of those that need no plan to follow.
func (b *binding) describe(s Signature) (d ccall.Direct, ok bool) {
	d = ccall.Direct{Mode: b.mode, Pointers: b.pointers}
	if s.Rest != nil || !b.arguments.onlyWords() || len(b.pointers) > ccall.MaxPointers {
		return d, false
	}
	integers := b.c.Used.NextInteger
	if b.stackWords > 0 {
		integers = b.c.Used.Integers
	}
	d.Words = make([]ccall.Word, int(integers)+b.stackWords) // those that stay empty give 0
	for _, w := range b.arguments.registers.words {
		switch {
		case w.To < unsafe.Offsetof(ccall.Registers{}.Floats):
			d.Words[w.To/8] = w
		case inPlace(w.From, w.To):
			d.Floats = true
		default:
			return d, false
		}
	}
	for _, w := range b.arguments.stack.words {
		d.Words[uintptr(integers)+w.To/8] = w
	}
	for _, w := range d.Words {
		if w.From >= unsafe.Offsetof(goRegisters{}.floats) && w.From < unsafe.Sizeof(goRegisters{}) {
			return d, false
		}
	}
	if s.Result != nil {
		kind := s.Result.Kind()
		d.Word = !isFloat(kind)
		d.Pointer = kind > reflect.Float64
		d.Boolean = kind == reflect.Bool
		if isAggregate(s.Result) && (!d.Short || d.Errno) {
			return d, false
		}
	}
	return d, b.result.inPlace()
}

func (c *crossing) onlyWords() bool {
	return len(c.registers.blocks)+len(c.stack.blocks)+len(c.indirect)+len(c.converted) == 0
}

// inPlace reports whether each value has the same register in both languages, counted by its class.
func (c *crossing) inPlace() bool {
	return c.onlyWords() && len(c.stack.words) == 0 && !slices.ContainsFunc(c.registers.words, func(w ccall.Word) bool {
		return c.toC && !inPlace(w.From, w.To) || !c.toC && !inPlace(w.To, w.From)
	})
}

func inPlace(inGo, inC uintptr) bool {
	goFloats := unsafe.Offsetof(goRegisters{}.floats)
	cFloats := unsafe.Offsetof(ccall.Registers{}.Floats)
	if inC < cFloats {
		return inGo == inC
	}
	return inGo-goFloats == inC-cFloats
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
	if d.inRegisters(t) {
		return d.serveInRegisters, conventionHolds()
	}
	if stackWords == 0 {
		return func(fn any, c *ccall.Callback) { d.serve(fn, c, new(goRegisters)) }, conventionHolds()
	}
	handler := func(fn any, c *ccall.Callback) { d.serve(fn, c, &new(goFrame).goRegisters) }
	return handler, stackWords <= goStackWords && conventionHolds()
}

func (d *directCallback) inRegisters(t reflect.Type) bool {
	return d.arguments.inPlace() && d.arguments.booleans == nil && d.result.inPlace() &&
		(t.NumOut() == 0 || !isAggregate(t.Out(0)))
}

// serveInRegisters calls the function as one that takes every register in which C has arguments.
//
//go:nocheckptr
func (d *directCallback) serveInRegisters(fn any, c *ccall.Callback) {
	type takesAll func(_, _, _, _, _, _, _, _ uintptr, _, _, _, _, _, _, _, _ float64) (uintptr, float64)
	closure := fn.(unsafe.Pointer)
	i := (*[8]uintptr)(unsafe.Pointer(c))
	f := (*[8]float64)(unsafe.Pointer(&c.Floats))
	c.Ints[0], f[0] = (*(*takesAll)(unsafe.Pointer(&closure)))(i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7],
		f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7])
	if words := d.result.registers.words; len(words) > 0 {
		c.Ints[0] = words[0].Extend(c.Ints[0])
	}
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
