package tenon

import (
	"fmt"
	"reflect"

	"tenon/internal/native/ccall"
	"tenon/internal/native/gofunc"
)

// A Func is a function in a module.
type Func struct {
	function ccall.Function // first, for Call
	module   *Module
	name     string
}

// Addr returns the function's address, to hand to C code.
func (f *Func) Addr() uintptr { return f.function.Addr }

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

// Call's body is in package ccall. The compiler honours both of its directives only on a
// declaration without one: the first moves what the arguments point to off the stack, and
// the second keeps the argument slice on it.

type BindOption uint8

const Short BindOption = 1

func (m *Module) Bind(name string, fn any, opts ...BindOption) error {
	target := reflect.ValueOf(fn)
	f, err := m.Func(name)
	if err != nil {
		return fmt.Errorf("%w", err)
	}
	target.Elem().Set(gofunc.Bind(&m.gate, f.function.Addr, target.Elem().Type(), len(opts) > 0))
	return nil
}
