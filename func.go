package tenon

import _ "unsafe" // for go:linkname

// A Func is a function in a module.
type Func struct {
	addr   uintptr
	module *Module
	name   string
}

// Addr returns the function's address, to hand to C code.
func (f *Func) Addr() uintptr { return f.addr }

// Call calls the function with integer and pointer arguments, and returns its
// integer or pointer result. It does not allocate. Convert a narrower result, as
// in int32(f.Call()), since C leaves the upper bits undefined.
//
// Go memory stays valid during the call if its pointer is converted in the
// argument list itself: f.Call(uintptr(unsafe.Pointer(&x))).
//
// Call panics with [ErrUnloaded] if the module has been unloaded.
//
//go:uintptrescapes
//go:noescape
func (f *Func) Call(args ...uintptr) uintptr

// call is Call's body. The compiler honours both of Call's directives only on a
// declaration without one: the first moves what the arguments point to off the
// stack, and the second keeps the argument slice on it. A method cannot take a linkname
// or be written in assembly, so this has to spell the module's path, as an import does.
//
//go:linkname call tenon.(*Func).Call
func call(f *Func, args ...uintptr) uintptr { return f.module.gate.Call(f.addr, args) }
