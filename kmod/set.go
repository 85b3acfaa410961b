package kmod

import (
	"slices"

	"tenon/internal/parallel"
	"tenon/internal/text"
)

// A set is the modules that are judged together for one kernel.
type set struct {
	*target
	members []member
	names   map[string]bool     // of the members, unless each is judged alone
	offers  map[string]*bid     // by symbol, likewise
	addOns  map[*Module]*member // installed modules that turned out to be needed
	err     error
}

// A member is a module on its way to a verdict.
type member struct {
	*Module
	verdict         *Verdict
	offered         []offer // for each import, what vmlinux or the set has
	started, judged bool
	installed       bool // it is an add-on of the kernel's, and not one of the set
	proprietary     bool // by its licence, or by using a module that is
	usesGPLOnly     bool
}

// An offer is an export, and its module unless that came with the kernel.
type offer struct {
	*Export
	from *member
}

// A bid is an offer of a member's, with the next one of the same symbol.
type bid struct {
	offer
	next *bid
}

func newSet(t *target, modules []*Module, verdicts []Verdict) *set {
	s := &set{target: t, members: make([]member, 0, len(modules)), addOns: map[*Module]*member{}}
	count := 0
	for i, m := range modules {
		if m != nil {
			s.members = append(s.members, member{Module: m, verdict: &verdicts[i]})
			count += len(m.Exports)
		}
	}
	if t.Each {
		return s
	}
	for _, m := range t.Loaded {
		s.members = append(s.members, member{Module: m, verdict: &Verdict{Loads: true}, started: true, judged: true, proprietary: m.isProprietary()})
		count += len(m.Exports)
	}
	s.names, s.offers = make(map[string]bool, len(modules)), make(map[string]*bid, count)
	offers := make([]bid, 0, count)
	for i := range slices.Backward(s.members) {
		m := &s.members[i]
		s.names[m.Name] = true
		for j := range m.Exports {
			e := &m.Exports[j]
			offers = append(offers, bid{offer{e, m}, s.offers[e.Name]})
			s.offers[e.Name] = &offers[len(offers)-1]
		}
	}
	return s
}

func (s *set) judgeAll() error {
	s.openProviders()
	// The lookups take most of the time, and only they can go side by side.
	parallel.For(len(s.members), func(i int) { s.match(&s.members[i]) })
	for i := range s.members {
		s.judge(&s.members[i])
	}
	return s.err
}

// openProviders reads side by side the kernel's own modules that will be asked
// for, where no list has their exports.
func (s *set) openProviders() {
	if s.exports.withModules || s.tree == nil {
		return
	}
	var files []ModuleFile
	seen := map[string]bool{}
	for _, m := range s.members {
		for _, name := range m.Depends {
			if !seen[name] && !s.names[name] {
				if file, ok := s.tree.ownFile(name); ok {
					files = append(files, file)
				}
			}
			seen[name] = true
		}
	}
	s.tree.openAll(files)
}

// judge completes a member's verdict, after those of the members that it needs.
func (s *set) judge(m *member) {
	if m.started {
		return
	}
	m.started, m.proprietary = true, m.isProprietary()
	imports, versions := m.Imports, m.versions
	if m.classic != nil && s.has(extendedRecords) == no {
		imports, versions = m.classic.imports, m.classic.versions
	}
	if s.checkAlone(m.verdict, m.Module, versions) {
		versioned := s.exports.versioned && versions.present
		for i := range m.lastBadAfter {
			s.resolve(m, imports[i], m.offered[i], versioned)
		}
		for _, name := range m.badSymbols {
			m.verdict.refuse(stageSymbols, ENOEXEC, Problem{Kind: "bad-symbol", Symbol: name,
				Message: "is a common symbol, or lies in a section that is not there", Advice: "Compile the module with -fno-common."})
		}
		for i := m.lastBadAfter; i < len(imports); i++ {
			s.resolve(m, imports[i], m.offered[i], versioned)
		}
		s.checkExports(m)
	}
	m.verdict.conclude()
	m.judged = true
}

func (s *set) match(m *member) {
	m.offered = make([]offer, len(m.Imports))
	for i := range m.Imports {
		name := m.Imports[i].Name
		if row := s.exports.index[name]; row != nil && row.Owner == Vmlinux {
			m.offered[i].Export = row
		} else if first := s.offers[name]; first != nil {
			m.offered[i] = first.offer
			// A folder may hold builds for several kernels: each goes with its own.
			for b := first.next; b != nil && m.offered[i].from.Vermagic != m.Vermagic; b = b.next {
				if b.from.Vermagic == m.Vermagic {
					m.offered[i] = b.offer
				}
			}
		}
	}
}

// checkExports refuses a name that is sure to be taken when the module loads, and
// warns of one that may be.
func (s *set) checkExports(m *member) {
	for i := range m.Exports {
		name, owner := m.Exports[i].Name, ""
		if row := s.exports.index[name]; row != nil {
			owner = row.Owner
		} else if !s.exports.withModules && s.tree != nil {
			owner = s.tree.owners()[name]
		}
		if owner == m.Name || s.names[owner] {
			owner = ""
		}
		loaded := owner == Vmlinux || owner != "" && slices.Contains(m.Depends, owner)
		for o := s.offers[name]; o != nil && !loaded; o = o.next {
			if o.Owner != m.Name && o.from.judged && o.from.verdict.Loads {
				owner, loaded = o.Owner, true
			}
		}
		if owner == "" {
			continue
		}
		p := Problem{Kind: "duplicate-export", Symbol: name, Message: text.Printablef("is also exported by %s", owner)}
		if loaded {
			p.Advice = "Rename the export, or drop it."
			m.verdict.refuse(stageExports, ENOEXEC, p)
		} else {
			p.Message += ", so the two cannot be loaded together"
			m.verdict.warn(p)
		}
	}
}
