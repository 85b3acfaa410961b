package header

// Types, from the debug information of a probe. The reader of debug/dwarf would leave out
// alignments, prototypes and places.

import (
	"debug/dwarf"
	"strconv"
	"strings"
)

// node is an entry with its children.
type node struct {
	*dwarf.Entry
	children []*node
}

func (n *node) name() string {
	s, _ := n.Val(dwarf.AttrName).(string)
	return s
}

func (n *node) number(a dwarf.Attr) int64 {
	v, _ := n.Val(a).(int64)
	return v
}

func (n *node) has(a dwarf.Attr) bool { return n.Val(a) != nil }

type debugInfo struct {
	*Header
	top   []*node
	nodes map[dwarf.Offset]*node
	types map[*node]*Type
	files []*dwarf.LineFile
	// unfilled are structs and unions.
	unfilled []*node
}

func (h *Header) readDebugInfo(data *dwarf.Data) (*debugInfo, error) {
	d := &debugInfo{Header: h, nodes: map[dwarf.Offset]*node{}, types: map[*node]*Type{}}
	root := &node{}
	open := []*node{root}
	for r := data.Reader(); ; {
		entry, err := r.Next()
		if err != nil {
			return nil, err
		}
		if entry == nil {
			break
		}
		if entry.Tag == 0 {
			open = open[:max(len(open)-1, 1)]
			continue
		}
		n, parent := &node{Entry: entry}, open[len(open)-1]
		d.nodes[entry.Offset], parent.children = n, append(parent.children, n)
		if entry.Children {
			open = append(open, n)
		}
	}
	for _, unit := range root.children {
		lines, err := data.LineReader(unit.Entry)
		if err != nil {
			return nil, err
		}
		if d.top = unit.children; lines != nil {
			d.files = lines.Files()
		}
	}
	return d, nil
}

func (d *debugInfo) placeOf(n *node) place {
	i, ok := n.Val(dwarf.AttrDeclFile).(int64)
	if !ok || i >= int64(len(d.files)) || d.files[i] == nil {
		return place{}
	}
	return place{d.file(d.files[i].Name), int(n.number(dwarf.AttrDeclLine))}
}

var void = &Type{Kind: Void, Name: "void"}

// typeOf returns the type that an entry refers to.
func (d *debugInfo) typeOf(n *node) *Type {
	if offset, ok := n.Val(dwarf.AttrType).(dwarf.Offset); ok && d.nodes[offset] != nil {
		return d.convert(d.nodes[offset])
	}
	return void
}

var kinds = map[dwarf.Tag]Kind{
	dwarf.TagPointerType: Pointer, dwarf.TagArrayType: Array, dwarf.TagStructType: Struct, dwarf.TagUnionType: Union,
	dwarf.TagEnumerationType: Enum, dwarf.TagSubroutineType: Function, dwarf.TagTypedef: Typedef,
	dwarf.TagConstType: Const,
}

func (d *debugInfo) convert(n *node) *Type {
	if n.Tag == dwarf.TagVolatileType || n.Tag == dwarf.TagRestrictType {
		return d.typeOf(n)
	}
	if t := d.types[n]; t != nil {
		return t
	}
	t := &Type{
		Kind: kinds[n.Tag], Name: n.name(), Size: n.number(dwarf.AttrByteSize),
		Aligned: n.number(dwarf.AttrAlignment), Incomplete: n.has(dwarf.AttrDeclaration), place: d.placeOf(n),
	}
	d.types[n] = t
	if t.Kind == Pointer {
		t.Size = 8
	}
	if t.Kind == Struct && (strings.HasSuffix(t.Name, "__va_list_tag") || t.Name == "__va_list") {
		t.Kind, t.Name = Exotic, VaList
		return t
	}
	if t.IsRecord() {
		d.unfilled = append(d.unfilled, n) // later, so that each size is known by the time it is needed
	}
	t.Of, t.Comment = d.typeOf(n), t.place.comment()
	switch n.Tag {
	case dwarf.TagBaseType:
		t.setEncoding(n.number(dwarf.AttrEncoding))
	case dwarf.TagArrayType:
		t.setDimensions(n)
	case dwarf.TagEnumerationType:
		t.setEnumerators(n)
	case dwarf.TagSubroutineType:
		t.Incomplete = !n.has(dwarf.AttrPrototyped)
		for _, child := range n.children {
			if t.Variadic = child.Tag == dwarf.TagUnspecifiedParameters; !t.Variadic {
				t.Parameters = append(t.Parameters, d.typeOf(child))
			}
		}
	case dwarf.TagAtomicType:
		t.setAtomic()
	default:
		if t.Kind == Void {
			t.Kind = Exotic
		}
	}
	return t
}

// setAtomic takes an atomic number or pointer for a plain one. A struct may be laid out anew.
func (t *Type) setAtomic() {
	if plain := t.Of.Plain(); plain.Kind <= Pointer && plain.Kind != Complex {
		*t = *plain
		return
	}
	t.Kind, t.Name, t.Size = Exotic, "_Atomic", t.Of.Plain().Size
}

func (t *Type) setEncoding(encoding int64) {
	const boolean, complexFloat, float, signed, signedChar, unsigned, unsignedChar = 2, 3, 4, 5, 6, 7, 8
	t.Kind, t.Signed = Exotic, encoding == signed || encoding == signedChar
	switch {
	case encoding == boolean:
		t.Kind = Bool
	case encoding == float && (t.Size == 4 || t.Size == 8):
		t.Kind = Float
	case encoding == complexFloat && (t.Size == 8 || t.Size == 16):
		t.Kind = Complex
	case (t.Signed || encoding == unsigned || encoding == unsignedChar) && t.Size <= 8:
		t.Kind = Integer
	}
}

func (t *Type) setDimensions(n *node) {
	element := t.Of
	for i := len(n.children) - 1; i >= 0; i-- {
		dimension := n.children[i]
		count := dimension.number(dwarf.AttrCount)
		if last, ok := dimension.Val(dwarf.AttrUpperBound).(int64); ok {
			count = last + 1
		}
		element = &Type{Kind: Array, Of: element, Count: count, Size: count * element.Plain().Size}
	}
	*t = *element
	const gnuVector = 0x2107
	if n.has(gnuVector) {
		t.Kind, t.Name = Exotic, "a vector"
	}
}

func (t *Type) setEnumerators(n *node) {
	t.Signed = t.Of.Plain().Signed
	for _, child := range n.children {
		value := child.number(dwarf.AttrConstValue)
		literal := strconv.FormatUint(uint64(value), 10)
		if t.Signed {
			literal = strconv.FormatInt(value, 10)
		}
		name := child.name()
		t.enumerators = append(t.enumerators, Constant{Name: name, Literal: literal, Enum: t})
	}
}

// fillRecords gives their fields to the structs and unions that have been met.
func (d *debugInfo) fillRecords() {
	for i := 0; i < len(d.unfilled); i++ {
		t := d.types[d.unfilled[i]]
		last := t.place
		for _, member := range d.unfilled[i].children {
			if member.Tag == dwarf.TagMember {
				f := d.field(member)
				f.Comment = last.advance(d.placeOf(member))
				t.Fields = append(t.Fields, f)
				t.Aligned = max(t.Aligned, member.number(dwarf.AttrAlignment))
			}
		}
	}
}

func (d *debugInfo) field(n *node) Field {
	f := Field{Name: n.name(), Type: d.typeOf(n), Bits: n.number(dwarf.AttrBitSize)}
	bit := 8*n.number(dwarf.AttrDataMemberLoc) + n.number(dwarf.AttrDataBitOffset)
	if n.has(dwarf.AttrBitOffset) { // the old way, from the top of its unit
		bit += 8*n.number(dwarf.AttrByteSize) - n.number(dwarf.AttrBitOffset) - f.Bits
	}
	f.Offset, f.Bit = bit/8, bit%8
	return f
}
