package prototype

import (
	"debug/dwarf"
	"errors"
	"slices"

	"tenon/internal/native/host"
)

type class uint8

const (
	unknown class = iota // tenon cannot tell how it is passed
	void
	integer
	float
	complexFloat
	pointer
	record
	union
	array
	function
	longDouble
)

// A Type is a C type. Typedefs and qualifiers show only in its name.
type Type struct {
	class    class
	name     string // unless it has to be spelled from its parts
	size     uint64
	encoding int64
	constant bool
	// target is what a pointer points to, an array's element or a function's result. It is read
	// when it is needed, since pointers lead to most of a library's types.
	target   func() *Type
	fields   []field // or parameters
	variadic bool
}

type field struct {
	name         string
	offset, size uint64
	bits         bool
	*Type
}

// The encodings of base types.
const (
	encodesBoolean    = 2
	encodesComplex    = 3
	encodesFloat      = 4
	encodesSigned     = 5
	encodesSignedChar = 6
	encodesChar       = 8
	encodesUTF        = 16
)

// typeReader makes a Type of what it understands, where debug/dwarf's own would drop base classes.
type typeReader struct {
	debug *dwarf.Data
	seen  map[dwarf.Offset]*Type
	isC   bool
	depth int
	err   error
}

const deepest = 64

func (r *typeReader) typeAt(offset dwarf.Offset) *Type {
	if t := r.seen[offset]; t != nil {
		return t
	}
	e, children := r.entryAt(offset)
	if e == nil || r.depth > deepest {
		r.err = errors.Join(r.err, errors.New("a type is missing, or contains itself"))
		return &Type{name: "?"}
	}
	r.seen[offset] = &Type{name: "?"}
	r.depth++
	r.seen[offset] = r.read(origins(r.debug, e), children)
	r.depth--
	return r.seen[offset]
}

func (r *typeReader) entryAt(offset dwarf.Offset) (e *dwarf.Entry, children []*dwarf.Entry) {
	reader := r.debug.Reader()
	reader.Seek(offset)
	e, _ = reader.Next()
	for e != nil && e.Children {
		child, _ := reader.Next()
		if child == nil || child.Tag == 0 {
			break
		}
		children = append(children, child)
		reader.SkipChildren()
	}
	return e, children
}

// typeOf follows an entry's reference to its type.
func (r *typeReader) typeOf(chain []*dwarf.Entry) *Type {
	switch ref := value(chain, dwarf.AttrType).(type) {
	case nil:
		return &Type{class: void, name: "void"}
	case dwarf.Offset:
		return r.typeAt(ref)
	}
	return &Type{name: "?"} // it is in a type unit, or another file
}

func number(chain []*dwarf.Entry, attribute dwarf.Attr) uint64 {
	n, _ := value(chain, attribute).(int64)
	return uint64(n)
}

func (r *typeReader) read(chain, children []*dwarf.Entry) *Type {
	t := &Type{size: number(chain, dwarf.AttrByteSize), target: func() *Type { return r.typeOf(chain) }}
	t.name, _ = value(chain, dwarf.AttrName).(string)
	switch tag := chain[0].Tag; tag {
	case dwarf.TagBaseType:
		t.encoding = int64(number(chain, dwarf.AttrEncoding))
		t.class = baseClass(t.encoding, t.size)
	case dwarf.TagEnumerationType:
		t.class = baseClass(encodesSigned, t.size)
		t.name = "enum " + t.name
		t.encoding = encodesSigned
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		t.class, t.size = pointer, uint64(host.WordSize)
	case dwarf.TagTypedef:
		same := *t.target()
		same.name = t.name
		return &same
	case dwarf.TagConstType:
		same := *t.target()
		same.constant = true
		return &same
	case dwarf.TagVolatileType, dwarf.TagRestrictType:
		return t.target()
	case dwarf.TagArrayType:
		r.readArray(t, chain, children)
	case dwarf.TagStructType, dwarf.TagClassType:
		t.class, t.name = record, "struct "+t.name
		r.readFields(t, chain, children)
	case dwarf.TagUnionType:
		t.class, t.name = union, "union "+t.name
		r.readFields(t, chain, children)
	case dwarf.TagSubprogram, dwarf.TagSubroutineType:
		t.class, t.name = function, ""
		r.readParameters(t, chain, children)
	}
	return t
}

func baseClass(encoding int64, size uint64) class {
	switch {
	case encoding == encodesFloat && (size == 4 || size == 8):
		return float
	case encoding == encodesComplex && (size == 8 || size == 16):
		return complexFloat
	case encoding == encodesFloat && size > 8, encoding == encodesComplex && size > 16:
		return longDouble
	case encoding == encodesBoolean, encoding >= encodesSigned && encoding <= encodesChar, encoding == encodesUTF:
		if slices.Contains([]uint64{1, 2, 4, 8}, size) {
			return integer
		}
	}
	return unknown
}

func (r *typeReader) readArray(t *Type, chain, children []*dwarf.Entry) {
	const gnuVector = 0x2107
	element := t.target()
	if element.class == unknown || element.size == 0 || value(chain, gnuVector) != nil {
		return
	}
	t.class, t.size = array, element.size
	for i := range children {
		bounds := children[i : i+1]
		count := number(bounds, dwarf.AttrCount)
		if last, ok := value(bounds, dwarf.AttrUpperBound).(int64); ok {
			count = uint64(last + 1)
		}
		t.size *= count
	}
}

func (r *typeReader) readFields(t *Type, chain, children []*dwarf.Entry) {
	const byReference, byValue = 4, 5
	passing := number(chain, dwarf.AttrCalling)
	understood := passing != byReference
	for _, child := range children {
		member := []*dwarf.Entry{child}
		switch {
		case child.Tag == dwarf.TagInheritance, child.Tag == dwarf.TagVariantPart:
			understood = false
		case child.Tag == dwarf.TagSubprogram: // which may be a copy constructor
			understood = understood && passing == byValue
		case child.Tag == dwarf.TagMember && child.Val(dwarf.AttrDeclaration) == nil:
			f := field{offset: number(member, dwarf.AttrDataMemberLoc), Type: r.typeOf(member)}
			f.name, _ = child.Val(dwarf.AttrName).(string)
			f.size = f.Type.size
			if bits := number(member, dwarf.AttrBitSize); bits > 0 {
				first := 8*f.offset + number(member, dwarf.AttrDataBitOffset)
				if child.Val(dwarf.AttrBitOffset) != nil { // from the other end, before DWARF 5
					first += 8*f.size - bits - number(member, dwarf.AttrBitOffset)
				}
				f.bits, f.offset, f.size = true, first/8, (first%8+bits+7)/8
			}
			_, isExpression := child.Val(dwarf.AttrDataMemberLoc).([]byte)
			fits := !isExpression && f.offset <= t.size && f.size <= t.size-f.offset
			understood = understood && f.class != unknown && fits
			t.fields = append(t.fields, f)
		}
	}
	if !understood || len(t.fields) == 0 {
		t.class = unknown
	}
}

func (r *typeReader) readParameters(t *Type, chain, children []*dwarf.Entry) {
	const ordinary = 1
	for _, child := range children {
		switch child.Tag {
		case dwarf.TagFormalParameter:
			parameter := origins(r.debug, child)
			name, _ := value(parameter, dwarf.AttrName).(string)
			t.fields = append(t.fields, field{name: name, Type: r.typeOf(parameter)})
		case dwarf.TagUnspecifiedParameters:
			t.variadic = true
		}
	}
	// Without a prototype a float comes as a double, and a pointer's function may take anything.
	isFloat := func(f field) bool { return f.class == float && f.Type.size == 4 }
	oldStyle := r.isC && value(chain, dwarf.AttrPrototyped) == nil
	otherConvention := number(chain, dwarf.AttrCalling) > ordinary
	if oldStyle && (t.variadic || slices.ContainsFunc(t.fields, isFloat)) || otherConvention {
		t.class, t.name = unknown, "?"
	}
}
