package native

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"tenon/internal/link"
)

var protections = [...]int{
	link.Execute:  unix.PROT_READ | unix.PROT_EXEC,
	link.Read:     unix.PROT_READ,
	link.Write:    unix.PROT_READ | unix.PROT_WRITE,
	link.NoAccess: unix.PROT_NONE,
}

// mapPages maps zeroed pages at addr, or anywhere if that is 0. It never replaces
// a mapping.
func mapPages(addr uintptr, size uint64, access link.Access) (uintptr, error) {
	flags := unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	if addr != 0 {
		flags |= unix.MAP_FIXED_NOREPLACE
	}
	p, err := unix.MmapPtr(-1, 0, Pointer(addr), uintptr(size), protections[access], flags)
	if err == nil && addr != 0 && uintptr(p) != addr { // an old kernel took it for a hint
		unmap(uintptr(p), size)
		err = syscall.EEXIST
	}
	return uintptr(p), os.NewSyscallError("mmap", err)
}

// mapFile replaces pages of an image with a read-only mapping of its file.
func mapFile(base uintptr, r link.FileRange, fd int) error {
	if r.Size == 0 {
		return nil
	}
	_, err := unix.MmapPtr(fd, int64(r.FileOffset), Pointer(base+uintptr(r.Offset)), uintptr(r.Size), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// movePages puts pages in the place of others, in one step for every thread.
func movePages(from, to uintptr, size uint64) error {
	_, err := unix.MremapPtr(Pointer(from), uintptr(size), Pointer(to), uintptr(size), unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED)
	return os.NewSyscallError("mremap", err)
}

func unmap(addr uintptr, size uint64) {
	if size > 0 {
		_ = unix.MunmapPtr(Pointer(addr), uintptr(size)) // at worst the pages stay
	}
}

func protect(addr uintptr, size uint64, access link.Access) error {
	err := unix.Mprotect(bytesAt(addr, size), protections[access])
	if err == nil && access == link.Execute {
		flushCode(addr, size)
	}
	return os.NewSyscallError("mprotect", err)
}

// populate faults pages in with one call rather than one trap each. It is only a
// hint, which older kernels refuse.
func populate(addr uintptr, size uint64) {
	_ = unix.Madvise(bytesAt(addr, size), unix.MADV_POPULATE_WRITE)
}

func preferHugePages(addr uintptr, size uint64) {
	_ = unix.Madvise(bytesAt(addr, size), unix.MADV_HUGEPAGE)
}

func threadID() int { return syscall.Gettid() }

// stackRoom returns the addresses that the main thread's stack may grow into.
func stackRoom() link.Window {
	const atExecFn, slack = 31, 64 << 20
	auxv, _ := unix.Auxv()
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_STACK, &limit)
	for _, entry := range auxv {
		if top := uint64(entry[1]); entry[0] == atExecFn {
			return link.Window{Low: top - min(top, min(limit.Cur, 1<<32)+slack), High: top}
		}
	}
	return link.Window{}
}
