package native

import (
	_ "embed" // for the support objects
	"syscall"

	"tenon/internal/arch"
)

// Arch is this process's machine, or nil if it cannot run loaded code.
var Arch = arch.MIPSO32

// The o32 convention. Its four integer registers mirror the first words on the stack.
const (
	intRegisters    = 0
	floatRegisters  = 2
	pairsAreAligned = true
)

// triplet names the machine in the paths of system libraries.
const triplet = "mipsel-linux-gnu"

//go:embed support/mipsle.a
var supportArchive []byte

// findDlsym finds none: this port has no C library.
func findDlsym() uintptr { return 0 }

// flushCode makes code that was just written visible to instruction fetch.
func flushCode(addr uintptr, size uint64) {
	const bothCaches = 3
	_, _, _ = syscall.Syscall(syscall.SYS_CACHEFLUSH, addr, uintptr(size), bothCaches)
}

// resolveIFunc returns the function that an IFUNC's resolver chooses.
func resolveIFunc(resolver uintptr) uintptr { return Call(resolver) }
