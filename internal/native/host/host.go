// Package host is this process's machine, threads and address space. Where it cannot run
// loaded code, the package still compiles and Available says why.
package host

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

// WordSize is the size of a pointer.
const WordSize = unsafe.Sizeof(uintptr(0))

// Pointer converts an address outside the Go heap.
func Pointer(addr uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&addr)) }

// Bytes returns memory outside the Go heap.
func Bytes(addr uintptr, size uint64) []byte { return unsafe.Slice((*byte)(Pointer(addr)), size) }

// CString returns a copy that ends in NUL.
func CString(s string) *byte {
	b := make([]byte, len(s)+1)
	copy(b, s)
	return &b[0]
}

// GoString copies a C string. NULL gives "".
func GoString(addr uintptr) string {
	if addr == 0 {
		return ""
	}
	n := uintptr(0)
	for *(*byte)(Pointer(addr + n)) != 0 {
		n++
	}
	return string(Bytes(addr, uint64(n)))
}
