package native

import (
	"errors"
	"sync"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/text"
)

// crashRecord is struct module in support/watch.h.
type crashRecord struct {
	next, previous *crashRecord
	start, size    uintptr
	name           *byte
	symbols        link.RawTable
}

// crashes is what the signal handler in support/crash.c reads.
var crashes struct {
	// The first four fields are its struct watch.
	list     crashRecord // only the links are used
	fatal    uintptr     // set when there is no Go runtime to pass the signal on to
	demangle uintptr
	_        [12]uintptr // the handlers that it passes signals on to

	sync.Mutex
}

var installCrashHandler = sync.OnceValue(func() error {
	const entry = "tenon_watch_crashes"
	if host.Dlsym() == 0 {
		return nil
	}
	table, err := loadSupport(entry)
	if err == nil {
		ccall.Call(supportFunc(table, entry))
	}
	if errors.Is(err, host.ErrPolicy) {
		return nil // crashes go unnamed
	}
	return err
})

func (r *Region) watchCrashes(name string) error {
	if err := installCrashHandler(); err != nil {
		return err
	}
	crashes.Lock()
	defer crashes.Unlock()
	c := &r.crash
	*c = crashRecord{next: crashes.list.next, previous: &crashes.list, start: r.addr, size: uintptr(r.extent.Size)}
	c.name = host.CString(text.Printable(name))
	c.symbols = r.image.Symbols.Raw()
	crashes.list.next = c
	if c.next != nil {
		c.next.previous = c
	}
	return nil
}

func (r *Region) unwatchCrashes() {
	if c := &r.crash; c.start != 0 {
		crashes.Lock()
		defer crashes.Unlock()
		c.previous.next = c.next
		if c.next != nil {
			c.next.previous = c.previous
		}
	}
}

// ForgetSymbols lets go of the module's symbol table.
func (r *Region) ForgetSymbols() {
	r.crash.symbols.Count = 0 // first, for a handler that is reading it
	r.crash.symbols = link.RawTable{}
}
