package ccall

// Where the system forbids making code, callbacks take thunks that are part of the program.

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"tenon/internal/native/host"
)

// fixedCount is as many as the assembly has.
const fixedCount = 2048

// fixedThunks is the address of the first, or 0 on a port that has none.
var fixedThunks uintptr

var fixed struct {
	handlers [fixedCount]atomic.Pointer[handler]
	next     uintptr // goes round, so that a stale address stays dead for long
}

func fixedSize() uintptr {
	if runtime.GOARCH == "arm64" {
		return 8
	}
	return 5
}

// newFixedThunk needs the lock of thunks.
func newFixedThunk(h handler) (uintptr, error) {
	for range fixedCount {
		index := fixed.next
		fixed.next = (index + 1) % fixedCount
		if fixed.handlers[index].CompareAndSwap(nil, &h) {
			return fixedThunks + index*fixedSize(), nil
		}
	}
	return 0, fmt.Errorf("all %d built-in callbacks are in use, and %w", fixedCount, host.ErrPolicy)
}

// fixedHandler returns the handler of the thunk that holds an address, or nil.
func fixedHandler(addr uintptr) *atomic.Pointer[handler] {
	if index := (addr - fixedThunks) / fixedSize(); index < fixedCount && fixedThunks != 0 {
		return &fixed.handlers[index]
	}
	return nil
}
