package tenon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/ccall"
	"tenon/internal/native/gofunc"
	"tenon/internal/native/host"
	"tenon/internal/native/prototype"
	"tenon/internal/object"
)

// A Func is a function in a module.
type Func struct {
	function ccall.Function // first, for Call
	module   *Module
	name     string
}

// Addr returns the function's address, to hand to C code.
func (f *Func) Addr() uintptr { return f.function.Addr }

// Call calls the function with integer and pointer arguments, and returns its
// integer or pointer result. It does not allocate. Convert a narrower result, as
// in int32(f.Call()), since C leaves the upper bits undefined.
//
// Go memory stays valid during the call if its pointer is converted in the
// argument list itself: f.Call(uintptr(unsafe.Pointer(&x))).
//
// Call panics with [ErrUnloaded] if the module has been unloaded.
//
//go:uintptrescapes
//go:noescape
func (f *Func) Call(args ...uintptr) uintptr

// Call's body is in package ccall. The compiler honours both of its directives only on a
// declaration without one: the first moves what the arguments point to off the stack, and
// the second keeps the argument slice on it.

// A BindOption changes how a function is bound.
type BindOption uint8

const (
	// Short marks a function that returns at once, and never blocks or calls back. Its calls skip
	// the scheduler, which makes them several times as fast. While one runs, the collector cannot
	// stop the world, so a slow one holds up every goroutine. If it calls back, the call panics
	// with [ErrShort].
	Short BindOption = iota + 1
	// Unchecked takes the Go type on trust, even if debug information says otherwise.
	Unchecked
)

// Bind sets the Go function variable that fn points to, so that it calls a function
// of the module. The Go type must match the C prototype:
//
//   - Integers, booleans, floats, complex numbers and pointers pass as they are. C's int is int32.
//   - A struct of those, and of arrays and structs of them, passes by value.
//   - A string passes as a NUL-terminated copy that lasts for the call. One with a
//     NUL inside panics. A returned string is copied, and NULL gives "".
//   - A []string passes as an array of such copies that ends in NULL.
//   - Any other slice passes as a pointer to its first element.
//   - A function passes as a callback that lasts for the call. See [Loader.Callback].
//   - A final ...any passes C's variadic arguments.
//   - A last result of type error is errno, as a [syscall.Errno], or nil if the call left it 0.
//
// If the module has debug information for the function, a type that does not match is
// refused with [ErrSignature].
func (m *Module) Bind(name string, fn any, opts ...BindOption) error {
	f, err := m.Func(name)
	if err != nil {
		return err
	}
	if err := f.bind(fn, opts); err != nil {
		return m.errorf("bind %s: %w", link.Display(name), err)
	}
	return nil
}

// Bind is [Module.Bind] for any function that a module could import: one of the host's or another
// module's, or one from the C library or those of [WithLibraries]. A static library that has to
// supply it is loaded whole, as a module.
func (l *Loader) Bind(name string, fn any, opts ...BindOption) error {
	f, err := l.funcNamed(name)
	if err == nil && f.function.Gate == nil {
		f, err = l.funcAt(f.Addr())
	}
	if err == nil {
		err = f.bind(fn, opts)
	}
	if err != nil {
		return fmt.Errorf("bind %s: %w", link.Display(name), err)
	}
	return nil
}

// BindAddr is [Module.Bind] for a function pointer. If that leads into a module, of any loader,
// the calls keep the module from being unloaded as any others do.
func (l *Loader) BindAddr(addr uintptr, fn any, opts ...BindOption) error {
	f, err := l.funcAt(addr)
	if err == nil {
		err = f.bind(fn, opts)
	}
	if err != nil {
		return fmt.Errorf("bind %#x: %w", addr, err)
	}
	return nil
}

func (l *Loader) usable() error {
	if l.closed {
		return ErrClosed
	}
	return l.target.reachable()
}

// funcNamed gives no gate to what the host has defined, which is only an address.
func (l *Loader) funcNamed(name string) (*Func, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if err := l.usable(); err != nil {
		return nil, err
	}
	if d, ok := l.scope.defined[link.BareName(name)]; ok {
		return &Func{function: ccall.Function{Addr: uintptr(d.addr)}}, nil
	}
	// As for a module, a stranger does not supply malloc or its kin.
	if d, ok := l.scope.find(name, nil); ok && (l.system == nil || !native.IsAllocator(name)) {
		return d.owner.Func(name)
	}
	if l.system == nil {
		return nil, ErrUndefined
	}
	request := link.Request{Name: name}
	found, err := l.system.Lookup(request)
	switch {
	case err != nil:
		return nil, err
	case found.Origin == link.Supplied:
		return l.funcFrom(name, LoadOptions{Roots: []string{name}}, Bytes(found.Supply.Name, found.Supply.Data))
	case found.Origin == link.Missing && slices.ContainsFunc(l.archives, func(s Source) bool { return s.offers(name) }):
		return l.funcFrom(name, LoadOptions{}, l.archives...)
	case found.Origin == link.Missing:
		return nil, ErrUndefined
	case found.Addr == l.system.Opened(request).Addr && !native.IsCode(found.Addr):
		return nil, errors.New("it is a variable, not a function")
	}
	return &Func{function: ccall.Function{Addr: uintptr(found.Addr), Gate: &neverClosed}}, nil
}

// offers reports whether an archive on disk defines a name.
func (s Source) offers(name string) (found bool) {
	_ = object.WithFile(s.name, func(data []byte) error {
		a, err := object.ParseArchive(s.name, data)
		if err != nil {
			return err
		}
		return a.Definitions(func(defined string, _ uint64) { found = found || defined == name })
	})
	return found
}

// funcFrom loads the files that supply a function.
func (l *Loader) funcFrom(name string, opts LoadOptions, sources ...Source) (*Func, error) {
	for m := range l.modules {
		if m.name == sources[0].name && slices.Contains(m.roots, name) { // hidden, so not in the scope
			return m.Func(name)
		}
	}
	m, err := l.LoadWith(opts, sources...)
	if err != nil {
		return nil, err
	}
	return m.Func(name)
}

// neverClosed is the gate of the code that is in no module.
var neverClosed ccall.Gate

func (l *Loader) funcAt(addr uintptr) (*Func, error) {
	l.lock.Lock()
	err := l.usable()
	m, _ := l.locate(uint64(addr))
	l.lock.Unlock()
	if err != nil {
		return nil, err
	}
	m = cmp.Or(m, residentAt(uint64(addr)))
	if m == nil {
		if !host.IsMapped(addr) {
			return nil, errors.New("there is nothing at that address")
		}
		return &Func{function: ccall.Function{Addr: addr, Gate: &neverClosed}}, nil
	}
	m.loader.lock.Lock()
	defer m.loader.lock.Unlock()
	_, s := m.loader.locate(uint64(addr))
	f := &Func{function: ccall.Function{Addr: addr, Gate: &m.gate}, module: m}
	if s.Addr == uint64(addr) {
		f.name = strings.Clone(s.Name)
	}
	if s.Kind == link.Variable && s.Size > 0 {
		return nil, m.errorf("%s is a variable, not a function", link.Display(s.Name))
	}
	return f, m.check()
}

func (f *Func) bind(fn any, opts []BindOption) error {
	target := reflect.ValueOf(fn)
	if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Func {
		return fmt.Errorf("got %T, expected a pointer to a function variable", fn)
	}
	t, short := target.Elem().Type(), slices.Contains(opts, Short)
	if err := gofunc.CheckCall(t, short); err != nil {
		return err
	}
	if f.module != nil && f.module.described && !slices.Contains(opts, Unchecked) {
		if err := f.check(t); err != nil {
			return err
		}
	}
	target.Elem().Set(gofunc.Bind(f.function.Gate, f.Addr(), t, short))
	return nil
}

// check compares a Go type with the function's prototype, if the debug information has that.
func (f *Func) check(t reflect.Type) error {
	l := f.module.loader
	l.lock.Lock()
	defer l.lock.Unlock()
	for _, file := range f.module.debug {
		c, err := file.Find(f.name, uint64(f.Addr())-f.module.bias)
		if c != nil && err == nil {
			err = c.Check(t)
		}
		if err != nil && !errors.Is(err, prototype.ErrMismatch) {
			level := slog.LevelWarn
			if errors.Is(err, prototype.ErrUnknown) {
				level = slog.LevelDebug
			}
			const message = "tenon: a signature goes unchecked"
			l.scope.log.Log(context.Background(), level, message, "function", f.name, "reason", err)
			return nil
		}
		if c != nil {
			return err
		}
	}
	return nil
}
