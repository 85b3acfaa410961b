package tenon

import (
	"errors"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
	"tenon/internal/text"
)

// borrow makes the system's copy of a shared object the module, where tenon's own would
// be a second one, or could not run. It reports whether it did.
func (t *load) borrow(m *Module, f *file, shared *link.Shared) (bool, error) {
	if m.system == nil || host.Dlsym() == 0 {
		return false, nil
	}
	path := syslib.Absolute(f.name)
	required := f.onDisk() && native.IsLoaded(path)
	if !required && syslib.IsRuntime(shared.Soname) {
		if !f.onDisk() || !syslib.SameFile(path, syslib.Locate(shared.Soname)) {
			return false, m.errorf("is a copy of %s, which a process can have only once; name the system's own file",
				text.Printable(shared.Soname))
		}
		path, required = shared.Soname, true // the system's loader knows itself only by name
	}
	fixed := t.Address != 0 && m == t.given[0]
	if required && fixed {
		return false, m.errorf("cannot go at %#x: the process has only the system's copy of it", t.Address)
	}
	if !required && (fixed || !f.onDisk() || !t.suitsSystem(path, shared)) {
		return false, nil
	}
	system := m.system.Clone()
	base, symbols, err := system.Borrow(path, shared)
	if err != nil && (required || errors.Is(err, native.ErrSecondCopy)) {
		return false, m.errorf("%w", err)
	}
	if err != nil {
		return false, nil // it may need what only tenon's modules have
	}
	m.system, m.borrowed = system, true
	m.region, m.addr, m.size = borrowedRegion{}, base, shared.Size
	m.image = &link.Image{Symbols: symbols}
	t.keepSymbols(m, symbols, f.descriptor)
	return true, nil
}

// suitsSystem reports whether a shared object is better off with the system's loader:
// other libraries may come to need it, or only that loader can set it up here.
func (t *load) suitsSystem(path string, shared *link.Shared) bool {
	if !syslib.IsSystemFile(path) && (!shared.NeedsNewCode() || host.MayMakeCode() == nil) {
		return false
	}
	isDefined := func(name string) bool {
		_, ok := t.scope.defined[name]
		return ok
	}
	return shared.IsOrdinary() && (len(t.scope.defined) == 0 || !slices.ContainsFunc(shared.Imports(), isDefined))
}

// borrowedRegion is memory that the system's loader looks after, until the process ends.
type borrowedRegion struct{ region }

func (borrowedRegion) Initialise() error { return nil }
func (borrowedRegion) Finalise() error   { return nil }
func (borrowedRegion) Held() bool        { return false }
func (borrowedRegion) ForgetSymbols()    {}
func (borrowedRegion) Release(bool)      {}

// explain names the cause of undefined symbols, where that is a library which is not installed.
func (t *load) explain(err error) error {
	undefined, ok := errors.AsType[*UndefinedError](err)
	if !ok || t.system == nil {
		return err
	}
	for _, u := range undefined.Symbols {
		if syslib.IsCxx(u.Name) && host.Dlsym() != 0 && syslib.Locate(syslib.Libstdcxx) == "" {
			undefined.Advice = "This is C++ code, and " + syslib.Libstdcxx + " is not installed."
			break
		}
	}
	return err
}
