//go:build linux && (amd64 || arm64) && !go1.28 && !tenon_reflect

package profile

// runtime.SetCgoTraceback panics when it is called a second time, so calling it at a load would take
// it from a program that sets its own later. Instead a handler goes in front of Go's for SIGPROF,
// and at the first sample wakes a thread, which tries it. The build constraint names the first
// release of Go that has not been tried.

import (
	"reflect"
	"runtime"
	"sort"
	"sync/atomic"
	"syscall"
	"unsafe"

	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

var (
	// Addresses of assembly functions that follow the C convention.
	onSignal, awaitSample, callers, noTraceback, symbolizer uintptr
	// The runtime's _cgo_callers and _cgo_call_symbolizer_function, which are nil without cgo.
	runtimeCallers, runtimeSymbolizer *uintptr

	goHandler          uintptr // where onSignal goes on to
	textStart, textEnd uintptr // of Go's own code

	sampled, armed atomic.Uint32
)

func awaitProfiler() {
	const wantsInfo, maskSize = 4, 8 // SA_SIGINFO
	var action struct{ handler, flags, restorer, mask uintptr }
	_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGPROF),
		0, uintptr(unsafe.Pointer(&action)), maskSize, 0, 0)
	if errno != 0 || action.flags&wantsInfo == 0 || action.handler <= 1 {
		return // Go is a library here, and leaves the signal alone
	}
	// A goroutine would look like a leak to a program's tests.
	if int32(ccall.Call(ccall.Libc("pthread_create"), uintptr(unsafe.Pointer(new(uintptr))), 0, awaitSample, 0)) != 0 {
		return
	}
	goHandler, action.handler = action.handler, onSignal
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGPROF),
		uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
}

// arm is the callback of awaitSample.
func arm(unsafe.Pointer) {
	defer func() { _ = recover() }() // the program has its own
	runtime.SetCgoTraceback(0, host.Pointer(noTraceback), nil, host.Pointer(symbolizer))

	const largestText = 1 << 31
	here := reflect.ValueOf(runtime.GC).Pointer()
	isForeign := func(pc uintptr) bool { return runtime.FuncForPC(pc) == nil }
	textStart = here - uintptr(sort.Search(int(min(here, largestText)), func(n int) bool {
		return isForeign(here - uintptr(n) - 1)
	}))
	textEnd = here + uintptr(sort.Search(largestText, func(n int) bool { return isForeign(here + uintptr(n)) }))
	atomic.StoreUintptr(runtimeSymbolizer, symbolizer)
	atomic.StoreUintptr(runtimeCallers, callers)
	armed.Store(1)
}

func hasProfiled() bool { return armed.Load() != 0 }

// symbol is the start of what runtime.SetCgoTraceback describes as cgoSymbolizerArg.
type symbol struct {
	pc, file, _, name, entry uintptr
}

// symbolize is the callback of symbolizer. The strings last, since their Code does.
func symbolize(s *symbol) {
	f, file := find(s.pc)
	*s = symbol{pc: s.pc}
	if f.Name != "" {
		s.file = uintptr(unsafe.Pointer(unsafe.StringData(file)))
		s.name = uintptr(unsafe.Pointer(unsafe.StringData(f.Name)))
		s.entry = f.Addr
	}
}

var symbolizeFunc, armFunc = symbolize, arm

// goroutine gives the assembly the offsets.
type goroutine ccall.Goroutine

// Only assembly reads these.
var _ = []any{&symbolizeFunc, &armFunc, &goHandler, &textStart, &textEnd, &sampled, goroutine{}}
