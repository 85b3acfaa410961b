//go:build linux && (amd64 || arm64 || 386)

package ccall

import _ "unsafe" // for go:linkname

// cgocall is how cgo itself calls C: it tells the scheduler, so that the collector
// need not wait, and switches to the thread's own stack.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, f *frame) int32

// Addresses of assembly functions that follow the C convention.
var callTrampoline, callbackEntry uintptr

func invoke(f *frame) { cgocall(callTrampoline, f) }

// dispatchFunc lets assembly find dispatch's entry for Go's own convention.
var dispatchFunc = dispatch

var _ = dispatchFunc // only assembly reads it
