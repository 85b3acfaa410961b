package parallel_test

import (
	"slices"
	"testing"

	"tenon/internal/parallel"
)

func TestEachIndexIsVisitedOnce(t *testing.T) {
	for _, n := range []int{0, 1, 2, 1000} {
		visits := make([]int, n)
		parallel.For(n, func(i int) { visits[i]++ })
		if !slices.Equal(visits, slices.Repeat([]int{1}, n)) {
			t.Errorf("the visits to %d indexes are %v", n, visits)
		}
	}
}
