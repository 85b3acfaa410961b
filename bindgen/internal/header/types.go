package header

// A Kind is a sort of type.
type Kind uint8

// The kinds.
const (
	Void Kind = iota
	Bool
	Integer
	Float
	Complex
	Enum
	Pointer
	Array
	Struct
	Union
	Function
	Typedef
	Const
	// Exotic is a type that Go has nothing like, such as long double or a vector.
	Exotic
)

// VaList is the name of an Exotic type.
const VaList = "va_list"

// A Type is a C type, as the compiler has laid it out.
type Type struct {
	Kind Kind
	// Name is that of a typedef or a basic type, or a tag.
	Name string
	// Size is set for all but a Typedef or a Const.
	Size int64
	// Aligned is the alignment that the source asks for, or 0.
	Aligned int64
	Signed  bool
	// Of is the element, the target, or a function's result.
	Of *Type
	// Count is the length of an array, which is 0 if the source leaves it out.
	Count int64
	// Incomplete marks a struct, a union or an enum that is only declared, and a function
	// without a prototype.
	Incomplete bool
	Fields     []Field
	Parameters []*Type
	Variadic   bool
	// Text is a short typedef as C spells it.
	Text, Comment string

	place       place
	enumerators []Constant
}

// A Field is a member of a struct or a union. An anonymous one has no name.
type Field struct {
	Name, Comment string
	Type          *Type
	Offset        int64
	// Bits is the width of a bit-field, which starts at that Bit of the byte at Offset.
	Bit, Bits int64
}

// Plain returns the type behind any typedefs and qualifiers.
func (t *Type) Plain() *Type {
	for t.Kind == Typedef || t.Kind == Const {
		t = t.Of
	}
	return t
}

// Unqualified returns the type without const.
func (t *Type) Unqualified() *Type {
	for t.Kind == Const {
		t = t.Of
	}
	return t
}

// IsOwn reports whether the library's own headers define the type.
func (t *Type) IsOwn() bool { return t.place.isOwn() }

// IsRecord reports whether the type is a struct or a union.
func (t *Type) IsRecord() bool { return t.Kind == Struct || t.Kind == Union }

// IsString reports whether the type is const char *, by any name.
func (t *Type) IsString() bool {
	if t = t.Plain(); t.Kind != Pointer || t.Of.Plain().Name != "char" {
		return false
	}
	for t = t.Of; t.Kind == Typedef; {
		t = t.Of
	}
	return t.Kind == Const
}
