// Package types reads what BTF says of a kernel's types: their prototypes and layouts, and how
// those of two kernels differ.
package types

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"
)

// maxDepth bounds the nesting of types, which in damaged BTF may have no end.
const maxDepth = 32

// Set is the types of vmlinux, or those that one module adds to them.
type Set struct {
	// Owner is the module's name, or "".
	Owner string
	Base  *Set

	spec  *btf.Spec
	table *Table
	// decoding is shared with the base, which the library changes without a lock.
	decoding *sync.Mutex
	byName   func() map[string][]btf.Type
	symbols  func() map[string]int
	shapes   func() *Shapes
}

// Load reads a .BTF section. That of a module needs the kernel's as its base.
func Load(data []byte, owner string, base *Set) (*Set, error) {
	on := cmp.Or(base, &Set{decoding: new(sync.Mutex)})
	s := &Set{Owner: owner, Base: base, decoding: on.decoding}
	var err error
	if s.table, err = Parse(data, on.table); err == nil {
		s.spec, err = btf.LoadSplitSpecFromReader(bytes.NewReader(data), on.spec)
	}
	if err != nil {
		return nil, fmt.Errorf("damaged BTF: %w", err)
	}
	s.byName = sync.OnceValue(s.indexNames)
	s.symbols = sync.OnceValue(s.indexSymbols)
	s.shapes = sync.OnceValue(func() *Shapes { return newShapes(s) })
	return s, nil
}

// each yields the set's own types of some kinds, and spares the rest their decoding.
func (s *Set) each(kinds uint32) iter.Seq[btf.Type] {
	return func(yield func(btf.Type) bool) {
		for i, start := range s.table.starts {
			if kinds&(1<<s.table.typeAt(start).kind) == 0 {
				continue
			}
			if t := s.decode(i); t != nil && !yield(t) {
				return
			}
		}
	}
}

// decode returns one of the set's own types, or nil if it is damaged.
func (s *Set) decode(index int) btf.Type {
	if s.Base != nil {
		index += len(s.Base.table.starts)
	}
	s.decoding.Lock()
	defer s.decoding.Unlock()
	t, _ := s.spec.TypeByID(btf.TypeID(index + 1))
	return t
}

// The library's own index cuts a name at three underscores, which some functions' have.
func (s *Set) indexSymbols() map[string]int {
	indexes := make(map[string]int, len(s.table.starts)/2)
	for i, start := range slices.Backward(s.table.starts) {
		if t := s.table.typeAt(start); t.kind == btfFunc || t.kind == btfVar {
			name, _ := s.table.name(t.name)
			indexes[name] = i
		}
	}
	return indexes
}

func (s *Set) indexNames() map[string][]btf.Type {
	byName := map[string][]btf.Type{}
	for t := range s.each(1<<btfStruct | 1<<btfUnion | 1<<btfEnum | 1<<btfEnum64 | 1<<btfTypedef) {
		if name := Name(t); name != "" && HasLayout(t) {
			byName[name] = append(byName[name], t)
		}
	}
	return byName
}

// Own returns those of the set's own types that have a layout, by their Name. Distinct
// private types may share one.
func (s *Set) Own() map[string][]btf.Type { return s.byName() }

// Names returns those of the set's own types, functions and variables.
func (s *Set) Names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(s.Own())), maps.Keys(s.symbols()))
}

// Has reports whether a type is one of the set's own.
func (s *Set) Has(t btf.Type) bool {
	s.decoding.Lock()
	defer s.decoding.Unlock()
	_, err := s.spec.TypeID(t)
	return err == nil
}

// Symbol returns the type of a function or a variable, or nil.
func (s *Set) Symbol(name string) btf.Type {
	if index, ok := s.symbols()[name]; ok {
		return typeOf(s.decode(index))
	}
	if s.Base != nil {
		return s.Base.Symbol(name)
	}
	return nil
}

func typeOf(symbol btf.Type) btf.Type {
	switch symbol := symbol.(type) {
	case *btf.Func:
		return symbol.Type
	case *btf.Var:
		return symbol.Type
	}
	return nil
}

// Exported is Symbol, but also knows the variables that the kernel's macros declare, which most
// kernels' BTF lacks.
func (s *Set) Exported(name string) btf.Type {
	if t := s.Symbol(name); t != nil {
		return t
	}
	if event, ok := strings.CutPrefix(name, "__SCT__tp_func_"); ok {
		return s.Symbol("__traceiter_" + event)
	}
	for _, known := range [][2]string{
		{"__tracepoint_", "tracepoint"}, {"__SCK__", "static_call_key"}, {"param_ops_", "kernel_param_ops"},
	} {
		if strings.HasPrefix(name, known[0]) && s.Struct(known[1]) != nil {
			return s.Struct(known[1])
		}
	}
	return nil
}

// Struct returns the first struct of a tag, or nil.
func (s *Set) Struct(tag string) *btf.Struct {
	s.decoding.Lock()
	found, _ := s.spec.AnyTypesByName(tag)
	s.decoding.Unlock()
	for _, t := range found {
		if t, ok := t.(*btf.Struct); ok {
			return t
		}
	}
	if s.Base != nil {
		return s.Base.Struct(tag)
	}
	return nil
}

// Name returns what C calls a type, such as "struct device", or "" if it has no name. An enum
// without a tag goes by its first enumerator.
func Name(t btf.Type) string {
	tag := t.TypeName()
	switch t := t.(type) {
	case *btf.Struct:
		return tagged("struct", tag)
	case *btf.Union:
		return tagged("union", tag)
	case *btf.Fwd:
		return tagged(t.Kind.String(), tag)
	case *btf.Enum:
		if len(t.Values) > 0 {
			tag = cmp.Or(tag, AnonymousTag(t.Values[0].Name))
		}
		return tagged("enum", tag)
	case *btf.Typedef:
		return tag
	}
	return ""
}

// AnonymousTag stands for the tag of an enum that has none.
func AnonymousTag(first string) string { return "{" + first + "}" }

func tagged(keyword, tag string) string {
	if tag == "" {
		return ""
	}
	return keyword + " " + tag
}

// HasLayout is true of a struct, a union or an enum, and of the typedef that names one.
func HasLayout(t btf.Type) bool {
	if named, ok := t.(*btf.Typedef); ok {
		t = named.Type
		return IsComposite(t) && t.TypeName() == ""
	}
	_, isEnum := t.(*btf.Enum)
	return isEnum || IsComposite(t)
}

// IsComposite is true of a struct or a union.
func IsComposite(t btf.Type) bool {
	switch t.(type) {
	case *btf.Struct, *btf.Union:
		return true
	}
	return false
}

// Bare takes away qualifiers, and typedefs unless they are a type's only name.
func Bare(t btf.Type) btf.Type {
	for range maxDepth {
		t = btf.QualifiedType(t)
		named, ok := t.(*btf.Typedef)
		if !ok || HasLayout(named) {
			break
		}
		t = named.Type
	}
	return t
}

func membersOf(t btf.Type) []btf.Member {
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Struct:
		return t.Members
	case *btf.Union:
		return t.Members
	}
	return nil
}

// Size returns a type's size in bytes, or 0 if it has none.
func Size(t btf.Type) int64 {
	size, _ := btf.Sizeof(t)
	return int64(size)
}
