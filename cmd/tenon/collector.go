package main

import (
	"runtime"
	"runtime/debug"
)

// collectLate suits a command that keeps most of what it allocates, and then exits. The
// collector does not start until the heap has reached that size.
func collectLate(size int64) {
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(limit, size))
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}, struct{}{})
}
