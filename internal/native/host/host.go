// Package host is this process's machine, threads and address space. Where it cannot run
// loaded code, the package still compiles and Available says why.
package host

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"tenon/internal/link"
)

// Available reports whether code can be loaded into this process.
func Available() error {
	if Arch == nil {
		return fmt.Errorf("running loaded code needs Linux on %s; this is %s/%s", ports, runtime.GOOS, runtime.GOARCH)
	}
	return nil
}

const ports = "amd64, arm64, 386 or mipsle"

// ErrPolicy is matched where the system refuses to run code that this process has written.
var ErrPolicy = errors.New("the system's policy forbids making memory executable")

// MayMakeCode asks the system whether it would, and returns why not.
func MayMakeCode() error {
	page, err := Map(0, PageSize, link.Write)
	if err != nil {
		return err
	}
	defer Unmap(page, PageSize)
	return Protect(page, PageSize, link.Execute)
}

// WordSize is the size of a pointer.
const WordSize = unsafe.Sizeof(uintptr(0))

// Pointer converts an address outside the Go heap.
func Pointer(addr uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&addr)) }

// AddressOf returns that of some bytes which never move.
func AddressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Bytes returns memory outside the Go heap.
func Bytes(addr uintptr, size uint64) []byte { return unsafe.Slice((*byte)(Pointer(addr)), size) }

// CString returns a copy that ends in NUL.
func CString(s string) *byte {
	b := make([]byte, len(s)+1)
	copy(b, s)
	return &b[0]
}

// CStrings returns an array of such copies that ends in NULL.
func CStrings(list []string) **byte {
	array := make([]*byte, len(list)+1)
	for i, s := range list {
		array[i] = CString(s)
	}
	return &array[0]
}

// Argv returns this process's arguments, which a constructor may keep.
var Argv = sync.OnceValue(func() **byte { return CStrings(os.Args) })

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

// HasProc returns why MemoryFile would have no path to give, or nil.
func HasProc() error {
	_, err := procSelf()
	return err
}

func procSelf() (string, error) {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return "", fmt.Errorf("/proc must be mounted: %w", err)
	}
	return self, nil
}
