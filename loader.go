package tenon

import (
	"cmp"
	"fmt"
	"io/fs"
	"log/slog"
	"reflect"

	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/ccall"
	"tenon/internal/native/gofunc"
	"tenon/internal/native/host"
)

// A Loader is a scope: the symbols that the host has defined, and the modules that
// have been loaded. Separate loaders do not see each other's.
type Loader struct {
	options
	lock     host.Mutex
	target   target
	system   *native.Libraries // nil if there are none
	archives []Source          // the static ones among options.libraries

	scope   scope
	modules moduleSet
	byID    map[string][]*Module
	pending map[string][]waiter
	clock   int    // orders the modules' ages and initialisations
	history []step // for a memory target, what an image's entry point repeats

	callbacks   map[uintptr]bool // true for those that have been given a name
	pinned      []any            // Go variables whose addresses were defined
	lingering   moduleSet        // unloaded, but not yet freed
	undeletable moduleSet        // those with DF_1_NODELETE that have been initialised
	closed      bool
}

// New returns a loader for this process, unless an option says otherwise.
func New(opts ...Option) (*Loader, error) {
	l, err := newLoader(opts)
	if err == nil {
		err = l.openLibraries()
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

func newLoader(opts []Option) (l *Loader, err error) {
	l = &Loader{
		options: options{newTarget: newProcess},
		modules: moduleSet{}, byID: map[string][]*Module{}, pending: map[string][]waiter{},
		callbacks: map[uintptr]bool{}, lingering: moduleSet{}, undeletable: moduleSet{},
	}
	for _, option := range opts {
		option(&l.options)
	}
	l.scope.log = cmp.Or(l.logger, slog.Default())
	if l.target, err = l.newTarget(l); err != nil {
		return nil, err
	}
	if !l.noSystem {
		l.system = new(native.Libraries)
	}
	return l, nil
}

func (l *Loader) openLibraries() error {
	for _, name := range l.libraries {
		if l.noSystem {
			return fmt.Errorf("library %s was named, but system libraries are left out", link.Display(name))
		}
		archives, err := l.system.Add(name, l.libraryPath)
		if err != nil {
			return err
		}
		l.archives = append(l.archives, sourcesOf(archives, File)...)
	}
	return nil
}

// Define offers a symbol to pending references, and to the modules that are loaded
// from now on. The value is a Go function, as for [Loader.Callback]; a [*Func]; a
// pointer to a variable, which the loader keeps alive; or an address, as any integer
// type. Another machine's memory takes only addresses.
func (l *Loader) Define(name string, value any) error {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.closed {
		return ErrClosed
	}
	if _, exists := l.scope.defined[name]; exists {
		return fmt.Errorf("define %s: %w", link.Display(name), ErrDuplicate)
	}
	d, err := l.definitionOf(value)
	if err != nil {
		return fmt.Errorf("define %s: %w", link.Display(name), err)
	}
	bindings, err := l.claim(nil, name, func(string, *Module) (definition, bool) { return d, true })
	if err != nil {
		return err
	}
	l.scope.define(name, d)
	if _, isCallback := l.callbacks[uintptr(d.addr)]; isCallback {
		l.callbacks[uintptr(d.addr)] = true
	}
	return bind(bindings)
}

func (l *Loader) definitionOf(value any) (definition, error) {
	if f, ok := value.(*Func); ok && f != nil {
		if f.module.loader != l {
			return definition{}, fmt.Errorf("%s belongs to another loader, which could unload it", link.Display(f.name))
		}
		return definition{addr: uint64(f.Addr()), owner: f.module}, f.module.check()
	}
	switch v := reflect.ValueOf(value); {
	case v.CanUint():
		return definition{addr: v.Uint()}, nil
	case v.CanInt():
		return definition{addr: uint64(v.Int())}, nil
	case l.target.reachable() != nil:
		return definition{}, l.target.reachable()
	case v.Kind() == reflect.Func:
		addr, err := l.Callback(value)
		return definition{addr: uint64(addr)}, err
	case v.Kind() == reflect.Pointer || v.Kind() == reflect.UnsafePointer:
		l.pinned = append(l.pinned, value)
		return definition{addr: uint64(v.Pointer())}, nil
	}
	return definition{}, fmt.Errorf("the value has type %T, expected a function, a pointer or an address", value)
}

// Callback returns the address of a C function that calls fn, valid until Close or
// [Loader.FreeCallback]. Its parameters may be numbers, booleans, pointers, structs and
// strings, and its result any of these but a string. C code may call it from any thread.
func (l *Loader) Callback(fn any) (uintptr, error) {
	v := reflect.ValueOf(fn)
	if v.Kind() != reflect.Func || v.IsNil() {
		return 0, fmt.Errorf("the value is %#v, expected a function", fn)
	}
	l.lock.Lock()
	defer l.lock.Unlock()
	if err := l.usable(); err != nil {
		return 0, err
	}
	addr, err := gofunc.NewCallback(v)
	if err == nil {
		l.callbacks[addr] = false
	}
	return addr, err
}

// FreeCallback releases an address from [Loader.Callback], which C code must not call again.
// One that has been given to [Loader.Define] stays until Close, since modules are bound to it.
func (l *Loader) FreeCallback(addr uintptr) error {
	l.lock.Lock()
	defer l.lock.Unlock()
	switch named, ok := l.callbacks[addr]; {
	case l.closed:
		return ErrClosed
	case !ok:
		return fmt.Errorf("free %#x: it is not a callback of this loader, or has been freed already", addr)
	case named:
		return fmt.Errorf("free %#x: %w: it has been defined as a symbol", addr, ErrInUse)
	}
	delete(l.callbacks, addr)
	ccall.FreeCallback(addr)
	return nil
}

// Load links objects and archives into one module and runs its constructors.
// Archive members are taken as they are needed, whatever the order; with no object
// among the files, the archives are taken whole.
//
// An ERL file or a shared object is a module of its own. It is loaded along with the
// other files and with its dependencies, and is started once it is initialised. Load
// returns the first file's module, and [Loader.Find] has the others.
//
// If Load fails, the loader is as it was.
func (l *Loader) Load(paths ...string) (*Module, error) {
	return l.LoadSources(sourcesOf(paths, File)...)
}

// LoadBytes is [Loader.Load] for one file in memory.
func (l *Loader) LoadBytes(name string, data []byte) (*Module, error) {
	return l.LoadSources(Bytes(name, data))
}

// LoadFS is [Loader.Load] for files in fsys.
func (l *Loader) LoadFS(fsys fs.FS, names ...string) (*Module, error) {
	return l.LoadSources(sourcesOf(names, func(name string) Source { return FSFile(fsys, name) })...)
}

// LoadSources is [Loader.Load] for any mix of sources.
func (l *Loader) LoadSources(sources ...Source) (*Module, error) {
	return l.LoadWith(LoadOptions{}, sources...)
}

// LoadWith is [Loader.LoadSources] with options.
func (l *Loader) LoadWith(opts LoadOptions, sources ...Source) (first *Module, err error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	t := &load{Loader: l, LoadOptions: opts}
	defer func() {
		if first == nil { // also if a constructor's callback panics
			t.undo()
		}
	}()
	defer t.files.Close()
	if err := t.openAll(sources); err != nil {
		return nil, err
	}
	if err := t.link(); err != nil {
		return nil, err
	}
	if err := t.run(); err != nil {
		return nil, err
	}
	for _, m := range t.added {
		m.busy = false
	}
	t.given[0].companions = t.given[1:]
	return t.given[0], nil
}

// Modules returns the loaded modules, the oldest first.
func (l *Loader) Modules() []*Module {
	l.lock.Lock()
	defer l.lock.Unlock()
	return oldestFirst(l.modules)
}

// Find returns the oldest module with an id, or nil. See [Module.ID].
func (l *Loader) Find(id string) *Module {
	l.lock.Lock()
	defer l.lock.Unlock()
	return l.find(id)
}

func (l *Loader) find(id string) *Module {
	if modules := l.byID[id]; len(modules) > 0 {
		return modules[0]
	}
	return nil
}

// Lookup returns the address that a module would get for a name, from the host's
// definitions or the oldest export, and the module that owns it, if any.
func (l *Loader) Lookup(name string) (addr uint64, owner *Module, err error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	d, ok := l.scope.find(name, nil)
	if !ok || d.tls {
		return 0, nil, fmt.Errorf("%w %s", ErrUndefined, link.Display(name))
	}
	return d.addr, d.owner, nil
}

// Locate returns the module that holds an address, or nil, and the function or
// variable there, static ones included. The symbol has no name if none is known.
func (l *Loader) Locate(addr uint64) (*Module, Symbol) {
	l.lock.Lock()
	defer l.lock.Unlock()
	m, s := l.locate(addr)
	return m, Symbol{s.Name, s.Addr, s.Size}
}

func (l *Loader) locate(addr uint64) (*Module, link.Symbol) {
	for m := range l.modules {
		if addr-m.addr >= m.size {
			continue
		}
		if table := m.symbols.Load(); table != nil {
			if s, ok := table.Covering(addr); ok {
				return m, s
			}
		}
		return m, link.Symbol{}
	}
	return nil, link.Symbol{}
}

// Close unloads every module, sticky or not, and releases the callbacks. It is
// refused, and changes nothing, while a call is running in a module. Memory and
// callbacks stay for as long as [Module.Unload] would keep them.
func (l *Loader) Close() error {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.closed {
		return nil
	}
	// A destructor may load another module.
	for len(l.modules) > 0 {
		if err := l.unload(oldestFirst(l.modules)); err != nil {
			return err
		}
	}
	l.closed, l.scope.defined = true, nil
	l.retire()
	return nil
}
