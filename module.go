package tenon

import (
	"fmt"
	"reflect"
	"sync/atomic"

	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/text"
)

// A Module is code and data that were linked together, and are unloaded together.
type Module struct {
	name     string
	loader   *Loader
	symbols  *link.Table
	unloaded atomic.Bool
	gate     native.Gate

	// The loader's lock guards the rest.
	region      *native.Region
	uses        []*Module
	initialised bool
	busy        bool // its constructors or destructors are running
}

func (l *Loader) newModule(name string) *Module {
	m := &Module{name: name, loader: l}
	m.gate.Refusal = func() error { return fmt.Errorf("tenon: call into %s: %w", text.Printable(name), ErrUnloaded) }
	return m
}

func (m *Module) initialise() {
	m.busy, m.initialised = true, true
	defer func() { m.busy = false }()
	m.region.Initialise()
}

// Name returns the name of the module's first file.
func (m *Module) Name() string { return m.name }

func (m *Module) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", text.Printable(m.name), fmt.Errorf(format, args...))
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
	if err := m.check(); err != nil {
		return link.Symbol{}, err
	}
	s, ok := m.symbols.Lookup(name)
	switch {
	case !ok:
		return link.Symbol{}, m.errorf("%w %s", ErrUndefined, link.Display(name))
	case s.Scope == link.Hidden:
		return link.Symbol{}, m.errorf("%w %s: it has hidden visibility", ErrUndefined, link.Display(name))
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
	if s.Kind == link.Variable {
		return nil, m.errorf("%s is a variable, not a function", link.Display(name))
	}
	return &Func{addr: uintptr(s.Addr), module: m, name: name}, nil
}

// Bind sets the Go function variable that fn points to, so that it calls a function
// of the module. The Go type must match the C prototype, which tenon cannot check:
//
//   - Integers, booleans, floats and pointers pass as they are. C's int is int32.
//   - A string passes as a NUL-terminated copy that lasts for the call. A returned
//     string is copied, and NULL gives "".
//   - A slice passes as a pointer to its first element.
//   - A final ...any passes C's variadic arguments.
//
// Structs cannot be passed or returned by value.
func (m *Module) Bind(name string, fn any) error {
	target := reflect.ValueOf(fn)
	if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Func {
		return m.errorf("bind %s: got %T, expected a pointer to a function variable", link.Display(name), fn)
	}
	f, err := m.Func(name)
	if err != nil {
		return err
	}
	bound, err := m.gate.Bind(f.addr, target.Elem().Type())
	if err != nil {
		return m.errorf("bind %s: %w", link.Display(name), err)
	}
	target.Elem().Set(bound)
	return nil
}

// Var returns a pointer to a variable of the module, valid until it is unloaded.
func Var[T any](m *Module, name string) (*T, error) {
	s, err := m.lookup(name)
	t := reflect.TypeFor[T]()
	switch {
	case err != nil:
		return nil, err
	case s.Kind == link.Function:
		return nil, m.errorf("%s is a function, not a variable", link.Display(name))
	case s.Size != 0 && s.Size < uint64(t.Size()):
		return nil, m.errorf("%s has %d bytes, too few for %v, which has %d", link.Display(name), s.Size, t, t.Size())
	}
	return (*T)(native.Pointer(uintptr(s.Addr))), nil
}
