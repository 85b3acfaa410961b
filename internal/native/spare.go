package native

import (
	"sync/atomic"

	"tenon/internal/link"
)

// spare is a huge page that another core is clearing, for a load that will probably
// want one.
var spare atomic.Pointer[sparePage]

type sparePage struct {
	addr  uintptr // 0 if there was none to be had
	ready chan struct{}
}

// Expect says that a module is about to be linked from inputs of that size. The
// caller runs done when it has been.
func Expect(size int) (done func()) {
	if size < 2*worthHugePage || size > 2*hugePage {
		return func() {}
	}
	page := &sparePage{ready: make(chan struct{})}
	if !spare.CompareAndSwap(nil, page) {
		return func() {}
	}
	go func() {
		defer close(page.ready)
		if addr, err := place(hugePage, hugePage, link.Anywhere); err == nil {
			preferHugePages(addr, hugePage)
			page.addr, bytesAt(addr, 1)[0] = addr, 0
		}
	}()
	return func() {
		if spare.CompareAndSwap(page, nil) {
			page.discard()
		}
	}
}

func (p *sparePage) discard() {
	if <-p.ready; p.addr != 0 {
		unmap(p.addr, hugePage)
	}
}

// takeSpare returns the address of the spare page if it lies in the window, or else 0.
func takeSpare(window link.Window) uintptr {
	page := spare.Swap(nil)
	if page == nil {
		return 0
	}
	if <-page.ready; window.Holds(uint64(page.addr), hugePage) {
		return page.addr
	}
	page.discard()
	return 0
}
