package relink

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"tenon/internal/object"
	"tenon/kmod"
)

func usesIBT(symbols *kmod.SymbolMap) bool {
	return symbols.Lookup("__ibt_endbr_seal") != nil || symbols.Lookup("ibt_save") != nil
}

// deriveLandings lists the addresses where an indirect call may land, in ascending
// order after a zero: those of each endbr64 that the kernel does not seal as it boots.
// The list is empty for a kernel without IBT.
func deriveLandings(f *object.File) ([]byte, error) {
	seals, code := f.Section(".ibt_endbr_seal"), f.Section(".text")
	if seals == nil || code == nil {
		return nil, nil
	}
	sealed := map[uint64]bool{}
	for at, data := uint64(0), f.Bytes(seals); at+4 <= uint64(len(data)); at += 4 {
		sealed[seals.Addr+at+uint64(int32(f.Uint32(data[at:])))] = true
	}
	endbr := pieces().Contents(".landing")[:4]
	table := make([]byte, 8)
	for at, data := 0, f.Bytes(code); ; at += len(endbr) {
		distance := bytes.Index(data[at:], endbr)
		if distance < 0 {
			return table, nil
		}
		at += distance
		if !sealed[code.Addr+uint64(at)] {
			table = binary.LittleEndian.AppendUint64(table, code.Addr+uint64(at))
		}
	}
}

func hasLanding(table []byte, address uint64) bool {
	at := func(i int) uint64 { return binary.LittleEndian.Uint64(table[8*i:]) }
	i := sort.Search(len(table)/8, func(i int) bool { return at(i) >= address })
	return i < len(table)/8 && at(i) == address
}

// checkLanding refuses a pointer to a function that IBT will not let be called through
// one. It lets a weak function's address be tested, since that is the only way to use it.
func (b *binder) checkLanding(e *entry, s kmod.Symbol) error {
	uses := b.uses[b.Globals[e.Name]]
	if !isFunction(s) || !slices.ContainsFunc(uses, takesAddress) {
		return nil
	}
	callable, err := b.callable(e, s.Address)
	if b.preparing {
		e.Callable = callable
	}
	if callable || err != nil {
		return err
	}
	for _, r := range uses {
		if takesAddress(r) && (!e.Weak || !testsAddress(r)) {
			return refuse("sealed", "Call it directly, or point to a function of the module's that does.",
				"has its address taken at %s+%#x, but IBT may not let it be called through a pointer",
				r.In.Name, r.Offset)
		}
	}
	e.tested = true
	return nil
}

// isFunction leaves out the labels that mark where stretches of code start and end.
func isFunction(s kmod.Symbol) bool {
	label := s.Name == "_text" || s.Name == "_stext" || s.Name == "_etext" ||
		strings.HasSuffix(s.Name, "_text_start") || strings.HasSuffix(s.Name, "_text_end")
	return !label && (s.Type|0x20 == 't' || s.Type|0x20 == 'w')
}

// takesAddress is false for a direct call or jump.
func takesAddress(r reference) bool {
	code := r.In.Data
	return !r.In.IsCode() || !isRelative(r.Type) || r.Offset > uint64(len(code)) || !machine.IsBranch(code, r.Offset)
}

func testsAddress(r reference) bool {
	return r.In.IsCode() && machine.TestsAddress(r.In.Data, *r.Reloc)
}
