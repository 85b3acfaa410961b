package types

import (
	"iter"
	"strconv"
)

// Prototypes yields each function's name and type, such as "long int (struct file *, int)".
// Typedefs are resolved, and qualifiers and the names of parameters left out, since they
// make no difference to a caller.
func (b *Table) Prototypes() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		w := typeWriter{Table: b}
		for _, start := range b.starts {
			if function := b.typeAt(start); function.kind == btfFunc {
				w.text, w.steps = w.text[:0], 0
				w.write(function.reference)
				if name, _ := b.name(function.name); isBTFIdentifier(name) && !yield(name, string(w.text)) {
					return
				}
			}
		}
	}
}

// Members yields the name and byte offset of each member of a struct.
func (b *Table) Members(structName string) iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		s := b.findStruct(structName)
		for i := range s.members {
			member := s.rest[12*i:]
			name, _ := b.name(b.Uint32(member))
			if !yield(name, uint64(b.Uint32(member[8:])&0xffffff)/8) { // a bit-field's width is on top
				return
			}
		}
	}
}

type typeWriter struct {
	*Table
	text  []byte
	steps int
}

func (w *typeWriter) add(parts ...string) {
	for _, part := range parts {
		w.text = append(w.text, part...)
	}
}

func (w *typeWriter) write(number uint32) {
	const mostSteps, mostText = 512, 4096 // damaged types may form a loop
	t, ok := w.typeOf(number)
	if w.steps++; !ok || w.steps > mostSteps || len(w.text) > mostText {
		w.add("?")
		return
	}
	name, _ := w.name(t.name)
	if name == "" {
		name = "{" + strconv.Itoa(int(t.reference)) + "}" // its size
	}
	switch {
	case number == 0:
		w.add("void")
	case t.isModifier():
		w.write(t.reference)
	case t.kind == btfPointer:
		w.write(t.reference)
		w.add(" *")
	case t.kind == btfArray:
		w.write(w.Uint32(t.rest))
		w.add("[", strconv.Itoa(int(w.Uint32(t.rest[8:]))), "]")
	case t.kind == btfFuncProto:
		w.write(t.reference)
		w.writeParameters(t)
	case t.kind == btfStruct || t.kind == btfUnion || t.kind == btfForward: // which is not told apart here
		w.add("struct ", name)
	case t.kind == btfEnum || t.kind == btfEnum64:
		w.add("enum ", name)
	default:
		w.add(name)
	}
}

func (w *typeWriter) writeParameters(function btfType) {
	const mostParameters = 64
	w.add(" (")
	for i := range min(function.members, mostParameters) {
		if i > 0 {
			w.add(", ")
		}
		if parameter := w.Uint32(function.rest[8*i+4:]); parameter != 0 {
			w.write(parameter)
		} else {
			w.add("...")
		}
	}
	if function.members == 0 {
		w.add("void")
	}
	w.add(")")
}
