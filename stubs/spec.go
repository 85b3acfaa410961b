package stubs

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/internal/text"
)

// Limits on a Spec. libLLVM has 52,000 symbols, whose names take 4 MiB.
const (
	maxModules   = 4096
	maxSymbols   = 1 << 20
	maxName      = 64 << 10
	maxNameTotal = 256 << 20
)

// Spec says which functions to stub, and where each comes from.
type Spec struct {
	modules   []*module // in the order of their declarations
	functions []function
	leftOut   []Omission
	oldData   []Omission // in versions that are kept for old programs, which only a shim lacks

	// machine is that of the ELF files seen so far, of which machineFrom was the first.
	machine     *arch.Arch
	machineFrom string
}

// A module is something to load.
type module struct {
	name     string
	file     string   // "" leaves it to the back end
	path     string   // where its library was read, if that was an absolute path
	declared position // the zero value until it is
}

type function struct {
	name, version string
	// alias, if it is set, is the name to look up, or a system call's number.
	alias     string
	module    *module // nil for a system call
	orSyscall bool
	// isOld marks a version that is kept for old programs, which only a shim needs.
	isOld bool
	at    position
}

// sought returns the name that the function has in its module.
func (f *function) sought() string { return cmp.Or(f.alias, f.name) }

// symbol returns the name that the stub has in its object.
func (f *function) symbol() string {
	if f.isOld {
		return f.name + "@" + f.version
	}
	return f.name
}

// isWanted reports whether an archive with those options needs the function.
func (f *function) isWanted(o *Options) bool { return !f.isOld || o.Export }

// isSyscall reports whether the stub enters the kernel rather than a module.
func (f *function) isSyscall(o *Options) bool {
	return f.module == nil || f.orSyscall && o.DirectSyscalls
}

func (f *function) String() string {
	if f.version == "" {
		return text.Printable(f.name)
	}
	return text.Printable(f.name + "@" + f.version)
}

// Omission is a symbol that gets no stub.
type Omission struct {
	Name   string
	Reason Reason
}

// Reason says why a symbol gets no stub.
type Reason string

// The reasons for an Omission.
const (
	IsData     Reason = "data cannot be stubbed"
	IsShadowed Reason = "an earlier library has the same name"
	IsNeeded   Reason = "the resolver needs the real one"
	HasAtSign  Reason = "a linker would take the @ for a version"
	IsVtable   Reason = "a vtable is read without a call, and a copy would miss what a later library overrides"
	IsTypeInfo Reason = "type information is read without a call, and a copy could pass for another type"
	IsKernel   Reason = "only code in the console's kernel can call a kernel function"
	IsPrivate  Reason = "PRIVATE keeps an export out of import libraries"
	HasNoName  Reason = "a NONAME export cannot be looked up by name"
)

// omitData returns the omission of a symbol that is not a function.
func omitData(name string) Omission {
	switch name[:min(len(name), len("_ZTV"))] {
	case "_ZTV", "_ZTT", "_ZTC": // the last two serve while a class with virtual bases is built
		return Omission{name, IsVtable}
	case "_ZTI", "_ZTS":
		return Omission{name, IsTypeInfo}
	}
	return Omission{name, IsData}
}

// LoadFrom sets the file that the stubs load, in place of a library's soname or what
// a specification says. The Spec must have one module.
func (s *Spec) LoadFrom(file string) error {
	if len(s.modules) != 1 {
		return fmt.Errorf("one file to load does not fit %s; make an archive for each, or write Module(NAME, FILE)",
			text.Count(len(s.modules), "module"))
	}
	if err := (word{file, s.modules[0].declared}).check("a file to load"); err != nil {
		return err
	}
	s.modules[0].file, s.modules[0].path = file, ""
	return nil
}

// position is a place in a specification, or with line 0 a whole library.
type position struct {
	file         string
	line, column int32
}

func (p position) String() string {
	if p.line == 0 {
		return text.Printable(p.file)
	}
	return fmt.Sprintf("%s:%d:%d", text.Printable(p.file), p.line, p.column)
}

func (p position) errorf(format string, args ...any) error {
	return &SpecError{p.file, int(p.line), int(p.column), fmt.Sprintf(format, args...)}
}

// SpecError is a mistake in a specification.
type SpecError struct {
	File string
	// Line and Column count from 1. They are 0 if the mistake has no one place.
	Line, Column int
	Message      string
}

func (e *SpecError) Error() string {
	return position{e.File, int32(e.Line), int32(e.Column)}.String() + ": " + e.Message
}

// adoptMachine notes an ELF file's machine, which all of them must share.
func (s *Spec) adoptMachine(f *object.File) error {
	for _, m := range machines() {
		if !m.Runs(&f.Header) {
			continue
		}
		if s.machine == nil {
			s.machine, s.machineFrom = m.Arch, strings.Clone(f.Name)
		}
		if s.machine != m.Arch {
			return f.Errorf("is for %s, but %s is for %s", m.Name, text.Printable(s.machineFrom), s.machine.Name)
		}
		return nil
	}
	return f.Errorf("is for %s; stubs can be made for x86-64 and aarch64", arch.Describe(&f.Header))
}

// stem returns a library's file name without its folder, extension and version,
// and whether it had a shared object's extension.
func stem(file string) (string, bool) {
	base := path.Base(file)
	if end := strings.LastIndex(base+".", ".so."); end > 0 {
		return base[:end], true
	}
	return base, false
}
