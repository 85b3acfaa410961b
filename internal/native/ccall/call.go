// Package ccall makes calls in both directions between Go and C. A port adds
// abi_linux_GOARCH files, which move the registers that package cabi has chosen.
package ccall

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

// frame is one call to C. It lives on the goroutine's stack, which a callback may
// move, so the trampoline finds it again by its distance from the stack's top.
type frame struct {
	fn uintptr
	// words are the integer registers, then the stack.
	words  *uintptr
	count  uintptr
	floats *[floatRegisters]uint64 // nil if there are none
	// floatSize is the size of the result if it is a float, and otherwise 0.
	floatSize uintptr

	result, floatResult uint64
}

// bits returns the result, from the register that its type has.
func (f *frame) bits() uint64 {
	if f.floatSize != 0 {
		return f.floatResult
	}
	return f.result
}

// Call calls a C function that is never unloaded.
//
//go:uintptrescapes
func Call(fn uintptr, args ...uintptr) uintptr {
	f := frame{fn: fn, words: unsafe.SliceData(args), count: uintptr(len(args))}
	invoke(&f)
	return uintptr(f.result)
}

// Gate counts the calls that are running in a module, so that it is never
// unmapped under one.
type Gate struct {
	// Refusal is what a call panics with once the gate is closed.
	Refusal func() error

	closed atomic.Bool
	// barred counts those who keep it closed. The lock called deciding guards it.
	barred int
	// Goroutines spread over the counters by stack address, to keep off one cache line.
	counters [16]struct {
		_ [56]byte
		n atomic.Int64
	}
}

// deciding is held while gates are closed on trial.
var deciding sync.Mutex

// Call calls a function of the module.
func (g *Gate) Call(fn uintptr, args []uintptr) uintptr {
	f := frame{fn: fn, words: unsafe.SliceData(args), count: uintptr(len(args))}
	running := g.enter(&f)
	defer running.Add(-1) // a callback may panic
	invoke(&f)
	return uintptr(f.result)
}

func (g *Gate) enter(f *frame) *atomic.Int64 {
	const golden = 0x9e3779b1
	running := &g.counters[uint32(uintptr(unsafe.Pointer(f))>>11)*golden>>28].n
	running.Add(1)
	if g.closed.Load() {
		g.awaitDecision(running)
	}
	return running
}

func (g *Gate) awaitDecision(running *atomic.Int64) {
	running.Add(-1)
	deciding.Lock()
	defer deciding.Unlock()
	if g.closed.Load() {
		panic(g.Refusal())
	}
	running.Add(1)
}

// CloseAll closes every gate or none. It returns the index of one in which a
// call is running, or -1.
func CloseAll(gates []*Gate) int {
	deciding.Lock()
	defer deciding.Unlock()
	for i, g := range gates {
		g.closed.Store(true)
		if !g.Idle() {
			for _, reopened := range gates[:i+1] {
				reopened.closed.Store(reopened.barred > 0)
			}
			return i
		}
	}
	for _, g := range gates {
		g.barred++
	}
	return -1
}

// Bar turns new calls away while the running ones go on, until Unbar.
func (g *Gate) Bar() { g.changeBars(1) }

// Unbar undoes one Bar. A gate that CloseAll has closed stays so.
func (g *Gate) Unbar() { g.changeBars(-1) }

func (g *Gate) changeBars(by int) {
	deciding.Lock()
	defer deciding.Unlock()
	g.barred += by
	g.closed.Store(g.barred > 0)
}

// Idle reports whether no call is running.
func (g *Gate) Idle() bool {
	for c := range g.counters {
		if g.counters[c].n.Load() != 0 {
			return false
		}
	}
	return true
}
