package stubs

import (
	"errors"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

// Read makes one Spec of shared libraries, specifications and .def files. A module may
// be declared in any of them. Where two libraries have a name, the first one keeps it.
func Read(paths ...string) (*Spec, error) {
	if len(paths) == 0 {
		return nil, errors.New("no shared library or specification to read")
	}
	r := newReader()
	for _, path := range paths {
		if err := object.WithFile(path, func(data []byte) error { return r.add(path, data) }); err != nil {
			return nil, err
		}
	}
	return r.finish(paths[0])
}

// Parse is Read for one file that is in memory. It keeps no reference to data.
func Parse(name string, data []byte) (*Spec, error) {
	r := newReader()
	if err := r.add(name, data); err != nil {
		return nil, err
	}
	return r.finish(name)
}

// reader gathers a Spec.
type reader struct {
	Spec
	moduleNamed   map[string]*module
	functionNamed map[string]int32
	budget
	names object.Arena
}

func newReader() *reader { return &reader{moduleNamed: map[string]*module{}} }

func (r *reader) add(name string, data []byte) error {
	head := text.Decode(data[:min(len(data), 1024)])
	if object.IsELF(data) || object.IsArchive(data) || strings.Contains(head, "\x00") {
		return r.addLibrary(name, data)
	}
	source := text.Decode(data)
	if isDef(source) {
		return r.addDef(name, source)
	}
	return r.addText(name, source)
}

// expect makes room for about count more functions.
func (r *reader) expect(count int) {
	if r.functionNamed == nil {
		count = min(count, maxSymbols)
		r.functionNamed, r.functions = make(map[string]int32, count), make([]function, 0, count)
	}
}

// module returns the module of that name, which may be declared later.
func (r *reader) module(name string, at position) (*module, error) {
	m := r.moduleNamed[name]
	if m == nil {
		if len(r.moduleNamed) == maxModules {
			return nil, at.errorf("more than the limit of %d modules", maxModules)
		}
		m = &module{name: strings.Clone(name)}
		r.moduleNamed[m.name] = m
	}
	return m, nil
}

func (r *reader) declare(name, file string, at position) (*module, error) {
	if err := r.spend(at, name, file); err != nil {
		return nil, err
	}
	m, err := r.module(name, at)
	if err != nil {
		return nil, err
	}
	if m.declared != (position{}) {
		return nil, at.errorf("duplicate module %s, first declared at %v", text.Printable(name), m.declared)
	}
	m.file, m.declared = strings.Clone(file), at
	r.modules = append(r.modules, m)
	return m, nil
}

func (r *reader) addFunction(f function) error {
	symbol := f.symbol()
	i, taken := r.functionNamed[symbol]
	switch {
	case !taken:
		r.functionNamed[symbol] = int32(len(r.functions))
		r.functions = append(r.functions, f)
	case f.at.line == 0 && r.functions[i].at.line == 0:
		r.leftOut = append(r.leftOut, Omission{symbol, IsShadowed})
	default:
		return f.at.errorf("duplicate function %s, first declared at %v", text.Printable(symbol), r.functions[i].at)
	}
	return nil
}

// finish checks what only all the inputs together can show. first names one of them.
func (r *reader) finish(first string) (*Spec, error) {
	if len(r.modules)+len(r.functions) == 0 {
		return nil, position{file: first}.errorf("declares no module and no system call")
	}
	for i := range r.functions {
		if f := &r.functions[i]; f.module != nil && f.module.declared == (position{}) {
			return nil, f.at.errorf("%v is in the undeclared module %s; add Module(%s)", f, text.Printable(f.module.name), spell(f.module.name))
		}
	}
	spec := r.Spec
	return &spec, nil
}

// budget enforces the limits on symbols and names.
type budget struct{ symbols, nameBytes int }

func (b *budget) spend(at position, name, version string) error {
	size := len(name) + len(version)
	b.symbols++
	b.nameBytes += size
	switch {
	case size > maxName:
		return at.errorf("a name of %d bytes is longer than the limit of %d", size, maxName)
	case b.symbols > maxSymbols:
		return at.errorf("more than the limit of %d symbols", maxSymbols)
	case b.nameBytes > maxNameTotal:
		return at.errorf("more than the limit of %d MiB of names", maxNameTotal>>20)
	}
	return nil
}
