package relink

import (
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/kmod"
)

// deriveLandings lists the addresses where an indirect call may land, in ascending order.
func deriveLandings(image *object.File) (table []byte, _ error) {
	a, _ := arch.For(&image.Header)
	if m := machineOf(a); m != nil {
		for _, address := range m.landings(image) {
			table = binary.LittleEndian.AppendUint64(table, address)
		}
	}
	return table, nil
}

func hasLanding(table []byte, address uint64) bool {
	at := func(i int) uint64 { return binary.LittleEndian.Uint64(table[8*i:]) }
	i := sort.Search(len(table)/8, func(i int) bool { return at(i) >= address })
	return i < len(table)/8 && at(i) == address
}

// checkLanding refuses a function that IBT or BTI will not let be called as the module does. It lets
// a weak function's address be tested, since that is the only way to use it.
func (b *binder) checkLanding(e *entry, s kmod.Symbol, symbols *kmod.SymbolMap) (err error) {
	uses := b.uses[b.Globals[e.Name]]
	if !isFunction(s) || !slices.ContainsFunc(uses, b.takesAddress) {
		return nil
	}
	callable := !b.machine.checksLandings(b.file, symbols, b.config)
	if !callable {
		callable, err = b.hasLanding(e, s.Address)
	}
	if b.preparing {
		e.Callable = callable
	}
	if callable || err != nil {
		return err
	}
	for _, r := range uses {
		if use := b.machine.useOf(r); use == indirectCall || use == nullTest && !e.Weak {
			return b.machine.lacksLanding(r)
		}
	}
	e.tested = true
	return nil
}

func (f *file) takesAddress(r reference) bool { return f.machine.useOf(r) != directCall }

// isFunction leaves out the labels that mark where stretches of code start and end.
func isFunction(s kmod.Symbol) bool {
	label := s.Name == "_text" || s.Name == "_stext" || s.Name == "_etext" ||
		strings.HasSuffix(s.Name, "_text_start") || strings.HasSuffix(s.Name, "_text_end")
	return !label && (s.Type|0x20 == 't' || s.Type|0x20 == 'w')
}
