package types

import (
	"fmt"
	"slices"
	"strings"

	"tenon/internal/text"

	"github.com/cilium/ebpf/btf"
)

// A Layout is what a module relies on of one type, as it was in the kernel that the module
// was built for. It is stored, so its JSON must stay readable.
type Layout struct {
	// Type is as Name spells it, and Owner the module whose BTF has it, or "".
	Type  string `json:"type"`
	Owner string `json:"owner,omitempty"`
	// Size is in bytes. It is 0 if only the members matter.
	Size int64 `json:"size,omitempty"`
	// From is the member that the module reaches the others from, if not the type's start.
	From    *Member  `json:"from,omitempty"`
	Members []Member `json:"members,omitempty"`
}

// A Member of a struct has its offset and size in bits. An enumerator has its value as the offset.
type Member struct {
	// Name has dots for a member of a member.
	Name   string `json:"name"`
	Offset int64  `json:"at"`
	Size   int64  `json:"bits,omitempty"`

	typ btf.Type
}

// Members lists those of a struct, a union or an enum. Nested types without a name of their own
// are taken apart.
func Members(t btf.Type) []Member {
	enum, ok := btf.UnderlyingType(t).(*btf.Enum)
	if !ok {
		return appendMembers(make([]Member, 0, len(membersOf(t))), t, Member{}, 0)
	}
	all := make([]Member, len(enum.Values))
	for i, v := range enum.Values {
		all[i] = Member{Name: v.Name, Offset: int64(v.Value)}
	}
	return all
}

func appendMembers(all []Member, t btf.Type, outer Member, depth int) []Member {
	const mostMembers = 1 << 16
	for _, m := range membersOf(t) {
		inner := outer.nest(member(m))
		isAnonymous := IsComposite(Bare(m.Type)) && Bare(m.Type).TypeName() == ""
		switch {
		case len(all) >= mostMembers:
		case (m.Name == "" || isAnonymous) && depth < maxDepth:
			all = appendMembers(all, m.Type, inner, depth+1)
		case m.Name != "":
			all = append(all, inner)
		}
	}
	return all
}

func member(m btf.Member) Member {
	size := int64(m.BitfieldSize)
	if size == 0 {
		size = 8 * Size(m.Type)
	}
	return Member{m.Name, int64(m.Offset), size, m.Type}
}

// nest returns a member of m's type as a member of what m is in.
func (m Member) nest(inner Member) Member {
	if m.Name != "" && inner.Name != "" {
		inner.Name = "." + inner.Name
	}
	inner.Name = m.Name + inner.Name
	inner.Offset += m.Offset
	return inner
}

// Whole returns all of a type's layout.
func Whole(t btf.Type, owner string) Layout {
	return Layout{Type: Name(t), Owner: owner, Size: Size(t), Members: Members(t)}
}

// Parts returns the types with a layout that a type holds by value.
func Parts(t btf.Type) (parts []btf.Type) {
	for _, m := range Members(t) {
		if m.typ != nil && HasLayout(Element(m.typ)) {
			parts = append(parts, Element(m.typ))
		}
	}
	return parts
}

// Element is Bare for a type that may be an array.
func Element(t btf.Type) btf.Type {
	t = Bare(t)
	for range maxDepth {
		array, ok := t.(*btf.Array)
		if !ok {
			break
		}
		t = Bare(array.Type)
	}
	return t
}

// A Move is a member, or a type's size, that is no longer as it was.
type Move struct {
	// Member is "" for the size of the type.
	Member string `json:"member,omitempty"`
	// What is "offset", "size", "value" or "removed".
	What string `json:"what"`
	// Old and New are in bytes, or are an enumerator's values. A bit-field has some bits more.
	Old     int64 `json:"old"`
	New     int64 `json:"new"`
	OldBits int64 `json:"old_bits,omitempty"`
	NewBits int64 `json:"new_bits,omitempty"`
}

func moveInBits(member, what string, before, after int64) Move {
	return Move{member, what, before / 8, after / 8, before % 8, after % 8}
}

func (m Move) String() string {
	// A bit-field's place is written as pahole does, as byte:bit.
	amount := func(bytes, bits int64) string { return strings.TrimSuffix(fmt.Sprintf("%d:%d", bytes, bits), ":0") }
	change := amount(m.Old, m.OldBits) + " -> " + amount(m.New, m.NewBits)
	switch {
	case m.What == "removed":
		return m.Member + " (gone)"
	case m.Member == "":
		return "its size (" + change + ")"
	case m.What == "size":
		return m.Member + " (size " + change + ")"
	}
	return m.Member + " (" + change + ")"
}

// List words some moves, of which it names the first few.
func List(moves []Move, named int) string {
	words := make([]string, len(moves))
	for i, m := range moves {
		words[i] = m.String()
	}
	return text.Some(words, named)
}

// Moves compares the layout with the nearest of some types of its name.
func (l *Layout) Moves(candidates []btf.Type) (fewest []Move) {
	for i, t := range candidates {
		if moves := l.movesIn(t); i == 0 || len(moves) < len(fewest) {
			fewest = moves
		}
	}
	return fewest
}

func (l *Layout) movesIn(t btf.Type) (moves []Move) {
	now := Members(t)
	_, isEnum := t.(*btf.Enum)
	shift := int64(0)
	if l.From != nil {
		from, found := find(now, l.From.Name)
		if !found {
			return []Move{moveInBits(l.From.Name, "removed", l.From.Offset, 0)}
		}
		shift = from.Offset - l.From.Offset
	}
	for _, old := range l.Members {
		m, found := find(now, old.Name)
		isRenamed := func(other Member) bool { return other.Offset == old.Offset+shift && other.Size == old.Size }
		switch {
		case !found && isEnum:
			moves = append(moves, Move{Member: old.Name, What: "removed", Old: old.Offset})
		case !found && !slices.ContainsFunc(now, isRenamed):
			moves = append(moves, moveInBits(old.Name, "removed", old.Offset, 0))
		case !found:
		case m.Offset != old.Offset && isEnum:
			moves = append(moves, Move{Member: old.Name, What: "value", Old: old.Offset, New: m.Offset})
		case m.Offset != old.Offset+shift:
			moves = append(moves, moveInBits(old.Name, "offset", old.Offset, m.Offset))
		case m.Size != old.Size:
			moves = append(moves, moveInBits(old.Name, "size", old.Size, m.Size))
		}
	}
	if moves != nil && shift != 0 { // then a member that has stayed is in the wrong place too
		moves = append(moves, moveInBits(l.From.Name, "offset", l.From.Offset, l.From.Offset+shift))
	}
	if l.Size != 0 && l.Size != Size(t) {
		moves = append(moves, moveInBits("", "size", 8*l.Size, 8*Size(t)))
	}
	hasStayed := func(m Move) bool { return m.What == "offset" && m.Old == m.New && m.OldBits == m.NewBits }
	return slices.DeleteFunc(moves, hasStayed)
}

// find follows a name with dots into the members' own types.
func find(members []Member, name string) (Member, bool) {
	for _, m := range members {
		if m.Name == name {
			return m, true
		}
		if rest, ok := strings.CutPrefix(name, m.Name); ok && rest[0] == '.' && m.typ != nil {
			inner, found := find(Members(m.typ), rest[1:])
			return m.nest(inner), found
		}
	}
	return Member{}, false
}
