package host

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Mutex is a lock that its holder may take again. A constructor can call back into
// Go and load another module, and such a callback runs on the same thread.
type Mutex struct {
	mutex  sync.Mutex
	holder atomic.Int64
	depth  int
}

// Lock takes the lock, and keeps the goroutine on its thread until Unlock.
func (m *Mutex) Lock() {
	runtime.LockOSThread()
	if thread := int64(ThreadID()); m.holder.Load() != thread {
		m.mutex.Lock()
		m.holder.Store(thread)
	}
	m.depth++
}

// Unlock undoes one Lock.
func (m *Mutex) Unlock() {
	m.depth--
	if m.depth == 0 {
		m.holder.Store(0)
		m.mutex.Unlock()
	}
	runtime.UnlockOSThread()
}
