package bindrt

// What generated code calls. It is a stored format: add to it, and change nothing.

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"tenon/internal/native/ccall"
	"tenon/internal/native/gofunc"
	"tenon/internal/native/host"
	"tenon/internal/native/image"
)

// Version1 is for generated code, which does not compile with a release that lacks its version.
const Version1 = true

// A Library is for generated code: its image, which loads on first use.
type Library struct {
	Name string
	// Image returns the address of Size bytes.
	Image func() unsafe.Pointer
	Size  int

	table atomic.Pointer[uintptr]
	once  sync.Once
	err   error
}

// Load loads the image, once.
func (l *Library) Load() error {
	l.once.Do(func() {
		table, err := image.Load(l.Name, unsafe.Slice((*byte)(l.Image()), l.Size))
		if err != nil {
			l.err = fmt.Errorf("loading package %s: %w", l.Name, err)
		}
		l.table.Store((*uintptr)(table))
	})
	return l.err
}

func (l *Library) mustLoad() *uintptr {
	if err := l.Load(); err != nil {
		panic(err)
	}
	return l.table.Load()
}

func entry(table *uintptr, index uintptr) uintptr {
	return *(*uintptr)(unsafe.Add(unsafe.Pointer(table), index*host.WordSize))
}

// Call calls the function with that index in the image's table.
func (l *Library) Call(index uintptr, f *Frame) {
	table := l.table.Load()
	if table == nil {
		table = l.mustLoad()
	}
	f.Call(entry(table, index))
}

// CallShort is Call for a function that returns at once, and never blocks or calls back.
func (l *Library) CallShort(index uintptr, f *Frame) {
	table := l.table.Load()
	if table == nil {
		table = l.mustLoad()
	}
	f.CallShort(entry(table, index))
}

// A Short is for generated code: a short function whose type has only words and floats, and so
// can be called without a frame.
type Short[F any] struct{ atomic.Pointer[F] }

// Bind makes the function, for when Load has given nil.
func (s *Short[F]) Bind(l *Library, index uintptr) *F {
	s.Store(new(gofunc.Bind(&forever, l.Address(index), reflect.TypeFor[F](), true).Interface().(F)))
	return s.Load()
}

// CallVariadic adds arguments after those that have taken some integer and vector registers.
// The caller must keep args and the result alive while it reads the frame.
func (l *Library) CallVariadic(
	index uintptr, f *Frame, integers, vectors uint64, args []any, short bool,
) (copies []unsafe.Pointer) {
	var memory Memory
	if f.Memory != nil {
		memory = *f.Memory
	}
	own := Frame{Registers: f.Registers, Memory: &memory}
	memory.Stack, copies = ccall.Variadic{Integers: integers, Vectors: vectors}.Pass(&own.Registers, memory.Stack, args)
	if short {
		l.CallShort(index, &own)
	} else {
		l.Call(index, &own)
	}
	f.Registers = own.Registers
	return copies
}

// Address returns that of a function or a variable.
func (l *Library) Address(index uintptr) uintptr { return entry(l.mustLoad(), index) }

// A Frame is for generated code: the Ints and Floats of a call, and afterwards of its result.
type Frame = ccall.Frame

// Memory is for generated code: the Stack of a call, the Copies of what passes by address, and
// the words that are Relative to those.
type Memory = ccall.Memory

// Word is for generated code. It keeps what p points to off the stack, which may move.
func Word(p unsafe.Pointer) uintptr { return ccall.Address(p) }

// Pointer is for generated code, and undoes Word.
func Pointer(word uintptr) unsafe.Pointer { return host.Pointer(word) }

// Bit is for generated code.
func Bit(b bool) uintptr {
	if b {
		return 1
	}
	return 0
}

var escape struct {
	never bool
	value any
}

// Keep is for generated code. It keeps what a struct points to off the stack, and alive so far.
func Keep[T any](v T) {
	if escape.never {
		escape.value = v
	}
	runtime.KeepAlive(v)
}

// Copy is for generated code, and copies bytes from one offset to another.
func Copy(to unsafe.Pointer, toOffset uintptr, from unsafe.Pointer, fromOffset, size uintptr) {
	to, from = unsafe.Add(to, toOffset), unsafe.Add(from, fromOffset)
	copy(unsafe.Slice((*byte)(to), size), unsafe.Slice((*byte)(from), size))
}

// Bits is for generated code, and reads a bit-field. A signed one is extended.
func Bits(record unsafe.Pointer, first, count uintptr, signed bool) (v uint64) {
	for i := range count {
		v |= uint64(*(*byte)(unsafe.Add(record, (first+i)/8))>>((first+i)%8)&1) << i
	}
	if spare := 64 - count; signed {
		return uint64(int64(v) << spare >> spare)
	}
	return v
}

// SetBits is for generated code, and writes a bit-field.
func SetBits(record unsafe.Pointer, first, count uintptr, v uint64) {
	for i := range count {
		b, shift := (*byte)(unsafe.Add(record, (first+i)/8)), (first+i)%8
		*b = *b&^(1<<shift) | byte(v>>i&1)<<shift
	}
}
