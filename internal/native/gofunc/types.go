// Package gofunc makes Go functions of C's, and C functions of Go's, from their Go types.
// Package reflect plans how each value crosses; a call then only follows the plan.
package gofunc

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"

	"tenon/internal/cabi"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/object"
)

// largestValue is the most bytes that a struct may have.
const largestValue = 64 << 10

var errorType = reflect.TypeFor[error]()

// A Signature is a Go function's type, as C sees it.
type Signature struct {
	Parameters []reflect.Type // but for the variadic one
	Rest       reflect.Type   // the slice of variadic arguments, or nil
	Result     reflect.Type   // or nil
	Errno      bool
}

// SignatureOf splits a function's type. It does not check it.
func SignatureOf(t reflect.Type) (s Signature) {
	for in := range t.Ins() {
		s.Parameters = append(s.Parameters, in)
	}
	last := len(s.Parameters) - 1
	if t.IsVariadic() {
		s.Parameters, s.Rest = s.Parameters[:last], s.Parameters[last]
	}
	results := t.NumOut()
	if results > 0 && t.Out(results-1) == errorType {
		s.Errno = true
		results--
	}
	if results > 0 {
		s.Result = t.Out(0)
	}
	return s
}

func isAggregate(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128
}

func isStrings(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String
}

func isFloat(kind reflect.Kind) bool { return kind == reflect.Float32 || kind == reflect.Float64 }

// CheckCall refuses a type with which Go cannot call C.
func CheckCall(t reflect.Type, short bool) error {
	s := SignatureOf(t)
	for i, in := range s.Parameters {
		if err := checkArgument(in, short); err != nil {
			return fmt.Errorf("parameter %d has type %v, %w", i+1, in, err)
		}
	}
	if s.Rest != nil && s.Rest.Elem().Kind() != reflect.Interface {
		in := s.Rest.Elem()
		err := checkArgument(in, short)
		if isAggregate(in) || in.Kind() == reflect.Func {
			err = errors.New("which cannot be variadic")
		}
		if err != nil {
			return fmt.Errorf("parameter %d has type %v, %w", t.NumIn(), in, err)
		}
	}
	if t.NumOut() > 2 || t.NumOut() == 2 && !s.Errno {
		return fmt.Errorf("%v has %d results; a C function has at most one, which an error may follow", t, t.NumOut())
	}
	if s.Result == nil || s.Result.Kind() == reflect.String {
		return nil
	}
	return checkResult(s.Result)
}

func checkArgument(t reflect.Type, short bool) error {
	switch kind := t.Kind(); {
	case kind == reflect.Func && short:
		return errors.New("but a Short function cannot call back")
	case kind == reflect.Func:
		if err := checkCallback(t); err != nil {
			return fmt.Errorf("in which %w", err)
		}
		return nil
	case kind == reflect.String, isStrings(t), kind == reflect.Slice && !ccall.Misleads(t):
		return nil
	}
	return checkValue(t)
}

func checkCallback(t reflect.Type) error {
	for i := range t.NumIn() {
		if in := t.In(i); in.Kind() != reflect.String {
			if err := checkValue(in); err != nil {
				return fmt.Errorf("parameter %d has type %v, %w", i+1, in, err)
			}
		}
	}
	switch t.NumOut() {
	case 0:
		return nil
	case 1:
		return checkResult(t.Out(0))
	}
	return fmt.Errorf("%v has %d results, and a C function has at most one", t, t.NumOut())
}

func checkResult(t reflect.Type) error {
	err := checkValue(t)
	switch {
	case t.Kind() == reflect.Pointer:
		return nil
	case runtime.GOARCH == "mipsle" && isAggregate(t) && t.Kind() != reflect.Struct:
		err = errors.New("which cannot be returned on mipsle")
	}
	if err != nil {
		return fmt.Errorf("the result has type %v, %w", t, err)
	}
	return nil
}

// HasLayout reports whether C can hold a value as Go does.
func HasLayout(t reflect.Type) bool { return checkValue(t) == nil }

// checkValue refuses a type that C does not hold as Go does.
func checkValue(t reflect.Type) error {
	switch {
	case ccall.Misleads(t):
		return errors.New("whose elements C cannot read; use *byte for each string, and a pointer for each slice")
	case ccall.IsScalar(t.Kind()):
		return nil
	case !isAggregate(t):
		return errors.New("which cannot cross to C; use a pointer or a uintptr")
	case t.Size() == 0:
		return errors.New("which is empty, as no C struct can be")
	case t.Size() > largestValue:
		return fmt.Errorf("which has %d bytes, above the limit of %d; use a pointer", t.Size(), largestValue)
	}
	return checkFields(t, "")
}

func checkFields(t reflect.Type, path string) error {
	switch {
	case t.Kind() == reflect.Array:
		return checkFields(t.Elem(), path)
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if err := checkFields(field.Type, path+"."+field.Name); err != nil {
				return err
			}
		}
	case !ccall.IsScalar(t.Kind()) && !isAggregate(t), ccall.Misleads(t):
		return fmt.Errorf("whose field %s holds %v, which C cannot read; use a pointer or a uintptr", path[1:], t)
	}
	return nil
}

// A Leaf is one of the numbers or pointers in a value, however deeply it is nested.
type Leaf struct {
	Kind           reflect.Kind
	Size           uintptr
	InGo, InC      uintptr // offsets
	Blank, InArray bool
}

// Layout returns how C holds a value of a type that has been checked. What is neither a number
// nor an aggregate is a pointer there.
func Layout(t reflect.Type) (cabi.Type, []Leaf) {
	switch kind := t.Kind(); kind {
	case reflect.Complex64, reflect.Complex128:
		size, part := t.Size()/2, kind-reflect.Complex64+reflect.Float32
		return aligned(cabi.Complex(uint64(size))), []Leaf{
			{Kind: part, Size: size}, {Kind: part, Size: size, InGo: size, InC: size},
		}
	case reflect.Array:
		element, parts := Layout(t.Elem())
		for i := range parts {
			parts[i].InArray = true
		}
		var leaves []Leaf
		for i := 0; i < t.Len() && len(parts) > 0; i++ {
			leaves = appendAt(leaves, parts, uintptr(i)*t.Elem().Size(), uint64(i)*element.Size)
		}
		array := cabi.Array(element, uint64(t.Len()))
		array.Align = element.Align
		return array, leaves
	case reflect.Struct:
		return structLayout(t)
	}
	size := t.Size()
	if !ccall.IsScalar(t.Kind()) {
		size = host.WordSize
	}
	return aligned(cabi.Scalar(uint64(size), isFloat(t.Kind()))), []Leaf{{Kind: t.Kind(), Size: size}}
}

func aligned(t cabi.Type) cabi.Type {
	if runtime.GOARCH == "386" {
		t.Align = min(t.Align, 4)
	}
	return t
}

// structLayout follows C's rules. Go's differ after an empty last field, and on mipsle.
func structLayout(t reflect.Type) (whole cabi.Type, leaves []Leaf) {
	whole = cabi.Type{Align: 1, Aggregate: true}
	for field := range t.Fields() {
		part, parts := Layout(field.Type)
		for i := range parts {
			parts[i].Blank = parts[i].Blank || field.Name == "_"
		}
		offset := object.AlignUp(whole.Size, part.Align)
		whole.Size = offset + part.Size
		whole.Include(part, offset)
		leaves = appendAt(leaves, parts, field.Offset, offset)
	}
	whole.Size = object.AlignUp(whole.Size, whole.Align)
	return whole, leaves
}

func appendAt(leaves, parts []Leaf, inGo uintptr, inC uint64) []Leaf {
	for _, l := range parts {
		l.InGo += inGo
		l.InC += uintptr(inC)
		leaves = append(leaves, l)
	}
	return leaves
}
