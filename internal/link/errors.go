package link

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"tenon/internal/arch"
	"tenon/internal/object"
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

func misfit(how *arch.Reloc, v int64) string {
	if v >= how.Min && v <= how.Max {
		return fmt.Sprintf("is misaligned: %#x is not a multiple of %d", v, 1<<how.AlignBits)
	}
	advice := ""
	if how.Base == arch.Region {
		advice = "; a jump cannot cross a multiple of 256 MiB, so keep the module's code between two"
	} else if how.Operand == arch.Branch {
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
	rows := make([][2]string, len(e.Symbols))
	for i, d := range e.Symbols {
		rows[i] = [2]string{Display(d.Name), "defined in " + text.Printable(d.First) + " and in " + text.Printable(d.Second)}
	}
	return text.Count(len(rows), "duplicate symbol") + listing(rows) + "Leave one definition out, or make it static or weak."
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
	rows := make([][2]string, len(e.Symbols))
	for i, u := range e.Symbols {
		var place []string
		if u.File != e.Module || u.Section == "" {
			place = append(place, u.File)
		}
		if u.Section != "" {
			place = append(place, fmt.Sprintf("%s+%#x", u.Section, u.Offset))
		}
		who := text.Printable(strings.Join(place, " "))
		if u.NeededBy != "" {
			who = Display(u.NeededBy) + " (" + who + ")"
		}
		rows[i] = [2]string{Display(u.Name), "needed by " + who}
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

// listing sets two columns on lines of their own. A long name does not widen the first.
func listing(rows [][2]string) string {
	width := 0
	for _, row := range rows {
		if len(row[0]) <= 40 {
			width = max(width, len(row[0]))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&b, "\n  %-*s   %s", width, row[0], row[1])
	}
	return b.String() + "\n"
}

// undefinedSet gathers the first use of each undefined symbol.
type undefinedSet struct {
	seen map[uint32]bool
	uses []use
}

type use struct {
	symbol, section uint32
	in              *input
	offset          uint64
}

func (u *undefinedSet) add(s *site) {
	if u.seen == nil {
		u.seen = map[uint32]bool{}
	}
	if !u.seen[s.id] {
		u.seen[s.id] = true
		u.uses = append(u.uses, use{s.id, s.at.index, s.at.input, s.Offset})
	}
}

func (u *undefinedSet) report(p *Plan) error {
	if len(u.uses) == 0 {
		return nil
	}
	e := &UndefinedError{Module: p.name}
	var sorted []object.Symbol
	for i, use := range u.uses {
		o := use.in
		if i == 0 || o != u.uses[i-1].in {
			sorted = o.sortedDefinitions()
		}
		neededBy := ""
		after, _ := slices.BinarySearchFunc(sorted, object.Symbol{Section: use.section, Value: use.offset + 1}, byPlace)
		if after > 0 {
			if s := sorted[after-1]; s.Section == use.section && use.offset-s.Value < s.Size {
				neededBy = o.table.Name(s)
			}
		}
		e.Symbols = append(e.Symbols, Undefined{
			Name: strings.Clone(p.symbols.all[use.symbol].name), File: o.Name, NeededBy: strings.Clone(neededBy),
			Section: strings.Clone(o.SectionName(&o.Sections[use.section])), Offset: use.offset,
		})
	}
	return e
}

func (o *input) sortedDefinitions() (sorted []object.Symbol) {
	for i := range o.table.Len() {
		if s := o.table.At(i); s.Size > 0 && s.Type() != elf.STT_SECTION {
			sorted = append(sorted, s)
		}
	}
	slices.SortFunc(sorted, byPlace)
	return sorted
}

func byPlace(a, b object.Symbol) int {
	return cmp.Or(cmp.Compare(a.Section, b.Section), cmp.Compare(a.Value, b.Value))
}
