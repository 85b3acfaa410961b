package flat

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"

	"tenon/internal/debuginfo"
	"tenon/internal/object"
)

// signature is the entry function's type, from its debug information.
type signature struct {
	function *ctype
	// takesResolver is set if the first parameter is a resolver, and takesCookie if
	// a pointer follows it.
	takesResolver, takesCookie bool
}

// ctype is an entry of the debug information that is a type, a function or a part
// of one. Nil is void.
type ctype struct {
	*dwarf.Entry
	of       *ctype // what it points to, returns, qualifies or holds
	children []*ctype
	word     uint64 // the size of a pointer
}

// Limits on the entry's types, which may be cyclic in a damaged file.
const (
	maxTypeDepth = 64
	maxTypeParts = 1 << 16
)

// readSignature returns nil if the object does not describe the entry function.
func readSignature(f *object.File, entryName string) (s *signature, err error) {
	if f.Section(".debug_info") == nil {
		return nil, nil
	}
	defer func() {
		if p := recover(); p != nil { // debug/dwarf is not hardened against damage
			err = fmt.Errorf("%v", p)
		}
		if err != nil {
			s, err = nil, f.Errorf("cannot read the debug information of %s: %w", entryName, err)
		}
	}()
	var sections debuginfo.Sections
	if err := sections.Add(f, func(string) uint64 { return 0 }); err != nil {
		return nil, err
	}
	data, err := sections.DWARF()
	if err != nil {
		return nil, err
	}
	for r := data.Reader(); ; {
		e, err := r.Next()
		if e == nil {
			return nil, err
		}
		// With -g1 or -gline-tables-only a function has a name but no type.
		typed := e.Val(dwarf.AttrPrototyped) != nil || e.Val(dwarf.AttrType) != nil || e.Children && hasParameters(data, e)
		if e.Tag == dwarf.TagSubprogram && typed && e.Val(dwarf.AttrName) == entryName && e.Val(dwarf.AttrDeclaration) == nil {
			types := typeReader{data: data}
			s := &signature{function: types.read(e.Offset, 0, false)}
			if types.err != nil {
				return nil, types.err
			}
			parameters := s.function.children
			s.takesResolver = len(parameters) > 0 && parameters[0].isResolver()
			s.takesCookie = s.takesResolver && len(parameters) > 1 && parameters[1].bare().is(dwarf.TagPointerType)
			return s, nil
		}
		if e.Tag != dwarf.TagCompileUnit {
			r.SkipChildren()
		}
	}
}

func hasParameters(data *dwarf.Data, function *dwarf.Entry) bool {
	r := data.Reader()
	r.Seek(function.Offset)
	_, _ = r.Next() // the function itself, which has been read once
	child, _ := r.Next()
	return child != nil && child.Tag == dwarf.TagFormalParameter
}

type typeReader struct {
	data  *dwarf.Data
	parts int
	err   error
}

// read returns the entry at offset. The members of a structure that is only
// pointed to are left out.
func (t *typeReader) read(offset dwarf.Offset, depth int, pointedTo bool) *ctype {
	r := t.data.Reader()
	r.Seek(offset)
	e, err := r.Next()
	if t.parts++; depth > maxTypeDepth || t.parts > maxTypeParts || e == nil {
		err = cmp.Or(err, errors.New("its types are damaged or nested too deeply"))
	}
	if t.err = cmp.Or(t.err, err); t.err != nil {
		return nil
	}
	c := &ctype{Entry: e, word: uint64(r.AddressSize())}
	pointedTo = pointedTo || c.isPointer()
	if of, ok := e.Val(dwarf.AttrType).(dwarf.Offset); ok {
		c.of = t.read(of, depth+1, pointedTo)
	}
	for e.Children && t.err == nil && (!pointedTo || !c.isRecord()) {
		child, err := r.Next()
		if t.err = err; child == nil || child.Tag == 0 {
			break
		}
		switch child.Tag {
		case dwarf.TagFormalParameter, dwarf.TagUnspecifiedParameters, dwarf.TagMember, dwarf.TagInheritance, dwarf.TagSubrangeType:
			c.children = append(c.children, t.read(child.Offset, depth+1, pointedTo))
		}
		r.SkipChildren()
	}
	return c
}

func (c *ctype) is(tag dwarf.Tag) bool { return c != nil && c.Tag == tag }

func (c *ctype) isPointer() bool {
	return c.is(dwarf.TagPointerType) || c.is(dwarf.TagReferenceType) || c.is(dwarf.TagRvalueReferenceType)
}

func (c *ctype) isRecord() bool {
	return c.is(dwarf.TagStructType) || c.is(dwarf.TagUnionType) || c.is(dwarf.TagClassType)
}

func (c *ctype) name() string {
	name, _ := c.Val(dwarf.AttrName).(string)
	return name
}

func (c *ctype) number(attribute dwarf.Attr) uint64 {
	n, _ := c.Val(attribute).(int64)
	return uint64(n)
}

// bare looks through names and qualifiers.
func (c *ctype) bare() *ctype {
	for c != nil && (c.qualifier() != "" || c.Tag == dwarf.TagTypedef || c.Tag == dwarf.TagFormalParameter) {
		c = c.of
	}
	return c
}

func (c *ctype) qualifier() string {
	switch c.Tag {
	case dwarf.TagConstType:
		return "const"
	case dwarf.TagVolatileType:
		return "volatile"
	case dwarf.TagRestrictType:
		return "restrict"
	}
	return ""
}

// isResolver recognises void *(*)(uint64_t, void *), under any names.
func (c *ctype) isResolver() bool {
	if c = c.bare(); !c.is(dwarf.TagPointerType) {
		return false
	}
	f := c.of.bare()
	if !f.is(dwarf.TagSubroutineType) || len(f.children) != 2 {
		return false
	}
	hash, cookie := f.children[0].bare(), f.children[1].bare()
	return f.of.bare().isPointer() && hash.is(dwarf.TagBaseType) && hash.number(dwarf.AttrByteSize) == 8 &&
		hash.number(dwarf.AttrEncoding) != encodingFloat && cookie.isPointer()
}

// length returns the number of elements in one dimension of an array, or 0.
func (c *ctype) length() uint64 {
	if c.Val(dwarf.AttrUpperBound) != nil {
		return c.number(dwarf.AttrUpperBound) + 1
	}
	return c.number(dwarf.AttrCount)
}
