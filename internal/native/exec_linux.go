package native

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

// Handover turns this process into a C program's.
type Handover struct {
	goName [16]byte
	// goFiles are the descriptors that were opened since exec.
	goFiles []uintptr
}

// program is struct program in support/start.c.
type program struct {
	steps      *step
	argc       uintptr
	argv, envp **byte
	close      *uintptr
	goName     *byte
	bare       uintptr
}

// step is struct step in support/start.c.
type step struct {
	function uintptr
	kind     StepKind
	// fini lists the destructors that are due once this step has begun.
	fini *uintptr
}

// BeginHandover comes before the program is loaded. It renames this thread, and so
// any that the program's libraries start, which tells them from Go's.
func BeginHandover(path string) *Handover {
	runtime.LockOSThread()
	h := new(Handover)
	for fd := uintptr(3); fd < 32; fd++ {
		if flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC != 0 {
			h.goFiles = append(h.goFiles, fd)
		}
	}
	_ = unix.Prctl(unix.PR_GET_NAME, uintptr(unsafe.Pointer(&h.goName)), 0, 0, 0)
	name := filepath.Base(path)
	if name[:min(len(name), len(h.goName)-1)] == unix.ByteSliceToString(h.goName[:]) {
		name = "." + name
	}
	setThreadName(host.CString(name))
	return h
}

func setThreadName(name *byte) {
	_, _, _ = syscall.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(name)), 0)
}

// Cancel undoes BeginHandover.
func (h *Handover) Cancel() {
	setThreadName(&h.goName[0])
	runtime.UnlockOSThread()
}

// Run takes the steps in order, and exits. With keepGo the Go runtime stays, to
// serve callbacks. It returns only if it could not start.
func (h *Handover) Run(steps []Step, args []string, keepGo bool) error {
	ccall.Abort = abort
	p := &program{argc: uintptr(len(args)), argv: host.CStrings(args), envp: host.CStrings(os.Environ())}
	p.close = &append(h.goFiles, 0)[0]
	if host.Dlsym() == 0 {
		os.Exit(runUnderGo(steps, p))
	}
	const entry = "tenon_start_program"
	start, err := loadSupport(entry)
	if errors.Is(err, host.ErrPolicy) {
		ccall.Call(libc("exit"), uintptr(runUnderGo(steps, p)))
	}
	if err != nil {
		return err
	}
	p.steps, p.bare = &flatten(steps)[0], startedBare
	enableUnwinding()
	crashes.fatal = 1
	if !keepGo {
		p.goName = &h.goName[0]
	}
	debug.SetGCPercent(-1) // waits for a running collection
	// Go raises the limit on open files, and only an attempt to exec puts it back.
	_ = syscall.Exec("", nil, nil)
	ccall.Call(supportFunc(start, entry), uintptr(unsafe.Pointer(p)))
	panic("unreachable: the program's start code returned")
}

func abort(err error) {
	FlushOutput()
	fmt.Fprintln(os.Stderr, err)
	if function := libc("abort"); function != 0 {
		ccall.Call(function)
	}
	os.Exit(128 + 6) // as a shell reports SIGABRT
}

// flatten lists each function to call, and ends with a null one.
func flatten(steps []Step) (flat []step) {
	fini := []uintptr{0} // built backwards
	var due []int
	for _, s := range steps {
		functions := []uint64{s.Function}
		if s.Image != nil {
			functions = s.Image.Init
			for _, f := range slices.Backward(s.Image.Fini) {
				fini = append(fini, uintptr(f))
			}
		}
		for _, f := range functions {
			flat = append(flat, step{function: uintptr(f), kind: s.Kind})
			due = append(due, len(fini))
		}
	}
	flat = append(flat, step{})
	due = append(due, len(fini))
	slices.Reverse(fini)
	for i := range flat {
		flat[i].fini = &fini[len(fini)-due[i]]
	}
	return flat
}

// runUnderGo serves where there can be no start code.
func runUnderGo(steps []Step, p *program) (status int) {
	flat := flatten(steps)
	for ; flat[0].function != 0; flat = flat[1:] {
		result := ccall.Call(flat[0].function, p.argc, uintptr(unsafe.Pointer(p.argv)), uintptr(unsafe.Pointer(p.envp)))
		if flat[0].kind == CallForStatus && int32(result) != 0 {
			status = int(int32(result))
			break
		}
	}
	for f := flat[0].fini; *f != 0; f = (*uintptr)(unsafe.Add(unsafe.Pointer(f), host.WordSize)) {
		ccall.Call(*f)
	}
	return status
}
