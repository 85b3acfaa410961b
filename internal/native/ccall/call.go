// Package ccall makes calls in both directions between Go and C. A port adds
// abi_linux_GOARCH files, which move the registers that package cabi has chosen.
package ccall

import (
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"tenon/internal/native/host"
)

// Registers holds the arguments of a call, and afterwards its result.
type Registers struct {
	Ints    [intRegisters]uintptr
	Floats  [floatRegisters]uint64
	Returns Returns
}

// Returns is the kind of a result, for which i386 has ways of its own.
type Returns uintptr

// The kinds. Any other result is 0.
const (
	ReturnsInMemory Returns = 1
	ReturnsFloat32  Returns = 4
	ReturnsFloat64  Returns = 8
)

// A Frame is one call to C, filled in by a cabi.Plan.
type Frame struct {
	Registers
	Memory *Memory // nil if the registers are enough
}

// Memory is what a call has on C's stack, which unlike a goroutine's never moves.
type Memory struct {
	Stack []uintptr
	// Copies are the values that pass by address. They are copied back after the call.
	Copies []uintptr
	// Relative lists the words to which the address of Copies is added.
	Relative []uint32
}

// StackWord is the number, in Memory.Relative, of the first word of Stack. Those below are Ints.
const StackWord = 16

// request is what a trampoline is given. It lives on the goroutine's stack, which a callback
// may move, so the trampoline finds it again by its distance from the stack's top.
type request struct {
	fn     uintptr
	frame  *Frame
	closed *atomic.Bool // if it is there and set, the trampoline returns refused
}

// refused is no errno.
const refused = -1 << 31

// Call calls a C function that is never unloaded.
func (f *Frame) Call(fn uintptr) { cgocall(callTrampoline, &request{fn: fn, frame: f}) }

// CallErrno also clears errno, and returns what the function leaves there.
func (f *Frame) CallErrno(fn uintptr) syscall.Errno {
	return syscall.Errno(cgocall(withErrno(), &request{fn: fn, frame: f}))
}

// CallShort is Call without the scheduler, for a function that returns at once.
func (f *Frame) CallShort(fn uintptr) { shortcall(callTrampoline, &request{fn: fn, frame: f}) }

// CallShortErrno is CallErrno without the scheduler.
func (f *Frame) CallShortErrno(fn uintptr) syscall.Errno {
	return syscall.Errno(shortcall(withErrno(), &request{fn: fn, frame: f}))
}

// errnoLocation is the C library's function, for errnoTrampoline.
var errnoLocation uintptr

// withErrno returns the trampoline whose result is errno.
var withErrno = sync.OnceValue(func() uintptr {
	errnoLocation = Libc("__errno_location")
	if errnoLocation == 0 {
		return callTrampoline
	}
	return errnoTrampoline
})

// Libc returns the address of one of the C library's functions, or 0.
func Libc(name string) uintptr {
	if host.Dlsym() == 0 {
		return 0
	}
	return Call(host.Dlsym(), 0, uintptr(unsafe.Pointer(host.CString(name))))
}

// Call calls a C function that is never unloaded, and that takes and returns words.
//
//go:uintptrescapes
func Call(fn uintptr, args ...uintptr) uintptr {
	var f Frame
	if len(args) > intArguments {
		f.Memory = &Memory{Stack: args[intArguments:]}
	}
	copy(f.Ints[:intArguments], args)
	f.Call(fn)
	return f.Ints[0]
}
