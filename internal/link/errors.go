package link

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"tenon/internal/arch"
	"tenon/internal/text"
)

// Sentinels for errors.Is.
var (
	ErrUndefined = errors.New("undefined symbol")
	ErrDuplicate = errors.New("duplicate symbol")
)

// Display returns a symbol's name as a message shows it: demangled and printable.
func Display(name string) string {
	const longest = 12 // as a power of two; more would take long and help no reader
	if len(name) <= 1<<longest && (strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")) {
		name = demangle.Filter(name, demangle.MaxLength(longest))
	}
	return text.Printable(name)
}

// holds is Reloc.Fits, and also knows the fields whose values have gaps.
func holds(how *arch.Reloc, v int64) bool {
	return how.Fits(v) && (how.Field == nil || how.Field.Holds == nil || how.Field.Holds(v))
}

func misfit(how *arch.Reloc, v int64) string {
	if how.Fits(v) {
		return fmt.Sprintf("is out of range: the instruction cannot encode %#x", v)
	}
	if v >= how.Min && v <= how.Max {
		return fmt.Sprintf("is misaligned: %#x is not a multiple of %d", v, 1<<how.AlignBits)
	}
	advice := ""
	if how.Base == arch.Region {
		advice = "; a jump cannot cross a multiple of 256 MiB, so keep the module's code between two"
	} else if how.Field != nil && how.Field.Advice != "" {
		advice = "; " + how.Field.Advice
	} else if how.Operand == arch.Branch || how.Operand == arch.Interwork {
		advice = "; there is too much code in between, so split the module"
	}
	return fmt.Sprintf("is out of range: %#x is not in [%#x, %#x]%s", v, how.Min, how.Max, advice)
}

// Duplicate is a symbol with two strong definitions.
type Duplicate struct {
	Name          string
	First, Second string // the files that define it
}

// DuplicateError lists every symbol that is defined twice.
type DuplicateError struct{ Symbols []Duplicate }

// Is matches ErrDuplicate.
func (e *DuplicateError) Is(target error) bool { return target == ErrDuplicate }

func (e *DuplicateError) Error() string {
	rows := new(text.Table)
	for _, d := range e.Symbols {
		rows.Add(Display(d.Name), "defined in "+d.First+" and in "+d.Second)
	}
	return text.Count(rows.Len(), "duplicate symbol") + listing(rows) + "Leave one definition out, or make it static or weak."
}

// Undefined is a symbol that nothing defines, with the first place that needs it.
type Undefined struct {
	Name string
	File string
	// NeededBy is the function or variable that refers to it, if that is known.
	NeededBy string
	Section  string
	Offset   uint64
}

// UndefinedError lists every symbol that a module needs and nothing defines.
type UndefinedError struct {
	Module  string
	Symbols []Undefined
	// Advice, if set, replaces the last line of the message.
	Advice string
}

// Is matches ErrUndefined.
func (e *UndefinedError) Is(target error) bool { return target == ErrUndefined }

func (e *UndefinedError) listing() string {
	rows := new(text.Table)
	for _, u := range e.Symbols {
		var place []string
		if u.File != e.Module || u.Section == "" {
			place = append(place, u.File)
		}
		if u.Section != "" {
			place = append(place, fmt.Sprintf("%s+%#x", u.Section, u.Offset))
		}
		who := strings.Join(place, " ")
		if u.NeededBy != "" {
			who = Display(u.NeededBy) + " (" + who + ")"
		}
		rows.Add(Display(u.Name), "needed by "+who)
	}
	return listing(rows)
}

func (e *UndefinedError) Error() string {
	them := "them"
	if len(e.Symbols) == 1 {
		them = "it"
	}
	return text.Printable(e.Module) + ": " + text.Count(len(e.Symbols), "undefined symbol") + e.listing() +
		cmp.Or(e.Advice, "Name the archive that defines "+them+", or a shared library with -l.")
}

// listing sets rows on lines of their own.
func listing(rows *text.Table) string {
	var b strings.Builder
	rows.Indent = "  "
	rows.Write(&b)
	return "\n" + b.String()
}
