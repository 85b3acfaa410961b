package relink

import (
	"tenon/internal/object"
)

// An entry of these tables starts with two 32-bit distances: to an instruction, and to
// where the kernel may send it instead. The code itself shows no such branch.
const (
	alternativesTable = ".altinstructions"
	exceptionTable    = "__ex_table"
	jumpTable         = "__jump_table"
	staticCallTable   = ".static_call_sites"
)

// A detour is a branch that only a table tells of.
type detour struct {
	from spot
	to   reference
}

func (w *walk) detours() []detour {
	var all []detour
	for _, s := range w.Sections {
		switch s.Name {
		case alternativesTable:
			all = append(all, withoutEmpty(s, w.detoursOf(s))...)
		case exceptionTable, jumpTable, staticCallTable:
			all = append(all, w.detoursOf(s)...)
		}
	}
	return all
}

// detoursOf finds entries by their relocations, since their size differs between releases.
func (w *walk) detoursOf(table *section) []detour {
	var found []detour
	relocs := w.parts[table].relocs
	for i := 1; i < len(relocs); i++ {
		first, second := reference{Reloc: &relocs[i-1], In: table}, reference{Reloc: &relocs[i], In: table}
		from := w.target(first)
		if second.Offset == first.Offset+4 && isRelative(w.arch, second.Type) && from.in != nil && from.in.IsCode() {
			found = append(found, detour{from, second})
		}
	}
	return found
}

// withoutEmpty drops the alternatives that replace code with nothing, whose address is
// that of the next replacement. Entries of 12 or 14 bytes end with the length.
func withoutEmpty(table *section, all []detour) []detour {
	if len(table.Data) != 12*len(all) && len(table.Data) != 14*len(all) {
		return all
	}
	var kept []detour
	for i, d := range all {
		size := len(table.Data) / len(all)
		if table.Data[(i+1)*size-1] != 0 {
			kept = append(kept, d)
		}
	}
	return kept
}

// addDetours makes each detour a reference of the instruction that it starts from.
func (w *walk) addDetours() {
	for _, d := range w.detours() {
		p := w.parts[d.from.in]
		p.relocs = append(p.relocs, object.Reloc{
			Offset: d.from.at, Type: w.arch.Word, Symbol: d.to.Symbol, Addend: d.to.Addend,
		})
	}
}

// cutFragments parts the sections that hold pieces of many functions, and no symbols.
func (w *walk) cutFragments() {
	for r := range w.References() {
		if to := w.target(r); to.bytes(1) != nil && w.machine.startsFragment(r, to) {
			w.parts[to.in].cuts = append(w.parts[to.in].cuts, to.at)
		}
	}
}
