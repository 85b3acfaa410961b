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
	// Pinned is the address of the stub that stands in for it, or 0. See Config.Pin.
	Pinned uint64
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
	// IsCall is set for the slot of a stub.
	IsCall bool
	// IsShortcut is set for a branch to a stub, which stays so unless it can reach the import.
	IsShortcut bool
}

// Size is the number of bytes that Patch changes.
func (s *LateSite) Size(a *arch.Arch) int { return int(a.Reloc(s.Type).Size) }

// Patch applies the relocation, for a symbol at addr, to a copy of the site's bytes.
func (s *LateSite) Patch(a *arch.Arch, place []byte, addr uint64) error {
	how := a.Reloc(s.Type)
	if how.Operand == arch.Interwork {
		how, addr = how.Toward(addr&1 != 0), addr&^1
	}
	if how == nil {
		return nil // only the stub can change instruction sets
	}
	v := a.Wrap(how.Value(addr+uint64(s.Addend), s.Addr, s.GOT))
	if holds(how, v) {
		how.Put(place, v)
	} else if !s.IsShortcut {
		return fmt.Errorf("relocation %s at %#x %s", a.RelocName(s.Type), s.Addr, misfit(how, v))
	}
	return nil
}

// lateSet gathers the sites of each late import, by any number that tells them apart.
type lateSet struct {
	imports []LateImport
	indexOf map[uint32]int
}

func (l *lateSet) add(id uint32, name string, weak bool, s LateSite) {
	index, ok := l.indexOf[id]
	if !ok {
		if l.indexOf == nil {
			l.indexOf = map[uint32]int{}
		}
		index, l.indexOf[id] = len(l.imports), len(l.imports)
		l.imports = append(l.imports, LateImport{Name: strings.Clone(name), Weak: weak})
	}
	l.imports[index].Sites = append(l.imports[index].Sites, s)
}

func (w *writer) addLateSite(id uint32, s LateSite) {
	target := &w.symbols.all[id]
	w.late.add(id, target.name, !target.has(required), s)
}

// pin gives an import an address in the image, if the site could not wait for its own.
func (p *Plan) pin(s *site, target *symbol) error {
	canWait := s.Type == p.Arch.Word && p.groups[s.at.groupOf[s.at.index]].access != Execute
	if p.config.Pin == nil || target.state != late || target.has(viaStub) || canWait {
		return nil
	}
	pinned := p.config.Pin(target.name)
	if pinned.IsCode {
		target.flags |= viaStub
		p.needStub(s.id)
		return nil
	}
	offset, ok := p.copies[pinned.Original]
	if !ok {
		if offset, ok = p.groups[bssGroup].add(pinned.Size, pinned.Align); !ok {
			return s.at.tooLarge("the copy of "+Display(target.name), pinned.Size, pinned.Align)
		}
		if p.copies == nil {
			p.copies = map[any]uint64{}
		}
		p.copies[pinned.Original] = offset
	}
	target.state, target.section, target.value, target.size = common, bssGroup, offset, pinned.Size
	return nil
}

// deferSite records a reference to a late import's address, which is 0 for now.
// Where the instruction cannot reach 0 it gets a page that faults.
func (w *writer) deferSite(s *site) error {
	needsVariable := w.config.Movable && !w.config.Library
	if needsVariable && (!w.Arch.IsWord(s.how) || w.groups[s.at.groupOf[s.at.index]].access != Write) {
		return w.errorAt(s, "reaches an import in a way that cannot be redirected; go through the GOT, as -fPIC code does")
	}
	target := uint64(s.Addend)
	w.addLateSite(s.id, LateSite{Addr: w.placeOf(s), Addend: s.Addend, Initial: target, GOT: w.got, Type: s.Type})
	if absolute := w.asAbsolute(s, &w.symbols.all[s.id], target); absolute != nil {
		s.how = absolute
	} else if !s.how.Fits(w.value(s, target)) && w.groups[guardGroup].size > 0 {
		target = w.addrOf(guardGroup) + 16 // room for an immediate after the field
	}
	return w.put(s, target)
}

// trapStub is the addresses of a late import's stub, its two slots and its name.
type trapStub struct{ stub, slot, name uint64 }

// write makes the stub lead to the trap at target, and returns what its first slot holds.
func (t trapStub) write(a *arch.Arch, from func(addr uint64) []byte, name string, target uint64) uint64 {
	if code := from(t.stub)[:a.StubSize]; a.Detour != nil {
		target = a.Detour(code, t.stub, t.slot, target)
	} else {
		a.Thunk(code, t.stub, t.slot)
	}
	copy(from(t.name), name)
	a.PutWord(from(t.slot), target)
	a.PutWord(from(t.slot+uint64(a.WordSize())), t.name)
	return target
}

// Edit replaces bytes of a module that may be running, if they still are Old: the
// program may have stored a value of its own in a variable.
type Edit struct {
	Addr     uint64
	Old, New []byte
}

// AccessAt returns the rights of the segment that holds an offset.
func (e *Extent) AccessAt(offset uint64) Access {
	for _, s := range e.Segments {
		if offset-s.Offset < s.Size {
			return s.Access
		}
	}
	return NoAccess
}
