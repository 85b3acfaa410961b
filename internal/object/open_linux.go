package object

import (
	"debug/elf"
	"io/fs"
	"math"
	"os"
	"syscall"
)

// Up to this size, copying a file is quicker than mapping and unmapping it.
const smallFile = 32 << 10

// noWaiting keeps the opening of a FIFO from blocking.
const noWaiting = syscall.O_NONBLOCK

// openFile uses system calls directly, since the first os.Open in a process
// starts the network poller, which takes longer than linking a small object.
func openFile(path string, mayLoad bool) (Mapping, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	for err == syscall.EINTR {
		fd, err = syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	}
	if err != nil {
		return Mapping{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFREG && stat.Size > 0 {
		if limit := min(MaxFileSize, uint64(math.MaxInt)); uint64(stat.Size) > limit {
			_ = syscall.Close(fd)
			return Mapping{}, tooLarge(path, limit)
		}
		if m, ok := mapRegular(fd, int(stat.Size), mayLoad); ok {
			m.origin = originOf(path, &stat)
			if m.File == 0 {
				_ = syscall.Close(fd)
			}
			return m, nil
		}
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	return readStream(path, file)
}

// origin is a file as it was when it was opened.
type origin struct {
	path     string
	identity [2]uint64
	size     int64
	modified syscall.Timespec
}

func originOf(path string, s *syscall.Stat_t) origin {
	return origin{path, [2]uint64{uint64(s.Dev), s.Ino}, s.Size, s.Mtim} //nolint:unconvert // Dev is narrower on MIPS
}

// Changed reports whether the file has been written to, which shows through a mapping. One that
// has been removed or replaced has not.
func (m Mapping) Changed() bool {
	var stat syscall.Stat_t
	if !m.mapped || syscall.Stat(m.origin.path, &stat) != nil {
		return false
	}
	now := originOf(m.origin.path, &stat)
	return now.identity == m.origin.identity && now != m.origin
}

func mapRegular(fd, size int, mayLoad bool) (Mapping, bool) {
	if size <= smallFile {
		data := make([]byte, size)
		n, _ := syscall.Pread(fd, data, 0)
		return Mapping{Data: data}, n == size
	}
	m := Mapping{mapped: true}
	if mayLoad && isShared(fd) {
		m.File = fd
	}
	// The kernel maps many pages at each fault, which is quicker than MAP_POPULATE.
	var err error
	m.Data, err = syscall.Mmap(fd, 0, size, syscall.PROT_READ, syscall.MAP_PRIVATE)
	return m, err == nil
}

func isShared(fd int) bool {
	var head [18]byte
	_, _ = syscall.Pread(fd, head[:], 0)
	return IsELF(head[:]) && elf.Type(head[16]|head[17]) == elf.ET_DYN
}

// Close releases the contents. Nothing parsed from them may be used afterwards.
func (m Mapping) Close() {
	if m.mapped && (m.others == nil || m.others.Add(-1) < 0) {
		_ = syscall.Munmap(m.Data) // fails only for a range that is not ours
	}
	if m.File != 0 {
		_ = syscall.Close(m.File)
	}
}
