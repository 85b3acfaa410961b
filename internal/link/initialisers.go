package link

import (
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"strconv"
	"strings"

	"tenon/internal/arch"
)

// fragmentGroup returns the group for a section called .init or .fini. The start files crti.o
// and crtn.o make one function of all such. Without them, each becomes a function.
func (p *Plan) fragmentGroup(section, function string, r role) uint32 {
	fresh := group{access: Execute, role: r}
	slot, _ := p.symbols.probe(function)
	s := &p.symbols.all[slot.id]
	if slot.id == 0 || s.state != defined || s.owner.SectionName(&s.owner.Sections[s.section]) != section {
		return p.newGroup(fresh)
	}
	fresh.function = slot.id
	return p.namedGroup(section, fresh, nil)
}

// padFragments lets a function run on from one fragment into the next.
func (w *writer) padFragments() {
	for _, g := range w.groups[fixedGroups:] {
		if g.function == 0 || w.Arch.Nop == nil {
			continue
		}
		for code := w.bytesOf(&g); len(code) > 0; {
			code = code[copy(code, w.Arch.Nop):]
		}
	}
}

// listInitialisers reads the relocated lists of constructors and destructors.
func (w *writer) listInitialisers() {
	lists := slices.DeleteFunc(slices.Clone(w.groups[fixedGroups:]), func(g group) bool { return g.role <= zeroFilled })
	lists = w.leaveToStartFiles(lists, ".ctors", initCode)
	lists = w.leaveToStartFiles(lists, ".dtors", finiCode)
	slices.SortStableFunc(lists, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.stage(), b.stage()), cmp.Compare(a.priority, b.priority))
	})
	var fragments []uint64
	for _, g := range lists {
		switch g.stage() {
		case finiCode:
			fragments = append(fragments, w.functionsOf(&g)...)
		case finiArray:
			w.Fini = append(w.Fini, w.functionsOf(&g)...)
		default:
			w.Init = append(w.Init, w.functionsOf(&g)...)
		}
		if g.role == preinitArray {
			w.Preinit = len(w.Init)
		}
	}
	slices.Reverse(w.Fini)
	w.Fini = append(w.Fini, fragments...)
}

// leaveToStartFiles drops a list that the fragments walk themselves, and gives them its turn.
// That is so if crtbegin.o and crtend.o have marked its ends, with -1 and 0.
func (w *writer) leaveToStartFiles(lists []group, name string, walker role) []group {
	id, ok := w.named[name]
	if !ok || !slices.ContainsFunc(lists, func(g group) bool { return g.role == walker }) {
		return lists
	}
	walked := w.groups[id]
	list, a := w.bytesOf(&walked), w.Arch
	if len(list) < 2*a.WordSize() || a.Wrap(int64(a.Format.Word(list))) != -1 ||
		a.Format.Word(list[len(list)-a.WordSize():]) != 0 {
		return lists
	}
	for i := range lists {
		if lists[i].role == walker {
			lists[i].priority = walked.priority
		}
	}
	return slices.DeleteFunc(lists, func(g group) bool { return g == walked })
}

// stage merges the old lists with the arrays that replaced them. So it does with
// fragments that have taken a list's priority.
func (g *group) stage() role {
	switch {
	case g.role == ctors || g.role == initCode && g.priority != 0:
		return initArray
	case g.role == dtors || g.role == finiCode && g.priority != 0:
		return finiArray
	}
	return g.role
}

func (w *writer) functionsOf(g *group) []uint64 {
	switch {
	case g.function != 0:
		return []uint64{w.symbols.all[g.function].value}
	case g.isWrapped():
		return []uint64{w.base + g.offset + w.Arch.CodeBit}
	}
	functions := readFunctions(w.Arch, w.bytesOf(g))
	if g.role == ctors || g.role == dtors {
		slices.Reverse(functions)
	}
	return functions
}

func readFunctions(a *arch.Arch, list []byte) (functions []uint64) {
	for ; len(list) >= a.WordSize(); list = list[a.WordSize():] {
		// Old start files mark the ends of a list with 0 and -1.
		if f := a.Format.Word(list); f != 0 && a.Wrap(int64(f)) != -1 {
			functions = append(functions, f)
		}
	}
	return functions
}

// arrayRole recognises lists of constructors and destructors. Lower priorities
// are constructed first, and those without one last.
func arrayRole(name string, kind elf.SectionType) (role, int32) {
	stem, suffix, _ := strings.Cut(strings.TrimPrefix(name, "."), ".")
	var r role
	switch {
	case stem == "ctors":
		r = ctors
	case stem == "dtors":
		r = dtors
	case kind == elf.SHT_INIT_ARRAY || stem == "init_array":
		r = initArray
	case kind == elf.SHT_FINI_ARRAY || stem == "fini_array":
		r = finiArray
	case kind == elf.SHT_PREINIT_ARRAY || stem == "preinit_array":
		r = preinitArray
	}
	if r == ordinary || suffix == "" {
		return r, math.MaxInt32
	}
	priority, err := strconv.ParseUint(suffix, 10, 16)
	switch {
	case err != nil:
		return r, math.MaxInt32
	case r == ctors || r == dtors:
		return r, int32(math.MaxUint16 - priority)
	}
	return r, int32(priority)
}
