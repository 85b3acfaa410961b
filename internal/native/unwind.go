package native

import (
	"encoding/binary"
	"strings"
	"sync"

	"tenon/internal/link"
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
	return strings.HasPrefix(name, "_Unwind_") || isCxx(name) || name == "backtrace" || name == "pthread_exit" ||
		name == "pthread_cancel" || name == "thrd_exit"
}

// enableUnwinding registers the modules so far, and has later ones registered.
func enableUnwinding() {
	unwinder.Lock()
	defer unwinder.Unlock()
	if unwinder.register != 0 {
		return
	}
	gcc, err := openOnce(libgcc)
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

func (r *Region) registerFrames() {
	if r.frames = uintptr(r.image.Frames); r.frames == 0 {
		r.frames = r.indexedFrames()
	}
	if r.frames != 0 && unwinder.register != 0 {
		Call(unwinder.register, r.frames)
	}
}

func (r *Region) removeFrames() {
	unwinder.Lock()
	defer unwinder.Unlock()
	if delete(unwinder.waiting, r); r.frames != 0 && unwinder.deregister != 0 {
		Call(unwinder.deregister, r.frames)
	}
}

// indexedFrames finds a shared object's .eh_frame through its .eh_frame_hdr. It
// returns 0 unless the table ends with the zero length that libgcc stops at.
func (r *Region) indexedFrames() uintptr {
	const usualEncodings = "\x01\x1b\x03\x3b"
	memory, index := r.Bytes(), r.image.FrameIndex-r.Addr()
	word := func(at uint64) uint64 {
		if at > uint64(len(memory)-4) {
			return 1
		}
		return uint64(int32(binary.NativeEndian.Uint32(memory[at:])))
	}
	if string(memory[index:index+4]) != usualEncodings {
		return 0
	}
	last := uint64(0)
	for i := range min(word(index+8), uint64(len(memory)/8)) {
		last = max(last, index+word(index+16+8*i))
	}
	if last == 0 || word(last+4+word(last)) != 0 {
		return 0
	}
	return r.addr + uintptr(index+4+word(index+4))
}
