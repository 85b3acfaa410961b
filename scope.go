package tenon

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"tenon/internal/link"
	"tenon/internal/native"
)

// definition is a name's meaning in a loader.
type definition struct {
	addr    uint64
	owner   *Module // nil for the host's own
	version string
	tls     bool
}

// scope finds a name among the host's definitions and then the modules' exports,
// the oldest first.
type scope struct {
	log      *slog.Logger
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
	if d.owner != nil {
		d.owner.aliases = append(d.owner.aliases, name)
	}
}

func (s *scope) add(m *Module) { s.unindexed = append(s.unindexed, m) }

func (s *scope) isEmptyBut(m *Module) bool { return len(s.defined) == 0 && s.onlyModuleIs(m) }

func (s *scope) onlyModuleIs(m *Module) bool {
	return len(s.exported) == 0 && (len(s.unindexed) == 0 || len(s.unindexed) == 1 && s.unindexed[0] == m)
}

// find looks a name up for a module, which may be nil. The nearest export wins, and
// among equally near ones the oldest.
func (s *scope) find(name string, asker *Module) (definition, bool) {
	return s.search(name, asker, asker.distanceTo)
}

// findOldest is find for what exists once in a loader, whoever asks.
func (s *scope) findOldest(name string, asker *Module) (definition, bool) {
	return s.search(name, asker, func(*Module) distance { return inBundle })
}

// As for the system's loader, a definition without a version serves a reference to
// any, as in "name@version".
func (s *scope) search(name string, asker *Module, distanceTo func(*Module) distance) (best definition, found bool) {
	if s.isEmptyBut(asker) {
		return definition{}, false
	}
	bare, version, _ := strings.Cut(name, "@")
	if d, ok := s.defined[bare]; ok || s.onlyModuleIs(asker) {
		return d, ok
	}
	s.index()
	nearest := unrelated
	consider := func(d definition) {
		if version != "" && d.version != "" && d.version != version {
			return
		}
		far := distanceTo(d.owner)
		if !found || cmp.Or(cmp.Compare(far, nearest), byAge(d, best)) < 0 {
			best, nearest, found = d, far, true
		}
	}
	for _, key := range slices.Compact([]string{name, bare}) {
		if oldest, ok := s.exported[key]; ok {
			consider(oldest)
			for _, d := range s.shadowed[key] {
				consider(d)
			}
		}
	}
	// A stranger's free would be handed what the C library's strdup has allocated.
	if found && nearest == unrelated && asker.system != nil && native.IsAllocator(bare) {
		return definition{}, false
	}
	return best, found
}

// distance ranks the modules whose exports a module can bind to.
type distance uint8

const (
	inBundle distance = iota // of the same load
	dependedOn
	unrelated
)

func (m *Module) distanceTo(other *Module) distance {
	if m == nil || m.format == erlFormat || m.bundle == other.bundle {
		return inBundle
	}
	if within(m.bundle.dependedOn())(other) {
		return dependedOn
	}
	return unrelated
}

// bundle is the modules that one load adds.
type bundle struct {
	members []*Module // only while they are linked
	closure moduleSet
}

// dependedOn returns the members, and all that they declare a need for in turn.
func (b *bundle) dependedOn() moduleSet {
	if b.closure == nil {
		b.closure = reachable(b.members, dependenciesOf, func(*Module) bool { return true })
	}
	return b.closure
}

func dependenciesOf(m *Module) moduleSet {
	set := moduleSet{}
	for _, dependency := range m.dependencies {
		set[dependency] = struct{}{}
	}
	return set
}

func byAge(a, b definition) int { return cmp.Compare(a.owner.age, b.owner.age) }

func (s *scope) index() {
	for _, m := range s.unindexed {
		if s.exported == nil {
			s.exported = make(map[string]definition, m.symbols.Load().Globals())
			s.shadowed = map[string][]definition{}
		}
		for export := range m.exports {
			s.insert(export.Name, definition{export.Addr, m, export.Version, export.Kind == link.ThreadLocal})
		}
	}
	s.unindexed = nil
}

func (s *scope) insert(name string, d definition) {
	if _, taken := s.defined[name]; taken {
		s.log.Debug("tenon: the host already defines a module's symbol", "symbol", name, "loses", d.owner.name)
	}
	winner, taken := s.exported[name]
	if !taken {
		s.exported[name] = d
		return
	}
	if byAge(d, winner) < 0 {
		s.exported[name], winner, d = d, d, winner
	}
	s.log.Debug("tenon: two modules export one symbol", "symbol", name, "wins", winner.owner.name, "loses", d.owner.name)
	at, _ := slices.BinarySearchFunc(s.shadowed[name], d, byAge)
	s.shadowed[name] = slices.Insert(s.shadowed[name], at, d)
}

// removeAll is much quicker than removing each module, name by name.
func (s *scope) removeAll() { s.exported, s.shadowed, s.unindexed = nil, nil, nil }

func (s *scope) remove(m *Module) {
	if i := slices.Index(s.unindexed, m); i >= 0 {
		s.unindexed = slices.Delete(s.unindexed, i, i+1)
		return
	}
	if len(s.exported) == 0 {
		return
	}
	for export := range m.exports {
		name := export.Name
		younger := slices.DeleteFunc(s.shadowed[name], func(d definition) bool { return d.owner == m })
		if s.exported[name].owner == m {
			delete(s.exported, name)
			if len(younger) > 0 {
				s.exported[name], younger = younger[0], younger[1:]
			}
		}
		delete(s.shadowed, name)
		if len(younger) > 0 {
			s.shadowed[name] = younger
		}
	}
}

// exports yields the symbols that the module offers to others.
func (m *Module) exports(yield func(link.Symbol) bool) {
	if table := m.symbols.Load(); table != nil {
		for s := range table.Exports() {
			if !m.format.keepsPrivate(s.Name) && !yield(s) {
				return
			}
		}
	}
}

// keepsPrivate reports whether a name is one by which each module describes itself.
func (f format) keepsPrivate(name string) bool {
	switch name {
	case "erl_id", "erl_version", "erl_copyright", "erl_dependancies":
		return f == erlFormat
	case "_init", "_fini", "_start":
		return f != objectFormat
	case "__init", "KModuleMain", "_end":
		return f == sharedFormat
	}
	return false
}
