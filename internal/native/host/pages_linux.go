package host

import (
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"tenon/internal/arch"
	"tenon/internal/link"
)

// Arch is this process's machine, or nil if it cannot run loaded code.
var Arch = arch.ForGo(runtime.GOARCH)

var protections = [...]int{
	link.Execute:  unix.PROT_READ | unix.PROT_EXEC,
	link.Read:     unix.PROT_READ,
	link.Write:    unix.PROT_READ | unix.PROT_WRITE,
	link.NoAccess: unix.PROT_NONE,
}

// Map maps zeroed pages at addr, or anywhere if that is 0. It never replaces
// a mapping.
func Map(addr uintptr, size uint64, access link.Access) (uintptr, error) {
	flags := unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	if addr != 0 {
		flags |= unix.MAP_FIXED_NOREPLACE
	}
	p, err := unix.MmapPtr(-1, 0, Pointer(addr), uintptr(size), protections[access], flags)
	if err == nil && addr != 0 && uintptr(p) != addr { // an old kernel took it for a hint
		Unmap(uintptr(p), size)
		err = syscall.EEXIST
	}
	return uintptr(p), os.NewSyscallError("mmap", err)
}

// MapFile replaces pages of an image with a mapping of its file, with their final rights.
func MapFile(base uintptr, r link.FileRange, fd int) error {
	if r.Size == 0 {
		return nil
	}
	const flags = unix.MAP_PRIVATE | unix.MAP_FIXED
	at := Pointer(base + uintptr(r.Offset))
	_, err := unix.MmapPtr(fd, int64(r.FileOffset), at, uintptr(r.Size), protections[r.Access], flags)
	return err
}

// movePages puts pages in the place of others, in one step for every thread.
func movePages(from, to uintptr, size uint64) error {
	_, err := unix.MremapPtr(Pointer(from), uintptr(size), Pointer(to), uintptr(size), unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED)
	return os.NewSyscallError("mremap", err)
}

// Unmap frees pages.
func Unmap(addr uintptr, size uint64) {
	if size > 0 {
		_ = unix.MunmapPtr(Pointer(addr), uintptr(size)) // at worst the pages stay
	}
}

// Protect sets the rights of pages.
func Protect(addr uintptr, size uint64, access link.Access) error {
	err := unix.Mprotect(Bytes(addr, size), protections[access])
	if err == nil && access == link.Execute {
		flushCode(addr, size)
	}
	if access == link.Execute && (err == unix.EACCES || err == unix.EPERM) {
		return policyError()
	}
	return os.NewSyscallError("mprotect", err)
}

func policyError() error {
	if flags, err := unix.PrctlRetInt(unix.PR_GET_MDWE, 0, 0, 0, 0); err == nil && flags != 0 {
		return fmt.Errorf("%w (PR_SET_MDWE, which systemd's MemoryDenyWriteExecute sets)", ErrPolicy)
	}
	return fmt.Errorf("%w (such as systemd's MemoryDenyWriteExecute, or SELinux's execmem)", ErrPolicy)
}

// Populate faults pages in with one call rather than one trap each. It is only a
// hint, which older kernels refuse.
func Populate(addr uintptr, size uint64) {
	_ = unix.Madvise(Bytes(addr, size), unix.MADV_POPULATE_WRITE)
}

// PreferHugePages is a hint too.
func PreferHugePages(addr uintptr, size uint64) {
	_ = unix.Madvise(Bytes(addr, size), unix.MADV_HUGEPAGE)
}

// IsMapped reports whether there is memory at an address.
func IsMapped(addr uintptr) bool {
	_, _, errno := syscall.RawSyscall(syscall.SYS_MSYNC, addr&^uintptr(PageSize-1), uintptr(PageSize), syscall.MS_ASYNC)
	return addr != 0 && errno != syscall.ENOMEM
}

// ThreadID tells apart the goroutines that are locked to their threads.
func ThreadID() int { return syscall.Gettid() }

// Auxiliary returns an entry of the process's auxiliary vector, or 0.
func Auxiliary(tag uintptr) uintptr {
	auxv, _ := unix.Auxv()
	for _, entry := range auxv {
		if entry[0] == tag {
			return entry[1]
		}
	}
	return 0
}

// stackRoom returns the addresses that the main thread's stack may grow into.
func stackRoom() link.Window {
	const atExecFn, slack = 31, 64 << 20
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_STACK, &limit)
	top := uint64(Auxiliary(atExecFn))
	return link.Window{Low: top - min(top, min(limit.Cur, 1<<32)+slack), High: top}
}
