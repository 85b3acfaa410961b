package kmod

import (
	"slices"
	"sync"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

// A set is the modules that are judged together for one kernel.
type set struct {
	*target
	members []member
	names   map[string]bool          // of the members, unless each is judged alone
	offers  map[string]*bid          // by symbol, likewise
	addOns  map[*ko.Module]*member   // installed modules that turned out to be needed
	barred  map[string]verity.Verity // what isBarred has found
	err     error
}

// A member is a module on its way to a verdict.
type member struct {
	*ko.Module
	verdict         *Verdict
	prepared        sync.Once
	offered         []offer // for each import, what vmlinux or the set has
	sound           bool    // it is enough of a module for its symbols to be worth a look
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
	vermagic string // of its module, whose view may be changing
	next     *bid
}

// offerFor prefers a build for the same kernel, since a folder may hold builds for several.
func (first *bid) offerFor(vermagic string) offer {
	for b := first; b != nil && first.next != nil; b = b.next {
		if b.vermagic == vermagic {
			return b.offer
		}
	}
	return first.offer
}

func newSet(t *target, modules []*ko.Module, verdicts []Verdict) *set {
	s := &set{target: t, members: make([]member, 0, len(modules)), addOns: map[*ko.Module]*member{}}
	s.barred = map[string]verity.Verity{}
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
	for _, m := range filesOf(t.Loaded) {
		s.members = append(s.members, member{Module: m, verdict: &Verdict{Loads: true, trusted: no},
			proprietary: isProprietary(m), started: true, judged: true})
		count += len(m.Exports)
	}
	s.names, s.offers = make(map[string]bool, len(modules)), make(map[string]*bid, count)
	offers := make([]bid, 0, count)
	for i := range slices.Backward(s.members) {
		m := &s.members[i]
		s.names[m.Name] = true
		for j := range m.Exports {
			e := &m.Exports[j]
			offers = append(offers, bid{offer{e, m}, m.Vermagic, s.offers[e.Name]})
			s.offers[e.Name] = &offers[len(offers)-1]
		}
	}
	return s
}

func (s *set) judgeAll() error {
	s.openProviders()
	// Judging is serial, and prepares what it meets. Other cores do so from the far end meanwhile.
	var ahead sync.WaitGroup
	defer ahead.Wait()
	ahead.Go(func() {
		parallel.For(len(s.members), func(i int) { s.prepare(&s.members[len(s.members)-1-i]) })
	})
	for i := range s.members {
		s.judge(&s.members[i])
	}
	return s.err
}

// openProviders reads side by side the kernel's own modules that will be asked
// for, where no list has their exports.
func (s *set) openProviders() {
	if s.exports.WithModules || s.Tree == nil {
		return
	}
	var files []ModuleFile
	seen := map[string]bool{}
	for i := range s.members {
		for _, name := range s.members[i].Depends {
			if !seen[name] && !s.names[name] {
				if file, ok := s.Tree.OwnFile(name); ok {
					files = append(files, file)
				}
			}
			seen[name] = true
		}
	}
	s.Tree.OpenAll(files)
}

// judge completes a member's verdict, after those of the members that it needs.
func (s *set) judge(m *member) {
	if m.started {
		return
	}
	m.started = true
	s.prepare(m)
	imports := m.Imports
	if m.sound {
		for i := range m.LastBadAfter {
			s.resolve(m, imports[i], m.offered[i])
		}
		for _, name := range m.BadSymbols {
			m.verdict.refuse(stageSymbols, ENOEXEC, Problem{Kind: KindBadSymbol, Symbol: name,
				Message: "is a common symbol, or lies in a section that is not there", Advice: "Compile the module with -fno-common."})
		}
		for i := m.LastBadAfter; i < len(imports); i++ {
			s.resolve(m, imports[i], m.offered[i])
		}
		s.checkExports(m)
	}
	m.verdict.conclude()
	m.judged = true
}

// takeView leaves of a module what this kernel's loader sees, and reports whether that is known.
func (s *set) takeView(m *member) bool {
	if m.InfoUnloaded && s.Has(vmlinux.UniqueSections) == unknown {
		m.verdict.malformed(unknown, stageFormat, "its .modinfo is not marked to be loaded")
		return false
	}
	if m.InfoUnloaded && s.Has(vmlinux.UniqueSections) == no {
		bare := *m.Module
		bare.Marks, bare.License, bare.Namespaces = ko.Marks{}, "", nil
		m.Module = &bare
	}
	if m.Classic == nil {
		return true
	}
	classic := *m.Module
	classic.Imports, classic.Versions = m.Classic.Imports, m.Classic.Versions
	switch extended := s.Has(vmlinux.ExtendedRecords); {
	case extended == yes && m.Classic.Unpaired:
		m.verdict.malformed(yes, stageFormat, "its extended version records lack names or CRCs")
	case extended == yes:
	case extended == no, !m.Classic.Unpaired && slices.Equal(classic.Versioned(), m.Versioned()):
		m.Module = &classic
	default:
		m.verdict.doubt(stageLayout, Problem{Kind: KindCRCMismatch, Advice: "Name the kernel's image or its package.",
			Message: "it has extended version records, which only some kernels read"})
		return false
	}
	return true
}

// prepare does all that does not depend on other members' verdicts, so it can go side by side.
func (s *set) prepare(m *member) { m.prepared.Do(func() { s.prepareOnce(m) }) }

func (s *set) prepareOnce(m *member) {
	if m.judged {
		return
	}
	m.sound = s.takeView(m) && s.checkAlone(m.verdict, m.Module, m.Versions)
	m.proprietary = isProprietary(m.Module)
	m.offered = make([]offer, len(m.Imports))
	for i := range m.Imports {
		name := m.Imports[i].Name
		if row := s.exports.Index[name]; row != nil && row.Owner == Vmlinux {
			m.offered[i].Export = row
		} else if first := s.offers[name]; first != nil {
			m.offered[i] = first.offerFor(m.Vermagic)
		}
	}
}

// checkExports refuses a name that is sure to be taken when the module loads, and
// warns of one that may be.
func (s *set) checkExports(m *member) {
	for i := range m.Exports {
		name, owner := m.Exports[i].Name, ""
		if row := s.exports.Index[name]; row != nil {
			owner = row.Owner
		} else if !s.exports.WithModules && s.Tree != nil {
			owner = s.Tree.Owners()[name]
		}
		s.checkProtectedExport(m, name, owner)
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
		p := Problem{Kind: KindDuplicateExport, Symbol: name, Message: text.Printablef("is also exported by %s", owner)}
		if loaded {
			p.Advice = "Rename the export, or drop it."
			m.verdict.refuse(stageExports, ENOEXEC, p)
		} else {
			p.Message += ", so the two cannot be loaded together"
			m.verdict.warn(p)
		}
	}
}
