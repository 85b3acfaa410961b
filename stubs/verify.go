package stubs

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

// MismatchError lists where a Spec and the real libraries disagree.
type MismatchError struct {
	Problems []*SpecError
}

func (e *MismatchError) Error() string {
	const most = 50
	message := text.Count(len(e.Problems), "problem") + " found against the real libraries"
	for _, p := range e.Problems[:min(most, len(e.Problems))] {
		message += "\n  " + p.Error()
	}
	if len(e.Problems) > most {
		message += fmt.Sprintf("\n  and %d more", len(e.Problems)-most)
	}
	return message
}

// Verify checks that each module that has stubs is among the given shared libraries,
// or in one of the given folders, and defines its functions in the versions asked
// for. If not, it returns a *MismatchError.
func (s *Spec) Verify(o Options, paths ...string) error {
	offers := map[*module]*offer{}
	for _, path := range paths {
		if err := s.findOffers(&o, path, offers); err != nil {
			return err
		}
	}
	var mismatch MismatchError
	absent := map[*module]bool{}
	for i := range s.functions {
		f := &s.functions[i]
		if f.isSyscall(&o) || !f.isWanted(&o) || absent[f.module] {
			continue
		}
		if offer := offers[f.module]; offer == nil {
			absent[f.module] = true
			mismatch.add(f.module.declared, "none of them is "+text.Printable(o.Backend.file(f.module)))
		} else if problem := offer.check(&function{name: f.sought(), version: f.version}); problem != "" {
			mismatch.add(f.at, text.Printable(offer.path)+" "+problem)
		}
	}
	if mismatch.Problems != nil {
		return &mismatch
	}
	return nil
}

func (e *MismatchError) add(at position, message string) {
	e.Problems = append(e.Problems, &SpecError{at.file, int(at.line), int(at.column), message})
}

// offer is what a real library defines.
type offer struct {
	path, soname string
	exports      map[string][]export
}

// findOffers gives each module that has no library yet the one at place, if it fits.
func (s *Spec) findOffers(o *Options, place string, offers map[*module]*offer) error {
	info, err := os.Stat(place)
	if err != nil {
		return err
	}
	var found *offer
	if !info.IsDir() {
		if found, err = s.readOffer(place); err != nil {
			return err
		}
	}
	for _, m := range s.modules {
		file := path.Base(o.Backend.file(m))
		switch {
		case offers[m] != nil:
		case info.IsDir():
			if offers[m], err = s.readOffer(filepath.Join(place, file)); err != nil && !os.IsNotExist(err) {
				return err
			}
		case file == found.soname || file == filepath.Base(place):
			offers[m] = found
		case m.file == "" && found.standsFor(m, o.Backend):
			offers[m] = found
		}
	}
	return nil
}

// standsFor reports whether a library such as libz.so.1 is what a module that names
// no file would load. dlopen is asked for libz.so, so that must be the same file.
func (o *offer) standsFor(m *module, b Backend) bool {
	if b == Custom || b == Console {
		name, _ := stem(o.soname)
		return name == m.name
	}
	return isSameFile(o.path, filepath.Join(filepath.Dir(o.path), b.file(m)))
}

func (s *Spec) readOffer(path string) (*offer, error) {
	o := &offer{path: path}
	err := object.WithFile(path, func(data []byte) error {
		l, err := s.parseLibrary(path, data)
		if err != nil {
			return err
		}
		o.soname, o.exports = l.soname, make(map[string][]export, min(l.dynamic.Symbols.Len(), 1<<16))
		return l.exports(new(budget), func(e export) error {
			o.exports[e.name] = append(o.exports[e.name], e)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return o, nil
}

// check says why f could not be bound, or returns "".
func (o *offer) check(f *function) string {
	exports := o.exports[f.name]
	i := slices.IndexFunc(exports, func(e export) bool { return f.version == "" && e.isDefault || e.version == f.version })
	switch {
	case len(exports) == 0:
		return "does not define " + text.Printable(f.name)
	case i < 0:
		var others []string
		for _, e := range exports {
			others = append(others, (&function{name: e.name, version: e.version}).String())
		}
		return fmt.Sprintf("does not define %v, only %s", f, strings.Join(others, " and "))
	case !exports[i].isFunction:
		return fmt.Sprintf("defines %v as data, which cannot be stubbed", f)
	}
	return ""
}
