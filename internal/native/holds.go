package native

// A module can leave the C library with pointers into its pages. Tenon stands in for the
// functions that take them, so that it can withdraw them or know that they are there.

import (
	"errors"
	"slices"
	"unsafe"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
)

// standIn names a function in support/, and the entry by which its file is loaded.
type standIn struct{ file, function string }

const (
	exitsFile       = "tenon_run_exits"
	threadExitsFile = "tenon_drop_thread_exits"
	holdsFile       = "tenon_holds"

	startStdThread = "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE"
)

func standInFor(name string) (s standIn, ok bool) {
	switch name = link.BareName(name); name {
	case "__cxa_atexit":
		return standIn{exitsFile, "tenon_atexit"}, true
	case "__cxa_thread_atexit", "__cxa_thread_atexit_impl":
		return standIn{threadExitsFile, "tenon_thread_atexit"}, true
	case "pthread_create", "thrd_create", "pthread_key_create", "pthread_key_delete", "tss_create":
		return standIn{holdsFile, "tenon_" + name}, true
	case "__pthread_key_create":
		return standIn{holdsFile, "tenon_pthread_key_create"}, true
	case "tss_delete":
		return standIn{holdsFile, "tenon_pthread_key_delete"}, true
	case startStdThread:
		return standIn{holdsFile, "tenon_start_std_thread"}, true
	}
	return standIn{}, false
}

// track returns what a module gets in place of a function of the system's.
func track(name string, found link.Import) (link.Import, error) {
	s, ok := standInFor(name)
	if !ok {
		found.Lasting = link.BareName(name) == "on_exit" // whose handlers need the exit status
		return found, nil
	}
	code, err := support(s.file)
	if errors.Is(err, host.ErrPolicy) {
		found.Lasting = s.file != exitsFile // the C library withdraws those itself
		return found, nil
	}
	if err != nil {
		return found, err
	}
	if link.BareName(name) == startStdThread {
		cxx, _ := openOnce(syslib.Libstdcxx) // which has just supplied the function
		throw := host.Pointer(supportFunc(code, "tenon_throw_system_error"))
		*(*uintptr)(throw) = cxx.lookup("_ZSt20__throw_system_errori")
	}
	found.Addr = uint64(supportFunc(code, s.function))
	return found, nil
}

// callIfLoaded calls the entry of a support file for the region, if a module has needed that file.
func (r *Region) callIfLoaded(file string) uintptr {
	code, ok := supportFiles.Load(file)
	if !ok {
		return 0
	}
	return ccall.Call(supportFunc(code.(*link.Table), file), r.addr, uintptr(r.extent.Size))
}

// Held reports whether a thread, a thread key or a signal handler leads into the region.
func (r *Region) Held() bool {
	if int32(r.callIfLoaded(holdsFile)) != 0 {
		return true
	}
	const lastSignal = 64
	query, action := libc("sigaction"), new([40]uintptr) // the handler comes first
	for signal := uintptr(1); signal <= lastSignal && query != 0; signal++ {
		failed := int32(ccall.Call(query, signal, 0, uintptr(unsafe.Pointer(action)))) != 0
		if !failed && uint64(action[0]-r.addr) < r.extent.Size {
			return true
		}
	}
	return false
}

// scheduleDestructors has them run if C code calls exit.
func (r *Region) scheduleDestructors() error {
	if len(r.image.Fini) == 0 || host.Dlsym() == 0 {
		return nil
	}
	add := libc("__cxa_atexit")
	code, err := support(exitsFile)
	if err == nil {
		add = supportFunc(code, "tenon_add_destructor")
	} else if !errors.Is(err, host.ErrPolicy) {
		return err
	}
	for _, f := range slices.Backward(r.image.Fini) {
		ccall.Call(add, uintptr(f), 0, r.addr)
	}
	return nil
}

// Finalise runs the module's exit handlers and then its destructors, as exit would. Of
// the destructors of thread_local objects it runs this thread's, and drops the others.
func (r *Region) Finalise() error {
	if host.Dlsym() == 0 {
		for _, f := range r.image.Fini {
			ccall.Call(uintptr(f))
		}
		return nil
	}
	r.callIfLoaded(threadExitsFile)
	r.callIfLoaded(exitsFile)
	// The C library has the handlers for fork and quick_exit, and under a policy against
	// making code the others too.
	if r.image.Handle != 0 {
		ccall.Call(libc("__cxa_finalize"), uintptr(r.image.Handle))
	}
	if len(r.image.Fini) > 0 {
		ccall.Call(libc("__cxa_finalize"), r.addr)
	}
	return nil
}
