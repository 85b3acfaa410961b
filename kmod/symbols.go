package kmod

import (
	"cmp"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

// findInstalled returns the offer of an installed module, or else a module of the
// kernel's own that once had the symbol.
func (s *set) findInstalled(m *member, symbol string) (found offer, former string) {
	replaced := func(name string) bool { return name == m.Name || s.names[name] }
	a, err := s.Find(kernel.Query{Symbol: symbol, Likely: m.Depends, Replaced: replaced, Ignored: s.IgnoreFolders})
	s.err = cmp.Or(s.err, err)
	if a.AddOn == nil {
		return offer{Export: a.Export}, a.Former
	}
	if s.addOns[a.AddOn] == nil {
		s.addOns[a.AddOn] = &member{Module: a.AddOn, verdict: new(Verdict), installed: true}
		s.examine(s.addOns[a.AddOn].verdict, a.AddOn, a.AddOn.Contents)
		s.prepare(s.addOns[a.AddOn])
	}
	return offer{Export: a.Export, from: s.addOns[a.AddOn]}, ""
}

// resolve follows the kernel's resolve_symbol.
func (s *set) resolve(m *member, wanted Import, o offer) {
	v, former := m.verdict, ""
	if o.Export == nil {
		o, former = s.findInstalled(m, wanted.Name)
	}
	if s.list != nil && o.from == nil {
		s.classify(v, wanted.Name, o.Export)
	}
	if o.from != nil {
		s.judge(o.from)
		if !o.from.installed && !slices.Contains(v.Needs, o.from.Path) {
			v.Needs = append(v.Needs, o.from.Path)
		}
	}
	if o.Export == nil && s.mayBeInUnseenModule(m) {
		v.doubt(stageSymbols, Problem{Kind: KindUncheckedSymbol, Symbol: wanted.Name,
			Message: "is not in the image, and the kernel's modules are not at hand",
			Advice:  "Name the kernel's package, its headers or its Module.symvers."})
		return
	}
	if o.from != nil && o.from.judged && o.from.verdict.CannotTell() {
		v.doubt(stageSymbols, Problem{Kind: KindDependency, Symbol: wanted.Name,
			Message: text.Printablef("comes from %s, which may not load", o.from.Path),
			Advice:  text.Printablef("Check %s first.", o.from.Path)})
	}
	p := s.whyHidden(m, o, former)
	v.relocateWeak(wanted.Name, p != nil)
	if p != nil {
		p.Symbol = wanted.Name
		if wanted.Weak {
			v.warn(Problem{Kind: KindWeakNull, Symbol: wanted.Name,
				Message: p.Message + ", so the weak reference will be NULL"})
		} else {
			v.refuse(stageSymbols, ENOENT, *p)
		}
		return
	}
	s.checkBarredProvider(v, o)
	s.checkProtectedImport(m, o)
	switch {
	case !s.exports.Versioned || !m.Versions.Present || o.from != nil && o.from.ExportsBare:
	case !wanted.HasCRC:
		s.refuseMissingCRC(v, m.Versions, stageSymbols, EINVAL, wanted.Name)
	case !wanted.Accepts(o.Export):
		v.refuse(stageSymbols, EINVAL, s.crcMismatch(wanted, o.Export))
	}
	if o.Namespace != "" && !mayUse(m.Module, o.Namespace) {
		s.refuseNamespace(v, o.Export)
	}
}

func (s *set) refuseNamespace(v *Verdict, e *Export) {
	p := Problem{Kind: KindNamespace, Symbol: e.Name,
		Message: text.Printablef("is in namespace %s, which the module does not import", e.Namespace),
		Advice:  text.Printablef("Add MODULE_IMPORT_NS for %s to the source, and rebuild.", e.Namespace)}
	if list, ok := strings.CutPrefix(e.Namespace, privateNamespace); ok {
		p.Message = text.Printablef("is exported only to %s", list)
		p.Advice = "Do without the symbol."
	}
	// The option is so rare that a kernel must be known to have it.
	v.refuseIf(verity.Of(s.Has(vmlinux.LaxNamespaces) != yes), stageSymbols, EINVAL, p)
}

// isBarred tells whether module_blacklist= names one of the kernel's own modules, or one that this needs.
func (s *set) isBarred(name string) verity.Verity {
	if name == Vmlinux || len(s.policy().blacklist) == 0 {
		return no
	}
	blacklist := s.policy().blacklist
	if slices.Contains(blacklist, name) {
		return yes
	}
	if barred, seen := s.barred[name]; seen {
		return barred
	}
	depends, known := s.OwnDepends(name)
	s.barred[name] = no // ends a cycle
	free := yes
	isListed := func(e Export) bool { return slices.Contains(blacklist, e.Owner) }
	if !known && slices.ContainsFunc(s.exports.Rows, isListed) {
		free = unknown
	}
	for _, needed := range depends {
		free = free.And(s.isBarred(needed).Not())
	}
	s.barred[name] = free.Not()
	return free.Not()
}

func (s *set) checkBarredProvider(v *Verdict, o offer) {
	if o.from == nil && s.isBarred(o.Owner) == unknown {
		v.doubt(stageSymbols, Problem{Kind: KindDependency, Symbol: o.Name, Advice: "Name the kernel's package.",
			Message: text.Printablef("comes from %s, which may need a module that is in module_blacklist=", o.Owner)})
	}
}

// mayBeInUnseenModule reports whether m depends on modules that nothing is known of.
func (s *set) mayBeInUnseenModule(m *member) bool {
	return !s.KnowsModules() && slices.ContainsFunc(m.Depends, func(name string) bool { return !s.names[name] })
}

// whyHidden says why the loader would not find a symbol, and tracks the licences
// that decide it as the loader does.
func (s *set) whyHidden(m *member, o offer, former string) *Problem {
	const relicense = "Do without the symbol, or use a GPL-compatible licence throughout."
	switch {
	case o.Export == nil && former != "":
		return &Problem{Kind: KindMissingSymbol,
			Message: text.Printablef("belongs to the kernel's %s, which is replaced or not installed", former),
			Advice:  "Install the module that exports it, or rebuild against its replacement."}
	case o.Export == nil:
		return &Problem{Kind: KindMissingSymbol, Message: "nothing exports it",
			Advice: "Name or install the module that exports it, or port the module to " + s.Label() + "."}
	case o.from != nil && !o.from.judged:
		return &Problem{Kind: KindDependency, Advice: "Break the cycle.",
			Message: text.Printablef("comes from %s, which in turn needs this module", o.from.Path)}
	case o.from != nil && o.from.verdict.Errno != "":
		return &Problem{Kind: KindDependency, Advice: text.Printablef("Mend %s first.", o.from.Path),
			Message: text.Printablef("comes from %s, which will not load", o.from.Path)}
	case o.from == nil && s.isBarred(o.Owner) == yes:
		return &Problem{Kind: KindDependency, Advice: "Take it off the kernel's command line.",
			Message: text.Printablef("comes from %s, which module_blacklist= keeps from loading", o.Owner)}
	case o.GPLOnly && m.proprietary && isProprietary(m.Module):
		return &Problem{Kind: KindGPLOnly,
			Message: text.Printablef("is GPL-only, and the module's licence is '%s'", m.License), Advice: relicense}
	case o.GPLOnly && m.proprietary:
		return &Problem{Kind: KindProprietaryDependency,
			Message: "is GPL-only, and the module also uses a proprietary module", Advice: relicense}
	}
	m.usesGPLOnly = m.usesGPLOnly || o.GPLOnly
	if o.from == nil || !o.from.proprietary || m.proprietary || s.Has(vmlinux.InheritedTaint) == no {
		return nil
	}
	if s.Has(vmlinux.InheritedTaint) == unknown {
		m.verdict.refuseIf(unknown, stageSymbols, ENOENT, Problem{Kind: KindProprietaryDependency, Symbol: o.Name,
			Message: text.Printablef("comes from the proprietary %s", o.Owner), Advice: relicense})
		return nil
	}
	if m.usesGPLOnly {
		return &Problem{Kind: KindProprietaryDependency, Advice: relicense,
			Message: text.Printablef("comes from the proprietary %s, and the module also uses GPL-only symbols", o.Owner)}
	}
	m.proprietary = true
	m.verdict.warn(Problem{Kind: KindProprietary,
		Message: text.Printablef("taints the kernel (P): it uses the proprietary %s", o.Owner)})
	return nil
}

// privateNamespace starts a namespace that lists the modules that may use it.
const privateNamespace = "module:"

func mayUse(m *ko.Module, namespace string) bool {
	if list, ok := strings.CutPrefix(namespace, privateNamespace); ok {
		for pattern := range strings.SplitSeq(ko.Underscored(list), ",") {
			prefix, open := strings.CutSuffix(pattern, "*")
			if name := ko.Underscored(m.Name); name == pattern || open && strings.HasPrefix(name, prefix) {
				return true
			}
		}
	}
	return slices.Contains(m.Namespaces, namespace)
}

func (s *set) classify(v *Verdict, symbol string, e *Export) {
	class := s.list.classOf(e)
	if e == nil {
		if symbols, err := s.Symbols(); err == nil && symbols.Lookup(symbol) != nil {
			class = Address
		}
	}
	if v.Classes == nil {
		v.Classes = map[string]Class{}
	}
	v.Classes[symbol] = class
	if class != Unsupported {
		return
	}
	p := Problem{Kind: KindUnsupportedSymbol, Symbol: symbol, Message: "is outside the stable ABI"}
	if s.RequireStable {
		p.Advice = "Do without the symbol, or ask the kernel's vendor to add it to the list."
		v.refuse(stagePolicy, "", p)
	} else {
		v.warn(p)
	}
}
