// Package parallel spreads a loop over the processors.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls work for each i below n, and returns when all calls have.
func For(n int, work func(i int)) { ForWith(n, func(_ *struct{}, i int) { work(i) }) }

// ForWith is For where each worker has a State of its own, to reuse from call to call.
func ForWith[State any](n int, work func(s *State, i int)) { spread(runtime.GOMAXPROCS(0), n, work) }

// Each is For over a slice, for work that also waits for a disk or another process.
// Spare workers fill that time.
func Each[T any](items []T, work func(T)) {
	spread(2*runtime.GOMAXPROCS(0), len(items), func(_ *struct{}, i int) { work(items[i]) })
}

func spread[State any](workers, n int, work func(*State, int)) {
	var next atomic.Int64
	worker := func() {
		state := new(State)
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			work(state, int(i))
		}
	}
	var others sync.WaitGroup
	defer others.Wait()
	for range min(n, workers) - 1 {
		others.Go(worker)
	}
	worker()
}
