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
	// Refusal is what a call panics with once the gate is closed.
	Refusal func() error

	closed   atomic.Bool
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

// A lane belongs to one thread, which alone sets its marks, and so needs no atomic
// instruction. Two of those would add half to the cost of a call.
type lane struct {
	thread uintptr
	marks  [7]uintptr // each is 0, or the gate of a running call
}

const laneBits = 10

var (
	lanes [1 << laneBits]lane
	// ownedLanes is guarded by deciding.
	ownedLanes []*lane
)

func laneOf(thread uintptr) *lane {
	const golden = 0x9e3779b97f4a7c15
	return &lanes[uint64(thread)*golden>>(64-laneBits)]
}

// A Visit keeps the gate from closing.
type Visit struct {
	mark    *uintptr
	counter *atomic.Int64
}

// Enter comes before Pass. The caller must defer Leave, since a callback may panic.
// Having no stack check, it stays on its thread until the mark is set.
//
//go:nosplit
//go:norace
func (g *Gate) Enter() Visit {
	thread := threadPointer()
	if l := laneOf(thread); l.thread == thread && thread != 0 && !g.closed.Load() {
		for i := range l.marks {
			if mark := &l.marks[i]; *mark == 0 {
				setMark(mark, uintptr(unsafe.Pointer(g)))
				return Visit{mark: mark}
			}
		}
	}
	return g.count(thread)
}

// setMark needs no fence on x86, where the scheduler's own comes before the trampoline.
//
//go:nosplit
//go:norace
func setMark(mark *uintptr, gate uintptr) {
	if runtime.GOARCH == "amd64" {
		*mark = gate
	} else {
		storeRelease(mark, gate)
	}
}

func (g *Gate) count(thread uintptr) Visit {
	if g.closed.Load() {
		g.awaitDecision()
	}
	if l := laneOf(thread); thread != 0 && atomic.CompareAndSwapUintptr(&l.thread, 0, ^uintptr(0)) {
		deciding.Lock()
		ownedLanes = append(ownedLanes, l)
		deciding.Unlock()
		atomic.StoreUintptr(&l.thread, thread)
	}
	const golden = 0x9e3779b1
	counter := &g.counters[uint32(uintptr(unsafe.Pointer(&thread))>>11)*golden>>28].n
	counter.Add(1)
	return Visit{counter: counter}
}

// Leave ends a visit.
func (v Visit) Leave() {
	if v.mark != nil {
		setMark(v.mark, 0)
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

// Call calls a function of the module that takes and returns words.
func (g *Gate) Call(fn uintptr, args []uintptr) uintptr {
	var f Frame
	for i, arg := range args {
		if i >= intArguments {
			f.Memory = &Memory{Stack: args[i:]}
			break
		}
		f.Ints[i] = arg
	}
	defer g.Enter().Leave()
	for r := (request{fn, &f, &g.closed}); cgocall(callTrampoline, &r) == refused; {
		g.awaitDecision()
	}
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
			if atomic.LoadUintptr(&l.marks[i]) == uintptr(unsafe.Pointer(g)) {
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
