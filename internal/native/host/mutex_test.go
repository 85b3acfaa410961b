package host

import (
	"runtime"
	"sync"
	"testing"
)

func TestMutexAdmitsOnlyItsHolderAgain(t *testing.T) {
	var m Mutex
	var group sync.WaitGroup
	count := 0
	for range 4 {
		group.Go(func() {
			for range 100 {
				m.Lock()
				m.Lock()
				seen := count
				m.Unlock()
				runtime.Gosched()
				count = seen + 1
				m.Unlock()
			}
		})
	}
	group.Wait()
	if count != 400 {
		t.Errorf("counted to %d, want 400", count)
	}
}
