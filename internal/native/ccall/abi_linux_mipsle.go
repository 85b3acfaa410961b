package ccall

// Without a C library there is no cgocall. Loaded code runs as a coroutine instead,
// on a stack of its own: to the scheduler each stretch of it is a system call, and
// a callback switches back to the goroutine, which serves it and then resumes.

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"tenon/internal/link"
	"tenon/internal/native/host"
)

// The registers that the assembly moves, and how many integer ones take arguments.
const intRegisters, floatRegisters, intArguments = 2, 2, 0

// A stack is aligned to its size, so that a callback finds the header from its
// stack pointer.
const (
	stackSize   = 8 << 20
	stackHeader = stackSize - 256 // offset
	stackGuard  = 64 << 10
)

// foreignStack is the header, at the top of its stack.
type foreignStack struct {
	Registers // first, so as to be aligned
	fn        uintptr

	goSP, goG, goPC uintptr
	signals         [4]uint32 // the goroutine's mask
	// free is where the unused part ends. Calls from a callback go on below it.
	free uintptr
}

// Addresses of assembly code.
var startEntry, resumeEntry, callbackEntry uintptr

// switchStack goes to entry with sp as its stack pointer. It returns the address of
// a callback's frame, or 0 when the function has returned.
func switchStack(sp, entry uintptr) uintptr

//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

//go:nosplit
func runForeign(sp, entry uintptr) uintptr {
	entersyscall()
	callback := switchStack(sp, entry)
	exitsyscall()
	return callback
}

// There is no errno, so neither is used.
var callTrampoline, errnoTrampoline uintptr

func keepThreadsBound() {}

func cgocall(_ uintptr, r *request) int32 {
	if r.closed != nil && r.closed.Load() {
		return refused
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := host.ThreadID()
	s := takeStack(thread)
	defer s.giveBack(thread, s.free) // a callback may panic

	var m Memory
	if r.frame.Memory != nil {
		m = *r.frame.Memory
	}
	const registerWords = 4 // which have room on the stack even if they are unused
	copiesAt, copies := below(s.free, len(m.Copies))
	sp, stack := below(copiesAt, max(len(m.Stack), registerWords))
	copy(copies, m.Copies)
	copy(stack, m.Stack)
	for _, word := range m.Relative {
		stack[word-StackWord] += copiesAt
	}
	s.fn, s.Registers = r.fn, r.frame.Registers
	for callback := runForeign(sp, startEntry); callback != 0; callback = runForeign(callback, resumeEntry) {
		s.free = callback
		dispatch((*Callback)(host.Pointer(callback)))
	}
	r.frame.Registers = s.Registers
	copy(m.Copies, copies)
	return 0
}

// below returns aligned room for some words.
func below(end uintptr, count int) (uintptr, []uintptr) {
	start := (end - uintptr(count)*host.WordSize) &^ 7
	return start, unsafe.Slice((*uintptr)(host.Pointer(start)), count)
}

var stacks struct {
	sync.Mutex
	idle     []*foreignStack
	byThread map[int]*foreignStack
}

func takeStack(thread int) *foreignStack {
	stacks.Lock()
	defer stacks.Unlock()
	if s := stacks.byThread[thread]; s != nil {
		return s
	}
	if len(stacks.idle) == 0 {
		stacks.idle = append(stacks.idle, newStack())
	}
	if stacks.byThread == nil {
		stacks.byThread = map[int]*foreignStack{}
	}
	last := len(stacks.idle) - 1
	stacks.byThread[thread], stacks.idle = stacks.idle[last], stacks.idle[:last]
	return stacks.byThread[thread]
}

func newStack() *foreignStack {
	base, err := host.PlaceAnywhere(stackSize, stackSize)
	if err == nil {
		err = host.Protect(base, stackGuard, link.NoAccess)
	}
	if err != nil {
		panic(fmt.Errorf("tenon: no memory for the stack of one more call: %w", err))
	}
	s := (*foreignStack)(host.Pointer(base + stackHeader))
	s.free = base + stackHeader
	return s
}

func (s *foreignStack) giveBack(thread int, free uintptr) {
	s.free = free
	if free == uintptr(unsafe.Pointer(s)) {
		stacks.Lock()
		defer stacks.Unlock()
		delete(stacks.byThread, thread)
		stacks.idle = append(stacks.idle, s)
	}
}
