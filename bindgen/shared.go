package bindgen

// What the user's shared libraries need in their turn.

import (
	"cmp"
	"debug/elf"
	"path/filepath"
	"strings"

	"tenon/internal/link"
	"tenon/internal/native/syslib"
	"tenon/internal/object"
)

// checkShared looks for a definition of each of their imports, as a linker does. The image
// exports those that it has to supply.
func (j *job) checkShared() error {
	scope, complete := j.sharedScope()
	for _, library := range j.shared {
		if library.Implied {
			continue
		}
		missing := &link.UndefinedError{Module: library.Name}
		for i := 1; i < library.Symbols.Len(); i++ {
			s := library.Symbols.At(i)
			name := library.Symbols.Name(s)
			switch {
			case s.Section != object.SectionUndefined || s.Bind() == elf.STB_WEAK || hasAnyVersion(scope, name):
			case j.defines(name):
				j.supplied = append(j.supplied, name)
			case complete:
				missing.Symbols = append(missing.Symbols, link.Undefined{Name: strings.Clone(name), File: library.Name})
			}
		}
		if len(missing.Symbols) > 0 {
			return missing
		}
	}
	return nil
}

func hasAnyVersion(scope []*object.Dynamic, name string) bool {
	for _, d := range scope {
		for i := range d.Named(name) {
			if d.Symbols.At(i).Section != object.SectionUndefined {
				return true
			}
		}
	}
	return false
}

// sharedScope returns the shared libraries with all their dependencies. It is not complete if
// one of those is only on the system where the program will run.
func (j *job) sharedScope() (scope []*object.Dynamic, complete bool) {
	known := map[string]bool{}
	var waiting []string
	for _, library := range j.shared {
		scope, known[library.Name] = append(scope, library.Dynamic), true
		waiting = append(waiting, library.Needed...)
	}
	complete = true
	for ; len(waiting) > 0; waiting = waiting[1:] {
		if known[waiting[0]] {
			continue
		}
		known[waiting[0]] = true
		if d := j.dependency(filepath.Base(waiting[0])); d != nil {
			scope, waiting = append(scope, d), append(waiting, d.Needed...)
		} else {
			complete = false
		}
	}
	return scope, complete
}

// dependency reads a shared library by its soname, or returns nil.
func (j *job) dependency(soname string) *object.Dynamic {
	m, err := j.files.Open(cmp.Or(syslib.In(j.LibraryDirs, soname), j.target.Locate(soname)))
	if err != nil {
		return nil
	}
	f, err := j.parse(soname, m.Data)
	if err != nil {
		return nil
	}
	d, _ := f.Dynamic()
	return d
}
