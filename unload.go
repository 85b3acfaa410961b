package tenon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tenon/internal/native"
	"tenon/internal/native/ccall"
	"tenon/internal/text"
)

type moduleSet = map[*Module]struct{}

// Unload runs the module's exit handlers and destructors, and frees its memory. With
// it go the modules that are in a cycle with it and then, in reverse order, those
// that were loaded for it or with it and that nothing else uses.
//
// It is refused with [ErrInUse] if the module is sticky, if another module is bound
// to it, or while a call is running in it.
//
// The memory stays while a thread that the module started is running, a signal's handler
// or a thread key's destructor is in it, and for ever with DF_1_NODELETE. The loader
// cannot see other pointers into it that were stored elsewhere: those must be gone.
func (m *Module) Unload() error {
	m.loader.lock.Lock()
	defer m.loader.lock.Unlock()
	return m.withGroup(m.loader.unload)
}

// UnloadWhenIdle is [Module.Unload], but waits for the running calls to return. Meanwhile
// new ones panic with [ErrUnloaded], even those made from a callback. If the context ends
// first, the module stays loaded and takes calls again.
func (m *Module) UnloadWhenIdle(ctx context.Context) error {
	barred := moduleSet{}
	defer func() {
		for member := range barred {
			member.gate.Unbar()
		}
	}()
	const longestPause = time.Millisecond
	for pause := time.Microsecond; ; pause = min(2*pause, longestPause) {
		if err := m.unloadOrBar(barred); !errors.Is(err, errRunning) {
			return err
		}
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("%w: %w", m.inUse(errRunning.Error()), err)
		}
		time.Sleep(pause)
	}
}

var errRunning = errors.New("it has a running call")

// unloadOrBar bars the modules that go with this one, and unloads them if they are idle.
func (m *Module) unloadOrBar(barred moduleSet) error {
	m.loader.lock.Lock()
	defer m.loader.lock.Unlock()
	return m.withGroup(func(group []*Module) error {
		for _, member := range group {
			if !within(barred)(member) {
				barred[member] = struct{}{}
				member.gate.Bar()
			}
		}
		return m.loader.unload(group)
	})
}

// withGroup hands unload the module and those that go with it, unless something keeps it.
func (m *Module) withGroup(unload func([]*Module) error) error {
	if err := m.check(); err != nil {
		return err
	}
	cycle := m.cycle()
	for _, member := range oldestFirst(cycle) {
		who := "it"
		if member != m {
			who = text.Printable(member.name) + ", which is in a cycle with it,"
		}
		if member.sticky.Load() {
			return m.inUse(who + " is sticky")
		}
		for _, user := range oldestFirst(member.users) {
			if _, inside := cycle[user]; !inside {
				return m.inUse(who + " is used by " + text.Printable(user.name))
			}
		}
	}
	// Those that came with it now stay only for as long as something uses them.
	var released []*Module
	for _, other := range m.companions {
		if !other.implicit && !other.unloaded.Load() {
			other.implicit = true
			released = append(released, other)
		}
	}
	err := unload(unreferenced(append(released, m), cycle))
	for _, other := range released {
		other.implicit = m.unloaded.Load()
	}
	return err
}

func (m *Module) inUse(why string) error {
	return fmt.Errorf("cannot unload %s: %w: %s", text.Printable(m.name), ErrInUse, why)
}

func oldestFirst(set moduleSet) []*Module {
	return slices.SortedFunc(maps.Keys(set), func(a, b *Module) int { return cmp.Compare(a.age, b.age) })
}

// reachable returns the modules that can be got to from some, along edges, without
// leaving those for which allowed is true.
func reachable(from []*Module, edges func(*Module) moduleSet, allowed func(*Module) bool) moduleSet {
	set := moduleSet{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if _, seen := set[queue[0]]; !seen && allowed(queue[0]) {
			set[queue[0]] = struct{}{}
			queue = slices.AppendSeq(queue, maps.Keys(edges(queue[0])))
		}
	}
	return set
}

func usesOf(m *Module) moduleSet  { return m.uses }
func usersOf(m *Module) moduleSet { return m.users }

func within(set moduleSet) func(*Module) bool {
	return func(m *Module) bool { _, ok := set[m]; return ok }
}

// cycle returns the module, and those that both use it and are used by it.
func (m *Module) cycle() moduleSet {
	users := reachable([]*Module{m}, usersOf, func(*Module) bool { return true })
	return reachable([]*Module{m}, usesOf, within(users))
}

// unreferenced returns the doomed modules, and the implicit ones reachable from the
// candidates that nothing would hold on to any more.
func unreferenced(candidates []*Module, doomed moduleSet) []*Module {
	set := reachable(candidates, usesOf, func(m *Module) bool {
		return within(doomed)(m) || m.implicit && !m.sticky.Load() && !m.busy && !m.unloaded.Load()
	})
	var held []*Module
	for m := range set {
		for user := range m.users {
			if !within(set)(user) {
				held = append(held, m)
			}
		}
	}
	for m := range reachable(held, usesOf, within(set)) {
		delete(set, m)
	}
	return oldestFirst(set)
}

// unload finalises a group of modules, the last to be initialised first, and then
// frees them. It does so for all of them or for none.
func (l *Loader) unload(group []*Module) (err error) {
	slices.SortStableFunc(group, func(a, b *Module) int { return cmp.Compare(b.initialised, a.initialised) })
	gates := make([]*ccall.Gate, len(group))
	for i, m := range group {
		if m.busy {
			return m.inUse("it is still being loaded or unloaded")
		}
		gates[i] = &m.gate
	}
	if i := ccall.CloseAll(gates); i >= 0 {
		return fmt.Errorf("cannot unload %s: %w: %w", text.Printable(group[i].name), ErrInUse, errRunning)
	}
	if len(group) == len(l.modules) {
		l.scope.removeAll()
	}
	for _, m := range group {
		m.busy = true
		m.unloaded.Store(true)
		l.withdraw(m)
	}
	defer l.release(group) // also if a destructor's callback panics
	alive := withUsed(l.undeletable, func(*Module) bool { return true })
	for _, m := range group {
		if m.initialised != 0 && !within(alive)(m) {
			err = errors.Join(err, m.region.Finalise())
		}
	}
	return err
}

// withdraw keeps anything new from binding to the module, or being patched into it.
func (l *Loader) withdraw(m *Module) {
	l.scope.remove(m)
	for _, name := range m.aliases {
		delete(l.scope.defined, name)
	}
	for _, id := range m.ids {
		l.byID[id] = slices.DeleteFunc(l.byID[id], func(other *Module) bool { return other == m })
		if len(l.byID[id]) == 0 {
			delete(l.byID, id)
		}
	}
	if m.image != nil {
		for i := range m.image.Late {
			l.stopWaiting(waiter{m, &m.image.Late[i]})
		}
	}
}

func (l *Loader) release(group []*Module) {
	if !l.noSystem {
		native.FlushOutput()
	}
	for _, m := range group {
		for used := range m.uses {
			delete(used.users, m)
		}
		if m.region != nil {
			l.lingering[m] = struct{}{}
		}
		delete(l.modules, m)
		m.dependencies, m.companions = nil, nil
		m.dropSymbols()
	}
	l.history = slices.DeleteFunc(l.history, func(s step) bool { return s.unloaded.Load() })
	l.freeUnheld()
}
