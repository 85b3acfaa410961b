package gosource

// C's types, as Go spells them.

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"tenon/bindgen/internal/header"
)

// typeSet has types in the order in which they were met.
type typeSet struct {
	all []*header.Type
	// hints has, for each, a C name to go by if it has none.
	hints map[*header.Type]string
}

// add adds a type and all that it mentions.
func (s *typeSet) add(t *header.Type, hint string) {
	if _, met := s.hints[t]; met || t == nil {
		return
	}
	if s.hints == nil {
		s.hints = map[*header.Type]string{}
	}
	s.all, s.hints[t] = append(s.all, t), hint
	if t.Name != "" {
		hint = t.Name
	}
	s.add(t.Of, hint)
	for _, parameter := range t.Parameters {
		s.add(parameter, hint+"_argument")
	}
	if t.IsRecord() {
		for _, m := range members(t) {
			s.add(m.Type, hint+"_"+m.Name)
		}
	}
}

// nameTypes gives a struct, a union or an enum the name of its first typedef, or else its tag.
// A typedef of another header's, such as size_t, is seen through.
func (g *generator) nameTypes(s *typeSet) {
	typedefs := map[*header.Type]*header.Type{}
	for _, t := range s.all {
		if t.Kind == header.Typedef && (t.Of.IsRecord() || t.Of.Kind == header.Enum) && typedefs[t.Of] == nil {
			typedefs[t.Of] = t
		}
	}
	var named []*header.Type
	var cNames []string
	for _, t := range s.all {
		name := t.Name
		switch {
		case typedefs[t] != nil:
			name = typedefs[t].Name
		case t.IsRecord() && name == "":
			name = s.hints[t]
		case t.Kind == header.Typedef && typedefs[t.Of] != t && t.IsOwn():
		case !t.IsRecord() && t.Kind != header.Enum:
			continue
		}
		if name != "" {
			named, cNames = append(named, t), append(cNames, name)
		}
	}
	g.typedefs, g.typeNames = typedefs, map[*header.Type]string{}
	for i, name := range g.scope.claimAll(cNames, camel) {
		g.typeNames[named[i]] = name
	}
}

// check returns why Go cannot hold a value of a type, or nil.
func check(t *header.Type) error {
	switch t = t.Plain(); {
	case t.Kind == header.Exotic:
		return fmt.Errorf("Go has no type for %s", t.Name) //nolint:staticcheck // it starts with a name
	case t.Kind == header.Enum && t.Incomplete:
		return fmt.Errorf("enum %s is only declared", t.Name)
	case t.Kind == header.Array:
		return check(t.Of)
	}
	return nil
}

// isOpaque reports whether only pointers to a type are of use. Some libraries make one of void.
func isOpaque(t *header.Type) bool {
	return t.IsRecord() && t.Incomplete || t.Kind == header.Typedef && t.Of.Kind == header.Void && t.IsOwn()
}

// spell returns Go's type for one that has passed check.
func (g *generator) spell(t *header.Type) string {
	if name := g.typeNames[t]; name != "" {
		return name
	}
	return g.spellOut(t)
}

// spellOut does not use the type's own name.
func (g *generator) spellOut(t *header.Type) string {
	switch t.Kind {
	case header.Void:
		return "struct{}"
	case header.Bool:
		return "bool"
	case header.Float:
		return fmt.Sprint("float", 8*t.Size)
	case header.Complex:
		return fmt.Sprint("complex", 8*t.Size)
	case header.Integer, header.Enum:
		return integer(t)
	case header.Array:
		return fmt.Sprintf("[%d]%s", t.Count, g.spell(t.Of))
	case header.Pointer:
		return g.spellPointer(t.Of)
	case header.Function:
		var parameters []string
		for _, p := range t.Parameters {
			parameters = append(parameters, g.spell(p))
		}
		return "func(" + strings.Join(parameters, ", ") + ")" + g.spellResult(t.Of)
	}
	return g.spell(t.Of)
}

func (g *generator) spellResult(t *header.Type) string {
	if t.Plain().Kind == header.Void {
		return ""
	}
	return " " + g.spell(t)
}

func integer(t *header.Type) string {
	switch {
	case t.Size == 1 && (t.Name == "char" || !t.Signed):
		return "byte"
	case t.Signed:
		return fmt.Sprint("int", 8*t.Size)
	}
	return fmt.Sprint("uint", 8*t.Size)
}

func (g *generator) spellPointer(target *header.Type) string {
	plain := target.Plain()
	switch {
	case plain.Kind == header.Function && checkCallback(plain) != nil:
		return "uintptr"
	case plain.Kind == header.Function:
		return "bindrt.Func[" + g.spell(target) + "]"
	case check(target) != nil || plain.Kind == header.Void && g.spell(target) == "struct{}":
		return "unsafe.Pointer"
	}
	return "*" + g.spell(target)
}

// checkCallback returns why bindrt.Func could not tell from Go's types how to call a function.
func checkCallback(t *header.Type) error {
	if _, _, err := signature(t); err != nil {
		return err
	}
	if t.Variadic {
		return errors.New("it is variadic")
	}
	for _, part := range append([]*header.Type{t.Of}, t.Parameters...) {
		if !isTransparent(part) {
			return errors.New("it passes a union, a bit-field or a packed struct by value")
		}
	}
	return nil
}

// checkFunctionType returns why a function's type, or a pointer to one, has no bindrt.Func.
func checkFunctionType(t *header.Type) error {
	if t = t.Plain(); t.Kind == header.Pointer {
		t = t.Of.Plain()
	}
	if t.Kind != header.Function {
		return nil
	}
	if err := checkCallback(t); err != nil {
		return fmt.Errorf("such a function pointer is only a uintptr, since %w", err)
	}
	return nil
}

// declareType writes a named type.
func (g *generator) declareType(t *header.Type) {
	name, plain := g.typeNames[t], t.Plain()
	if err := check(t); err != nil {
		g.omit(t.Name, err)
		return
	}
	if err := checkFunctionType(t); err != nil {
		g.omit(t.Name, err)
		if plain.Kind == header.Function {
			return
		}
	}
	g.describeType(t)
	switch {
	case isOpaque(t):
		g.printf("type %s struct{ _ [0]byte }\n", name)
	case t.IsRecord():
		g.declareRecord(t)
	case t.Kind == header.Enum, t.Of.Kind == header.Pointer && t.Of.Of.Unqualified().Kind == header.Void:
		g.printf("type %s %s\n", name, g.spellOut(t))
	default:
		g.printf("type %s = %s\n", name, g.spellOut(t))
	}
}

// cName returns how C spells a named type, or "" if it cannot.
func (g *generator) cName(t *header.Type) string {
	if t = cmp.Or(g.typedefs[t], t); t.Name == "" || t.Kind == header.Typedef {
		return t.Name
	}
	return keywords[t.Kind] + " " + t.Name
}

func (g *generator) describeType(t *header.Type) {
	typedef := cmp.Or(g.typedefs[t], t)
	summary := fmt.Sprintf("%s is C's %s.", g.typeNames[t], g.cName(t))
	switch {
	case typedef.Name == "":
		summary = fmt.Sprintf("%s is a %s that has no name in C.", g.typeNames[t], keywords[t.Kind])
	case isOpaque(t):
		summary += " It is opaque: use only pointers that C has made."
	}
	g.document(summary, t.Text, cmp.Or(t.Comment, typedef.Comment))
}

var keywords = map[header.Kind]string{header.Struct: "struct", header.Union: "union", header.Enum: "enum"}
