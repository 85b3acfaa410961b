//go:build linux && (amd64 || arm64)

package ccall

import "tenon/internal/native/host"

// framePointer returns that of its caller.
func framePointer() uintptr

// endFrameChain comes as a panic leaves a callback. The runtime is about to forget that
// there are C frames, so its tracer and profilers would follow the frame pointers onto
// the thread's own stack, which by then holds something else. Nothing returns through
// the frame that points there, so the chain can end with it.
//
//go:nosplit
//go:norace
//go:nocheckptr
func endFrameChain() {
	frame, top := framePointer(), stackTop()
	for {
		link := (*uintptr)(host.Pointer(frame))
		if *link <= frame || *link >= top {
			*link = 0
			return
		}
		frame = *link
	}
}

// stackTop returns the end of the goroutine's stack.
func stackTop() uintptr
