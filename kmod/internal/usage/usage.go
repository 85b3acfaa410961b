// Package usage finds the kernel's types that a module relies on, from its debug information
// if it has any, and from how its code uses pointers.
package usage

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/cilium/ebpf/btf"

	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
)

type finder struct {
	sets    []*types.Set
	own     *types.Set // the module's BTF, or nil
	bound   []string
	symbols map[string]btf.Type
	// declared has the types in the module's DWARF. It is nil without that.
	declared map[btf.Type]bool
	known    map[btf.Type]bool

	whole   map[btf.Type]bool
	partial map[frameKey]*types.Layout
}

type frameKey struct {
	typ  btf.Type
	from string
}

// find returns the layouts that a module relies on, sorted, or false if it shows too little to
// tell. Elsewhere returns the set of any other module that has some name, or nil.
func find(m *ko.Module, sets []*types.Set, elsewhere func(string) *types.Set, bound []string) ([]types.Layout, bool) {
	file := m.Contents
	f := &finder{sets: sets, bound: bound, symbols: map[string]btf.Type{}, known: map[btf.Type]bool{},
		whole: map[btf.Type]bool{}, partial: map[frameKey]*types.Layout{}}
	readsCode := file.Machine == elf.EM_X86_64
	f.useDWARF(file, elsewhere, !readsCode)
	if f.declared == nil && !readsCode {
		return nil, false
	}
	for _, name := range bound {
		f.useSymbol(f.symbolType(name))
	}
	if f.declared == nil {
		f.useProbed(m, elsewhere)
	}
	if data := file.SplitBTF(); len(data) > 0 {
		f.own, _ = types.Load(data, "", sets[0]) // it only spares guesses
	}
	if readsCode {
		f.match(f.trace(file))
	}
	return f.layouts(), true
}

// useSymbol notes all the types in a prototype or a variable's type, and what those point to.
func (f *finder) useSymbol(t btf.Type) {
	if prototype, ok := t.(*btf.FuncProto); ok {
		f.useSymbol(prototype.Return)
		for _, p := range prototype.Params {
			f.useSymbol(p.Type)
		}
		return
	}
	const mostStars = 8
	for i := 0; t != nil && i < mostStars; i++ {
		f.useWhole(types.Element(t))
		t = types.Pointee(types.Element(t))
	}
}

func (f *finder) useWhole(t btf.Type) {
	if !types.HasLayout(t) || f.whole[t] {
		return
	}
	f.whole[t] = true
	for _, part := range types.Parts(t) {
		f.useWhole(part)
	}
}

// use notes only the members that some accesses touch, as the type is a guess.
func (f *finder) use(frame types.Frame, accesses []types.Access) {
	key := frameKey{frame.Type, frame.From.Name}
	if f.partial[key] == nil {
		f.partial[key] = &types.Layout{Type: types.Name(frame.Type), Owner: f.ownerOf(frame.Type)}
		if frame.From.Name != "" {
			f.partial[key].From = &frame.From
		}
	}
	for _, a := range accesses {
		f.partial[key].Members = append(f.partial[key].Members, f.touched(frame, a)...)
	}
}

func (f *finder) ownerOf(t btf.Type) string {
	for _, set := range f.sets {
		if set.Has(t) {
			return set.Owner
		}
	}
	return ""
}

func (f *finder) layouts() (all []types.Layout) {
	for t := range f.whole {
		all = append(all, types.Whole(t, f.ownerOf(t)))
	}
	for key, l := range f.partial {
		if !f.whole[key.typ] {
			slices.SortFunc(l.Members, compareMembers)
			l.Members = slices.CompactFunc(l.Members, func(a, b types.Member) bool { return a.Name == b.Name })
			all = append(all, *l)
		}
	}
	all = filter(all, func(l types.Layout) bool { return l.Type != "" })
	slices.SortFunc(all, func(a, b types.Layout) int {
		none := new(types.Member)
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Size, b.Size),
			compareMembers(*cmp.Or(a.From, none), *cmp.Or(b.From, none)),
			slices.CompareFunc(a.Members, b.Members, compareMembers))
	})
	return all
}

func compareMembers(a, b types.Member) int {
	return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Size, b.Size))
}
