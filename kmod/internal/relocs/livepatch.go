package relocs

import (
	"fmt"
	"strconv"
	"strings"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/vmlinux"
)

// resolvePatch looks up the symbols of a live patch's relocations in kallsyms. It reports whether the
// loader goes on to apply them: those for a module wait until the patch is enabled.
func (p *relocating) resolvePatch(table *object.Section) bool {
	if p.Has(vmlinux.Livepatching) == no {
		return false
	}
	refuse := func(symbol, message string) {
		p.add(Fault{Kind: PatchSymbol, Refused: p.Has(vmlinux.Livepatching), Symbol: strings.Clone(symbol),
			Message: message})
	}
	patched, _, ok := cutObject(p.SectionName(table), ".klp.rela.")
	if !ok {
		refuse("", text.Printablef("section %s is marked as a live patch's, but not named so", p.SectionName(table)))
		return false
	}
	relocs, err := p.Relocs(table)
	if patched != ko.Vmlinux || err != nil {
		return false
	}
	symbols, err := p.Symbols()
	if err != nil {
		p.add(Fault{Kind: PatchSymbol, Refused: unknown,
			Message: "it patches the kernel, whose symbols are not at hand"})
		return false
	}
	for i := range relocs.Len() {
		if index := int(relocs.At(i).Symbol); index < p.Symtab.Len() {
			symbol := p.Symtab.At(index)
			if fault := patchSymbolFault(symbol, p.Symtab.Name(symbol), symbols); fault != "" {
				refuse(p.Symtab.Name(symbol), fault)
				return false
			}
		}
	}
	return true
}

// cutObject parts a name of the form PREFIX OBJECT.REST.
func cutObject(name, prefix string) (object, rest string, ok bool) {
	name, ok = strings.CutPrefix(name, prefix)
	object, rest, _ = strings.Cut(name, ".")
	return object, rest, ok && object != ""
}

// patchSymbolFault reads a name of the form .klp.sym.OBJECT.NAME,POSITION. Position 0 means the only one.
func patchSymbolFault(symbol object.Symbol, label string, symbols *symlist.Map) string {
	owner, rest, ok := cutObject(label, ".klp.sym.")
	name, number, _ := strings.Cut(rest, ",")
	position, err := strconv.Atoi(number)
	found := len(symbols.Lookup(name))
	switch {
	case symbol.Section != ko.SectionLivepatch || !ok || err != nil:
		return "is not marked and named as a live patch's symbol"
	case owner != ko.Vmlinux:
		return "is in a module, which a patch to the kernel itself cannot count on"
	case found == 0:
		return "is not in the kernel"
	case position > found || position == 0 && found > 1:
		return fmt.Sprintf("is in the kernel %s", text.Count(found, "time"))
	}
	return ""
}
