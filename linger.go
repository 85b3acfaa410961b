package tenon

import (
	"maps"
	"slices"
	"sync"

	"tenon/internal/native/ccall"
)

// An unloaded module lingers, with all that it uses, while the process has a way into its
// pages. Each later unload looks again.

// closedLoaders are those that still have modules which linger.
var closedLoaders struct {
	sync.Mutex
	list []*Loader
}

// withUsed returns those of the modules that are wanted, and all that they use.
func withUsed(modules moduleSet, wanted func(*Module) bool) moduleSet {
	from := slices.DeleteFunc(slices.Collect(maps.Keys(modules)), func(m *Module) bool { return !wanted(m) })
	return reachable(from, usesOf, func(*Module) bool { return true })
}

// freeUnheld frees the memory of the unloaded modules that nothing leads into.
func (l *Loader) freeUnheld() {
	held := withUsed(l.lingering, func(m *Module) bool {
		return m.keepMemory && !l.closed || m.initialised != 0 && (m.noDelete || m.lasting || m.region.Held())
	})
	for _, m := range slices.Backward(oldestFirst(l.lingering)) {
		if within(held)(m) {
			continue
		}
		m.moveOut()
		m.region.Release(m.wipe.Load())
		m.file.Close()
		m.region, m.image, m.uses = nil, nil, nil
		delete(l.lingering, m)
	}
}

// retire lets go of what a closed loader has given to its modules, once they are all
// gone. It does so for the loaders that were closed earlier too.
func (l *Loader) retire() {
	closedLoaders.Lock()
	defer closedLoaders.Unlock()
	closedLoaders.list = slices.DeleteFunc(append(closedLoaders.list, l), func(l *Loader) bool {
		l.freeUnheld()
		if len(l.lingering) > 0 {
			return false
		}
		for addr := range l.callbacks {
			ccall.FreeCallback(addr)
		}
		l.callbacks, l.pinned = nil, nil
		return true
	})
}
