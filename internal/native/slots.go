package native

// The C library hands out static thread-local storage as a stack, and loses whatever is
// given back from below the top. Loading the new before unloading the old does just
// that. So tenon keeps such storage as a free slot, and has it filled in again.

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"tenon/internal/link"
	"tenon/internal/native/host"
	"tenon/internal/object"
)

// slot is static storage, held by a carrier that has nothing else.
type slot struct {
	Block
	size, align uint64
	offset      uint64 // from the thread pointer
	free        bool
}

var slots struct {
	sync.Mutex
	stack []*slot // the oldest first
}

var ownStart = []link.TLSRequest{{Kind: link.StaticTLS}}

// takeSlot returns storage that holds a block's first values on every thread.
func takeSlot(tls link.TLS) (*slot, error) {
	const grain = 16 // padding between slots would keep the C library from taking them back
	size := object.AlignUp(max(tls.Size, 1), grain)
	align := max(tls.Align, grain)
	slots.Lock()
	defer slots.Unlock()
	var best *slot
	inUse := uint64(0)
	for _, s := range slots.stack {
		inUse += s.size
		if s.free && s.size >= size && s.align >= align && (best == nil || s.size < best.size) {
			best = s
		}
	}
	if best != nil && best.refill(tls.Init) {
		best.free = false
		return best, nil
	}
	s := &slot{Block: newBlock(), size: size, align: align}
	image := tls.Init
	if size <= largestRefill {
		image = slices.Concat(image, make([]byte, size-uint64(len(image))))
	}
	answers, err := s.open(link.TLS{Init: image, Size: size, Align: align, Requests: ownStart})
	if errors.Is(err, errNoStaticRoom) {
		return nil, &StaticTLSError{tls.Size, tls.Align, inUse}
	}
	if err != nil {
		return nil, err
	}
	s.offset = answers[0][0]
	slots.stack = append(slots.stack, s)
	return s, nil
}

// largestRefill bounds the zeros that are written to a carrier, in case it is used again.
const largestRefill = 16 << 20

func (s *slot) giveBack() {
	slots.Lock()
	defer slots.Unlock()
	s.free = true
	for top := len(slots.stack) - 1; top >= 0 && slots.stack[top].free; top-- {
		slots.stack[top].release()
		slots.stack = slices.Delete(slots.stack, top, top+1)
	}
}

// refill gives the slot new first values, and reports whether it could.
func (s *slot) refill(init []byte) bool {
	if s.size > largestRefill {
		return false
	}
	image := host.Bytes(s.image, s.size) // what threads get from now on
	clear(image[copy(image, init):])
	for at, step := uint64(0), s.size; at < s.size; {
		part := image[at:min(at+step, s.size)]
		switch err := s.broadcast(at, part); {
		case err == nil:
			at += step
		case errors.Is(err, errNoStaticRoom) && step > 16:
			step /= 2
		default:
			return false
		}
	}
	return true
}

// refillRequest is struct refill in support/refill.c.
type refillRequest struct {
	older, path, field, offset, done uintptr
}

var errNoRefill = errors.New("this C library cannot fill a slot again")

// broadcast writes to a part of the slot on every thread. Only the C library can list
// them safely, and it does so for each library that it opens. So it gets a carrier with
// these bytes, whose block lies on the slot for as long as that takes.
func (s *slot) broadcast(at uint64, part []byte) error {
	field, sign := s.offsetField()
	code, err := support("tenon_redirect_block")
	if sign == 0 || err != nil {
		return errNoRefill
	}
	// This thread's copy tells whether the C library did as expected.
	return onThisThread(func() error {
		mine := host.Bytes(s.handle.lookup(s.symbol)+uintptr(at), uint64(len(part)))
		mine[0] = ^part[0]
		messenger := newBlock()
		messenger.resolver = supportFunc(code, "tenon_redirect_block")
		request := (*refillRequest)(host.Pointer(supportFunc(code, "tenon_refill")))
		var path *byte
		messenger.beforeOpen = func(name string) {
			path = host.CString(name)
			*request = refillRequest{older: uintptr(s.handle), path: uintptr(unsafe.Pointer(path)), field: field}
			request.offset = uintptr(sign * int(s.offset+at))
		}
		if _, err := messenger.open(link.TLS{Init: part, Size: uint64(len(part)), Requests: ownStart}); err != nil {
			return err
		}
		runtime.KeepAlive(path)
		if request.done != 0 {
			*(*uintptr)(host.Pointer(uintptr(messenger.handle) + field)) = request.offset
		}
		messenger.release()
		if request.done == 0 || !bytes.Equal(mine, part) {
			return errNoRefill
		}
		return nil
	})
}

// offsetField returns where a library's handle has the offset of its block, which glibc
// publishes for debuggers since 2.34. Sign turns an offset from the thread pointer into
// that, and is 0 if the field is not known to hold it.
func (s *slot) offsetField() (field uintptr, sign int) {
	described := libc("_thread_db_link_map_l_tls_offset")
	if described == 0 {
		return 0, 0
	}
	description := (*struct{ bits, count, offset uint32 })(host.Pointer(described))
	field = uintptr(description.offset)
	switch *(*int)(host.Pointer(uintptr(s.handle) + field)) {
	case int(s.offset):
		return field, 1
	case -int(s.offset):
		return field, -1
	}
	return 0, 0
}
