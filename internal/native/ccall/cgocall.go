//go:build linux && (amd64 || arm64 || 386)

package ccall

import (
	"sync/atomic"
	"unsafe"
)

// cgocall is how cgo itself calls C: it tells the scheduler, so that the collector
// need not wait, and switches to the thread's own stack.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(trampoline uintptr, r *request) int32

// Addresses of assembly functions that follow the C convention.
var callTrampoline, errnoTrampoline, callbackEntry, bindThread, unbindThread uintptr

// dispatchFunc lets assembly find dispatch's entry for Go's own convention.
var dispatchFunc = dispatch

var (
	// The runtime's _cgo_bindm and _cgo_pthread_key_created.
	runtimeBindThread *uintptr
	runtimeKeyCreated **uintptr

	threadKey   uint32
	setSpecific uintptr
)

var _, _ = dispatchFunc, setSpecific // only assembly reads them

// keepThreadsBound saves nine system calls in each callback from a thread that C started.
// The runtime stays on such a thread if there is a thread key to tell it of the thread's end.
// Only a function that cgo exports would create that key.
func keepThreadsBound() {
	if atomic.LoadUintptr(*runtimeKeyCreated) != 0 {
		return
	}
	setSpecific = Libc("pthread_setspecific")
	if int32(Call(Libc("pthread_key_create"), uintptr(unsafe.Pointer(&threadKey)), unbindThread)) == 0 {
		atomic.StoreUintptr(runtimeBindThread, bindThread)
		atomic.StoreUintptr(*runtimeKeyCreated, 1)
	}
}
