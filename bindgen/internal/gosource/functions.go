package gosource

// Functions and variables. A function's body puts each piece of each argument where package
// cabi says.

import (
	"fmt"
	"slices"
	"strings"

	"tenon/bindgen/internal/header"
	"tenon/internal/cabi"
	"tenon/internal/native/ccall"
)

func (g *generator) declareSymbol(b Bound) {
	name, t := g.symbolNames[b.Symbol], b.Type.Plain()
	comment := b.Comment
	if b.Follows != nil && g.isBound[b.Follows] {
		comment = "See also [" + g.symbolNames[b.Follows] + "]."
	}
	if t.Kind != header.Function {
		target, what := b.Type, "the C variable"
		if t.Kind == header.Array && t.Count == 0 {
			target, what = t.Of, "the first element of the C variable"
		}
		g.document(fmt.Sprintf("%s points to %s %s.", name, what, b.Name), b.Text, comment)
		g.printf("func %s() %s {\nreturn (%[2]s)(bindrt.Pointer(tenonLibrary.Address(%d)))\n}\n",
			name, g.spellPointer(target), b.Index)
		return
	}
	summary := fmt.Sprintf("%s calls %s.", name, b.Name)
	if b.Short {
		summary += " The call is short: it must return at once, and never block or call back."
	}
	g.document(summary, b.Text, comment)
	g.declareFunction(name, b, true)
	if raw := g.rawNames[b.Symbol]; raw != "" {
		g.document(fmt.Sprintf("%s is [%s] with pointers for strings.", raw, name), "", "")
		g.declareFunction(raw, b, false)
	}
}

func hasStrings(t *header.Type) bool {
	return t.Kind == header.Function && (t.Of.IsString() || slices.ContainsFunc(t.Parameters, (*header.Type).IsString))
}

// call writes the body of one function.
type call struct {
	*generator
	// before and after are the statements round the call.
	before, after []string
	// relative lists the words that hold the address of a copy.
	relative []string
}

func (c *call) do(format string, args ...any) {
	c.before = append(c.before, fmt.Sprintf(format, args...))
}

func (g *generator) declareFunction(name string, b Bound, withStrings bool) {
	t, c := b.Type.Plain(), &call{generator: g}
	resultType, types, _ := signature(t)
	plan := g.Arch.Convention.Plan(resultType, types)
	if len(plan.Result) > 0 && plan.Result[0].Indirect {
		c.passAddress(plan.Result[0])
	}
	names, parameters := newScope(), []string{}
	for i, p := range t.Parameters {
		name := ""
		if i < len(b.Parameters) {
			name = names.parameterName(b.Parameters[i])
		}
		if name == "" {
			name = names.claim(fmt.Sprint("arg", i+1))
		}
		spelled, value := g.spell(p), name
		if withStrings && p.IsString() {
			spelled, value = "string", fmt.Sprint("_s", i)
			c.do("%s := bindrt.CString(%s)", value, name)
		}
		parameters = append(parameters, name+" "+spelled)
		c.pass(value, p.Plain(), plan.Parameters[i])
	}
	invocation := fmt.Sprintf("tenonLibrary.Call(%d, &_f)", b.Index)
	if t.Variadic {
		rest := names.claim("args")
		parameters = append(parameters, rest+" ...any")
		invocation = fmt.Sprintf("_copies := tenonLibrary.CallVariadic(%d, &_f, %d, %d, %s, %t)",
			b.Index, plan.Used.NextInteger, plan.Used.NextVector, rest, b.Short)
		c.after = append(c.after, "runtime.KeepAlive(_copies)", "runtime.KeepAlive("+rest+")")
	} else if b.Short {
		invocation = fmt.Sprintf("tenonLibrary.CallShort(%d, &_f)", b.Index)
	}
	result, reading := g.spellResult(t.Of), c.result(t.Of, plan.Result)
	if withStrings && t.Of.IsString() {
		result, reading = " string", []string{"_r := bindrt.GoString((*byte)(bindrt.Pointer(_f.Ints[0])))"}
	}
	if result != "" {
		c.after = append(c.after, "return _r")
	}
	body := slices.Concat(c.frame(plan), c.before, []string{invocation}, reading, c.after)
	g.printf("func %s(%s)%s {\n%s\n}\n", name, strings.Join(parameters, ", "), result, strings.Join(body, "\n"))
}

// frame declares the frame, and whatever memory it needs.
func (c *call) frame(plan cabi.Plan) []string {
	var lines, fields []string
	if size := plan.Used.StackSize; size > 0 {
		lines, fields = append(lines, fmt.Sprintf("var _stack [%d]uintptr", size/8)), append(fields, "Stack: _stack[:]")
	}
	if plan.CopySize > 0 {
		lines = append(lines, fmt.Sprintf("var _values [%d]uintptr", plan.CopySize/8))
		fields = append(fields, "Copies: _values[:]", "Relative: []uint32{"+strings.Join(c.relative, ", ")+"}")
	}
	if fields == nil {
		return []string{"var _f bindrt.Frame"}
	}
	return append(lines, "_f := bindrt.Frame{Memory: &bindrt.Memory{"+strings.Join(fields, ", ")+"}}")
}

// word returns the variable in which a piece starts.
func word(p cabi.Piece) string {
	switch p.Class {
	case cabi.Vector:
		return fmt.Sprintf("_f.Floats[%d]", p.At)
	case cabi.Stack:
		return fmt.Sprintf("_stack[%d]", p.At/8)
	}
	return fmt.Sprintf("_f.Ints[%d]", p.At)
}

// extent returns where the bytes of a piece of a value go, as arguments of bindrt.Copy, and how many.
func extent(p cabi.Piece, t *header.Type) (place string, size uint64) {
	size = min(p.Size, uint64(t.Size)-p.Offset)
	switch {
	case p.Indirect:
		return fmt.Sprintf("unsafe.Pointer(&_values), %d", p.Copy), uint64(t.Size)
	case p.Class == cabi.Stack:
		return fmt.Sprintf("unsafe.Pointer(&_stack), %d", p.At), size
	}
	return "unsafe.Pointer(&" + word(p) + "), 0", size
}

func (c *call) passAddress(p cabi.Piece) {
	number := p.At
	if p.Class == cabi.Stack {
		number = ccall.StackWord + p.At/8
	}
	c.relative = append(c.relative, fmt.Sprint(number))
	c.do("%s = %d", word(p), p.Copy)
}

func isAggregate(t *header.Type) bool { return t.IsRecord() || t.Kind == header.Complex }

func isDataPointer(t *header.Type) bool {
	return t.Kind == header.Pointer && t.Of.Plain().Kind != header.Function
}

func (c *call) pass(value string, t *header.Type, pieces []cabi.Piece) {
	switch to := word(pieces[0]); {
	case isAggregate(t):
		for _, p := range pieces {
			place, size := extent(p, t)
			c.do("bindrt.Copy(%s, unsafe.Pointer(&%s), %d, %d)", place, value, p.Offset, size)
			if p.Indirect {
				c.passAddress(p)
			}
		}
		c.after = append(c.after, "bindrt.Keep("+value+")")
	case isDataPointer(t):
		c.do("%s = bindrt.Word(unsafe.Pointer(%s))", to, value)
		c.after = append(c.after, "runtime.KeepAlive("+value+")")
	case t.Kind == header.Float && pieces[0].Class == cabi.Vector:
		c.do("%s = uint64(math.Float%dbits(%s))", to, 8*t.Size, value)
	case t.Kind == header.Float:
		c.do("%s = uintptr(math.Float%dbits(%s))", to, 8*t.Size, value)
	case t.Kind == header.Bool:
		c.do("%s = bindrt.Bit(%s)", to, value)
	case t.Signed && t.Size == 1: // char is a byte in Go
		c.do("%s = uintptr(int8(%s))", to, value)
	default:
		c.do("%s = uintptr(%s)", to, value)
	}
}

// result returns the statements that put it in _r.
func (c *call) result(t *header.Type, pieces []cabi.Piece) []string {
	switch plain := t.Plain(); {
	case plain.Kind == header.Void:
		return nil
	case isAggregate(plain):
		lines := []string{"var _r " + c.spell(t)}
		for _, p := range pieces {
			place, size := extent(p, plain)
			lines = append(lines, fmt.Sprintf("bindrt.Copy(unsafe.Pointer(&_r), %d, %s, %d)", p.Offset, place, size))
		}
		return lines
	case isDataPointer(plain):
		return []string{"_r := (" + c.spell(t) + ")(bindrt.Pointer(_f.Ints[0]))"}
	case plain.Kind == header.Float:
		return []string{fmt.Sprintf("_r := math.Float%dfrombits(uint%[1]d(_f.Floats[0]))", 8*plain.Size)}
	case plain.Kind == header.Bool:
		return []string{"_r := byte(_f.Ints[0]) != 0"}
	}
	return []string{"_r := " + c.spell(t) + "(_f.Ints[0])"}
}
