package tenon

import (
	"cmp"
	"slices"
	"strings"

	"tenon/internal/link"
)

// A Pending is a reference that waits for a later module or definition. Meanwhile its
// address is 0, and calling it panics with [ErrPending].
type Pending struct {
	Name string `json:"name"`
	// Module is the name of the module that needs it.
	Module string `json:"module"`
	Weak   bool   `json:"weak,omitempty"`
}

// Pending lists the references that are waiting, by module and then by name.
func (l *Loader) Pending() []Pending {
	l.lock.Lock()
	defer l.lock.Unlock()
	var waiting []waiter
	for _, waiters := range l.pending {
		waiting = append(waiting, waiters...)
	}
	slices.SortFunc(waiting, func(a, b waiter) int {
		return cmp.Or(cmp.Compare(a.module.age, b.module.age), strings.Compare(a.Name, b.Name))
	})
	list := make([]Pending, len(waiting))
	for i, w := range waiting {
		list[i] = Pending{w.Name, w.module.name, w.Weak}
	}
	return list
}

// waiter is one module's references to one pending name.
type waiter struct {
	module *Module
	*link.LateImport
}

// binding is a waiter that has been supplied.
type binding struct {
	waiter
	to    definition
	edits []link.Edit
}

func (l *Loader) wait(w waiter) {
	name := link.BareName(w.Name)
	l.pending[name] = append(l.pending[name], w)
}

func (l *Loader) stopWaiting(w waiter) {
	name := link.BareName(w.Name)
	l.pending[name] = slices.DeleteFunc(l.pending[name], func(other waiter) bool { return other == w })
	if len(l.pending[name]) == 0 {
		delete(l.pending, name)
	}
}

// supplyPending patches every reference that waits for one of the added modules.
func (t *load) supplyPending() (err error) {
	var bindings []binding
	for _, m := range t.added {
		if len(t.pending) == 0 && len(m.image.Late) > 0 {
			t.pending = make(map[string][]waiter, len(m.image.Late))
		}
		for i := range m.image.Late {
			t.wait(waiter{m, &m.image.Late[i]})
		}
	}
	for _, m := range t.added {
		if len(t.pending) == 0 {
			break
		}
		bindings = slices.Grow(bindings, min(len(t.pending), m.symbols.Load().Globals()))
		for export := range m.exports {
			if bindings, err = t.claim(bindings, link.BareName(export.Name), t.scope.find); err != nil {
				return err
			}
		}
	}
	err = bind(bindings)
	t.bound = slices.DeleteFunc(bindings, func(b binding) bool { return b.module.age >= t.began })
	return err
}

// claim moves the waiters for a name that can be supplied to bindings, and works out
// their edits. If one cannot be patched, all of bindings are pending again.
func (l *Loader) claim(bindings []binding, name string, find func(string, *Module) (definition, bool)) ([]binding, error) {
	waiters := l.pending[name]
	if waiters == nil {
		return bindings, nil
	}
	delete(l.pending, name)
	var failure error
	for _, w := range waiters {
		d, ok := find(w.Name, nil)
		if !ok || d.tls {
			l.wait(w)
			continue
		}
		edits, err := w.edits(d.addr)
		bindings = append(bindings, binding{w, d, edits})
		failure = cmp.Or(failure, err)
	}
	if failure != nil {
		for _, b := range bindings {
			l.wait(b.waiter)
		}
	}
	return bindings, failure
}

// edits returns the changes that would give the symbol an address.
func (w waiter) edits(addr uint64) ([]link.Edit, error) {
	a := w.module.loader.target.arch()
	edits := make([]link.Edit, len(w.Sites))
	for i, site := range w.Sites {
		size := site.Size(a)
		both := make([]byte, 2*size)
		e := link.Edit{Addr: site.Addr, Old: both[:size], New: both[size:]}
		if site.Type == a.Word {
			a.PutWord(e.Old, site.Initial)
		} else {
			copy(e.Old, w.module.region.Bytes()[w.module.loader.target.placement(w.module).Offset(site.Addr):])
		}
		copy(e.New, e.Old)
		if err := site.Patch(a, e.New, addr); err != nil {
			return nil, w.module.errorf("cannot supply %s at %#x: %w; recompile with -fPIC", link.Display(w.Name), addr, err)
		}
		edits[i] = e
	}
	return edits, nil
}

func bind(bindings []binding) error {
	for _, b := range bindings {
		b.module.bindTo(b.Name, b.to)
	}
	return patch(bindings)
}

// patch makes the edits, with one call for each module.
func patch(bindings []binding) error {
	counts, edits := map[*Module]int{}, map[*Module][]link.Edit{}
	for _, b := range bindings {
		counts[b.module] += len(b.edits)
	}
	for _, b := range bindings {
		list := edits[b.module]
		edits[b.module] = append(slices.Grow(list, counts[b.module]-len(list)), b.edits...)
	}
	for m, list := range edits {
		if err := m.region.Patch(list); err != nil {
			return m.errorf("%w", err)
		}
	}
	return nil
}

// unbind makes the references that a failed load supplied pending again.
func (t *load) unbind() {
	still := slices.DeleteFunc(slices.Clone(t.bound), func(b binding) bool { return b.module.unloaded.Load() })
	for _, b := range still {
		for i := range b.edits {
			b.edits[i].Old, b.edits[i].New = b.edits[i].New, b.edits[i].Old
		}
		t.wait(b.waiter)
		delete(b.module.uses, b.to.owner)
		delete(b.to.owner.users, b.module)
		delete(b.module.imports, b.Name)
	}
	_ = patch(still) // the failed modules' memory is kept, so an edit that is left does no harm
}
