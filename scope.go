package tenon

import (
	"maps"
	"slices"
)

// definition is a name's meaning in a loader.
type definition struct {
	addr  uint64
	owner *Module // nil for the host's own
}

// scope finds a name among the host's definitions and then the modules' exports,
// the oldest first.
type scope struct {
	defined  map[string]definition
	exported map[string]definition
	shadowed map[string][]definition // the younger exports of a name
	// unindexed modules are added to exported only when something is looked up,
	// which for a loader with one module is never.
	unindexed []*Module
}

func (s *scope) define(name string, d definition) {
	if s.defined == nil {
		s.defined = map[string]definition{}
	}
	s.defined[name] = d
}

func (s *scope) add(m *Module) { s.unindexed = append(s.unindexed, m) }

func (s *scope) find(name string) (definition, bool) {
	if d, ok := s.defined[name]; ok {
		return d, true
	}
	s.index()
	d, ok := s.exported[name]
	return d, ok
}

func (s *scope) index() {
	for _, m := range s.unindexed {
		if s.exported == nil {
			s.exported, s.shadowed = map[string]definition{}, map[string][]definition{}
		}
		for export := range m.symbols.Exports() {
			d := definition{addr: export.Addr, owner: m}
			if _, taken := s.exported[export.Name]; taken {
				s.shadowed[export.Name] = append(s.shadowed[export.Name], d)
			} else {
				s.exported[export.Name] = d
			}
		}
	}
	s.unindexed = nil
}

func (s *scope) remove(m *Module) {
	maps.DeleteFunc(s.defined, func(_ string, d definition) bool { return d.owner == m })
	if i := slices.Index(s.unindexed, m); i >= 0 {
		s.unindexed = slices.Delete(s.unindexed, i, i+1)
		return
	}
	for export := range m.symbols.Exports() {
		name := export.Name
		younger := slices.DeleteFunc(s.shadowed[name], func(d definition) bool { return d.owner == m })
		if s.exported[name].owner == m {
			if delete(s.exported, name); len(younger) > 0 {
				s.exported[name], younger = younger[0], younger[1:]
			}
		}
		if delete(s.shadowed, name); len(younger) > 0 {
			s.shadowed[name] = younger
		}
	}
}
