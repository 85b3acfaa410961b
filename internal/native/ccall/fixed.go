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

var fixed atomic.Pointer[[fixedCount]thunk]

func fixedSize() uintptr {
	if runtime.GOARCH == "arm64" {
		return 8
	}
	return 5
}

// addFixedThunks needs the lock of thunks.
func addFixedThunks() error {
	if fixed.Load() != nil {
		return fmt.Errorf("all %d built-in callbacks are in use, and %w", fixedCount, host.ErrPolicy)
	}
	all := new([fixedCount]thunk)
	for i := range all {
		all[i].addr = fixedThunks + uintptr(i)*fixedSize()
		all[i].free()
	}
	fixed.Store(all)
	return nil
}

// fixedThunk returns the thunk that holds an address, or nil.
func fixedThunk(addr uintptr) *thunk {
	if index := (addr - fixedThunks) / fixedSize(); index < fixedCount && fixedThunks != 0 {
		return &fixed.Load()[index]
	}
	return nil
}
