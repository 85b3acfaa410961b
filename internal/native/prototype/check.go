package prototype

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"

	"tenon/internal/cabi"
	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/gofunc"
	"tenon/internal/native/host"
	"tenon/internal/text"
)

// ErrMismatch is matched by the errors of Check.
var ErrMismatch = errors.New("the Go type does not match the C prototype")

// ErrUnknown is what Check returns for a prototype with a type whose way of passing it cannot tell.
var ErrUnknown = errors.New("the prototype has a type that tenon does not understand")

// Check compares a function's prototype with a Go type that has passed gofunc.CheckCall.
func (c *Prototype) Check(t reflect.Type) (err error) {
	defer survive(&err) // what pointers lead to is read only now
	if !c.understood() {
		return ErrUnknown
	}
	problem := c.compareFunction(gofunc.SignatureOf(t), false)
	if problem == "" {
		return nil
	}
	return fmt.Errorf("%w: %s\n  in C:        %s\n  in Go:       %v\n  would match: %s", ErrMismatch,
		text.Printable(problem), text.Printable(c.declare(link.Display(c.name), 0)), t, text.Printable(c.inGo(0)))
}

func (c *Type) understood() bool {
	return c.class == function && c.target().class != unknown &&
		!slices.ContainsFunc(c.fields, func(f field) bool { return f.class == unknown })
}

// compareFunction returns the first problem, or "".
func (c *Type) compareFunction(s gofunc.Signature, isCallback bool) string {
	problem := c.compareParameters(s, isCallback)
	if problem == "" {
		problem = c.target().compareResult(s.Result, isCallback)
	}
	if problem != "" && c.isSpelledOut(s) {
		return ""
	}
	return problem
}

func (c *Type) compareParameters(s gofunc.Signature, isCallback bool) string {
	switch {
	case len(s.Parameters) < len(c.fields) && !isCallback, len(s.Parameters) > len(c.fields) && !c.variadic:
		return fmt.Sprintf("the number of parameters is %d in C, and %d in Go", len(c.fields), len(s.Parameters))
	case s.Rest != nil && !c.variadic:
		return "the function is not variadic in C"
	}
	for i, t := range s.Parameters {
		if i >= len(c.fields) {
			if t.Kind() == reflect.Float32 {
				return fmt.Sprintf("parameter %d is variadic, so C reads a double where Go has float32", i+1)
			}
		} else if why, ok := c.fields[i].compare(t, !isCallback); !ok {
			return fmt.Sprintf("parameter %d is %s in C, and %v in Go%s", i+1, c.fields[i].declare("", 0), t, why)
		}
	}
	return ""
}

func (c *Type) compareResult(t reflect.Type, isCallback bool) string {
	switch {
	case t == nil && c.class == void, t != nil && c.class == void && isCallback && ccall.IsScalar(t.Kind()):
		return ""
	case t == nil && !isCallback && c.class != longDouble && !c.returnsInMemory():
		return ""
	case t == nil:
		return fmt.Sprintf("the result is %s in C, and Go has none", c.declare("", 0))
	}
	if why, ok := c.compare(t, isCallback); !ok {
		return fmt.Sprintf("the result is %s in C, and %v in Go%s", c.declare("", 0), t, why)
	}
	return ""
}

func (c *Type) returnsInMemory() bool {
	return host.Arch.Convention.Plan(c.abi(), nil).CopySize > 0
}

// classOf returns what C takes a Go value for.
func classOf(kind reflect.Kind) class {
	switch {
	case kind <= reflect.Uintptr:
		return integer
	case kind <= reflect.Float64:
		return float
	case kind <= reflect.Complex128:
		return complexFloat
	case kind == reflect.Struct:
		return record
	}
	return pointer
}

func (c class) isWord() bool      { return c == integer || c == pointer }
func (c class) isAggregate() bool { return c == record || c == union || c == complexFloat }

// compare checks one value. If it does not match, why may add to the two types' names.
func (c *Type) compare(t reflect.Type, fromGo bool) (why string, ok bool) {
	layout, _ := gofunc.Layout(t)
	switch own := classOf(t.Kind()); {
	case c.class.isAggregate() && own.isAggregate():
		return c.compareAggregate(t, layout)
	case c.class == pointer && own == pointer:
		return c.target().compareTarget(t)
	case c.class == integer && own == integer && fromGo:
		// Go extends a narrow one to a word.
		return "", layout.Size == c.size || layout.Size < c.size && c.size <= uint64(host.WordSize)
	default:
		return "", layout.Size == c.size && (c.class == own || c.class.isWord() && own.isWord())
	}
}

func (c *Type) compareAggregate(t reflect.Type, layout cabi.Type) (why string, ok bool) {
	if layout.Size != c.size {
		return fmt.Sprintf(", with %d and %d bytes", c.size, layout.Size), false
	}
	if why := c.compareLeaves(t, false); why != "" {
		return why, false
	}
	ours := host.Arch.Convention.Plan(layout, []cabi.Type{layout})
	theirs := host.Arch.Convention.Plan(c.abi(), []cabi.Type{c.abi()})
	return ", which pass in different places",
		slices.Equal(ours.Result, theirs.Result) && slices.Equal(ours.Parameters[0], theirs.Parameters[0])
}

// compareLeaves looks for a field of Go's where C has something else. Blank fields and bytes may
// stand for anything, and so may the other integers of an array that C only points to.
func (c *Type) compareLeaves(t reflect.Type, pointedTo bool) (why string) {
	_, leaves := gofunc.Layout(t)
	for _, l := range leaves {
		own, offset := classOf(l.Kind), uint64(l.InC)
		if pointedTo {
			offset = uint64(l.InGo)
		}
		if l.Blank || l.InArray && own == integer && (l.Size == 1 || pointedTo) || offset >= c.size {
			continue
		}
		other, start := c.leafAt(offset)
		if other == nil || start == offset && other.size == uint64(l.Size) && other.class.isWord() == own.isWord() {
			continue
		}
		return fmt.Sprintf(": Go has %v at byte %d, and C has %s at byte %d",
			l.Kind, offset, other.declare("", 0), start)
	}
	return ""
}

// leafAt returns the number or pointer that covers an offset, and its own offset. It is nil where
// Go has no one way to spell what is there: in padding, unions, bit-fields and arrays of bytes.
func (c *Type) leafAt(offset uint64) (*Type, uint64) {
	switch c.class {
	case integer, float, pointer:
		return c, 0
	case complexFloat:
		part := &Type{class: float, size: c.size / 2, name: c.name}
		return part, offset / part.size * part.size
	case array:
		if size := c.target().size; size > 1 {
			leaf, start := c.target().leafAt(offset % size)
			return leaf, start + offset/size*size
		}
	case record:
		for _, f := range c.fields {
			if offset-f.offset < f.size && !f.bits {
				leaf, start := f.leafAt(offset - f.offset)
				return leaf, start + f.offset
			}
		}
	}
	return nil, 0
}

// compareTarget checks what a pointer leads to, as far as both sides say.
func (c *Type) compareTarget(t reflect.Type) (why string, ok bool) {
	if t.Kind() == reflect.Func && c.understood() {
		why = c.compareFunction(gofunc.SignatureOf(t), true)
		return ", in which " + why, why == ""
	}
	if t.Kind() != reflect.Pointer && t.Kind() != reflect.Slice || !gofunc.HasLayout(t.Elem()) {
		return "", true
	}
	target := t.Elem()
	own := classOf(target.Kind())
	switch {
	case own == record && c.class == record:
		why = c.compareLeaves(target, true)
		return why, why == ""
	case ccall.IsScalar(target.Kind()) && target.Size() > 1 && (c.class.isWord() || c.class == float) && c.size > 1:
		return "", uint64(target.Size()) == c.size && own.isWord() == c.class.isWord()
	}
	return "", true
}

// isSpelledOut reports whether Go passes by hand what C has as structs: in scalars that fill the
// same places, and with a first parameter for the address of a result.
func (c *Type) isSpelledOut(s gofunc.Signature) bool {
	var theirs, ours []cabi.Type
	for _, f := range c.fields {
		theirs = append(theirs, f.abi())
	}
	for _, t := range s.Parameters {
		layout, _ := gofunc.Layout(t)
		ours = append(ours, layout)
	}
	var result cabi.Type
	if s.Result != nil {
		result, _ = gofunc.Layout(s.Result)
	}
	isAggregate := func(t cabi.Type) bool { return t.Aggregate }
	if slices.ContainsFunc(append(ours, result), isAggregate) ||
		!slices.ContainsFunc(append(theirs, c.target().abi()), isAggregate) {
		return false
	}
	want, wantResult := placesOf(c.target().abi(), theirs)
	got, gotResult := placesOf(result, ours)
	return slices.Equal(want, got) && (s.Result == nil || slices.Equal(wantResult, gotResult))
}

// placesOf returns the registers and stack words of a call, each with the number of bytes in use.
func placesOf(result cabi.Type, parameters []cabi.Type) (arguments, results []cabi.Piece) {
	word := uint64(host.WordSize)
	split := func(places []cabi.Piece, pieces []cabi.Piece, size uint64) []cabi.Piece {
		for _, p := range pieces {
			used := min(p.Size, size-p.Offset)
			if p.Indirect {
				used = word
			}
			for ; p.Class == cabi.Stack && used > word; used -= word {
				places = append(places, cabi.Piece{Class: p.Class, At: p.At, Size: word})
				p.At += word
			}
			places = append(places, cabi.Piece{Class: p.Class, At: p.At, Size: used})
		}
		return places
	}
	plan := host.Arch.Convention.Plan(result, parameters)
	results = split(nil, plan.Result, result.Size)
	if len(results) > 0 && plan.Result[0].Indirect {
		arguments = slices.Clone(results)
	}
	for i, pieces := range plan.Parameters {
		arguments = split(arguments, pieces, parameters[i].Size)
	}
	return arguments, results
}

// abi returns what the calling convention needs to know.
func (c *Type) abi() (t cabi.Type) {
	switch {
	case c.class == void:
	case c.class == complexFloat:
		t = cabi.Complex(c.size / 2)
	case c.class != record && c.class != union && c.class != array:
		t = cabi.Scalar(c.size, !c.class.isWord())
	case c.class == array:
		element := c.target().abi()
		t = cabi.Array(element, c.size/max(element.Size, 1))
	default:
		t = cabi.Type{Size: c.size, Aggregate: true}
		for _, f := range c.fields {
			part := f.abi()
			if f.bits {
				bytes := cabi.Array(cabi.Scalar(1, false), f.size)
				part.Members = bytes.Members
			}
			t.Include(part, f.offset)
		}
	}
	if runtime.GOARCH == "386" {
		t.Align = min(t.Align, 4)
	}
	return t
}
