package host

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

var memoryFilesMade atomic.Uint64

// MemoryFile returns a path for the data, and the descriptor that keeps it there.
// That has a high number, to leave a C program the ones that it expects, but one below
// 64: growing the table of descriptors stalls a process with threads for milliseconds.
func MemoryFile(name string, data []byte) (path string, fd int, err error) {
	self, err := procSelf() // a debugger would take "self" for itself
	if err != nil {
		return "", 0, err
	}
	if fd, err = unix.MemfdCreate(name, unix.MFD_CLOEXEC); err != nil {
		return "", 0, os.NewSyscallError("memfd_create", err)
	}
	if high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 48); err == nil {
		CloseFile(fd)
		fd = high
	}
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		if err != nil {
			CloseFile(fd)
			return "", 0, os.NewSyscallError("write", err)
		}
		data = data[n:]
	}
	// dlopen takes a path that it has seen for the same library, and descriptors come
	// round again. So each path spells a serial number in steps that lead nowhere.
	serial := strings.NewReplacer("0", "/", "1", "./").Replace(fmt.Sprintf("%b", memoryFilesMade.Add(1)))
	return fmt.Sprintf("/proc/%s/fd/%s%d", self, serial, fd), fd, nil
}

// CloseFile closes a descriptor from MemoryFile.
func CloseFile(fd int) { _ = unix.Close(fd) }
