// Package bindrt is what the packages from "tenon bind" need at run time.
//
// Their users need only [Func], [GoString], [CString], [Malloc] and [Free]. The rest is for
// generated code, and a package that has been generated goes on working with every later release.
package bindrt

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"unsafe"

	"tenon/internal/native/ccall"
	"tenon/internal/native/gofunc"
	"tenon/internal/native/host"
)

// GoString copies a C string. NULL gives "".
func GoString(p *byte) string {
	s := host.GoString(ccall.Address(unsafe.Pointer(p)))
	runtime.KeepAlive(p)
	return s
}

// CString copies a string to Go's heap, with a NUL after it. If C keeps the pointer, so must the
// caller. It panics if the string has a NUL inside, where C would take it to end.
func CString(s string) *byte { return ccall.CString(s) }

// Malloc calls the C library's.
func Malloc(size uintptr) unsafe.Pointer { return host.Pointer(ccall.Call(malloc(), size)) }

// Free calls the C library's, for memory from Malloc or from a function that says to use free.
func Free(p unsafe.Pointer) { ccall.Call(free(), uintptr(p)) }

var (
	malloc = sync.OnceValue(func() uintptr { return ccall.Libc("malloc") })
	free   = sync.OnceValue(func() uintptr { return ccall.Libc("free") })
)

// A Func is a C function pointer, whose type in Go's terms is F. Zero is NULL.
type Func[F any] uintptr

// NewFunc returns a pointer through which C can call fn, from any thread, until Free. A nil fn
// gives NULL. It panics if F cannot cross to C, or if 65,536 are in use.
func NewFunc[F any](fn F) Func[F] {
	v := reflect.ValueOf(fn)
	if v.Kind() != reflect.Func {
		panic(fmt.Errorf("tenon: NewFunc needs a function, not %T", fn))
	}
	if v.IsNil() {
		return 0
	}
	addr, err := gofunc.NewCallback(v)
	if err != nil {
		panic(fmt.Errorf("tenon: %w", err))
	}
	return Func[F](addr)
}

// Free releases a pointer from NewFunc, which C must not call again.
func (f Func[F]) Free() {
	if f != 0 {
		ccall.FreeCallback(uintptr(f))
	}
}

// forever never closes, since an image is never unloaded.
var forever ccall.Gate

// Go returns a Go function that calls through the pointer, or nil for NULL. That takes longer
// than a call does, so keep the result.
func (f Func[F]) Go() (fn F) {
	if f == 0 {
		return fn
	}
	t := reflect.TypeFor[F]()
	if err := gofunc.CheckCall(t, false); err != nil {
		panic(fmt.Errorf("tenon: %w", err))
	}
	return gofunc.Bind(&forever, uintptr(f), t, false).Interface().(F)
}
