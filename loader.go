package tenon

import (
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native"
)

// A Loader is a scope: the symbols that the host has defined, and the modules that
// have been loaded. Separate loaders do not see each other's.
type Loader struct {
	options
	lock     native.Mutex
	system   native.Libraries
	archives []Source // the static ones among options.libraries

	scope     scope
	modules   []*Module // oldest first
	callbacks []uintptr
	pinned    []any // Go variables whose addresses were defined
	closed    bool
}

// New returns a loader for this process.
func New(opts ...Option) (*Loader, error) {
	l := new(Loader)
	for _, option := range opts {
		option(&l.options)
	}
	if err := native.Available(); err != nil {
		return nil, err
	}
	if l.noSystem && len(l.libraries) > 0 {
		return nil, fmt.Errorf("library %s was named, but system libraries are left out", link.Display(l.libraries[0]))
	}
	for _, name := range l.libraries {
		archive, err := l.system.Add(name, l.libraryPath)
		if err != nil {
			return nil, err
		}
		if archive != "" {
			l.archives = append(l.archives, File(archive))
		}
	}
	return l, nil
}

// Define offers a symbol to the modules that are loaded from now on. The value is
// a Go function, as for [Loader.Callback]; a [*Func]; a pointer to a variable,
// which the loader keeps alive; or an address, as any integer type.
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
	l.scope.define(name, d)
	return nil
}

func (l *Loader) definitionOf(value any) (definition, error) {
	if f, ok := value.(*Func); ok && f != nil {
		if f.module.loader != l {
			return definition{}, fmt.Errorf("%s belongs to another loader, which could unload it", link.Display(f.name))
		}
		return definition{addr: uint64(f.addr), owner: f.module}, f.module.check()
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Func:
		addr, err := l.Callback(value)
		return definition{addr: uint64(addr)}, err
	case v.Kind() == reflect.Pointer || v.Kind() == reflect.UnsafePointer:
		l.pinned = append(l.pinned, value)
		return definition{addr: uint64(v.Pointer())}, nil
	case v.CanUint():
		return definition{addr: v.Uint()}, nil
	case v.CanInt():
		return definition{addr: uint64(v.Int())}, nil
	}
	return definition{}, fmt.Errorf("the value has type %T, expected a function, a pointer or an address", value)
}

// Callback returns the address of a C function that calls fn, valid until Close.
// Its parameters may be integers, booleans, floats, pointers and strings, and its
// result any of these but a string. C code may call it from any thread.
func (l *Loader) Callback(fn any) (uintptr, error) {
	v := reflect.ValueOf(fn)
	if v.Kind() != reflect.Func || v.IsNil() {
		return 0, fmt.Errorf("the value is %#v, expected a function", fn)
	}
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.closed {
		return 0, ErrClosed
	}
	addr, err := native.NewCallback(v)
	if err == nil {
		l.callbacks = append(l.callbacks, addr)
	}
	return addr, err
}

// Load links objects and archives into one module and runs its constructors.
// Archive members are taken as they are needed, whatever the order; with no object
// among the files, the archives are taken whole. If it fails, the loader is unchanged.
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
	l.lock.Lock()
	defer l.lock.Unlock()
	m, err := l.link(sources, nil)
	if err != nil {
		return nil, err
	}
	m.initialise()
	return m, nil
}

// Close unloads every module, newest first, and releases the callbacks. It is
// refused, and changes nothing, while a call is running in a module.
func (l *Loader) Close() error {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.closed {
		return nil
	}
	// A destructor may load another module.
	for len(l.modules) > 0 {
		newestFirst := slices.Clone(l.modules)
		slices.Reverse(newestFirst)
		if err := l.unload(newestFirst); err != nil {
			return err
		}
	}
	for _, addr := range l.callbacks {
		native.FreeCallback(addr)
	}
	l.closed, l.callbacks, l.pinned, l.scope = true, nil, nil, scope{}
	return nil
}
