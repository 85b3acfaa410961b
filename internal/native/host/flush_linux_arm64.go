package host

// flushCode makes code that was just written visible to instruction fetch.
func flushCode(addr uintptr, size uint64)
