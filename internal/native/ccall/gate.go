package ccall

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// Gate knows of the calls that are running in a module, so that it is never unmapped
// under one. A call first makes itself known, and then its trampoline looks at closed.
type Gate struct {
	closed atomic.Bool // first, for the assembly
	// Refusal is what a call panics with once the gate is closed.
	Refusal func() error

	hasShort atomic.Bool
	// barred counts those who keep it closed. The lock called deciding guards it.
	barred int
	// counters are for the calls that find no mark. Goroutines spread over them by stack
	// address, to keep off one cache line.
	counters [16]struct {
		_ [56]byte
		n atomic.Int64
	}
}

// deciding is held while gates are closed on trial.
var deciding sync.Mutex

// A lane belongs to one thread, which alone takes its marks, and so needs no atomic
// instruction. Two of those would add half to the cost of a call. On x86 the fence between
// a mark and the look at closed is the scheduler's own.
type lane struct {
	thread uintptr
	marks  [5]mark
}

// A mark stands for a running call, unless its gate is 0. Since it never moves, it is also
// the quickest way for a result.
type mark struct {
	gate, word uintptr
	float      float64
}

// ownedLanes is guarded by deciding.
var ownedLanes []*lane

//go:norace
func (m *mark) clear() {
	if runtime.GOARCH == "amd64" {
		m.gate = 0
	} else {
		atomic.StoreUintptr(&m.gate, 0)
	}
}

// A Visit keeps the gate from closing.
type Visit struct {
	mark    *mark
	counter *atomic.Int64
}

// Enter comes before Pass. The caller must defer Leave, since a callback may panic.
func (g *Gate) Enter() Visit {
	if m := takeMark(g); m != nil {
		return Visit{mark: m}
	}
	if g.closed.Load() {
		g.awaitDecision()
	}
	l, thread := thisLane()
	if l != nil && atomic.LoadUintptr(&l.thread) == 0 {
		deciding.Lock()
		if atomic.CompareAndSwapUintptr(&l.thread, 0, thread) {
			ownedLanes = append(ownedLanes, l)
		}
		deciding.Unlock()
	}
	const golden = 0x9e3779b1
	counter := &g.counters[uint32(uintptr(unsafe.Pointer(&thread))>>11)*golden>>28].n
	counter.Add(1)
	return Visit{counter: counter}
}

// Leave ends a visit.
func (v Visit) Leave() {
	if v.mark != nil {
		v.mark.clear()
	} else {
		v.counter.Add(-1)
	}
}

// Mode is the way in which a function is called.
type Mode struct{ Errno, Short bool }

// Pass calls a function of the module, during a visit or after AllowShort.
func (g *Gate) Pass(fn uintptr, f *Frame, mode Mode) syscall.Errno {
	r, trampoline := request{fn, f, &g.closed}, callTrampoline
	if mode.Errno {
		trampoline = withErrno()
	}
	for {
		var status int32
		if mode.Short {
			status = shortcall(trampoline, &r)
		} else {
			status = cgocall(trampoline, &r)
		}
		if status != refused {
			return syscall.Errno(status)
		}
		g.awaitDecision()
	}
}

// A Function starts a tenon.Func, whose method Call has callFunction as its body: a call in between
// would cost a twentieth more. A method cannot take a linkname or be written in assembly, so
// callFunction has to spell the module's path, as an import does.
type Function struct {
	Addr uintptr
	Gate *Gate
}

// Call calls a function of the module that takes and returns words.
func (g *Gate) Call(fn uintptr, args []uintptr) uintptr {
	var f Frame
	if len(args) > intArguments {
		f.Memory = &Memory{Stack: args[intArguments:]}
	}
	copy(f.Ints[:intArguments], args)
	defer g.Enter().Leave()
	_ = g.Pass(fn, &f, Mode{})
	return f.Ints[0]
}

func (g *Gate) awaitDecision() {
	deciding.Lock()
	defer deciding.Unlock()
	if g.closed.Load() {
		panic(g.Refusal())
	}
}

// AllowShort reports whether short calls may now pass without a visit.
func (g *Gate) AllowShort() bool {
	g.hasShort.Store(skipsScheduler)
	return skipsScheduler
}

// CloseAll closes every gate or none. It returns the index of one in which a
// call is running, or -1.
func CloseAll(gates []*Gate) int {
	deciding.Lock()
	defer deciding.Unlock()
	for _, g := range gates {
		g.closed.Store(true)
	}
	busy := slices.IndexFunc(gates, (*Gate).busy)
	if busy < 0 && slices.ContainsFunc(gates, func(g *Gate) bool { return g.hasShort.Load() }) {
		// This stops the world, which cannot happen between a short call's look at the gate and its
		// return. It is also the fence for the mark of one that goes on to read its result.
		runtime.ReadMemStats(new(runtime.MemStats))
		busy = slices.IndexFunc(gates, (*Gate).busy)
	}
	for _, g := range gates {
		if busy < 0 {
			g.barred++
		}
		g.closed.Store(g.barred > 0)
	}
	return busy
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

func (g *Gate) busy() bool {
	for _, l := range ownedLanes {
		for i := range l.marks {
			if atomic.LoadUintptr(&l.marks[i].gate) == uintptr(unsafe.Pointer(g)) {
				return true
			}
		}
	}
	for i := range g.counters {
		if g.counters[i].n.Load() != 0 {
			return true
		}
	}
	return false
}
