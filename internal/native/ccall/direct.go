//go:build linux && (amd64 || arm64) && !go1.28 && !tenon_reflect

package ccall

// The commonest calls have words and floats alone, and take paths that are mostly assembly.
// Those follow Go's own convention, and a short call knows the places of a few of the runtime's
// fields. So the build constraint names the first release of Go that has not been tried.
// CONTRIBUTING.md says how to move it.

import (
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

const skipsScheduler = true

// Goroutine is the start of the runtime's g.
type Goroutine struct {
	_ [2]uintptr
	// Guard is above the stack pointer when the stack is full, or the goroutine is to be preempted.
	Guard uintptr
	_     [3]uintptr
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

const laneBits = 10

var lanes [1 << laneBits]lane

// takeMark returns nil if the gate is closed, or if the thread has no mark to spare.
//
//go:noescape
func takeMark(gate *Gate) *mark

// thisLane returns the lane that the thread has, or could have.
func thisLane() (l *lane, thread uintptr)

// wordRequest is a request for wordTrampoline, which gathers the integer arguments from
// where Go has them, and leaves the result in the mark.
type wordRequest struct {
	fn     uintptr
	mark   *mark
	from   unsafe.Pointer
	words  *Word // or nil, if they are in a row there and fit the registers
	count  int
	floats unsafe.Pointer // or nil
}

var wordTrampoline, wordErrnoTrampoline uintptr

// asRequest is for cgocall, which only passes it on.
func (r *wordRequest) asRequest() *request { return (*request)(unsafe.Pointer(r)) }

// inARow takes words as they come.
var inARow [24]Word

func init() {
	for i := range inARow {
		inARow[i] = Word{From: 8 * uintptr(i), Mask: ^uintptr(0)}
	}
}

//go:linkname callFunction tenon.(*Func).Call
//go:nocheckptr
func callFunction(f *Function, args ...uintptr) uintptr {
	var r wordRequest // a literal would be built apart and copied, which stalls the processor
	r.fn, r.from, r.count = f.Addr, unsafe.Pointer(unsafe.SliceData(args)), len(args)
	if len(args) > intArguments {
		if len(args) > len(inARow) {
			return f.Gate.Call(f.Addr, args)
		}
		r.words = &inARow[0]
	}
	if r.mark = takeMark(f.Gate); r.mark != nil {
		defer r.mark.clear()
		if cgocall(wordTrampoline, r.asRequest()) != refused {
			return r.mark.word
		}
	}
	return f.Gate.Call(r.fn, unsafe.Slice((*uintptr)(r.from), r.count))
}

// A Direct describes a Go function whose floats are in the registers where C wants them.
type Direct struct {
	Mode
	// Words are C's other arguments, in order. Their offsets, and those of the pointers among
	// them, count from the registers of Go's frame.
	Words    []Word
	Pointers []uintptr
	Floats   bool
	// The result is a word that may be one of these, or a float, or nothing. For a short call
	// without errno, any will do that is in the same registers for both languages.
	Word, Pointer, Boolean bool
}

// MaxPointers is the most that a Direct can have.
const MaxPointers = 6

// direct is a Go closure. Its fields are laid out for the assembly.
type direct struct {
	code, fn, trampoline uintptr
	gate                 *Gate
	detour               unsafe.Pointer // the closure that takes the call when it cannot go the quick way
	Direct
	gathered *Word // nil if Go's integer registers need only be renamed
	pointers [MaxPointers]uintptr
	errnos   []error
}

// The code of the closures. The first never leaves assembly.
var shortEntry, markedEntry uintptr

// commonErrnos saves a conversion in each call that fails.
var commonErrnos = sync.OnceValue(func() []error {
	list := make([]error, 140)
	for i := range list {
		list[i] = syscall.Errno(i)
	}
	return list
})

// Closure returns a Go function value that calls fn.
func (g *Gate) Closure(fn uintptr, description Direct, detour unsafe.Pointer) unsafe.Pointer {
	d := &direct{code: markedEntry, fn: fn, trampoline: wordTrampoline, gate: g, detour: detour, Direct: description}
	if d.Errno && withErrno() == errnoTrampoline {
		d.trampoline, d.errnos = wordErrnoTrampoline, commonErrnos()
	}
	if d.Short && !d.Errno {
		d.code = shortEntry
	}
	for i, w := range d.Words {
		if i >= intArguments || w.From != 8*uintptr(i) || w.Mask != ^uintptr(0) {
			d.gathered = &append(d.Words, make([]Word, intArguments)...)[0] // the assembly may read on
		}
	}
	for i := 0; i < MaxPointers && len(d.Pointers) > 0; i++ {
		d.pointers[i] = d.Pointers[i%len(d.Pointers)]
	}
	return unsafe.Pointer(d)
}

// callMarked is where markedEntry comes, with Go's registers saved in frame. It takes the pointers
// so that the collector sees them, and for the same reason returns a pointer apart from a word.
//
//go:nocheckptr
func callMarked(
	d *direct, m *mark, frame, p0, p1, p2, p3, p4, p5 unsafe.Pointer,
) (word uintptr, err error, pointer unsafe.Pointer, hasWord bool, float float64) { //nolint:staticcheck // by register
	defer m.clear()
	var r wordRequest
	r.fn, r.mark, r.from, r.words, r.count = d.fn, m, frame, d.gathered, len(d.Words)
	if d.Floats {
		r.floats = unsafe.Add(frame, 8*GoIntRegisters)
	}
	var status int32
	if d.Short {
		status = shortcall(d.trampoline, r.asRequest())
	} else {
		status = cgocall(d.trampoline, r.asRequest())
	}
	switch {
	case status == 0:
	case uint32(status) < uint32(len(d.errnos)):
		err = d.errnos[status]
	default:
		err = d.settle(&r, status)
	}
	switch {
	case d.Pointer:
		pointer = *(*unsafe.Pointer)(unsafe.Pointer(&m.word))
	case d.Boolean:
		word = min(m.word&0xff, 1)
	default:
		word = m.word
	}
	runtime.KeepAlive(p0)
	runtime.KeepAlive(p1)
	runtime.KeepAlive(p2)
	runtime.KeepAlive(p3)
	runtime.KeepAlive(p4)
	runtime.KeepAlive(p5)
	return word, err, pointer, d.Word, m.float
}

// settle makes a refused call again, and returns errno.
func (d *direct) settle(r *wordRequest, status int32) error {
	for status == refused {
		d.gate.awaitDecision()
		status = cgocall(d.trampoline, r.asRequest())
	}
	if status == 0 {
		return nil
	}
	return syscall.Errno(status)
}

var callMarkedFunc = callMarked

var _ = []any{calledBack, leaveShort, callMarkedFunc, &lanes} // only assembly uses them
