package flat

import (
	"debug/dwarf"
	"errors"
	"math/bits"
)

// Constants of DWARF that debug/dwarf does not export.
const (
	encodingBoolean    = 2
	encodingComplex    = 3
	encodingFloat      = 4
	encodingSigned     = 5
	encodingSignedChar = 6
	passByReference    = 4
	attrVector         = dwarf.Attr(0x2107)
)

// largestInRegisters is the size of an aggregate of four doubles.
const largestInRegisters = 32

// errExotic is for the types on which compilers disagree, or of which the debug
// information leaves out something that matters.
var errExotic = errors.New("exotic type")

// value reduces a type to what calling conventions ask about.
func (c *ctype) value() (value, error) {
	if c == nil {
		return value{}, nil
	}
	if c.Val(attrVector) != nil || c.Val(dwarf.AttrAlignment) != nil {
		return value{}, errExotic
	}
	size, encoding := c.number(dwarf.AttrByteSize), c.number(dwarf.AttrEncoding)
	switch {
	case c.isPointer():
		return scalarValue(8, false), nil
	case c.isRecord():
		return c.recordValue()
	case c.Tag == dwarf.TagArrayType:
		return c.arrayValue()
	case c.bare() != c || c.Tag == dwarf.TagMember || c.Tag == dwarf.TagEnumerationType && c.of != nil:
		return c.of.value()
	case c.Tag != dwarf.TagBaseType && c.Tag != dwarf.TagEnumerationType, bits.OnesCount64(size) != 1, size > 16:
		return value{}, errExotic
	case encoding == encodingComplex && size >= 8:
		return repeat(scalarValue(size/2, true), 2), nil
	case encoding == encodingFloat && size >= 4 && (size < 16 || c.name() == "long double"):
		return scalarValue(size, true), nil
	case encoding == encodingComplex || encoding == encodingFloat || size == 16:
		return value{}, errExotic
	}
	v := scalarValue(size, false)
	v.boolean = encoding == encodingBoolean
	v.signed = encoding == encodingSigned || encoding == encodingSignedChar
	return v, nil
}

// include adds a part at an offset to an aggregate whose size is set.
func (v *value) include(part value, offset uint64) {
	v.align = max(v.align, part.align)
	if v.size <= largestInRegisters {
		for _, s := range part.scalars {
			v.scalars = append(v.scalars, scalar{s.offset + offset, s.size, s.float})
		}
	}
}

func repeat(element value, count uint64) value {
	v := value{size: element.size * count, aggregate: true}
	for i := range min(count, largestInRegisters) {
		v.include(element, i*element.size)
	}
	return v
}

func (c *ctype) arrayValue() (value, error) {
	v, err := c.of.value()
	for _, dimension := range c.children {
		if dimension.length() == 0 || dimension.length() > maxImageSize || v.size > maxImageSize {
			return v, errExotic
		}
		v = repeat(v, dimension.length())
	}
	return v, err
}

func (c *ctype) recordValue() (value, error) {
	v := value{size: c.number(dwarf.AttrByteSize), aggregate: true}
	if len(c.children) == 0 || v.size > maxImageSize || c.number(dwarf.AttrCalling) == passByReference {
		return v, errExotic
	}
	for _, member := range c.children {
		part, err := member.value()
		if err != nil || part.align > 8 || part.size == 0 || len(v.scalars) > maxTypeParts {
			return v, errExotic
		}
		offset := member.number(dwarf.AttrDataMemberLoc)
		if width := member.number(dwarf.AttrBitSize); width > 0 {
			first := member.number(dwarf.AttrDataBitOffset)
			if member.Val(dwarf.AttrBitOffset) != nil { // counted from the top of its unit
				first = 8*(offset+part.size) - member.number(dwarf.AttrBitOffset) - width
			}
			offset, part.scalars = 0, []scalar{{offset: first / 8, size: 1}, {offset: (first + width - 1) / 8, size: 1}}
		}
		v.include(part, offset)
	}
	if (v.size <= 16 || v.floatSize() > 0) && v.hasHiddenMember() {
		return v, errExotic
	}
	return v, nil
}

// hasHiddenMember reports whether there is a gap that alignment does not explain,
// next to floating-point members. A bit-field without a name leaves one, and
// compilers differ on whether it makes its neighbours travel as integers.
func (v value) hasHiddenMember() bool {
	var covered uint64 // one bit for each byte
	floats := false
	for _, s := range v.scalars {
		covered |= (1<<s.size - 1) << s.offset
		floats = floats || s.float
	}
	for offset := uint64(0); offset < v.size; offset += v.align {
		if covered>>offset&(1<<v.align-1) == 0 && (floats || covered>>(offset&^7)&0xff == 0) {
			return true
		}
	}
	return false
}
