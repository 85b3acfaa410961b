package types

import (
	"maps"
	"slices"
	"sync"

	"github.com/cilium/ebpf/btf"
)

// An Access is a read or a write of some bytes, at a distance from a pointer.
type Access struct{ Offset, Size int64 }

// A Frame is a type that a pointer may point into.
type Frame struct {
	Type btf.Type
	// From is the member that it points at. It is zero for the type's start.
	From Member
}

// Shapes finds a set's structs by the accesses that suit them.
type Shapes struct {
	members sync.Map // of []Member, by type
	// ByAccess has the structs with a member of just that place and size, at any depth.
	ByAccess map[Access][]btf.Type
	// ByPart has the places where a struct is embedded in others.
	ByPart map[btf.Type][]Frame
	// embedded has each struct's own members that are structs, and starts their offsets in bytes.
	embedded map[spot]Frame
	starts   []int64
}

type spot struct {
	in btf.Type
	at int64
}

// Shapes indexes the set's own structs, once.
func (s *Set) Shapes() *Shapes { return s.shapes() }

func newShapes(set *Set) *Shapes {
	s := &Shapes{ByAccess: map[Access][]btf.Type{}, ByPart: map[btf.Type][]Frame{}, embedded: map[spot]Frame{}}
	for _, name := range slices.Sorted(maps.Keys(set.Own())) {
		for _, t := range set.Own()[name] {
			budget := 1 << 14
			s.index(t, t, Member{}, &budget)
		}
	}
	slices.Sort(s.starts)
	s.starts = slices.Compact(s.starts)
	return s
}

// Containing returns the embedded structs from which an access would hit a member exactly.
func (s *Shapes) Containing(a Access) (frames []Frame) {
	for _, start := range s.starts {
		for _, t := range s.ByAccess[Access{start + a.Offset, a.Size}] {
			if frame, ok := s.embedded[spot{t, start}]; ok {
				frames = append(frames, frame)
			}
		}
	}
	return frames
}

func (s *Shapes) membersOf(t btf.Type) []Member {
	if known, ok := s.members.Load(t); ok {
		return known.([]Member)
	}
	var all []Member
	if IsComposite(btf.UnderlyingType(t)) {
		all = Members(t)
	}
	for i := range all {
		all[i].typ = Bare(all[i].typ)
	}
	s.members.Store(t, all)
	return all
}

func (s *Shapes) index(root, t btf.Type, outer Member, budget *int) {
	post := func(a Access) {
		if list := s.ByAccess[a]; len(list) == 0 || list[len(list)-1] != root {
			s.ByAccess[a] = append(list, root)
		}
	}
	for _, m := range s.membersOf(t) {
		*budget--
		if *budget < 0 {
			return
		}
		at := (outer.Offset + m.Offset) / 8
		if s.membersOf(m.typ) != nil {
			frame := Frame{root, outer.nest(m)}
			s.ByPart[m.typ] = append(s.ByPart[m.typ], frame)
			if outer.Name == "" && at > 0 {
				s.embedded[spot{root, at}] = frame
				s.starts = append(s.starts, at)
			}
			s.index(root, m.typ, frame.From, budget)
			continue
		}
		if m.Size%8 == 0 {
			post(Access{at, min(m.Size/8, Size(Element(m.typ)))})
		}
		if _, isInteger := m.typ.(*btf.Int); isInteger { // whose flags are tested a byte at a time
			for i := range min(max(m.Size/8, 1), 8) {
				post(Access{at + i, 1})
			}
		}
	}
}

// Touched returns the innermost members of a type that an access covers. The result is nil unless
// a compiler could have made that access: it stays within one member, or takes whole ones.
func (s *Shapes) Touched(t btf.Type, a Access) []Member {
	start, end := 8*a.Offset, 8*(a.Offset+a.Size)
	touched := s.overlapping(nil, t, Member{}, start, end, 0)
	var starts, ends bool
	for _, m := range touched {
		_, isPointer := m.typ.(*btf.Pointer)
		isLowEnd := m.Offset == start && (!isPointer || a.Size >= 4)
		_, isArray := m.typ.(*btf.Array)
		isBitField := m.Size != 8*Size(m.typ)
		isInside := m.Offset <= start && (end <= m.Offset+m.Size || m.Size == 0)
		if isBitField || isInside && (isArray || isLowEnd || !isPointer && a.Size == 1) {
			return touched
		}
		starts = starts || m.Offset == start
		ends = ends || m.Offset+m.Size == end
	}
	if starts && ends {
		return touched
	}
	return nil
}

func (s *Shapes) overlapping(found []Member, t btf.Type, outer Member, start, end int64, depth int) []Member {
	const mostFound = 256
	members := s.membersOf(t)
	for i, m := range members {
		at := outer.Offset + m.Offset
		_, isArray := m.typ.(*btf.Array)
		isFlexible := isArray && m.Size == 0 && i == len(members)-1 && depth == 0
		switch {
		case at >= end || at+m.Size <= start && !isFlexible || len(found) >= mostFound:
		case depth < maxDepth/2 && s.membersOf(m.typ) != nil:
			found = s.overlapping(found, m.typ, outer.nest(m), start, end, depth+1)
		default:
			found = append(found, outer.nest(m))
		}
	}
	return found
}

// PointerAt returns what the pointer at an offset in a type points to, or nil if there is none or
// a union leaves a choice.
func (s *Shapes) PointerAt(t btf.Type, offset, size int64) btf.Type {
	if s.membersOf(t) != nil {
		touched := s.overlapping(nil, t, Member{}, 8*offset, 8*(offset+size), 0)
		if len(touched) != 1 {
			return nil
		}
		t = touched[0].typ
		offset -= touched[0].Offset / 8
	}
	if _, isArray := t.(*btf.Array); !isArray && offset != 0 {
		return nil
	}
	return Pointee(Element(t))
}

// Pointees returns the structs that a type's own members point to.
func (s *Shapes) Pointees(t btf.Type) (all []btf.Type) {
	for _, m := range s.membersOf(t) {
		if to := Pointee(Element(m.typ)); to != nil && HasLayout(to) && !slices.Contains(all, to) {
			all = append(all, to)
		}
	}
	return all
}

// Pointee returns what a pointer points to, bare. It is nil for any other type.
func Pointee(t btf.Type) btf.Type {
	if pointer, ok := Bare(t).(*btf.Pointer); ok {
		return Bare(pointer.Target)
	}
	return nil
}
