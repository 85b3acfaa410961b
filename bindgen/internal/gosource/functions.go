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
	Bound
	function *header.Type
	plan     cabi.Plan
	// names are those of the parameters.
	names scope
	// before and after are the statements round the call.
	before, after []string
	// relative lists the words that hold the address of a copy.
	relative []string
}

func (c *call) do(format string, args ...any) {
	c.before = append(c.before, fmt.Sprintf(format, args...))
}

func (g *generator) declareFunction(name string, b Bound, withStrings bool) {
	t := b.Type.Plain()
	resultType, types, _ := signature(t)
	c := &call{generator: g, Bound: b, function: t, plan: g.Arch.Convention.Plan(resultType, types), names: newScope()}
	var parameters, values []string
	for i, p := range t.Parameters {
		name := c.parameterName(i)
		spelled, value := g.spell(p), name
		if withStrings && p.IsString() {
			spelled, value = "string", fmt.Sprint("_s", i)
			c.do("%s := bindrt.CString(%s)", value, name)
		}
		if isDataPointer(p.Plain()) {
			c.after = append(c.after, "runtime.KeepAlive("+value+")")
		}
		parameters, values = append(parameters, name+" "+spelled), append(values, value)
	}
	rest := c.names.claim("args")
	if t.Variadic {
		parameters = append(parameters, rest+" ...any")
	}
	word, trailer := "_f.Ints[0]", ""
	if c.needsNoFrame() {
		word, trailer = "_w", c.callDirectly("_"+name, values)
	} else {
		c.callByFrame(values, rest)
	}
	result := g.spellResult(t.Of)
	switch plain := t.Of.Plain(); {
	case withStrings && plain.IsString():
		result = " string"
		c.do("_r := bindrt.GoString((*byte)(bindrt.Pointer(%s)))", word)
	case isDataPointer(plain):
		c.do("_r := (%s)(bindrt.Pointer(%s))", g.spell(t.Of), word)
	case plain.Kind == header.Bool:
		c.do("_r := byte(%s) != 0", word)
	case isWord(plain):
		c.do("_r := %s(%s)", g.spell(t.Of), word)
	}
	if result != "" {
		c.after = append(c.after, "return _r")
	}
	body := strings.Join(append(c.before, c.after...), "\n")
	g.printf("func %s(%s)%s {\n%s\n}\n%s", name, strings.Join(parameters, ", "), result, body, trailer)
}

func (c *call) parameterName(i int) string {
	if i < len(c.Parameters) {
		if name := c.names.parameterName(c.Parameters[i]); name != "" {
			return name
		}
	}
	return c.names.claim(fmt.Sprint("arg", i+1))
}

func isWord(t *header.Type) bool {
	return t.Kind != header.Void && t.Kind != header.Float && !isAggregate(t)
}

// asWord converts a value for which isWord is true.
func asWord(value string, t *header.Type) string {
	switch {
	case isDataPointer(t):
		return "bindrt.Word(unsafe.Pointer(" + value + "))"
	case t.Kind == header.Bool:
		return "bindrt.Bit(" + value + ")"
	case t.Signed && t.Size == 1: // char is a byte in Go
		return "uintptr(int8(" + value + "))"
	}
	return "uintptr(" + value + ")"
}

// needsNoFrame reports whether a call is short, and has only numbers and pointers in registers.
// Filling a frame would be half of its time.
func (c *call) needsNoFrame() bool {
	t := c.function
	hasAggregate := slices.ContainsFunc(t.Parameters, func(p *header.Type) bool { return isAggregate(p.Plain()) })
	return c.Short && !t.Variadic && c.plan.Used.StackSize == 0 && !hasAggregate && !isAggregate(t.Of.Plain())
}

// callDirectly leaves a word in _w or a float in _r. It returns the declaration of the variable.
func (c *call) callDirectly(variable string, values []string) string {
	typeOf := func(t *header.Type) string {
		if t.Kind == header.Float {
			return c.spell(t)
		}
		return "uintptr"
	}
	var types []string
	for i, p := range c.function.Parameters {
		if types = append(types, typeOf(p.Plain())); isWord(p.Plain()) {
			values[i] = asWord(values[i], p.Plain())
		}
	}
	assignment, result := "", ""
	if t := c.function.Of.Plain(); isWord(t) {
		assignment, result = "_w := ", typeOf(t)
	} else if t.Kind == header.Float {
		assignment, result = "_r := ", typeOf(t)
	}
	c.do("_call := %s.Load()\nif _call == nil {\n_call = %[1]s.Bind(&tenonLibrary, %d)\n}", variable, c.Index)
	c.do("%s(*_call)(%s)", assignment, strings.Join(values, ", "))
	return fmt.Sprintf("\nvar %s bindrt.Short[func(%s) %s]\n", variable, strings.Join(types, ", "), result)
}

// callByFrame leaves a word in the frame, and any other result in _r.
func (c *call) callByFrame(values []string, rest string) {
	if len(c.plan.Result) > 0 && c.plan.Result[0].Indirect {
		c.passAddress(c.plan.Result[0])
	}
	for i, p := range c.function.Parameters {
		c.pass(values[i], p.Plain(), c.plan.Parameters[i])
	}
	c.before = append(c.frame(), c.before...)
	switch used := c.plan.Used; {
	case c.function.Variadic:
		c.do("_copies := tenonLibrary.CallVariadic(%d, &_f, %d, %d, %s, %t)",
			c.Index, used.NextInteger, used.NextVector, rest, c.Short)
		c.after = append(c.after, "runtime.KeepAlive(_copies)", "runtime.KeepAlive("+rest+")")
	case c.Short:
		c.do("tenonLibrary.CallShort(%d, &_f)", c.Index)
	default:
		c.do("tenonLibrary.Call(%d, &_f)", c.Index)
	}
	switch t := c.function.Of.Plain(); {
	case isAggregate(t):
		c.do("var _r %s", c.spell(c.function.Of))
		for _, p := range c.plan.Result {
			place, size := extent(p, t)
			c.do("bindrt.Copy(unsafe.Pointer(&_r), %d, %s, %d)", p.Offset, place, size)
		}
	case t.Kind == header.Float:
		c.do("_r := math.Float%dfrombits(uint%[1]d(_f.Floats[0]))", 8*t.Size)
	}
}

// frame declares the frame, and whatever memory it needs.
func (c *call) frame() []string {
	plan := c.plan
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
	case t.Kind == header.Float && pieces[0].Class == cabi.Vector:
		c.do("%s = uint64(math.Float%dbits(%s))", to, 8*t.Size, value)
	case t.Kind == header.Float:
		c.do("%s = uintptr(math.Float%dbits(%s))", to, 8*t.Size, value)
	default:
		c.do("%s = %s", to, asWord(value, t))
	}
}
