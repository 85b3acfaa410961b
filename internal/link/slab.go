package link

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
