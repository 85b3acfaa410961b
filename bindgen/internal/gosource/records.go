package gosource

// Structs and unions. What Go can place as C does is a field, and the rest has methods.

import (
	"cmp"
	"fmt"
	"slices"

	"tenon/bindgen/internal/header"
)

// largestAlignment is the most that Go aligns anything to.
const largestAlignment = 8

// member is a named field, of a record or of an anonymous one within it.
type member struct {
	header.Field
	overlaid bool
}

func members(t *header.Type) (all []member) {
	for _, f := range t.Fields {
		inner := []member{{Field: f}}
		if f.Name == "" {
			inner = members(f.Type.Plain())
			for i := range inner {
				inner[i].Offset += f.Offset
			}
		}
		for _, m := range inner {
			all = append(all, member{m.Field, m.overlaid || t.Kind == header.Union})
		}
	}
	return all
}

// alignment returns C's. Debug information does not say that a struct is packed, so its own is
// the largest that its size and offsets allow.
func alignment(t *header.Type) int64 {
	align := max(t.Size&-t.Size, 1)
	switch t.Kind {
	case header.Typedef, header.Const, header.Array:
		align = alignment(t.Of)
	case header.Complex:
		align /= 2
	case header.Exotic:
		if t.Name == header.VaList {
			align = largestAlignment
		}
	case header.Struct, header.Union:
		widest := int64(1)
		for _, f := range t.Fields {
			natural := alignment(f.Type)
			widest = max(widest, natural)
			if f.Bits == 0 && f.Offset%natural != 0 {
				align = min(align, f.Offset&-f.Offset)
			}
		}
		align = min(align, widest)
	}
	return max(align, t.Aligned)
}

// goAlignment returns that of the type which Go has for t. A typedef cannot change it.
func goAlignment(t *header.Type) int64 {
	if t = t.Plain(); t.Kind == header.Array {
		return goAlignment(t.Of)
	}
	return min(alignment(t), largestAlignment)
}

// isAligned reports whether Go can point to a member of a record with that alignment.
func (m member) isAligned(record int64) bool {
	align := goAlignment(m.Type)
	return m.Bits == 0 && m.Offset%align == 0 && align <= record
}

func (m member) isField(record int64) bool {
	return !m.overlaid && check(m.Type) == nil && m.Type.Plain().Size > 0 && m.isAligned(record)
}

// slot is a field of the Go struct: a member, or with a nil Type some bytes.
type slot struct {
	member
	index int
	size  int64
}

// slots lays a record out, and reports whether its fields give it its alignment.
func slots(t *header.Type) (all []slot, aligned bool) {
	align, widest, end := goAlignment(t), int64(1), int64(0)
	fill := func(offset, align int64) {
		if offset > (end+align-1)/align*align {
			all = append(all, slot{member: member{Field: header.Field{Offset: end}}, size: offset - end})
		}
	}
	pending := int64(0) // where the members that are no fields end, since padding is not copied
	for i, m := range members(t) {
		if !m.isField(align) {
			pending = max(pending, m.end())
			continue
		}
		padded := goAlignment(m.Type)
		widest = max(widest, padded)
		if pending > end {
			padded = 1
		}
		fill(m.Offset, padded)
		all = append(all, slot{member: m, index: i})
		end = m.end()
	}
	aligned = widest == align
	if pending > end {
		align = 1
	}
	fill(t.Size, align)
	return all, aligned
}

func (m member) end() int64 {
	if m.Bits > 0 {
		return m.Offset + (m.Bit+m.Bits+7)/8
	}
	return m.Offset + m.Type.Plain().Size
}

// isTransparent reports whether Go's type shows all that a calling convention looks at.
func isTransparent(t *header.Type) bool {
	if t = t.Plain(); t.Kind == header.Array {
		return isTransparent(t.Of)
	}
	if !t.IsRecord() {
		return true
	}
	all, _ := slots(t)
	return !slices.ContainsFunc(all, func(s slot) bool { return s.Type == nil || !isTransparent(s.Type) })
}

// vetted are names of methods whose types go vet has expectations of.
var vetted = []string{
	"GobDecode", "GobEncode", "MarshalJSON", "MarshalXML", "ReadByte", "ReadRune",
	"UnmarshalJSON", "UnmarshalXML", "UnreadByte", "UnreadRune", "WriteByte",
}

func (g *generator) declareRecord(t *header.Type) {
	name, cName, all := g.typeNames[t], g.cName(t), members(t)
	var cNames []string
	for _, m := range all {
		cNames = append(cNames, m.Name)
	}
	own := newScope(vetted...)
	names := own.claimAll(cNames, camel)
	fields, aligned := slots(t)
	g.printf("type %s struct {\n", name)
	if !aligned {
		g.printf("_ [0]uint%d\n", 8*goAlignment(t))
	}
	expect := func(inGo string, value int64, inC string) {
		if cName == "" {
			inC = ""
		}
		g.checks = append(g.checks, fmt.Sprintf("_ = zero[unsafe.%s-%d]%s", inGo, value, inC))
	}
	expect("Sizeof("+name+"{})", t.Size, " // sizeof("+cName+")")
	for _, s := range fields {
		if s.Type == nil {
			g.printf("bytes%d [%d]byte\n", s.Offset, s.size)
			continue
		}
		g.comment(s.Comment)
		g.printf("%s %s\n", names[s.index], g.spell(s.Type))
		expect("Offsetof("+name+"{}."+names[s.index]+")", s.Offset, " // offsetof("+cName+", "+s.Name+")")
	}
	g.printf("}\n")
	cName = cmp.Or(cName, name)
	if align := alignment(cmp.Or(g.typedefs[t], t)); align > largestAlignment {
		g.omit(cName, fmt.Errorf("only C can allocate it aligned to %d bytes", align))
	}
	for i, m := range all {
		if err := cmp.Or(check(m.Type), checkFunctionType(m.Type)); err != nil {
			g.omit(cName+"."+m.Name, err)
		}
		if check(m.Type) == nil && !m.isField(goAlignment(t)) {
			g.declareAccessors(t, m, names[i], own)
		}
	}
}

func (g *generator) declareAccessors(record *header.Type, m member, name string, own scope) {
	receiver := "func (r *" + g.typeNames[record] + ")"
	t := g.spell(m.Type)
	plain := m.Type.Plain()
	if plain.Size == 0 || m.isAligned(goAlignment(record)) {
		summary := fmt.Sprintf("%s points to the member %s.", name, m.Name)
		if plain.Kind == header.Array && plain.Count == 0 {
			t = g.spell(plain.Of)
			summary = fmt.Sprintf("%s points to the first element of %s.", name, m.Name)
		}
		g.document(summary, "", m.Comment)
		g.printf("%s %s() *%s {\nreturn (*%[3]s)(unsafe.Add(unsafe.Pointer(r), %d))\n}\n", receiver, name, t, m.Offset)
		return
	}
	get := fmt.Sprintf("bindrt.Copy(unsafe.Pointer(&v), 0, unsafe.Pointer(r), %d, %d)\nreturn v", m.Offset, plain.Size)
	set := fmt.Sprintf("bindrt.Copy(unsafe.Pointer(r), %d, unsafe.Pointer(&v), 0, %d)", m.Offset, plain.Size)
	set += "\nbindrt.Keep(v)"
	if m.Bits > 0 {
		where := fmt.Sprintf("unsafe.Pointer(r), %d, %d", 8*m.Offset+m.Bit, m.Bits)
		get = fmt.Sprintf("return %s(bindrt.Bits(%s, %t))", t, where, plain.Signed)
		set = fmt.Sprintf("bindrt.SetBits(%s, uint64(v))", where)
		if plain.Kind == header.Bool {
			get = fmt.Sprintf("return bindrt.Bits(%s, false) != 0", where)
			set = fmt.Sprintf("bindrt.SetBits(%s, uint64(bindrt.Bit(v)))", where)
		}
	}
	g.document(fmt.Sprintf("%s returns the member %s.", name, m.Name), "", m.Comment)
	g.printf("%s %s() (v %s) {\n%s\n}\n", receiver, name, t, get)
	setter := own.claim("Set" + name)
	g.document(fmt.Sprintf("%s sets the member %s.", setter, m.Name), "", "")
	g.printf("%s %s(v %s) {\n%s\n}\n", receiver, setter, t, set)
}
