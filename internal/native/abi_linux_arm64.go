package native

import (
	_ "embed" // for the support objects
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"tenon/internal/arch"
)

// Arch is this process's machine, or nil if it cannot run loaded code.
var Arch = arch.AArch64

// The AAPCS64 convention.
const (
	intRegisters    = 8
	floatRegisters  = 8
	pairsAreAligned = false
)

// goIntRegisters is intRegisters for Go's own convention.
const goIntRegisters = 16

// triplet names the machine in the paths of system libraries.
const triplet = "aarch64-linux-gnu"

//go:embed support/arm64.a
var supportArchive []byte

// flushCode makes code that was just written visible to instruction fetch.
func flushCode(addr uintptr, size uint64)

// capabilities is glibc's __ifunc_arg_t.
type capabilities struct{ size, hwcap, hwcap2 uintptr }

var processor = sync.OnceValue(func() *capabilities {
	const atHWCap, atHWCap2 = 16, 26
	c := &capabilities{size: unsafe.Sizeof(capabilities{})}
	auxv, _ := unix.Auxv()
	for _, entry := range auxv {
		switch entry[0] {
		case atHWCap:
			c.hwcap = entry[1]
		case atHWCap2:
			c.hwcap2 = entry[1]
		}
	}
	return c
})

// resolveIFunc returns the function that an IFUNC's resolver chooses.
func resolveIFunc(resolver uintptr) uintptr {
	const hasSecondArgument = 1 << 62
	return Call(resolver, processor().hwcap|hasSecondArgument, uintptr(unsafe.Pointer(processor())))
}
