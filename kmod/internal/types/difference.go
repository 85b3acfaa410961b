package types

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/btf"

	"tenon/internal/text"
)

// A Difference is a change to the text of one definition, which is what a CRC is made of.
type Difference struct {
	// Type is a type's name, or that of a function or a variable.
	Type string
	// Summary says what happened in a line.
	Summary string
	// Diff has declarations that begin with "-" or "+".
	Diff []string
	// Moves are the members that have moved or changed in size or value.
	Moves []Move
}

func redeclared(name, verb string, before, after btf.Type) *Difference {
	diff := []string{"- " + verb + declare(before, name) + ";", "+ " + verb + declare(after, name) + ";"}
	return &Difference{Type: name, Summary: name + " changed its type", Diff: diff}
}

func (m Member) declaration() string {
	switch {
	case m.typ == nil:
		return fmt.Sprintf("%s = %d,", m.Name, m.Offset)
	case m.isBitField():
		return fmt.Sprintf("%s:%d;", declare(m.typ, m.Name), m.Size)
	}
	return declare(m.typ, m.Name) + ";"
}

func (m Member) isBitField() bool { return m.typ != nil && m.Size != 8*Size(m.typ) }

// compareMembers returns nil if only the types that a definition refers to have changed. same is
// called for each member that both have, and says whether it is declared alike.
func compareMembers(name string, before, after btf.Type, same func(old, now Member) bool) *Difference {
	old, now := Members(before), Members(after)
	var gained, lost, retyped, diff []string
	next, shifted, partResized := 0, false, false
	kept := make([]bool, len(now))
	for _, m := range old {
		if next >= len(now) || now[next].Name != m.Name {
			next = slices.IndexFunc(now, func(other Member) bool { return other.Name == m.Name })
		}
		if next < 0 {
			lost = append(lost, m.Name)
			diff = append(diff, "- "+m.declaration())
			next = 0
			continue
		}
		other := now[next]
		kept[next] = true
		next++
		if m.typ != nil && (!same(m, other) || m.Size != other.Size && (m.isBitField() || other.isBitField())) {
			retyped = append(retyped, m.Name)
			diff = append(diff, "- "+m.declaration(), "+ "+other.declaration())
		}
		shifted = shifted || m.Offset != other.Offset && !partResized
		partResized = partResized || m.Size != other.Size
	}
	for i, m := range now {
		if !kept[i] {
			gained = append(gained, m.Name)
			diff = append(diff, "+ "+m.declaration())
		}
	}
	regrouped := len(membersOf(before)) != len(membersOf(after))
	if diff == nil && !shifted && !regrouped {
		return nil
	}
	layout := Layout{Size: Size(before), Members: old}
	d := &Difference{Type: name, Diff: diff}
	d.Moves = slices.DeleteFunc(layout.movesIn(after), func(m Move) bool { return m.What == "removed" })
	d.Summary = name + " " + summarise(gained, lost, retyped, d.Moves)
	return d
}

func summarise(gained, lost, retyped []string, moves []Move) string {
	var deeds []string
	for i, names := range [][]string{gained, lost, retyped} {
		if names != nil {
			deeds = append(deeds, [...]string{"gained ", "lost ", "changed the type of "}[i]+text.Some(names, 2))
		}
	}
	summary := text.Some(deeds, len(deeds))
	if deeds == nil {
		summary = "was rearranged"
	}
	shifts := slices.DeleteFunc(slices.Clone(moves), func(m Move) bool { return m.What == "size" })
	switch {
	case len(shifts) > 0:
		return summary + ", which moves " + List(shifts, 1)
	case len(moves) > 0 && moves[len(moves)-1].Member == "":
		return summary + ", which changes " + moves[len(moves)-1].String()
	}
	return summary
}
