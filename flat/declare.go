package flat

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"strings"
)

// declare spells a declaration of inner, as C does: from the inside out.
func (c *ctype) declare(inner string) string {
	if c == nil {
		return join("void", inner)
	}
	switch c.Tag {
	case dwarf.TagFormalParameter:
		return c.of.declare(c.name())
	case dwarf.TagUnspecifiedParameters:
		return "..."
	case dwarf.TagSubprogram, dwarf.TagSubroutineType:
		return c.declareFunction(inner)
	case dwarf.TagArrayType:
		for _, dimension := range c.children {
			inner += fmt.Sprintf("[%d]", dimension.length())
		}
		return c.of.declare(inner)
	case dwarf.TagStructType, dwarf.TagClassType:
		return join("struct "+cmp.Or(c.name(), "{...}"), inner)
	case dwarf.TagUnionType:
		return join("union "+cmp.Or(c.name(), "{...}"), inner)
	case dwarf.TagEnumerationType:
		return join("enum "+cmp.Or(c.name(), "{...}"), inner)
	case dwarf.TagBaseType:
		if c.number(dwarf.AttrEncoding) == encodingComplex { // which clang names just "complex"
			part := map[uint64]string{8: "float", 16: "double"}[c.number(dwarf.AttrByteSize)]
			return join("_Complex "+cmp.Or(part, "long double"), inner)
		}
	case dwarf.TagAtomicType:
		return join("_Atomic("+c.of.declare("")+")", inner)
	}
	switch qualifier := c.qualifier(); {
	case c.isPointer() && (c.of.is(dwarf.TagSubroutineType) || c.of.is(dwarf.TagArrayType)):
		return c.of.declare("(*" + inner + ")")
	case c.isPointer():
		return c.of.declare("*" + inner)
	case qualifier != "" && c.of.isPointer():
		return c.of.declare(join(qualifier, inner))
	case qualifier != "":
		return qualifier + " " + c.of.declare(inner)
	}
	return join(c.name(), inner)
}

func (c *ctype) declareFunction(name string, leading ...string) string {
	for _, p := range c.children {
		leading = append(leading, p.declare(""))
	}
	return c.of.declare(name + "(" + cmp.Or(strings.Join(leading, ", "), "void") + ")")
}

func join(left, right string) string { return strings.TrimSpace(left + " " + right) }
