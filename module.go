package tenon

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/native/profile"
	"tenon/internal/native/prototype"
	"tenon/internal/object"
	"tenon/internal/text"
)

// format is the way in which a module was described to the loader.
type format uint8

const (
	objectFormat format = iota // loose objects and archives
	erlFormat
	sharedFormat
)

// A Module is code and data that were linked together, and are unloaded together.
type Module struct {
	// These do not change once it is loaded.
	name       string
	ids        []string // its id, and other names by which dependants ask for it
	format     format
	source     Source
	erl        *ERL
	loader     *Loader
	age        int
	bundle     *bundle
	roots      []string // which can be looked up even if they are hidden
	addr, size uint64
	start      uint64 // its start function, or 0
	args       []string
	bias       uint64 // what has been added to the addresses in its files
	described  bool   // some of them have debug information

	symbols                atomic.Pointer[link.Table]
	unloaded, sticky, wipe atomic.Bool
	gate                   ccall.Gate
	argv                   **byte

	// The loader's lock guards the rest.
	region       region
	image        *link.Image
	file         object.Mapping // if its symbols are still there
	debug        []*prototype.File
	code         *profile.Code
	system       *native.Libraries
	needs        []string  // the ids of its dependencies
	dependencies []*Module // in that order
	companions   []*Module // the others that were named in the same load
	uses, users  moduleSet
	aliases      []string              // the host's definitions that point into it
	imports      map[string]definition // kept only for an image's map
	initialised  int                   // when, or 0
	implicit     bool                  // it goes when nothing uses it
	busy         bool                  // it is being loaded or unloaded
	keepMemory   bool                  // until Close
	lasting      bool                  // its pages can never be freed
	noDelete     bool                  // nor do its destructors run before the process exits
	borrowed     bool                  // the system's loader has loaded it
	runPath      []string              // where its dependencies are looked for first
	rPath        []string              // those of the folders that its dependencies inherit
}

func (t *load) newModule(f *file) *Module {
	t.clock++
	m := &Module{
		name: f.name, format: f.format, source: f.Source, loader: t.Loader, age: t.clock, system: t.system,
		ids: []string{filepath.Base(f.name)}, args: append([]string{f.name}, t.Args...),
		uses: moduleSet{}, users: moduleSet{}, busy: true, bundle: t.bundle,
	}
	m.source.data = nil
	if f.format != sharedFormat {
		m.ids[0] = strings.TrimSuffix(m.ids[0], filepath.Ext(m.ids[0]))
	}
	m.gate.Refusal = func() error { return fmt.Errorf("tenon: call into %s: %w", text.Printable(m.name), ErrUnloaded) }
	t.added = append(t.added, m)
	t.modules[m] = struct{}{}
	return m
}

// Name returns the name of the module's first file.
func (m *Module) Name() string { return m.name }

// ID returns the name by which other modules depend on this one: its erl_id or its
// soname. Failing that it is its file's name, which keeps its suffix only for a
// shared object.
func (m *Module) ID() string { return m.ids[0] }

// Bounds returns the address and size of the module's memory.
func (m *Module) Bounds() (addr, size uint64) { return m.addr, m.size }

// SetSticky keeps the module, or stops keeping it, until the loader is closed.
func (m *Module) SetSticky(sticky bool) { m.sticky.Store(sticky) }

// SetClearOnUnload has the module's memory overwritten with zeros when it is unloaded.
func (m *Module) SetClearOnUnload(wipe bool) { m.wipe.Store(wipe) }

// FlushSymbols frees the module's symbol table and debug information. What is bound to the module stays
// so, but lookups and later modules no longer find its symbols.
func (m *Module) FlushSymbols() {
	m.loader.lock.Lock()
	defer m.loader.lock.Unlock()
	if m.unloaded.Load() || m.image == nil {
		return
	}
	m.loader.scope.remove(m)
	m.dropSymbols()
	m.image.Symbols = nil
	m.region.ForgetSymbols()
}

// function returns the address of one of the module's global functions, or 0.
func (m *Module) function(name string) uint64 {
	if table := m.symbols.Load(); table != nil {
		if s, ok := table.Lookup(name); ok && s.Kind == link.Function {
			return s.Addr
		}
	}
	return 0
}

func (m *Module) errorf(format string, args ...any) error {
	return text.ErrorIn(m.name, format, args...)
}

func (m *Module) check() error {
	if m.unloaded.Load() {
		return m.errorf("%w", ErrUnloaded)
	}
	return nil
}

// A Symbol is a function or variable in a module.
type Symbol struct {
	Name       string
	Addr, Size uint64
}

// Lookup finds a global symbol that the module defines.
func (m *Module) Lookup(name string) (Symbol, error) {
	s, err := m.lookup(name)
	return Symbol{s.Name, s.Addr, s.Size}, err
}

func (m *Module) lookup(name string) (link.Symbol, error) {
	var s link.Symbol
	table, ok := m.symbols.Load(), false
	if table != nil {
		s, ok = table.Lookup(name)
	}
	// Afterwards, since an Unload meanwhile may have closed the file that was read.
	if err := m.check(); err != nil {
		return link.Symbol{}, err
	}
	switch {
	case table == nil:
		return link.Symbol{}, m.errorf("%w %s: the module's symbols have been flushed", ErrUndefined, link.Display(name))
	case !ok:
		return link.Symbol{}, m.errorf("%w %s", ErrUndefined, link.Display(name))
	case s.Scope == link.Hidden && !slices.Contains(m.roots, name):
		const why = "it has hidden visibility, and is not among the load's roots"
		return link.Symbol{}, m.errorf("%w %s: %s", ErrUndefined, link.Display(name), why)
	case s.Kind == link.ThreadLocal:
		return link.Symbol{}, m.errorf("%s is thread-local, so it has no one address", link.Display(name))
	}
	return s, nil
}

// Func finds a function that the module defines.
func (m *Module) Func(name string) (*Func, error) {
	s, err := m.lookup(name)
	if err != nil {
		return nil, err
	}
	if err := m.loader.target.reachable(); err != nil {
		return nil, m.errorf("%w", err)
	}
	if s.Kind == link.Variable {
		return nil, m.errorf("%s is a variable, not a function", link.Display(name))
	}
	return &Func{ccall.Function{Addr: uintptr(s.Addr), Gate: &m.gate}, m, name}, nil
}

// Var returns a pointer to a variable of the module, valid until it is unloaded.
func Var[T any](m *Module, name string) (*T, error) {
	s, err := m.lookup(name)
	t := reflect.TypeFor[T]()
	switch {
	case err != nil:
		return nil, err
	case m.loader.target.reachable() != nil:
		return nil, m.errorf("%w", m.loader.target.reachable())
	case s.Kind == link.Function:
		return nil, m.errorf("%s is a function, not a variable", link.Display(name))
	case s.Size != 0 && s.Size < uint64(t.Size()):
		return nil, m.errorf("%s has %d bytes, too few for %v, which has %d", link.Display(name), s.Size, t, t.Size())
	}
	return (*T)(host.Pointer(uintptr(s.Addr))), nil
}
