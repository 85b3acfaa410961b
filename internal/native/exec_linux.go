package native

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Handover turns this process into a C program's.
type Handover struct {
	goName [16]byte
	// goFiles are the descriptors that were opened since exec.
	goFiles []uintptr
}

// program is struct program in support/start.c.
type program struct {
	main       uintptr
	argc       uintptr
	argv, envp **byte
	init, fini *uintptr
	close      *uintptr
	goName     *byte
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
	setThreadName(cString(name))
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

// Run calls the regions' constructors and main, and exits. With keepGo the Go
// runtime stays, to serve callbacks. It returns only if it could not start.
func (h *Handover) Run(regions []*Region, main uint64, args []string, keepGo bool) error {
	const entry = "tenon_start_program"
	start, err := loadSupport(entry)
	if err != nil {
		return err
	}
	var init, fini []uintptr
	for i, r := range regions {
		init = appendAddresses(init, r.image.Init)
		fini = appendAddresses(fini, regions[len(regions)-1-i].image.Fini)
	}
	p := &program{
		main: uintptr(main), argc: uintptr(len(args)), argv: CStrings(args), envp: CStrings(os.Environ()),
		init: &append(init, 0)[0], fini: &append(fini, 0)[0], close: &append(h.goFiles, 0)[0],
	}
	if !keepGo {
		p.goName = &h.goName[0]
		debug.SetGCPercent(-1) // waits for a running collection
	}
	// Go raises the limit on open files, and only an attempt to exec puts it back.
	_ = syscall.Exec("", nil, nil)
	f, _ := start.Lookup(entry)
	Call(uintptr(f.Addr), uintptr(unsafe.Pointer(p)))
	panic("unreachable: the program's start code returned")
}

func appendAddresses(list []uintptr, addresses []uint64) []uintptr {
	for _, addr := range addresses {
		list = append(list, uintptr(addr))
	}
	return list
}
