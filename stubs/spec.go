package stubs

import (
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

	// machine is that of the ELF files seen so far, of which machineFrom was the first.
	machine     *arch.Arch
	machineFrom string
}

// A module is something to load.
type module struct {
	name     string
	file     string   // "" leaves it to the back end
	declared position // the zero value until it is
}

type function struct {
	name, version string
	module        *module // nil for a system call
	orSyscall     bool
	at            position
}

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
)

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
