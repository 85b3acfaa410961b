package stubs

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/text"
)

// Limit keeps only the functions that are named, or that the files in usedBy leave
// undefined. Those are objects, archives, shared objects or executables. A name that
// the Spec lacks is an error.
func (s *Spec) Limit(names, usedBy []string) error {
	wanted := make(map[string]bool, len(s.functions)+len(s.leftOut))
	for i := range s.functions {
		if f := &s.functions[i]; !f.isOld {
			wanted[f.name] = false
		}
	}
	for _, o := range s.leftOut {
		wanted[o.Name] = false
	}
	want := func(name string) bool {
		_, known := wanted[name]
		if known {
			wanted[strings.Clone(name)] = true
		}
		return known
	}
	var unknown []string
	for _, name := range names {
		if !want(name) {
			unknown = append(unknown, text.Printable(name))
		}
	}
	if unknown != nil {
		return fmt.Errorf("the inputs have no function named %s", strings.Join(unknown, ", "))
	}
	s.addOldNames(wanted)
	for _, path := range usedBy {
		if err := object.WithFile(path, func(data []byte) error { return s.visitNeeds(path, data, want) }); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(s.functions, func(f function) bool { return wanted[f.name] && (f.module == nil || f.orSyscall) }) {
		want("__error") // FreeBSD's system calls set errno through it
	}
	// A copy, since an Archive may point into the old list.
	s.functions = slices.DeleteFunc(slices.Clone(s.functions), func(f function) bool { return !wanted[f.name] })
	s.leftOut = slices.DeleteFunc(s.leftOut, func(o Omission) bool { return !wanted[o.Name] })
	s.oldData = slices.DeleteFunc(s.oldData, func(o Omission) bool { return !wanted[unversioned(o.Name)] })
	return nil
}

// addOldNames adds, as not wanted yet, the names that an old program may use but no new one can.
func (s *Spec) addOldNames(wanted map[string]bool) {
	add := func(name string) {
		if !wanted[name] {
			wanted[name] = false
		}
	}
	for i := range s.functions {
		if f := &s.functions[i]; f.isOld {
			add(f.name)
		}
	}
	for _, o := range s.oldData {
		add(unversioned(o.Name))
	}
}

func unversioned(symbol string) string {
	name, _, _ := strings.Cut(symbol, "@")
	return name
}

func (s *Spec) visitNeeds(path string, data []byte, visit func(name string) bool) error {
	if !object.IsArchive(data) {
		return s.visitUndefined(path, data, visit)
	}
	a, err := object.ParseArchive(path, data)
	if err != nil {
		return err
	}
	var members object.Files
	defer members.Close()
	a.Open = members.MembersOf(path)
	return a.EachObject(func(m object.Member) error { return s.visitUndefined(a.Path(m), m.Data, visit) })
}

func (s *Spec) visitUndefined(name string, data []byte, visit func(name string) bool) error {
	f, err := object.Parse(name, data)
	if err != nil {
		return err
	}
	if err := s.adoptMachine(f); err != nil {
		return err
	}
	symbols, err := linkerSymbols(f)
	if err != nil {
		return err
	}
	var spent budget
	for i := range symbols.Len() {
		symbol := symbols.At(i)
		switch {
		case symbol.Section == object.SectionUndefined:
			if err := spent.spend(position{file: name}, symbols.Name(symbol), ""); err != nil {
				return err
			}
			visit(symbols.Name(symbol))
		case symbol.Section == object.SectionCommon && symbols.Name(symbol) == object.SlimLTOMarker:
			return f.SlimLTO()
		}
	}
	return nil
}

// linkerSymbols returns the table in which a file states what it needs.
func linkerSymbols(f *object.File) (object.Symbols, error) {
	if f.Type == elf.ET_REL {
		return f.Symbols(elf.SHT_SYMTAB)
	}
	d, err := f.Dynamic()
	if err != nil {
		return object.Symbols{}, err
	}
	return d.Symbols, nil
}

// ReadNames reads a list for Limit: one name to a line, with # for comments.
func ReadNames(path string) (names []string, err error) {
	err = object.WithFile(path, func(data []byte) error {
		var spent budget
		anyName := func(string) bool { return true }
		return symlist.Names(path, text.Decode(data), anyName, func(number int, name string) error {
			names = append(names, strings.Clone(name))
			return spent.spend(position{path, int32(number), 1}, name, "")
		})
	})
	return names, err
}
