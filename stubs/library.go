package stubs

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/object"
)

// library is a shared library that is being read.
type library struct {
	*object.File
	dynamic *object.Dynamic
	// soname is what a direct link would record.
	soname string
}

// export is a symbol that a library defines. Its strings outlive the file's bytes.
type export struct {
	name, version         string
	isDefault, isFunction bool
}

func (s *Spec) parseLibrary(name string, data []byte) (*library, error) {
	if object.IsArchive(data) {
		return nil, position{file: name}.errorf("is a static archive, which cannot be loaded; name the shared library")
	}
	f, err := object.Parse(name, data)
	if err != nil {
		return nil, err
	}
	if f.Type != elf.ET_DYN {
		return nil, f.Errorf("is %s, not a shared library", f.Kind())
	}
	if err := s.adoptMachine(f); err != nil {
		return nil, err
	}
	d, err := f.Dynamic()
	if err != nil {
		return nil, err
	}
	if d.IsExecutable() {
		return nil, f.Errorf("is an executable, not a shared library")
	}
	l := &library{File: f, dynamic: d, soname: strings.Clone(d.Soname)}
	if l.soname == "" {
		l.soname = filepath.Base(name)
	}
	return l, nil
}

func (r *reader) addLibrary(name string, data []byte) error {
	l, err := r.parseLibrary(name, data)
	if err != nil {
		return err
	}
	at := position{file: name}
	base, _ := stem(l.soname)
	m, err := r.declare(base, l.soname, at)
	if err != nil {
		return err
	}
	m.path = lastingPath(name, l.soname)
	r.expect(l.dynamic.Symbols.Len())
	return l.exports(&r.budget, func(e export) error {
		switch {
		case e.isFunction:
			return r.addFunction(function{name: e.name, version: e.version, module: m, isOld: !e.isDefault, at: at})
		case e.isDefault:
			r.leftOut = append(r.leftOut, omitData(e.name))
		default:
			r.oldData = append(r.oldData, omitData(e.name+"@"+e.version))
		}
		return nil
	})
}

// lastingPath returns the path from which a shim loads a library, or "". It prefers the
// link that bears the soname, which needs no development package and outlasts upgrades.
func lastingPath(path, soname string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	if link := filepath.Join(filepath.Dir(path), soname); isSameFile(link, path) {
		return link
	}
	return path
}

func isSameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// exports calls visit with each function and variable, but not with the marks
// that the linker left.
func (l *library) exports(b *budget, visit func(export) error) error {
	symbols := &l.dynamic.Symbols
	var names object.Arena
	var s object.Symbol
	for i := range symbols.Len() {
		symbols.Read(i, &s)
		if s.Section == object.SectionUndefined || s.Bind() == elf.STB_LOCAL || s.Hidden() {
			continue
		}
		name := symbols.Name(s)
		version, isDefault := l.dynamic.Version(i)
		if err := b.spend(position{file: l.Name}, name, version); err != nil {
			return err
		}
		if isLinkerMark(name) || s.Section == object.SectionAbsolute && name == version {
			continue
		}
		if err := visit(export{names.Keep(name), names.Keep(version), isDefault, l.isFunction(&s)}); err != nil {
			return err
		}
	}
	return nil
}

func isLinkerMark(name string) bool {
	switch name {
	case "", "_init", "_fini", "_etext", "__etext", "_edata", "_end", "__end__",
		"__bss_start", "__bss_start__", "__bss_end__", "_bss_end__":
		return true
	}
	return false
}

func (l *library) isFunction(s *object.Symbol) bool {
	if s.Type() != elf.STT_NOTYPE {
		return s.Type() == elf.STT_FUNC || s.Type() == object.TypeIFunc
	}
	// Assembly sources often leave the type out. Ask the section if there is one,
	// since an executable segment may hold constants too.
	if uint64(s.Section) < uint64(len(l.Sections)) {
		return l.Sections[s.Section].IsCode()
	}
	return s.Section < object.SectionReserved && slices.ContainsFunc(l.Segments[:min(len(l.Segments), 64)], func(p object.Segment) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && s.Value-p.Addr < p.MemSize
	})
}
