package flat

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"math"
	"slices"

	"tenon/internal/cabi"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/text"
)

const (
	// usualEntry is what the start code calls, unless it is told otherwise.
	usualEntry = "dyncode_entry"
	// otherEntry serves where there is no usualEntry.
	otherEntry = "main"
	// maxStackArguments keeps the start code's frame within a page, so that it
	// cannot step over a stack's guard.
	maxStackArguments = 2048

	prefix = "void *(*resolver)(uint64_t hash, void *cookie), void *cookie"
)

// entry is how the start code gets from the host's call to the entry function.
type entry struct {
	Entry
	name   string
	header header
	moves  []move
}

// planEntry decides the image's signature. The file is the one that defines the entry.
func planEntry(c *convention, file *object.File, name string, hasImports bool) (*entry, error) {
	s, err := readSignature(file, name)
	if err != nil {
		return nil, err
	}
	e := &entry{
		Entry:  Entry{Resolver: NoResolver, Assumed: s == nil},
		name:   name,
		header: header{Action: forward, Resolver: none, Cookie: none, Result: none},
	}
	switch {
	case s != nil && s.takesResolver:
		e.Resolver = OwnResolver
	case hasImports:
		e.Resolver = AddedResolver
	}
	e.Signature = e.spell(s)
	if !hasImports {
		return e, nil
	}
	if s == nil {
		e.assume(c)
	} else if err := e.follow(c, s); err != nil {
		return nil, file.Errorf("%w", err)
	}
	return e, nil
}

func (e *entry) spell(s *signature) string {
	var leading []string
	if e.Resolver == AddedResolver {
		leading = []string{prefix}
	}
	switch {
	case s != nil:
		return s.function.declareFunction(e.name, leading...)
	case e.Resolver == AddedResolver:
		return "intptr_t " + e.name + "(" + prefix + ", ...)"
	}
	return "intptr_t " + e.name + "(...)"
}

// assumedParameters is how many an entry without debug information can have. On a board,
// reading many more than were passed could run off the end of the memory.
func (c *convention) assumedParameters() int {
	if c.onBoard {
		return int(c.Integers)
	}
	return 16
}

// assume serves any entry whose parameters are words, or fit in the registers.
func (e *entry) assume(c *convention) {
	e.findResolver(c, cabi.Type{}, true)
	floats, _ := c.shift(cabi.Type{}, slices.Repeat([]cabi.Type{cabi.Scalar(c.word, true)}, int(c.Vectors)))
	parameters := slices.Repeat([]cabi.Type{cabi.Scalar(c.word, false)}, c.assumedParameters())
	words, stackSize := c.shift(cabi.Type{}, parameters)
	e.moves, e.header.StackSize, e.header.Action = append(floats, words...), uint32(stackSize), callEntry
}

func (e *entry) follow(c *convention, s *signature) error {
	f := s.function
	if f.number(dwarf.AttrCalling) > 1 {
		return fmt.Errorf("%s has a calling convention of its own, expected the target's", e.name)
	}
	result, err := f.of.value()
	if err != nil || result.Align > 8 {
		return fmt.Errorf("%s returns %s, in which tenon cannot report a missing import; return it through a pointer",
			e.name, text.Printable(f.of.declare("")))
	}
	e.findResolver(c, result, s.takesCookie || !s.takesResolver)
	if s.takesResolver {
		return nil
	}
	advice := "or give " + e.name + " a resolver and a cookie as its first parameters"
	parameters := make([]cabi.Type, len(f.children))
	for i, p := range f.children {
		if p.is(dwarf.TagUnspecifiedParameters) {
			return fmt.Errorf("%s is variadic, so tenon cannot put a resolver ahead of its arguments; "+
				"take a va_list, %s", e.name, advice)
		}
		if parameters[i], err = p.value(); err != nil || parameters[i].Size == 0 || !c.CanPlace(parameters[i]) {
			return fmt.Errorf("tenon cannot put a resolver ahead of %s's parameter %s; pass a pointer to it, %s",
				e.name, text.Printable(p.declare("")), advice)
		}
	}
	moves, stackSize := c.shift(result, parameters)
	if stackSize > maxStackArguments {
		return fmt.Errorf("%s takes %d bytes on the stack, and the limit is %d; pass pointers, %s",
			e.name, stackSize, maxStackArguments, advice)
	}
	e.moves, e.header.StackSize, e.header.Action = moves, uint32(stackSize), callEntry
	return nil
}

// findResolver tells the start code where the host puts what it needs, and how to
// return -2.
func (e *entry) findResolver(c *convention, result cabi.Type, hasCookie bool) {
	h, host := &e.header, cabi.Call{Convention: c.Convention}
	if address, ok := host.PassResult(result); ok {
		h.Result, h.ResultSize = uint32(c.inFrame(address)), min(result.Size, 8)
	}
	h.Resolver = uint32(c.inFrame(host.PassPointer()))
	if hasCookie {
		h.Cookie = uint32(c.inFrame(host.PassPointer()))
	}
	// On Apple's targets, the caller does not widen a narrow result again.
	h.Failure = math.MaxUint64 - 1
	if result.Boolean {
		h.Failure = 1
	} else if result.Size > 0 && result.Size < 4 && !result.Signed {
		h.Failure &= 1<<(8*result.Size) - 1
	}
	switch {
	case result.IsFloat() && result.Size == 4:
		h.FailureVector = uint64(math.Float32bits(-2))
	case result.IsFloat() || result.Size == 0:
		h.FailureVector = math.Float64bits(-2)
	default:
		h.FailureVector = math.MaxUint64 - 1
	}
	if c.onBoard && result.IsFloat() {
		h.FailureVector |= math.MaxUint64 << (8 * result.Size) // as RISC-V keeps a narrow float
		h.Failure = h.FailureVector                            // which may come back in integer registers
	}
}

func (b *builder) findEntry(l *linked) (*entry, error) {
	var owner *object.File
	for f := range l.plan.Files() {
		if s, ok := f.Definition(b.Entry); ok && (owner == nil || s.Bind() != elf.STB_WEAK) {
			owner = f
		}
	}
	if s, _ := l.Symbols.Lookup(b.Entry); owner == nil || s.Kind != link.Function {
		return nil, fmt.Errorf("%s: %s is not a function", b.name, link.Display(b.Entry))
	}
	return planEntry(b.convention, owner, b.Entry, len(l.Late) > 0)
}
