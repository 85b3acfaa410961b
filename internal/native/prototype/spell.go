package prototype

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"tenon/internal/cabi"
)

// deepestSpelling keeps a message short, whatever the types.
const deepestSpelling = 6

// declare spells a C declaration of inner, which may be empty.
func (c *Type) declare(inner string, depth int) string {
	qualifier := ""
	if c.constant {
		qualifier = "const "
	}
	switch {
	case c.name != "" || depth > deepestSpelling:
	case c.class == pointer:
		inner = "*" + qualifier + inner
		if target := c.target(); target.name == "" && target.class != pointer {
			inner = "(" + inner + ")"
		}
		return c.target().declare(inner, depth+1)
	case c.class == array:
		return c.target().declare(fmt.Sprintf("%s[%d]", inner, c.size/c.target().size), depth+1)
	case c.class == function:
		var list []string
		for _, f := range c.fields {
			list = append(list, f.declare(f.name, depth+1))
		}
		if c.variadic {
			list = append(list, "...")
		}
		return c.target().declare(inner+"("+cmp.Or(strings.Join(list, ", "), "void")+")", depth+1)
	}
	return strings.TrimSpace(qualifier + cmp.Or(strings.TrimSpace(c.name), "?") + " " + inner)
}

// inGo spells a Go type that matches.
func (c *Type) inGo(depth int) string {
	switch c.class {
	case integer:
		return c.integerInGo()
	case float:
		return fmt.Sprint("float", 8*c.size)
	case complexFloat:
		return fmt.Sprint("complex", 8*c.size)
	case pointer:
		return c.target().pointerInGo(depth)
	case array:
		return fmt.Sprintf("[%d]%s", c.size/c.target().size, c.target().inGo(depth+1))
	case record, union:
		return c.recordInGo(depth)
	case function:
		return c.functionInGo(depth)
	}
	return "<Go has no type for " + c.declare("", 0) + ">"
}

func (c *Type) integerInGo() string {
	switch {
	case c.encoding == encodesBoolean && c.size == 1:
		return "bool"
	case c.encoding == encodesSigned || c.encoding == encodesSignedChar:
		return fmt.Sprint("int", 8*c.size)
	}
	return fmt.Sprint("uint", 8*c.size)
}

// pointerInGo spells a pointer to c. Only a function's own parameters can be strings.
func (c *Type) pointerInGo(depth int) string {
	isChar := c.encoding == encodesSignedChar || c.encoding == encodesChar
	switch {
	case isChar && c.constant && c.name == "char" && depth == 1:
		return "string"
	case isChar:
		return "*byte"
	case c.class == function:
		return "uintptr"
	case (c.class.isWord() || c.class == float) && depth < deepestSpelling:
		return "*" + c.inGo(depth+1)
	}
	return "unsafe.Pointer"
}

func (c *Type) functionInGo(depth int) string {
	var list []string
	for _, f := range c.fields {
		list = append(list, f.inGo(depth+1))
	}
	if c.variadic {
		list = append(list, "...any")
	}
	spelling := "func(" + strings.Join(list, ", ") + ")"
	if c.target().class != void {
		spelling += " " + c.target().inGo(depth+1)
	}
	return spelling
}

func (c *Type) recordInGo(depth int) string {
	var list []string
	end, layout := uint64(0), c.abi()
	for i, f := range c.fields {
		align := max(f.abi().Align, 1)
		end = (end + align - 1) / align * align
		if c.class == union || f.bits || f.offset != end || depth > deepestSpelling {
			return blockInGo(layout)
		}
		name := f.name
		if !token.IsIdentifier(name) {
			name = fmt.Sprint(name, "_", i)
		}
		list = append(list, name+" "+f.inGo(depth+1))
		end += f.size
	}
	return "struct{ " + strings.Join(list, "; ") + " }"
}

// blockInGo spells a union, or a struct that Go cannot lay out, as what passes in the same places.
func blockInGo(t cabi.Type) string {
	unit := min(max(t.Align, 1), 8)
	if t.Size%unit != 0 || slices.ContainsFunc(t.Members, func(m cabi.Member) bool { return m.Offset%m.Size != 0 }) {
		return fmt.Sprintf("<Go has no type for a packed struct of %d bytes>", t.Size)
	}
	if size := t.FloatSize(); size > 0 {
		return fmt.Sprintf("struct{ _ [%d]float%d }", t.Size/size, 8*size)
	}
	var list []string
	for offset := uint64(0); offset < t.Size && t.Size <= 16; offset += unit {
		kind := "float"
		isInteger := func(m cabi.Member) bool { return !m.Float && m.Offset-offset < unit }
		if unit < 4 || slices.ContainsFunc(t.Members, isInteger) {
			kind = "uint"
		}
		list = append(list, fmt.Sprint("_ ", kind, 8*unit))
	}
	if !slices.ContainsFunc(list, func(s string) bool { return strings.Contains(s, "float") }) {
		return fmt.Sprintf("struct{ _ [%d]uint%d }", t.Size/unit, 8*unit)
	}
	return "struct{ " + strings.Join(list, "; ") + " }"
}
