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

// listInitialisers reads the relocated lists of constructors and destructors.
func (w *writer) listInitialisers() {
	lists := slices.DeleteFunc(slices.Clone(w.groups[fixedGroups:]), func(g group) bool { return g.role <= zeroFilled })
	slices.SortStableFunc(lists, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.role.stage(), b.role.stage()), cmp.Compare(a.priority, b.priority))
	})
	var fragments []uint64
	for _, g := range lists {
		switch g.role {
		case initCode:
			w.Init = append(w.Init, w.base+g.offset)
		case finiCode:
			fragments = append(fragments, w.base+g.offset)
		case finiArray, dtors:
			w.Fini = append(w.Fini, w.readList(&g)...)
		default:
			w.Init = append(w.Init, w.readList(&g)...)
		}
		if g.role == preinitArray {
			w.Preinit = len(w.Init)
		}
	}
	slices.Reverse(w.Fini)
	w.Fini = append(w.Fini, fragments...)
}

// stage merges the old lists with the arrays that replaced them.
func (r role) stage() role {
	if r == ctors || r == dtors {
		return r - 1
	}
	return r
}

func (w *writer) readList(g *group) []uint64 {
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
