package native

import (
	"strings"
	"sync"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
	"tenon/internal/object"
)

// unwinder gives libgcc the modules' unwind tables. Opening libgcc takes longer than
// most loads, so that waits until some module could start to unwind.
var unwinder struct {
	sync.Mutex
	register, deregister uintptr
	waiting              map[*Region]struct{}
}

// mayUnwind recognises the functions of the default libraries that walk the stack.
func mayUnwind(name string) bool {
	name = link.BareName(name)
	return strings.HasPrefix(name, "_Unwind_") || syslib.IsCxx(name) || name == "backtrace" ||
		name == "pthread_exit" || name == "pthread_cancel" || name == "thrd_exit"
}

// enableUnwinding registers the modules so far, and has later ones registered.
func enableUnwinding() {
	unwinder.Lock()
	defer unwinder.Unlock()
	if unwinder.register != 0 {
		return
	}
	gcc, err := openOnce(syslib.Libgcc)
	if err != nil {
		return // then nothing can unwind
	}
	unwinder.register, unwinder.deregister = gcc.lookup("__register_frame"), gcc.lookup("__deregister_frame")
	for r := range unwinder.waiting {
		r.registerFrames()
	}
	unwinder.waiting = nil
}

func (r *Region) addFrames() {
	if r.image.Frames == 0 && r.image.FrameIndex == 0 {
		return
	}
	unwinder.Lock()
	defer unwinder.Unlock()
	if unwinder.register != 0 {
		r.registerFrames()
		return
	}
	if unwinder.waiting == nil {
		unwinder.waiting = map[*Region]struct{}{}
	}
	unwinder.waiting[r] = struct{}{}
}

// registerFrames leaves out a damaged table, as ld leaves it out of its index.
func (r *Region) registerFrames() {
	table := object.Frames{Format: host.Arch.Format, Addr: r.image.Frames}
	if table.Addr == 0 {
		table.Addr = r.indexedFrames()
	}
	table.Data = r.readable(table.Addr)
	if unwinder.register != 0 && table.Describes(r.Addr(), r.extent.Size) {
		r.frames = uintptr(table.Addr)
		ccall.Call(unwinder.register, r.frames)
	}
}

func (r *Region) removeFrames() {
	unwinder.Lock()
	defer unwinder.Unlock()
	delete(unwinder.waiting, r)
	if r.frames != 0 && unwinder.deregister != 0 {
		ccall.Call(unwinder.deregister, r.frames)
	}
}

// indexedFrames finds a shared object's .eh_frame through its .eh_frame_hdr, or returns 0.
func (r *Region) indexedFrames() uint64 {
	const usualStart = "\x01\x1b" // version 1, and a 32-bit distance
	index := r.readable(r.image.FrameIndex)
	if len(index) < 8 || string(index[:2]) != usualStart {
		return 0
	}
	return r.image.FrameIndex + 4 + uint64(int32(host.Arch.Uint32(index[4:])))
}

// readable returns the memory from an address to the end of its segment, or nil.
func (r *Region) readable(addr uint64) []byte {
	for _, s := range r.extent.Segments {
		if offset := addr - r.Addr(); offset-s.Offset < s.Size && s.Access != link.NoAccess {
			return r.Bytes()[offset : s.Offset+s.Size]
		}
	}
	return nil
}
