// Package native is this process as a link target: its pages, its C library, and
// calls in both directions. It is the home of unsafe and of Go assembly.
//
// A port adds abi_GOARCH files, which hold the calling convention. Where there
// are none, the package still compiles and Available says why it cannot be used.
package native

import (
	"fmt"
	"runtime"
	"unsafe"
)

// Available reports whether code can be loaded into this process.
func Available() error {
	if Arch == nil {
		return fmt.Errorf("running loaded code needs Linux on %s; this is %s/%s", ports, runtime.GOOS, runtime.GOARCH)
	}
	return nil
}

const ports = "amd64, arm64, 386 or mipsle"

const wordSize = unsafe.Sizeof(uintptr(0))

// Pointer converts an address outside the Go heap.
func Pointer(addr uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&addr)) }

func bytesAt(addr uintptr, size uint64) []byte { return unsafe.Slice((*byte)(Pointer(addr)), size) }

func cString(s string) *byte {
	b := make([]byte, len(s)+1)
	copy(b, s)
	return &b[0]
}

// goString copies a C string. NULL gives "".
func goString(addr uintptr) string {
	if addr == 0 {
		return ""
	}
	n := uintptr(0)
	for *(*byte)(Pointer(addr + n)) != 0 {
		n++
	}
	return string(bytesAt(addr, uint64(n)))
}
