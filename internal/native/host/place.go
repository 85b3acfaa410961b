package host

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"sync"
	"syscall"

	"tenon/internal/link"
	"tenon/internal/object"
)

// PageSize is the size of this system's pages.
var PageSize = uint64(os.Getpagesize())

// The kernel maps downwards from the C library, and Go soon takes more than the
// 2 GiB that compiled code can reach. The addresses above the library stay free,
// so modules go there: within reach of its variables, and of each other.
const (
	homeOffset = 64 << 20
	homeSize   = 512 << 20
)

var placer struct {
	sync.Mutex
	home, stack link.Window
	// next only moves up, so that a stale pointer is slow to meet a new module.
	next uint64
}

// Place maps writable pages somewhere in a window.
func Place(size, align uint64, window link.Window) (uintptr, error) {
	align = max(align, min(uint64(1)<<bits.Len64(size-1), Arch.JumpRegion))
	placer.Lock()
	defer placer.Unlock()
	if placer.next == 0 {
		placer.next = uint64(Dlsym()) + homeOffset
		placer.home, placer.stack = link.Window{Low: placer.next, High: placer.next + homeSize}, stackRoom()
	}
	home := link.Window{Low: max(window.Low, placer.home.Low), High: min(window.High, placer.home.High)}
	if WordSize == 8 {
		for _, from := range []uint64{placer.next, home.Low} {
			if addr, err := probe(size, align, link.Window{Low: max(from, home.Low), High: home.High}, 1<<20); err == nil {
				placer.next = uint64(addr) + size
				return addr, nil
			}
		}
	}
	if window == link.Anywhere {
		return PlaceAnywhere(size, align)
	}
	// The lowest addresses are refused, and the C heap grows there.
	if window.Low < 1<<30 && window.High > 1<<30+size {
		window.Low = 1 << 30
	}
	addr, err := probe(size, align, window, 1<<20)
	if errors.Is(err, syscall.EEXIST) {
		err = fmt.Errorf("no free %d bytes between %#x and %#x, where the code can reach its data; recompile with -fPIC", size, window.Low, window.High)
	}
	return addr, err
}

// probe tries addresses in a window, a stride apart, until one is free.
func probe(size, align uint64, window link.Window, stride uint64) (uintptr, error) {
	for addr := object.AlignUp(max(window.Low, 1<<16), align); window.Holds(addr, size); addr = object.AlignUp(addr+stride, align) {
		if addr < placer.stack.High && addr+size > placer.stack.Low {
			continue
		}
		if got, err := Map(uintptr(addr), size, link.Write); !errors.Is(err, syscall.EEXIST) {
			return got, err
		}
	}
	return 0, syscall.EEXIST
}

// PlaceAnywhere maps writable pages wherever the kernel likes.
func PlaceAnywhere(size, align uint64) (uintptr, error) {
	slack := align - PageSize
	start, err := Map(0, size+slack, link.Write)
	if err != nil {
		return 0, err
	}
	lead := object.AlignUp(uint64(start), align) - uint64(start)
	Unmap(start, lead)
	Unmap(start+uintptr(lead+size), slack-lead)
	return start + uintptr(lead), nil
}

// The system's loader puts a library in the highest gap that fits, which in a busy
// process is too far from the C library for one module to reach the data of both.
// So some addresses are set aside at the start, and given up one share at a time.
const libraryShare, libraryShares = 16 << 20, 8

var libraryRoom struct {
	sync.Mutex
	start  uintptr
	shares int
}

func init() {
	if Arch != nil && WordSize == 8 {
		if start, err := Map(0, libraryShares*libraryShare, link.NoAccess); err == nil {
			libraryRoom.start, libraryRoom.shares = start, libraryShares
		}
	}
}

// MakeRoomForLibrary comes before a library is opened.
func MakeRoomForLibrary() {
	libraryRoom.Lock()
	defer libraryRoom.Unlock()
	if libraryRoom.shares > 0 {
		libraryRoom.shares--
		Unmap(libraryRoom.start+uintptr(libraryRoom.shares)*libraryShare, libraryShare)
	}
}
