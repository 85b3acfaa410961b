package kmod

import (
	"slices"

	"tenon/internal/text"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

// readProtection returns nil unless the kernel keeps some symbols for the modules that it has signed,
// as Android's generic kernel does.
func (t *target) readProtection() *vmlinux.Protection {
	if t.Quick || t.Has(vmlinux.Protecting) != yes {
		return nil
	}
	lists := new(vmlinux.Protection)
	if image, err := t.Image(); err == nil {
		*lists, _ = image.Protection() // lists that cannot be had are nil
	}
	slices.Sort(lists.Permitted)
	slices.Sort(lists.Protected)
	return lists
}

func listed(sorted []string, name string) verity.Verity {
	if sorted == nil {
		return unknown
	}
	_, found := slices.BinarySearch(sorted, name)
	return verity.Of(found)
}

const nameTheLists = "Name the kernel's image or boot.img, or its list of permitted symbols as the stable ABI list."

func (s *set) checkProtectedImport(m *member, o offer) {
	lists := s.protection()
	if lists == nil || o.from != nil && o.from.verdict.trusted != yes {
		return
	}
	permitted := listed(lists.Permitted, o.Name)
	if permitted == unknown && s.list != nil {
		permitted = verity.Of(s.list.classOf(o.Export) == Supported)
	}
	rule := permitted.Not().And(m.verdict.trusted.Not())
	if o.Owner == Vmlinux && !s.IsAtLeast("6.6") { // at first only modules' exports were protected
		rule = rule.And(unknown)
	}
	p := Problem{Kind: KindProtectedSymbol, Symbol: o.Name, Message: "is only for modules that the kernel has signed",
		Advice: "Do without the symbol, or have it added to the kernel's symbol list."}
	switch rule {
	case yes:
		m.verdict.refuse(stageSymbols, EACCES, p)
	case unknown:
		p.Message, p.Advice = "may be only for modules that the kernel has signed", nameTheLists
		m.verdict.doubt(stageSymbols, p)
	}
}

// checkProtectedExport is given the kernel's own module that has such an export, if one is known.
func (s *set) checkProtectedExport(m *member, name, owner string) {
	lists := s.protection()
	if lists == nil {
		return
	}
	protected := listed(lists.Protected, name)
	if protected == unknown && owner == "" && s.KnowsModules() { // only their exports are ever protected
		protected = no
	}
	p := Problem{Kind: KindProtectedSymbol, Symbol: name, Advice: "Rename the export, or use the kernel's own module.",
		Message: text.Printablef("may be exported only by a module that %s has signed", s.Label())}
	switch protected.And(m.verdict.trusted.Not()) {
	case yes:
		m.verdict.refuse(stageExports, EACCES, p)
	case unknown:
		p.Advice = "Name the kernel's image or boot.img."
		m.verdict.doubt(stageExports, p)
	}
}
