package host

import "syscall"

// flushCode makes code that was just written visible to instruction fetch.
func flushCode(addr uintptr, size uint64) {
	const bothCaches = 3
	_, _, _ = syscall.Syscall(syscall.SYS_CACHEFLUSH, addr, uintptr(size), bothCaches)
}
