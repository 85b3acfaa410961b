package link

import (
	"fmt"
	"strings"

	"tenon/internal/arch"
)

// LateImport is a symbol whose address was not known, with the places that wait for it.
type LateImport struct {
	Name  string
	Weak  bool
	Sites []LateSite
}

// LateSite is a relocation that is still to be applied.
type LateSite struct {
	Addr   uint64
	Addend int64
	// Initial is what a site of the machine's Word type holds meanwhile.
	Initial uint64
	// GOT is the address of the module's GOT, which some types measure from.
	GOT  uint64
	Type uint32
}

// Size is the number of bytes that Patch changes.
func (s *LateSite) Size(a *arch.Arch) int { return int(a.Reloc(s.Type).Size) }

// Patch applies the relocation, for a symbol at addr, to a copy of the site's bytes.
func (s *LateSite) Patch(a *arch.Arch, place []byte, addr uint64) error {
	how := a.Reloc(s.Type)
	v := a.Wrap(how.Value(addr+uint64(s.Addend), s.Addr, s.GOT))
	if !how.Fits(v) {
		return fmt.Errorf("relocation %s at %#x %s", a.RelocName(s.Type), s.Addr, misfit(how, v))
	}
	how.Put(place, v)
	return nil
}

func (w *writer) addLateSite(id uint32, s LateSite) {
	index, ok := w.lateIndex[id]
	if !ok {
		if w.lateIndex == nil {
			w.lateIndex = map[uint32]int{}
		}
		target := &w.symbols.all[id]
		index, w.lateIndex[id] = len(w.Late), len(w.Late)
		w.Late = append(w.Late, LateImport{Name: strings.Clone(target.name), Weak: !target.has(required)})
	}
	w.Late[index].Sites = append(w.Late[index].Sites, s)
}

// deferSite records a reference to a late import's address, which is 0 for now.
// Where the instruction cannot reach 0 it gets a page that faults.
func (w *writer) deferSite(s *site) error {
	if w.config.Movable && (s.Type != w.Arch.Word || w.groups[s.at.groupOf[s.at.index]].access != Write) {
		return w.errorAt(s, "reaches an import in a way that cannot be redirected; go through the GOT, as -fPIC code does")
	}
	target := uint64(s.Addend)
	w.addLateSite(s.id, LateSite{Addr: w.placeOf(s), Addend: s.Addend, Initial: target, GOT: w.got, Type: s.Type})
	if !s.how.Fits(w.value(s, target)) && w.groups[guardGroup].size > 0 {
		target = w.addrOf(guardGroup) + 16 // room for an immediate after the field
	}
	return w.put(s, target)
}
