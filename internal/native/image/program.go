//go:build linux && (amd64 || arm64)

package image

import (
	"bytes"
	"debug/elf"
	"unsafe"

	"golang.org/x/sys/unix"

	"tenon/internal/native/host"
)

// openProgram opens the file that the kernel is running, and finds some of the program's
// constants in it. No path is involved that anybody could have replaced. The descriptor is
// -1 if they are not there.
func openProgram(constants []byte) (fd int, offset int64) {
	offset, ok := offsetInProgram(uint64(host.AddressOf(constants)))
	if !ok || offset%int64(host.PageSize) != 0 {
		return -1, 0
	}
	fd, err := unix.Open("/proc/self/exe", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, 0
	}
	// That may be an emulator, an unpacker or the system's loader instead.
	var head [1024]byte
	if n, _ := unix.Pread(fd, head[:], offset); n != len(head) || !bytes.HasPrefix(constants, head[:]) {
		host.CloseFile(fd)
		return -1, 0
	}
	return fd, offset
}

func offsetInProgram(addr uint64) (offset int64, ok bool) {
	const atPHDR, atPHNUM = 3, 5
	table := host.Auxiliary(atPHDR)
	count := host.Auxiliary(atPHNUM)
	for _, s := range unsafe.Slice((*elf.Prog64)(host.Pointer(table)), count) {
		switch elf.ProgType(s.Type) {
		case elf.PT_PHDR: // which comes first, and tells how far the program has moved
			addr -= uint64(table) - s.Vaddr
		case elf.PT_LOAD:
			if addr-s.Vaddr < s.Filesz {
				return int64(s.Off + addr - s.Vaddr), true
			}
		}
	}
	return 0, false
}
