package program

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"tenon/internal/native"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
	"tenon/internal/text"
)

func (l *linker) exec() error {
	if l.Debugger || l.Perf {
		return l.explain(l.execFromDisk())
	}
	return l.explain(l.execFromMemory())
}

func (l *linker) explain(err error) error {
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return ErrNotAProgram // under an emulator that the kernel does not know of
	case errors.Is(err, os.ErrPermission):
		const why = "the system's policy forbids running a file that tenon has written (vm.memfd_noexec, or noexec)"
		return text.ErrorIn(l.Args[0], "%s: %w", why, err)
	}
	return text.ErrorIn(l.Args[0], "cannot start: %w", err)
}

func (l *linker) createFile() error {
	if l.Debugger || l.Perf {
		return nil
	}
	fd, err := unix.MemfdCreate("tenon", unix.MFD_ALLOW_SEALING|unix.MFD_EXEC)
	if err == unix.EINVAL { // the flag came with Linux 6.3
		fd, err = unix.MemfdCreate("tenon", unix.MFD_ALLOW_SEALING)
	}
	if err != nil {
		return l.explain(os.NewSyscallError("memfd_create", err))
	}
	l.file = fd
	return nil
}

// reserveFile has the kernel find the file's pages meanwhile. If that fails, so will the write.
func (l *linker) reserveFile(size uint64) {
	if l.file != 0 && size >= worthAThread {
		l.allocating.Go(func() { _ = unix.Fallocate(l.file, unix.FALLOC_FL_KEEP_SIZE, 0, int64(size)) })
	}
}

func (l *linker) execFromMemory() error {
	fd := l.file
	// It stays open for an emulator's sake, until the start code, which knows it by its seals, closes it.
	l.putWord(l.field(fileField), uint64(fd))
	if err := writeAll(fd, l.pieces()); err != nil {
		return err
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SEAL|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	err := syscall.Exec("/proc/self/fd/"+strconv.Itoa(fd), l.Args, os.Environ())
	if errors.Is(err, unix.ENOENT) { // there is no /proc
		argv := unsafe.Pointer(host.CStrings(l.Args))
		envp := unsafe.Pointer(host.CStrings(os.Environ()))
		_, _, err = unix.RawSyscall6(unix.SYS_EXECVEAT, uintptr(fd), uintptr(unsafe.Pointer(host.CString(""))),
			uintptr(argv), uintptr(envp), unix.AT_EMPTY_PATH, 0)
	}
	return os.NewSyscallError("execve", err)
}

// execFromDisk serves tools, which open a process's executable by its path. gdb has done
// so by the time that the start code removes it, but perf does only afterwards.
func (l *linker) execFromDisk() error {
	file, err := os.CreateTemp("", fmt.Sprintf("tenon-%d-", os.Getpid()))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if l.Perf {
		err = native.ShowToPerf(l.image.Symbols)
	} else {
		l.putWord(l.field(removeField), l.extra.addText(syslib.Absolute(file.Name())))
	}
	if err := errors.Join(err, writeAll(int(file.Fd()), l.pieces()), file.Chmod(0o700), file.Close()); err != nil {
		return err
	}
	return os.NewSyscallError("execve", syscall.Exec(file.Name(), l.Args, os.Environ()))
}

func writeAll(fd int, pieces [][]byte) error {
	for pieces = slices.DeleteFunc(pieces, func(b []byte) bool { return len(b) == 0 }); len(pieces) > 0; {
		n, err := unix.Writev(fd, pieces)
		if err != nil {
			return os.NewSyscallError("write", err)
		}
		for ; len(pieces) > 0 && n >= len(pieces[0]); pieces = pieces[1:] {
			n -= len(pieces[0])
		}
		if n > 0 {
			pieces[0] = pieces[0][n:]
		}
	}
	return nil
}
