package tenon

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"tenon/internal/native"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

// Pointer is any of the forms in which Go holds C's char * or void *.
type Pointer interface {
	~uintptr | ~unsafe.Pointer | ~*byte | ~*int8
}

func pointerOf[P Pointer](p P) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&p)) }

// GoString copies a C string. NULL gives "".
func GoString[P Pointer](p P) string {
	pointer := pointerOf(p)
	defer runtime.KeepAlive(pointer)
	return host.GoString(ccall.Address(pointer))
}

// GoBytes copies size bytes. NULL gives nil. To use them where they are, see [unsafe.Slice].
func GoBytes[P Pointer](p P, size int) []byte {
	if pointerOf(p) == nil {
		return nil
	}
	return append([]byte{}, unsafe.Slice((*byte)(pointerOf(p)), size)...)
}

// GoStrings copies an array of C strings that ends in NULL. NULL gives nil.
func GoStrings(array **byte) (list []string) {
	for ; array != nil && *array != nil; array = (**byte)(unsafe.Add(unsafe.Pointer(array), host.WordSize)) {
		list = append(list, GoString(*array))
	}
	return list
}

// CString copies a string to memory from the C library's malloc, for C code to keep. Release it
// with [Free], unless that code does. A string with a NUL inside is an error.
func CString(s string) (*byte, error) {
	if err := ccall.CheckString(s); err != nil {
		return nil, err
	}
	return CBytes(append([]byte(s), 0))
}

// CBytes is [CString] for any bytes. It adds no NUL.
func CBytes(data []byte) (*byte, error) {
	addr, ok := native.Malloc(uintptr(max(len(data), 1)))
	switch {
	case !ok:
		return nil, errors.New("this process has no C library to allocate with")
	case addr == 0:
		return nil, fmt.Errorf("malloc has no room for %d bytes", len(data))
	}
	copy(host.Bytes(addr, uint64(len(data))), data)
	return (*byte)(host.Pointer(addr)), nil
}

// Free releases memory from the C library's malloc, such as that of [CString] or strdup.
func Free[P Pointer](p P) { native.Free(uintptr(pointerOf(p))) }
