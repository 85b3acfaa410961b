package program

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/link"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
	"tenon/internal/object"
	"tenon/internal/text"
)

// library is a shared object that has been read, and not loaded.
type library struct {
	name     string // for messages
	path     string
	neededAs string // in DT_NEEDED
	shared   *link.Shared
	dynamic  *object.Dynamic
	rPath    []string
	// own is set for the user's files, whose imports are checked and whose crashes are named.
	own  bool
	used bool
}

// libraries is what the program can import from, in the order of the search.
type libraries struct {
	files object.Files
	dirs  []string
	// named come before the C library, so that their allocator replaces its.
	named, implied []*library
	libc           *library
	// indirect are the dependencies of all those, as far as they have been read.
	indirect []*library
	followed map[*library]bool
	// searched are the folders of dependencies that have no soname to be recognised by.
	searched []string
}

// open reads the libraries that were named, and returns the static ones.
func (s *libraries) open(shared, names, dirs []string) (archives []link.Input, err error) {
	s.dirs, s.followed = dirs, map[*library]bool{}
	path := syslib.Locate(syslib.Libc)
	if path == "" || syslib.In([]string{""}, syslib.Interpreter()) == "" {
		return nil, ErrNotAProgram
	}
	if s.libc, err = s.read(path); err != nil {
		return nil, err
	}
	s.libc.used, s.libc.own, s.libc.neededAs = true, false, syslib.Libc
	paths := slices.Clone(shared)
	for _, name := range names {
		found, err := syslib.Find(name, dirs)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	for i, path := range paths {
		if i >= len(shared) && strings.HasSuffix(path, ".a") {
			m, err := s.files.Open(path)
			if err != nil {
				return nil, err
			}
			in := link.Input{Name: path, Data: m.Data, Open: s.files.MembersOf(path), OnDemand: true}
			archives = append(archives, in)
			continue
		}
		l, err := s.read(path)
		if err != nil {
			return nil, err
		}
		if i < len(shared) && l.own && !l.shared.IsOrdinary() {
			return nil, ErrNotAProgram
		}
		if l.shared.Soname != syslib.Libc {
			l.used = true
			s.named = append(s.named, l)
		}
	}
	return archives, s.follow(false)
}

func (s *libraries) read(path string) (*library, error) {
	m, err := s.files.Open(path)
	if err != nil {
		return nil, err
	}
	f, err := object.Parse(path, m.Data)
	if err != nil {
		return nil, err
	}
	l := &library{name: path, path: syslib.Absolute(path)}
	if l.shared, err = link.NewShared(link.Config{Arch: host.Arch, PageSize: host.PageSize}, f); err != nil {
		return nil, err
	}
	l.dynamic, l.neededAs = l.shared.Dynamic(), l.path
	l.own = !syslib.IsRuntime(l.shared.Soname) && !syslib.IsSystemFile(path)
	l.rPath = syslib.RunPath(l.shared.RPath, object.Beside(path, "."))
	// The name that a -dev package links to it is not the one that a program sees.
	if versioned := object.Beside(l.path, l.shared.Soname); !l.own && syslib.SameFile(versioned, path) {
		l.neededAs = versioned
	}
	// The system's loader knows itself only by name, and would load a second copy of a path.
	if strings.HasPrefix(l.shared.Soname, "ld-linux") {
		l.neededAs = l.shared.Soname
	}
	return l, nil
}

func (s *libraries) all() []*library {
	return slices.Concat(s.named, s.implied, []*library{s.libc}, s.indirect)
}

func (s *libraries) byName(name string) *library {
	for _, l := range s.all() {
		if l.shared.Soname == name || filepath.Base(l.path) == filepath.Base(name) {
			return l
		}
	}
	return nil
}

// follow reads the dependencies of the user's libraries, or of every one.
func (s *libraries) follow(every bool) error {
	for {
		all := s.all()
		next := slices.IndexFunc(all, func(l *library) bool { return !s.followed[l] && (every || l.own) })
		if next < 0 {
			return nil
		}
		l := all[next]
		s.followed[l] = true
		for _, name := range l.shared.Needed {
			if err := s.addDependency(l, name); err != nil {
				return text.ErrorIn(l.name, "dependency %s: %w", text.Printable(name), err)
			}
		}
	}
}

func (s *libraries) addDependency(of *library, name string) error {
	if s.byName(name) != nil {
		return nil
	}
	runPath, file := of.rPath, filepath.Base(name)
	if of.shared.RunPath != "" {
		runPath = syslib.RunPath(of.shared.RunPath, object.Beside(of.name, "."))
	}
	// The system's loader does not look in these.
	nearby := ""
	path := syslib.In(runPath, file)
	if path == "" && of.own && !syslib.IsRuntime(file) {
		nearby = syslib.In(append([]string{object.Beside(of.name, ".")}, s.dirs...), file)
	}
	if path = cmp.Or(path, nearby); path == "" && name != file {
		path = syslib.In([]string{""}, name)
	} else if path == "" {
		path = syslib.Locate(file)
	}
	if path == "" {
		return fmt.Errorf("there is no %s, nor could the system load it", text.Printable(object.Beside(of.name, file)))
	}
	l, err := s.read(path)
	if err != nil {
		return err
	}
	if nearby != "" && l.own && !l.shared.IsOrdinary() {
		return ErrNotAProgram
	}
	if nearby != "" && l.shared.Soname != name {
		s.searched = append(s.searched, object.Beside(l.path, "."))
	}
	l.used = nearby != "" || l.own
	l.rPath = slices.Concat(l.rPath, of.rPath)
	s.indirect = append(s.indirect, l)
	return nil
}

// definition is a library's symbol. Its library is nil if there is none.
type definition struct {
	object.Symbol
	library *library
	version string
}

func (d definition) isCode() bool { return d.library.shared.KindOf(&d.Symbol) == link.Function }

// place is the same for all the names of one variable.
type place struct {
	library *library
	addr    uint64
}

func (d definition) place() place { return place{d.library, d.Value} }

func (l *library) find(name string) definition {
	if entry, version, ok := l.dynamic.Find(name); ok {
		return definition{entry, l, version}
	}
	return definition{}
}

// findIn returns the first definition of a name.
func findIn(list []*library, name string, onlyUsed bool) definition {
	for _, l := range list {
		if onlyUsed && !l.used {
			continue
		}
		if d := l.find(name); d.library != nil {
			return d
		}
	}
	return definition{}
}

// find looks a name up. As with --as-needed, a weak reference brings in no library.
func (s *libraries) find(name string, weak bool) (definition, error) {
	if d := findIn(s.all(), name, true); d.library != nil {
		return d, nil
	}
	if weak {
		return findIn(s.indirect, name, false), nil
	}
	for _, soname := range syslib.Implied(name) {
		if err := s.imply(soname); err != nil {
			return definition{}, err
		}
		if d := findIn(s.implied, name, false); d.library != nil {
			return d, nil
		}
	}
	err := s.follow(true)
	return findIn(s.all(), name, false), err
}

func (s *libraries) imply(soname string) error {
	if s.byName(soname) != nil {
		return nil
	}
	path := syslib.Locate(soname)
	if path == "" {
		return nil // which leaves the symbol undefined
	}
	l, err := s.read(path)
	if err == nil {
		l.neededAs = soname
		s.implied = append(s.implied, l)
	}
	return err
}

// hasOldVersion reports whether a name is defined for files that were linked long ago.
func (s *libraries) hasOldVersion(name string) bool {
	for _, l := range s.all() {
		for i := range l.dynamic.Named(name) {
			if l.dynamic.Symbols.At(i).Section != object.SectionUndefined {
				return true
			}
		}
	}
	return false
}
