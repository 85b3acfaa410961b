package native

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

// library is a handle from dlopen. Zero stands for the libraries that the process
// started with, in the order in which the C library itself binds to them.
type library uintptr

// lookup finds a symbol, or with "name@version" one version of it.
func (l library) lookup(name string) uintptr {
	if host.Dlsym() == 0 {
		return 0
	}
	if bare, version, ok := strings.Cut(name, "@"); ok {
		return ccall.Call(libc("dlvsym"), uintptr(l),
			uintptr(unsafe.Pointer(host.CString(bare))), uintptr(unsafe.Pointer(host.CString(version))))
	}
	return ccall.Call(host.Dlsym(), uintptr(l), uintptr(unsafe.Pointer(host.CString(name))))
}

// libcNames caches what tenon itself uses, and what shared objects do, which is much
// the same for each. The C library never unloads what such a lookup has found.
var libcNames sync.Map

func libc(name string) uintptr {
	if addr, ok := libcNames.Load(name); ok {
		return addr.(uintptr)
	}
	addr := library(0).lookup(name)
	if addr != 0 {
		libcNames.Store(strings.Clone(name), addr)
	}
	return addr
}

// RTLD_LAZY, RTLD_NOW and RTLD_NOLOAD.
const bindLazily, bindNow, onlyIfLoaded = 1, 2, 4

// dlopen opens a library without adding its symbols to the process's.
func dlopen(path string, mode uintptr) (library, error) {
	open, lastError := libc("dlopen"), libc("dlerror")
	if open == 0 {
		return 0, errors.New("this process has no C library to load it with")
	}
	runtime.LockOSThread() // dlerror is per thread
	defer runtime.UnlockOSThread()
	handle := ccall.Call(open, uintptr(unsafe.Pointer(host.CString(path))), mode)
	if handle == 0 {
		return 0, errors.New(host.GoString(ccall.Call(lastError)))
	}
	return library(handle), nil
}

func (l library) close() { ccall.Call(libc("dlclose"), uintptr(l)) }

func onThisThread(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return f()
}

// unbufferOutput makes C's stdout as Go's is. A Go program ends without calling exit, so
// whatever was in a buffer would be lost.
var unbufferOutput = sync.OnceFunc(func() {
	const unbuffered = 2 // _IONBF
	if stdout := libc("stdout"); stdout != 0 {
		ccall.Call(libc("setvbuf"), *(*uintptr)(host.Pointer(stdout)), 0, unbuffered, 0)
	}
})

// FlushOutput writes out what C code has printed, in case it has set a buffer.
func FlushOutput() {
	if stdout := libc("stdout"); stdout != 0 {
		ccall.Call(libc("fflush"), *(*uintptr)(host.Pointer(stdout)))
	}
}

// Malloc calls the C library's, if there is one.
func Malloc(size uintptr) (addr uintptr, ok bool) {
	if malloc := libc("malloc"); malloc != 0 {
		return ccall.Call(malloc, size), true
	}
	return 0, false
}

// Free undoes Malloc.
func Free(addr uintptr) {
	if addr != 0 {
		ccall.Call(libc("free"), addr)
	}
}

// processArguments returns what the C library passes to constructors.
func processArguments() (argc, argv, envp uintptr) {
	if environ := libc("environ"); environ != 0 {
		envp = *(*uintptr)(host.Pointer(environ))
	}
	return uintptr(len(os.Args)), uintptr(unsafe.Pointer(host.Argv())), envp
}
