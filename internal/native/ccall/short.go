//go:build linux && (amd64 || arm64) && !go1.28 && !tenon_reflect

package ccall

// A short call switches to the thread's own stack by itself. That takes the places of a few
// of the runtime's fields, so the build constraint names the first release of Go that has
// not been tried. CONTRIBUTING.md says how to move it.

import (
	"sync/atomic"
	"unsafe"
)

const skipsScheduler = true

// goroutine is the start of the runtime's g.
type goroutine struct {
	_ [6]uintptr
	// Thread points to the address of the g that has the thread's own stack.
	Thread uintptr
	SP, PC uintptr
	_      uintptr
	// Context is of no use to the runtime in a thread's g. It holds the goroutine during a short call.
	Context uintptr
	_       uintptr
	FP      uintptr
}

// shortcall is cgocall without the scheduler. It cannot be preempted.
//
//go:noescape
func shortcall(trampoline uintptr, r *request) int32

// leaveShort comes first in a callback. During a short call it drops the C frames, as a
// panic would, and goes to calledBack.
func leaveShort()

var calledBack = func() { panic(ErrShort) }

var _, _, _ = calledBack, leaveShort, goroutine{} // only assembly uses them

// shortcut is a Go closure that makes a short call without leaving assembly.
type shortcut struct {
	code, fn uintptr
	closed   *atomic.Bool
	detour   unsafe.Pointer // the closure that takes the call if the gate is closed
	// inOrder is set if Go's integer registers need only be renamed. If not, they are saved for words.
	inOrder, boolean bool
	words            [intArguments]Word
}

var shortcutEntry uintptr

// Shortcut returns a closure for a short function that has all its arguments in registers, as
// Go has, and a scalar result. The words come from Go's integer registers, and go to C's.
func (g *Gate) Shortcut(fn uintptr, words []Word, boolean bool, detour unsafe.Pointer) unsafe.Pointer {
	s := &shortcut{code: shortcutEntry, fn: fn, closed: &g.closed, detour: detour, inOrder: true, boolean: boolean}
	for _, w := range words {
		s.words[w.To/8] = w
		s.inOrder = s.inOrder && w.From == w.To && w.Mask == ^uintptr(0)
	}
	return unsafe.Pointer(s)
}
