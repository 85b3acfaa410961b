package object

import (
	"io/fs"
	"syscall"
)

// regularFile is a bare descriptor: an os.File costs several more system calls.
type regularFile int

func openRegular(path string) (regularFile, int64, error) {
	const flags = syscall.O_RDONLY | syscall.O_CLOEXEC | syscall.O_NONBLOCK // a FIFO must not block
	fd, err := syscall.Open(path, flags, 0)
	for err == syscall.EINTR {
		fd, err = syscall.Open(path, flags, 0)
	}
	if err != nil {
		return 0, 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFREG {
		_ = syscall.Close(fd)
		return 0, 0, notRegular(path)
	}
	return regularFile(fd), stat.Size, nil
}

func (f regularFile) readAt(b []byte, offset int64) (int, error) {
	for {
		if n, err := syscall.Pread(int(f), b, offset); err != syscall.EINTR {
			return n, err
		}
	}
}

func (f regularFile) close() { _ = syscall.Close(int(f)) }
