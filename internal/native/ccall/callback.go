package ccall

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"tenon/internal/link"
	"tenon/internal/native/host"
)

// MaxCallbacks is the number of Go functions that C code can hold at one time.
const MaxCallbacks = 1 << 16

// A Callback is a call from C, as callbackEntry saved it on the C stack.
type Callback struct {
	Registers
	Stack uintptr // the address of the other arguments
	slot  uintptr
}

// A Handler calls fn with a callback's arguments, and puts the result in its registers.
type Handler func(fn any, c *Callback)

// thunkSize holds any machine's thunk, and divides a page.
const thunkSize = 32

// A thunk gives a callback an address of its own. It jumps through its own slot, and
// the slot's address tells dispatch which one was called.
type thunk struct {
	live    atomic.Bool
	handler Handler
	fn      any
	addr    uintptr
	next    *thunk // among the free
}

// thunksPerBlock fill the largest page.
const thunksPerBlock = 64 << 10 / thunkSize

var thunks struct {
	sync.Mutex
	code, slots atomic.Uintptr
	blocks      [MaxCallbacks / thunksPerBlock]atomic.Pointer[[thunksPerBlock]thunk]
	made        int
	// The free ones are used oldest first, so that a stale address stays dead for long.
	oldest, newest *thunk
}

var bindThreads sync.Once

// NewCallback returns the address of a C function that calls h with fn.
func NewCallback(h Handler, fn any) (uintptr, error) {
	bindThreads.Do(keepThreadsBound)
	thunks.Lock()
	defer thunks.Unlock()
	if thunks.oldest == nil {
		err := addThunkPage()
		if errors.Is(err, host.ErrPolicy) && fixedThunks != 0 {
			err = addFixedThunks()
		}
		if err != nil {
			return 0, err
		}
	}
	t := thunks.oldest
	thunks.oldest = t.next
	t.handler, t.fn = h, fn
	t.live.Store(true)
	return t.addr, nil
}

// FreeCallback releases an address from NewCallback.
func FreeCallback(addr uintptr) {
	thunks.Lock()
	defer thunks.Unlock()
	t := fixedThunk(addr)
	if t == nil {
		t = madeThunk((addr - thunks.code.Load()) / thunkSize)
	}
	t.free()
}

func (t *thunk) free() {
	t.live.Store(false)
	t.handler, t.fn, t.next = nil, nil, nil
	if thunks.oldest == nil {
		thunks.oldest = t
	} else {
		thunks.newest.next = t
	}
	thunks.newest = t
}

func madeThunk(index uintptr) *thunk {
	return &thunks.blocks[index/thunksPerBlock].Load()[index%thunksPerBlock]
}

func addThunkPage() error {
	if thunks.made == MaxCallbacks {
		return fmt.Errorf("more than the limit of %d callbacks are in use", MaxCallbacks)
	}
	const codeSize = MaxCallbacks * thunkSize
	if thunks.code.Load() == 0 {
		base, err := host.Place(codeSize+MaxCallbacks*uint64(host.WordSize), host.PageSize, link.Anywhere)
		if err != nil {
			return err
		}
		thunks.code.Store(base)
		thunks.slots.Store(base + codeSize)
	}
	first, count := uintptr(thunks.made), uintptr(host.PageSize/thunkSize)
	page := thunks.code.Load() + first*thunkSize
	for i := range count {
		code := page + i*thunkSize
		slot := thunks.slots.Load() + (first+i)*host.WordSize
		host.Arch.Thunk(host.Bytes(code, thunkSize), uint64(code), uint64(slot))
		*(*uintptr)(host.Pointer(slot)) = callbackEntry
	}
	if err := host.Protect(page, host.PageSize, link.Execute); err != nil {
		return err
	}
	if first%thunksPerBlock == 0 {
		thunks.blocks[first/thunksPerBlock].Store(new([thunksPerBlock]thunk))
	}
	for i := range count {
		t := madeThunk(first + i)
		t.addr = page + i*thunkSize
		t.free()
	}
	thunks.made += int(count)
	return nil
}

// dispatch runs on a goroutine, for a call from any thread.
func dispatch(c *Callback) {
	returned := false
	defer func() {
		if !returned {
			endFrameChain()
		}
	}()
	t := thunkOf(c.slot)
	if !t.live.Load() {
		panic(errors.New("tenon: C code called a Go function that has been freed, " +
			"was passed for one call only, or whose loader has been closed"))
	}
	c.Returns = 0
	t.handler(t.fn, c)
	returned = true
}

func thunkOf(slot uintptr) *thunk {
	if index := (slot - thunks.slots.Load()) / host.WordSize; index < MaxCallbacks && thunks.slots.Load() != 0 {
		return madeThunk(index)
	}
	t := fixedThunk(slot)
	if t == nil {
		pendingCalled(slot)
	}
	return t
}
