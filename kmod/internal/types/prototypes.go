package types

import (
	"cmp"
	"iter"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// Prototypes yields the name and type of each function and variable, such as
// "long int (struct file *, int)". Typedefs are resolved, and qualifiers and the names of
// parameters left out, since they make no difference to a caller.
// Prepared modules hold these words, so they must not change.
func (s *Set) Prototypes() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for t := range s.each(1<<btfFunc | 1<<btfVar) {
			if isBTFIdentifier(t.TypeName()) && !yield(t.TypeName(), Resolved(typeOf(t))) {
				return
			}
		}
	}
}

// Resolved spells a type as Prototypes does.
func Resolved(t btf.Type) string {
	var w speller
	w.write(t)
	return w.String()
}

type speller struct {
	strings.Builder
	steps int
}

func (w *speller) write(t btf.Type) {
	const mostSteps, mostText = 512, 4096 // damaged types may form a loop
	w.steps++
	if w.steps > mostSteps || w.Len() > mostText {
		w.WriteString("?")
		return
	}
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Void:
		w.WriteString("void")
	case *btf.Pointer:
		w.write(t.Target)
		w.WriteString(" *")
	case *btf.Array:
		w.write(t.Type)
		w.WriteString("[" + strconv.Itoa(int(t.Nelems)) + "]")
	case *btf.FuncProto:
		w.write(t.Return)
		w.WriteString(" " + parameters(t, func(p btf.Type) string {
			inner := speller{steps: w.steps}
			inner.write(p)
			w.steps = inner.steps
			return inner.String()
		}))
	case *btf.Struct, *btf.Union, *btf.Fwd:
		w.WriteString("struct " + tagOrSize(t))
	case *btf.Enum:
		w.WriteString("enum " + tagOrSize(t))
	default:
		w.WriteString(t.TypeName())
	}
}

func tagOrSize(t btf.Type) string {
	return cmp.Or(t.TypeName(), "{"+strconv.FormatInt(Size(t), 10)+"}")
}

func parameters(prototype *btf.FuncProto, spell func(btf.Type) string) string {
	const most = 64
	var words []string
	for _, p := range prototype.Params[:min(len(prototype.Params), most)] {
		if _, isVariadic := p.Type.(*btf.Void); isVariadic {
			words = append(words, "...")
		} else {
			words = append(words, spell(p.Type))
		}
	}
	return "(" + cmp.Or(strings.Join(words, ", "), "void") + ")"
}

// declare writes a declaration as C does, with typedefs and qualifiers.
func declare(t btf.Type, name string) string {
	steps := 0
	var write func(t btf.Type, name string) string
	write = func(t btf.Type, name string) string {
		steps++
		if steps > 512 {
			return "? " + name
		}
		grouped := name
		if strings.HasPrefix(name, "*") {
			grouped = "(" + name + ")"
		}
		switch t := t.(type) {
		case *btf.Void:
			return "void " + name
		case *btf.Pointer:
			return write(t.Target, "*"+name)
		case *btf.Array:
			return write(t.Type, grouped+"["+strconv.Itoa(int(t.Nelems))+"]")
		case *btf.FuncProto:
			return write(t.Return, grouped+parameters(t, func(p btf.Type) string {
				return strings.TrimSpace(write(p, ""))
			}))
		}
		word, inner := qualifier(t)
		if _, isPointer := inner.(*btf.Pointer); isPointer {
			return write(inner, word+name)
		}
		if inner != nil {
			return word + write(inner, name)
		}
		return cmp.Or(Name(t), t.TypeName(), "struct {...}") + " " + name
	}
	return strings.TrimSpace(write(t, name))
}

// qualifier returns a nil type if t is not qualified.
func qualifier(t btf.Type) (word string, inner btf.Type) {
	switch t := t.(type) {
	case *btf.Const:
		return "const ", t.Type
	case *btf.Volatile:
		return "volatile ", t.Type
	case *btf.Restrict:
		return "", t.Type
	case *btf.TypeTag:
		return "", t.Type
	}
	return "", nil
}
