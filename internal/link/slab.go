package link

import (
	"unsafe"

	"tenon/internal/object"
)

// slab hands out many small slices from a few allocations. In a fresh process
// that matters: each size class that the allocator first uses costs page faults.
type slab[T any] struct {
	free []T
	used int
}

// reserve returns the free space, with room for at least n elements.
func (s *slab[T]) reserve(n int) []T {
	if len(s.free) < n {
		s.free = make([]T, max(n, s.used))
	}
	return s.free
}

func (s *slab[T]) take(n int) []T {
	taken := s.reserve(n)[:n:n]
	s.free, s.used = s.free[n:], s.used+n
	return taken
}

// scratch is one slab for all the types that hold no pointers.
type scratch = slab[uint64]

// pointerFree lists those types. The collector would not see a pointer in one.
type pointerFree interface {
	uint32 | uint64 | hashSlot | member | want | group | object.Section
}

func wordsFor[T pointerFree](n int) int { return (n*int(unsafe.Sizeof(*new(T))) + 7) / 8 }

func asSlice[T pointerFree](words []uint64) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words)/int(unsafe.Sizeof(*new(T))))
}

// take returns n zero values.
func take[T pointerFree](s *scratch, n int) []T { return asSlice[T](s.take(wordsFor[T](n)))[:n:n] }
