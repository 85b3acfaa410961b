package tenon

import (
	"runtime"
	"syscall"

	"tenon/internal/native"
)

// A Thread is the operating system's thread that [OnThread] holds. It is valid only
// in that call, and only for that goroutine.
type Thread struct{ errno *int32 }

// OnThread calls f, and keeps all the C calls that f makes on one thread. Otherwise a
// goroutine changes thread between calls, and with it errno and every thread-local
// variable.
func OnThread(f func(Thread)) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	t := Thread{native.Errno()}
	if t.errno == nil { // no C library
		t.errno = new(int32)
	}
	f(t)
}

// Errno returns C's errno.
func (t Thread) Errno() syscall.Errno { return syscall.Errno(*t.errno) }

// SetErrno sets C's errno, which some functions expect their caller to clear.
func (t Thread) SetErrno(e syscall.Errno) { *t.errno = int32(e) }
