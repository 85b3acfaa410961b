package flat

import (
	"debug/dwarf"
	"errors"
	"math/bits"

	"tenon/internal/cabi"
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

// errExotic is for the types on which compilers disagree, or of which the debug
// information leaves out something that matters.
var errExotic = errors.New("exotic type")

// value reduces a type to what calling conventions ask about.
func (c *ctype) value() (cabi.Type, error) {
	if c == nil {
		return cabi.Type{}, nil
	}
	if c.Val(attrVector) != nil || c.Val(dwarf.AttrAlignment) != nil {
		return cabi.Type{}, errExotic
	}
	size, encoding := c.number(dwarf.AttrByteSize), c.number(dwarf.AttrEncoding)
	switch {
	case c.isPointer():
		return cabi.Scalar(c.word, false), nil
	case c.isRecord():
		return c.recordValue()
	case c.Tag == dwarf.TagArrayType:
		return c.arrayValue()
	case c.bare() != c || c.Tag == dwarf.TagMember || c.Tag == dwarf.TagEnumerationType && c.of != nil:
		return c.of.value()
	case c.Tag != dwarf.TagBaseType && c.Tag != dwarf.TagEnumerationType, bits.OnesCount64(size) != 1, size > 16:
		return cabi.Type{}, errExotic
	case encoding == encodingComplex && size >= 8:
		return cabi.Array(cabi.Scalar(size/2, true), 2), nil
	case encoding == encodingFloat && size >= 4 && (size < 16 || c.name() == "long double"):
		return cabi.Scalar(size, true), nil
	case encoding == encodingComplex || encoding == encodingFloat || size == 16:
		return cabi.Type{}, errExotic
	}
	v := cabi.Scalar(size, false)
	v.Boolean = encoding == encodingBoolean
	v.Signed = encoding == encodingSigned || encoding == encodingSignedChar
	return v, nil
}

func (c *ctype) arrayValue() (cabi.Type, error) {
	v, err := c.of.value()
	for _, dimension := range c.children {
		if dimension.length() == 0 || dimension.length() > maxImageSize || v.Size > maxImageSize {
			return v, errExotic
		}
		v = cabi.Array(v, dimension.length())
	}
	return v, err
}

func (c *ctype) recordValue() (cabi.Type, error) {
	v := cabi.Type{Size: c.number(dwarf.AttrByteSize), Aggregate: true}
	if len(c.children) == 0 || v.Size > maxImageSize || c.number(dwarf.AttrCalling) == passByReference {
		return v, errExotic
	}
	for _, member := range c.children {
		part, err := member.value()
		if err != nil || part.Align > 8 || part.Size == 0 || len(v.Members) > maxTypeParts {
			return v, errExotic
		}
		offset := member.number(dwarf.AttrDataMemberLoc)
		if width := member.number(dwarf.AttrBitSize); width > 0 {
			first := member.number(dwarf.AttrDataBitOffset)
			if member.Val(dwarf.AttrBitOffset) != nil { // counted from the top of its unit
				first = 8*(offset+part.Size) - member.number(dwarf.AttrBitOffset) - width
			}
			offset = 0
			part.Members = []cabi.Member{{Offset: first / 8, Size: 1}, {Offset: (first + width - 1) / 8, Size: 1}}
		}
		v.Include(part, offset)
	}
	if (v.Size <= 16 || v.FloatSize() > 0) && hasHiddenMember(v) {
		return v, errExotic
	}
	return v, nil
}

// hasHiddenMember reports whether there is a gap that alignment does not explain,
// next to floating-point members. A bit-field without a name leaves one, and
// compilers differ on whether it makes its neighbours travel as integers.
func hasHiddenMember(v cabi.Type) bool {
	var covered uint64 // one bit for each byte
	floats := false
	for _, s := range v.Members {
		covered |= (1<<s.Size - 1) << s.Offset
		floats = floats || s.Float
	}
	for offset := uint64(0); offset < v.Size; offset += v.Align {
		if covered>>offset&(1<<v.Align-1) == 0 && (floats || covered>>(offset&^7)&0xff == 0) {
			return true
		}
	}
	return false
}
