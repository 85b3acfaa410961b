package tenon

import (
	"fmt"
	"slices"

	"tenon/internal/native"
	"tenon/internal/text"
)

// Unload runs the module's exit handlers and destructors, and frees its memory. It
// is refused with [ErrInUse] while a call is running in the module or another
// module is bound to it.
//
// The loader cannot see threads that the module started, or pointers into it that
// were stored elsewhere. Those must be gone first.
func (m *Module) Unload() error {
	l := m.loader
	l.lock.Lock()
	defer l.lock.Unlock()
	if err := m.check(); err != nil {
		return err
	}
	for _, user := range l.modules {
		if slices.Contains(user.uses, m) {
			return m.inUse("by " + text.Printable(user.name))
		}
	}
	return l.unload([]*Module{m})
}

func (m *Module) inUse(how string) error {
	return fmt.Errorf("cannot unload %s: %w %s", text.Printable(m.name), ErrInUse, how)
}

// unload finalises a group of modules in order, and then frees them.
func (l *Loader) unload(group []*Module) error {
	gates := make([]*native.Gate, len(group))
	for i, m := range group {
		if m.busy {
			return m.inUse("by its constructors or destructors")
		}
		gates[i] = &m.gate
	}
	if i := native.CloseAll(gates); i >= 0 {
		return group[i].inUse("by a running call")
	}
	for _, m := range group {
		m.busy = true
		m.unloaded.Store(true)
		l.scope.remove(m)
	}
	defer l.release(group) // also if a destructor's callback panics
	for _, m := range group {
		if m.initialised {
			m.region.Finalise()
		}
	}
	return nil
}

func (l *Loader) release(group []*Module) {
	if !l.noSystem {
		native.FlushOutput()
	}
	for _, m := range group {
		m.region.Release()
		m.region, m.uses = nil, nil
	}
	l.modules = slices.DeleteFunc(l.modules, func(m *Module) bool { return m.region == nil })
}
