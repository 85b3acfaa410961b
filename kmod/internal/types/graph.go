package types

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/btf"
)

// A Graph pairs each definition that some symbols lead to in one kernel with its counterpart in
// another. Going by the path, and not by the name, tells apart private types that share one.
type Graph struct {
	// Kernels are the types of both vmlinux files, which define what a module only declares.
	Kernels [2]*Set

	nodes   map[[2]btf.Type]*Node
	all     []*Node
	pending []*Node
}

// A Node is a symbol or a named type, in both kernels.
type Node struct {
	name          string
	before, after btf.Type
	difference    *Difference
	users         []*Node
	// changed and unchanged count the CRCs of the symbols that name it in their own type.
	changed, unchanged int
	// next is the step towards the nearest difference, or the node itself if it has one.
	next *Node
}

// Add takes a symbol's types, and whether its CRC has changed.
func (g *Graph) Add(symbol string, before, after btf.Type, changed bool) *Node {
	n := &Node{name: symbol, before: before, after: after}
	g.all = append(g.all, n)
	named := func(child *Node) {
		child.users = append(child.users, n)
		if changed {
			child.changed++
		} else {
			child.unchanged++
		}
	}
	if !g.pair(before, after, symbol, named, 0) && changed {
		n.difference = redeclared(symbol, "", before, after)
	}
	return n
}

// pair calls named for each definition that two types refer to, and reports whether they are
// spelled alike. A definition without a name takes the one given.
func (g *Graph) pair(before, after btf.Type, name string, named func(*Node), depth int) bool {
	inner := func(before, after btf.Type) bool { return g.pair(before, after, name, named, depth+1) }
	word, qualified := qualifier(before)
	otherWord, otherQualified := qualifier(after)
	switch {
	case depth > maxDepth:
		return true
	case qualified != nil || otherQualified != nil:
		return inner(cmp.Or(qualified, before), cmp.Or(otherQualified, after)) && word == otherWord
	}
	switch b := before.(type) {
	case *btf.Pointer:
		a, ok := after.(*btf.Pointer)
		return ok && inner(b.Target, a.Target)
	case *btf.Array:
		a, ok := after.(*btf.Array)
		return ok && inner(b.Type, a.Type) && b.Nelems == a.Nelems
	case *btf.FuncProto:
		a, ok := after.(*btf.FuncProto)
		same := ok && inner(b.Return, a.Return) && len(a.Params) == len(b.Params)
		for i := 0; same && i < len(b.Params); i++ {
			same = inner(b.Params[i].Type, a.Params[i].Type)
		}
		return same
	case *btf.Struct, *btf.Union, *btf.Enum, *btf.Typedef, *btf.Fwd:
		old, now := g.Kernels[0].defined(before), g.Kernels[1].defined(after)
		if old != nil && now != nil && before.TypeName() == after.TypeName() {
			named(g.node(old, now, name))
		}
	}
	return before.TypeName() == after.TypeName()
}

// defined returns nil for a type that is only ever declared.
func (s *Set) defined(t btf.Type) btf.Type {
	if _, isDeclaration := t.(*btf.Fwd); !isDeclaration {
		return t
	}
	if definition := s.Struct(t.TypeName()); definition != nil {
		return definition
	}
	return nil
}

func (g *Graph) node(before, after btf.Type, name string) *Node {
	key := [2]btf.Type{before, after}
	if n := g.nodes[key]; n != nil {
		return n
	}
	if g.nodes == nil {
		g.nodes = map[[2]btf.Type]*Node{}
	}
	n := &Node{name: cmp.Or(Name(before), name), before: before, after: after}
	g.nodes[key] = n
	g.all = append(g.all, n)
	g.pending = append(g.pending, n)
	return n
}

func (g *Graph) expand(n *Node) {
	named := func(child *Node) {
		if len(child.users) == 0 || child.users[len(child.users)-1] != n {
			child.users = append(child.users, n)
		}
	}
	before, isTypedef := n.before.(*btf.Typedef)
	after, staysTypedef := n.after.(*btf.Typedef)
	if isTypedef && staysTypedef && !HasLayout(before) {
		if !g.pair(before.Type, after.Type, n.name, named, 0) {
			n.difference = redeclared(n.name, "typedef ", before.Type, after.Type)
		}
		return
	}
	n.difference = compareMembers(n.name, n.before, n.after, func(old, now Member) bool {
		return g.pair(old.typ, now.typ, n.name, named, 0)
	})
}

// Trace finds each symbol's nearest difference.
//
// BTF has the definition of every type, where a CRC has only those that the exporter's file
// included. So a type that most of its own symbols' CRCs did not change with is taken as closed
// to the search, unless a symbol has no other way.
func (g *Graph) Trace() {
	for ; len(g.pending) > 0; g.pending = g.pending[1:] {
		g.expand(g.pending[0])
	}
	g.search(func(n *Node) bool { return n.unchanged <= n.changed })
	g.search(func(*Node) bool { return true })
}

// search goes outwards from the differences, and from all that has been traced to one.
func (g *Graph) search(admits func(*Node) bool) {
	var queue []*Node
	for _, n := range g.all {
		if n.next == nil && n.difference != nil && admits(n) {
			n.next = n
		}
		if n.next != nil {
			queue = append(queue, n)
		}
	}
	// Between two that are as near, the one with more to answer for wins.
	slices.SortStableFunc(queue, func(a, b *Node) int { return cmp.Compare(b.changed, a.changed) })
	for ; len(queue) > 0; queue = queue[1:] {
		for _, user := range queue[0].users {
			if user.next == nil && admits(user) {
				user.next = queue[0]
				queue = append(queue, user)
			}
		}
	}
}

// Cause returns the difference that Trace found, and the names on the way to it from the
// symbol's on. It is nil if no type that the symbol leads to has changed.
func (n *Node) Cause() (d *Difference, path []string) {
	if n == nil || n.next == nil {
		return nil, nil
	}
	for ; n.next != n; n = n.next {
		path = append(path, n.name)
	}
	return n.difference, append(path, n.name)
}
