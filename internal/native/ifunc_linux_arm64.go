package native

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"tenon/internal/native/ccall"
)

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
	return ccall.Call(resolver, processor().hwcap|hasSecondArgument, uintptr(unsafe.Pointer(processor())))
}
