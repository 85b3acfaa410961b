package ccall

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"tenon/internal/link"
	"tenon/internal/native/host"
)

// MaxCallbacks is the number of Go functions that C code can hold at one time.
const MaxCallbacks = 1 << 16

// callbackFrame is a call from C, as callbackEntry saved it on the C stack.
type callbackFrame struct {
	slot   uintptr
	stack  uintptr
	result uint64
	words  [intRegisters]uintptr
	floats [floatRegisters]uint64
	// floatSize is as in frame. On i386 a float is returned in a way of its own.
	floatSize uintptr
}

func (f *callbackFrame) read(at location) uint64 {
	switch {
	case at.float != nowhere:
		return f.floats[at.float]
	case at.word < intRegisters:
		return uint64(f.words[at.word])
	}
	word := host.Pointer(f.stack + uintptr(at.word-intRegisters)*host.WordSize)
	if at.pair {
		return *(*uint64)(word)
	}
	return uint64(*(*uintptr)(word))
}

// thunkSize holds any machine's thunk, and divides a page.
const thunkSize = 32

type handler func(*callbackFrame)

// thunks gives each callback an address of its own. A thunk jumps through its own
// slot, and the slot's address tells dispatch which one was called.
var thunks struct {
	sync.Mutex
	code, slots atomic.Uintptr
	handlers    *[MaxCallbacks]atomic.Pointer[handler]
	made        int
	free        []int // oldest first, so that a stale address stays dead for long
}

// NewCallback returns the address of a C function that calls fn.
func NewCallback(fn reflect.Value) (uintptr, error) {
	t := fn.Type()
	if err := checkSignature(t, reflect.String, reflect.Invalid); err != nil {
		return 0, err
	}
	if direct, ok := directHandler(fn); ok {
		return newThunk(direct)
	}
	used := newArguments()
	resultSize := floatSize(resultOf(t))
	types, locations := make([]reflect.Type, t.NumIn()), make([]location, t.NumIn())
	for i := range types {
		types[i], locations[i] = t.In(i), used.next(t.In(i).Kind())
	}
	return newThunk(func(f *callbackFrame) {
		args := make([]reflect.Value, 0, 8)
		for i, at := range locations {
			args = append(args, fromBits(types[i], f.read(at)))
		}
		if results := fn.Call(args); len(results) == 1 {
			f.result, f.floatSize = toBits(results[0]), resultSize
		}
	})
}

func newThunk(h handler) (uintptr, error) {
	thunks.Lock()
	defer thunks.Unlock()
	if len(thunks.free) == 0 {
		err := addThunkPage()
		if errors.Is(err, host.ErrPolicy) && fixedThunks != 0 {
			return newFixedThunk(h)
		}
		if err != nil {
			return 0, err
		}
	}
	index := thunks.free[0]
	thunks.free = thunks.free[1:]
	thunks.handlers[index].Store(&h)
	return thunks.code.Load() + uintptr(index)*thunkSize, nil
}

// FreeCallback releases an address from NewCallback.
func FreeCallback(addr uintptr) {
	thunks.Lock()
	defer thunks.Unlock()
	if h := fixedHandler(addr); h != nil {
		h.Store(nil)
		return
	}
	index := int((addr - thunks.code.Load()) / thunkSize)
	thunks.handlers[index].Store(nil)
	thunks.free = append(thunks.free, index)
}

func addThunkPage() error {
	if thunks.made == MaxCallbacks {
		return fmt.Errorf("more than the limit of %d callbacks are in use", MaxCallbacks)
	}
	const codeSize = MaxCallbacks * thunkSize
	if thunks.handlers == nil {
		base, err := host.Place(codeSize+MaxCallbacks*uint64(host.WordSize), host.PageSize, link.Anywhere)
		if err != nil {
			return err
		}
		thunks.handlers = new([MaxCallbacks]atomic.Pointer[handler])
		thunks.code.Store(base)
		thunks.slots.Store(base + codeSize)
	}
	first, count := thunks.made, int(host.PageSize/thunkSize)
	page := thunks.code.Load() + uintptr(first)*thunkSize
	for i := range count {
		code, slot := page+uintptr(i)*thunkSize, thunks.slots.Load()+uintptr(first+i)*host.WordSize
		host.Arch.Thunk(host.Bytes(code, thunkSize), uint64(code), uint64(slot))
		*(*uintptr)(host.Pointer(slot)) = callbackEntry
	}
	if err := host.Protect(page, host.PageSize, link.Execute); err != nil {
		return err
	}
	for i := range count {
		thunks.free = append(thunks.free, first+i)
	}
	thunks.made += count
	return nil
}

// dispatch runs on a goroutine, for a call from any thread.
func dispatch(f *callbackFrame) {
	returned := false
	defer func() {
		if !returned {
			endFrameChain()
		}
	}()
	h := handlerOf(f.slot).Load()
	if h == nil {
		panic(errors.New("tenon: C code called a Go function whose loader has been closed"))
	}
	(*h)(f)
	returned = true
}

func handlerOf(slot uintptr) *atomic.Pointer[handler] {
	if index := (slot - thunks.slots.Load()) / host.WordSize; index < MaxCallbacks && thunks.slots.Load() != 0 {
		return &thunks.handlers[index]
	}
	h := fixedHandler(slot)
	if h == nil {
		pendingCalled(slot)
	}
	return h
}
